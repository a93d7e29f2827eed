#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "framework/api/mutex.h"
#include "framework/host/datastream_index.h"
#include "framework/host/life_cycle.h"
#include "weir/clock.h"
#include "weir/persisted_map.h"

namespace weir {

// One cluster's datastreams in a PersistedMap. Safe from any thread; only change() and
// catch_up() block.
class DatastreamStore {
 public:
  // Edits a record in place; none stands for a datastream that does not exist. It may be called
  // again after a lost race.
  using Edit = std::function<void(std::optional<StreamRecord>&)>;

  DatastreamStore(std::shared_ptr<PersistedMap> map, std::string_view cluster);

  [[nodiscard]] DatastreamIndex& index() { return index_; }

  // Both throw HttpError 409 for a value that this version cannot read, which stays as it is.
  [[nodiscard]] std::optional<StreamRecord> find(std::string_view name) const;
  void change(std::string_view name, const Edit& edit);

  // Waits for what other hosts have stored until now, but no more than a second: a store that is
  // away must not keep a host from showing what it knows.
  void catch_up();

  // Why the store has lost what this host shows; empty if it has not.
  [[nodiscard]] std::string loss() const;

  [[nodiscard]] PersistedMap& map() { return *map_; }
  [[nodiscard]] std::string lease_key(std::string_view name) const;

  // Deletes the offsets that a deleted datastream's tasks kept, and its last audit.
  void drop_positions(std::string_view name);
  [[nodiscard]] std::string assignment_key() const { return "assignments/" + cluster_; }

 private:
  std::shared_ptr<PersistedMap> map_;
  std::string cluster_;
  std::string prefix_;
  DatastreamIndex index_;

  Mutex mutex_;
  std::shared_future<void> sync_ GUARDED_BY(mutex_);  // The latest, which all callers share.
  Instant sync_began_ GUARDED_BY(mutex_);
};

}  // namespace weir
