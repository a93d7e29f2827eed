#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/balancer/state/liveness.h"
#include "connectors/balancer/state/published_plan.h"
#include "weir/persisted_map.h"

namespace weir::balancer {

// What one balancer keeps in the host's store. A plan is stored before it is sent, by
// compare-and-set: two writers cannot both take a sequence, and a successor has the very records
// with which to complete a plan that a crash cut off. One thread at a time.
class PlanJournal {
 public:
  PlanJournal(std::shared_ptr<PersistedMap> store, std::string_view host_cluster,
              std::string datastream, std::string_view plan_topic);

  struct Entry {
    std::vector<std::string> parts;
    std::shared_ptr<const PublishedPlan> plan;  // Null if none was ever stored.
  };

  // Waits for other hosts' writes. Throws RetriableError.
  void sync() { store_->sync(); }

  [[nodiscard]] Entry read_plan();

  // Throws RetriableError unless the plan is surely stored, as when another writer has stored one
  // since read_plan().
  void write_plan(const std::vector<std::string>& parts);

  [[nodiscard]] Liveness read_liveness() const;
  void write_liveness(const Liveness& liveness);

 private:
  [[nodiscard]] Liveness decode_liveness(const std::string& value) const;

  std::shared_ptr<PersistedMap> store_;
  std::string datastream_;
  std::string plan_key_;
  std::string liveness_key_;
  Revision plan_revision_ = kAbsent;
};

}  // namespace weir::balancer
