#pragma once

#include <string>

namespace weir {

// What a host also asks of a PersistedMap that derives from this. Safe from any thread; no call
// blocks.
class StoreUpkeep {
 public:
  virtual ~StoreUpkeep() = default;

  // Why the stored state is gone, and what to do about it; empty while it is there.
  [[nodiscard]] virtual std::string loss() const = 0;

  // Lets the store improve its own placement from now on, which a brief command must not start.
  virtual void allow_repairs() = 0;

  // The process is about to exit, so a store that does not answer must soon stop waiting for it.
  virtual void begin_shutdown() = 0;
};

}  // namespace weir
