#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "framework/api/mutex.h"
#include "weir/clock.h"
#include "weir/persisted_map.h"

namespace weir {

// The hosts whose processes have lately been seen to end, so that nothing need wait for their
// sessions to run out. Safe from any thread.
class DeadHosts {
 public:
  struct Death {
    std::int64_t since_ms = 0;  // When that host had entered the cluster.
    Instant seen_at;
    bool certain = false;  // The kernel says so. A port may also close in front of a live process.
  };

  void add(const std::string& instance, Death death);
  void remove(const std::string& instance);
  void forget_before(Instant time);

  [[nodiscard]] std::optional<Death> find(const std::string& instance) const;
  [[nodiscard]] std::set<std::string> instances() const;
  [[nodiscard]] std::uint64_t additions() const { return additions_; }

 private:
  mutable Mutex mutex_;
  std::map<std::string, Death> deaths_ GUARDED_BY(mutex_);
  std::atomic<std::uint64_t> additions_ = 0;
};

// What a host's Context also is, for the bundled connectors.
class HostContext {
 public:
  virtual ~HostContext() = default;

  [[nodiscard]] virtual const std::string& instance() const = 0;  // Empty in a command.
  [[nodiscard]] virtual DeadHosts& dead_hosts() = 0;
};

// Releases a Lease for a holder, INSTANCE/..., whose death is certain and that has also missed a
// renewal. A live one would go on trusting it. This blocks on the map's write.
void release_for_the_dead(PersistedMap& map, const std::string& key, const DeadHosts& dead);

}  // namespace weir
