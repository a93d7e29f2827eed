#pragma once

#include <algorithm>

#include "weir/clock.h"

namespace weir {

// When to try again after failures in a row.
class BackOff {
 public:
  // Returns the wait. It stays short, since a cause is often gone within seconds.
  Millis fail(Instant now, Millis first_wait) {
    wait_ = std::clamp(2 * wait_, first_wait, 8 * first_wait);
    retry_at_ = now + wait_;
    return wait_;
  }

  [[nodiscard]] bool due(Instant now) const { return now >= retry_at_; }
  [[nodiscard]] Instant retry_at() const { return retry_at_; }

 private:
  Millis wait_{0};
  Instant retry_at_ = Instant::min();
};

}  // namespace weir
