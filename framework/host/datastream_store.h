#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "framework/api/persisted_map.h"
#include "framework/host/life_cycle.h"

namespace weir {

// One cluster's datastreams in a PersistedMap. Safe from any thread; only change() blocks.
class DatastreamStore {
 public:
  struct Listing {
    std::vector<Datastream> streams;                // By name.
    std::map<std::string, std::string> unreadable;  // Why, by name.
  };

  // Edits a record in place; none stands for a datastream that does not exist. It may be called
  // again after a lost race.
  using Edit = std::function<void(std::optional<StreamRecord>&)>;

  DatastreamStore(std::shared_ptr<PersistedMap> map, std::string_view cluster);

  [[nodiscard]] Listing list() const;

  // Both throw HttpError 409 for a value that this version cannot read, which stays as it is.
  [[nodiscard]] std::optional<StreamRecord> find(std::string_view name) const;
  void change(std::string_view name, const Edit& edit);

  [[nodiscard]] std::unique_ptr<PersistedMap::Watch> watch(std::function<void()> changed);

  [[nodiscard]] PersistedMap& map() { return *map_; }
  [[nodiscard]] std::string lease_key(std::string_view name) const;

 private:
  std::shared_ptr<PersistedMap> map_;
  std::string cluster_;
  std::string prefix_;
};

}  // namespace weir
