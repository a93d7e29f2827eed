#pragma once

#include <atomic>

#include "weir/clock.h"

namespace weir {

// Stands still until a test advances it. Other threads may read it meanwhile.
class ManualClock final : public Clock {
 public:
  Instant now() const override { return Instant{} + elapsed_.load(); }
  std::int64_t epoch_ms() const override { return elapsed_.load().count(); }
  void advance(Millis time) { elapsed_ = elapsed_.load() + time; }

 private:
  std::atomic<Millis> elapsed_{std::chrono::hours{1}};
};

}  // namespace weir
