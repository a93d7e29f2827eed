#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "weir/persisted_map.h"

namespace weir {

// The watches of a PersistedMap, for its implementations. Safe from any thread.
class Watchers {
 public:
  // The watch may outlive this object.
  [[nodiscard]] std::unique_ptr<PersistedMap::Watch> add(std::string prefix,
                                                         std::function<void()> changed);

  // Call it without the map's own lock, so that a watcher may read the map.
  void notify(std::string_view key);

 private:
  class Handle;
  struct Entry {
    std::string prefix;
    std::function<void()> changed;
  };
  struct Shared {
    std::mutex mutex;
    std::list<Entry> entries;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace weir
