#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "weir/clock.h"

namespace weir::kafka {

// Keeps fetches to a rate. A broker sends a whole batch however little is asked for, so each fetch
// is paid for afterwards, by a wait. It reads no clock.
class ReadLimit {
 public:
  // What a fetch may carry, and how much time without fetches is made up for later.
  static constexpr Millis kBurst{500};

  void set_rate(std::optional<double> bytes_per_second) { rate_ = bytes_per_second; }

  [[nodiscard]] Instant next_fetch() const { return paid_until_; }

  // For each of so many fetches that start together.
  [[nodiscard]] std::int64_t fetch_bytes(std::size_t fetches) const {
    constexpr double kAny = std::numeric_limits<std::int32_t>::max();
    const double bytes =
        rate_ ? *rate_ * Seconds(kBurst).count() / static_cast<double>(fetches) : kAny;
    return static_cast<std::int64_t>(std::clamp(bytes, 1.0, kAny));
  }

  void pay(std::int64_t bytes, Instant now) {
    if (!rate_) return;
    constexpr Seconds kLongest = std::chrono::hours{24};
    const Seconds price = std::min(Seconds(static_cast<double>(bytes) / *rate_), kLongest);
    paid_until_ = std::max(paid_until_, now - kBurst) + std::chrono::ceil<Instant::duration>(price);
  }

 private:
  using Seconds = std::chrono::duration<double>;

  std::optional<double> rate_;
  Instant paid_until_;
};

}  // namespace weir::kafka
