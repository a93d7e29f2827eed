#pragma once

#include <chrono>
#include <cstdint>

#include "weir/units.h"

namespace weir {

using Instant = std::chrono::steady_clock::time_point;

class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Instant now() const = 0;            // For intervals and deadlines.
  [[nodiscard]] virtual std::int64_t epoch_ms() const = 0;  // For times that are stored or shown.
};

[[nodiscard]] const Clock& system_clock();

}  // namespace weir
