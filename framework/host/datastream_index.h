#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "framework/api/mutex.h"
#include "framework/api/watchers.h"
#include "framework/host/life_cycle.h"
#include "weir/persisted_map.h"

namespace weir {

// The stored datastreams in decoded form. It follows the map key by key, so a change costs the same
// however many there are. Safe from any thread, and never waits for the store.
class DatastreamIndex {
 public:
  struct Listing {
    std::vector<SharedStream> streams;              // By name.
    std::map<std::string, std::string> unreadable;  // Why, by name.
  };

  // With neither, the datastream does not exist.
  struct Entry {
    SharedStream stream;
    std::string unreadable;  // Why.
  };

  // Throws HttpError for a value that it cannot read.
  using Decode = std::function<Datastream(std::string_view name, const std::string& value)>;

  // The map must outlive it.
  DatastreamIndex(PersistedMap& map, std::string prefix, Decode decode);

  // Calls `changed`, on the map's thread or a writer's, when there is a change to take.
  [[nodiscard]] std::unique_ptr<PersistedMap::Watch> watch(std::function<void()> changed) {
    return watchers_.add("", [call = std::move(changed)](auto) { call(); });
  }

  // For a writer, since the map may show a write before it tells its watchers.
  void invalidate(std::string_view name);

  [[nodiscard]] Listing list();
  [[nodiscard]] Entry find(std::string_view name);

  // The names that have changed since the last call; at first, all. It is for one caller.
  [[nodiscard]] std::set<std::string> take_changes();

  // Rises with each change that may change which tasks there should be.
  [[nodiscard]] std::uint64_t placement_version();

  // Another datastream of the same connector and destination, if there is one.
  [[nodiscard]] std::optional<std::string> other_writer(const Datastream& stream);

  // Up to `count` names, from around the place that `name` has in their order.
  [[nodiscard]] std::vector<std::string> names_around(std::string_view name, std::size_t count);

 private:
  void refresh() REQUIRES(mutex_);
  void reload(const std::string& name) REQUIRES(mutex_);

  const PersistedMap& map_;
  const std::string prefix_;
  const Decode decode_;

  // The map's thread takes only this mutex, so it never waits for decoding.
  Mutex stale_mutex_;
  std::set<std::string> stale_ GUARDED_BY(stale_mutex_);
  bool all_stale_ GUARDED_BY(stale_mutex_) = true;

  Mutex mutex_;
  std::map<std::string, Revision> revisions_ GUARDED_BY(mutex_);
  std::map<std::string, SharedStream, std::less<>> streams_ GUARDED_BY(mutex_);
  std::map<std::string, std::string> unreadable_ GUARDED_BY(mutex_);
  // Connector, destination and name.
  std::set<std::tuple<std::string, std::string, std::string>> writers_ GUARDED_BY(mutex_);
  std::set<std::string> changes_ GUARDED_BY(mutex_);
  std::uint64_t placement_version_ GUARDED_BY(mutex_) = 0;

  Watchers watchers_;
  std::unique_ptr<PersistedMap::Watch> watch_;
};

}  // namespace weir
