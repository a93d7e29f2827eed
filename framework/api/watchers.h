#pragma once

#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "framework/api/mutex.h"
#include "weir/persisted_map.h"

namespace weir {

// The watches of a PersistedMap, for its implementations. Safe from any thread.
class Watchers {
 public:
  // The watch may outlive this object.
  [[nodiscard]] std::unique_ptr<PersistedMap::Watch> add(std::string prefix,
                                                         PersistedMap::KeyChanged changed);

  // Call it without the map's own lock, so that a watcher may read the map.
  void notify(std::string_view key);

 private:
  class Handle;
  struct Entry {
    std::string prefix;
    PersistedMap::KeyChanged changed;
  };
  struct Shared {
    Mutex mutex;
    std::list<Entry> entries GUARDED_BY(mutex);
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace weir
