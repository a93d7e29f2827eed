#pragma once

#include <algorithm>
#include <thread>
#include <utility>

#include "weir/clock.h"

namespace weir::balancer {

// Measures for how long this process does not run, by a thread that should wake every few moments.
// A request that was under way meanwhile seems slow, or times out, through no fault of Kafka's.
class StallMeter {
 public:
  struct Stalls {
    Millis total{};
    Millis longest{};
  };

  [[nodiscard]] Stalls stop() {
    thread_ = {};
    return stalls_;
  }

 private:
  static constexpr Millis kTick{10};

  void run(const std::stop_token& stop) {
    for (bool last = false; !last;) {
      last = stop.stop_requested();  // Before the clock is read, so that no stall is missed.
      if (!last) std::this_thread::sleep_for(kTick);
      const Instant now = system_clock().now();
      const Millis late = std::chrono::ceil<Millis>(now - std::exchange(woke_at_, now)) - kTick;
      if (late <= kTick) continue;
      stalls_.total += late;
      stalls_.longest = std::max(stalls_.longest, late);
    }
  }

  Instant woke_at_ = system_clock().now();
  Stalls stalls_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace weir::balancer
