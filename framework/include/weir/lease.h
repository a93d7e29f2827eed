#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "weir/clock.h"
#include "weir/persisted_map.h"

namespace weir {

// One holder at a time, on a PersistedMap. No two machines' clocks are compared: a contender takes
// over once it has itself seen no renewal for kTerm, and a holder stops trusting the lease before
// then. The epoch rises with each new holder, so that readers can drop an old one's late output.
class Lease {
 public:
  static constexpr Millis kTerm{10'000};

  // `holder` must be unique to this process. The map and the clock must outlive the lease.
  Lease(PersistedMap& map, const Clock& clock, std::string key, std::string holder);

  // Takes or renews the lease when that is due, and returns held(). Call it about once a second,
  // from one thread; it blocks on the map's writes.
  bool maintain();

  // Lets the next holder in at once. From the thread that calls maintain().
  void release();

  // Safe from any thread, and never block.
  [[nodiscard]] bool held() const;
  [[nodiscard]] std::int64_t epoch() const;
  [[nodiscard]] std::optional<std::string> holder() const;  // Whoever the map names.

 private:
  void trust_from(std::optional<Instant> renewal);

  PersistedMap& map_;
  const Clock& clock_;
  const std::string key_;
  const std::string holder_;

  // Only the thread that calls maintain() uses these.
  Revision seen_revision_ = kAbsent;
  Instant seen_at_;

  mutable std::mutex mutex_;  // Guards renewed_at_, which only that thread writes.
  std::optional<Instant> renewed_at_;
  std::atomic<std::int64_t> epoch_ = 0;
};

}  // namespace weir
