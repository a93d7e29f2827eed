#pragma once

#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/store/store_settings.h"
#include "weir/clock.h"
#include "weir/persisted_map.h"

namespace weir::kafka {

// What weir sets on a state topic that it makes, by which it also knows one.
[[nodiscard]] Properties state_topic_defaults();

// Gives three replicas and min.insync.replicas=2 to a state topic that weir made with fewer. It
// only adds replicas, and every host chooses the same ones.
class StateTopicRepair {
 public:
  // Both must outlive it.
  StateTopicRepair(const StoreSettings& settings, const PersistedMap& state)
      : settings_(settings), state_(state), done_(settings.replication_factor.has_value()) {}

  // Takes the next step, if one is due. `metadata` has the state topic alone.
  void advance(Admin& admin, const Metadata& metadata);

 private:
  void step(Admin& admin, const Metadata& metadata);
  void add_replicas(Admin& admin, const Metadata& metadata);
  void warn_once(std::string_view cause);

  const StoreSettings& settings_;
  const PersistedMap& state_;
  bool done_;
  bool warned_ = false;
  Instant next_step_;
};

}  // namespace weir::kafka
