#pragma once

#include "connectors/balancer/execution/execution.h"
#include "weir/settings.h"

// The flags of `weir apply` and an executor's `executor.*` keys are these same rows.
namespace weir::balancer {

inline constexpr std::int64_t kDefaultCeiling = std::int64_t{250} << 20;

inline constexpr Key kThrottle{
    .name = "throttle",
    .fallback = "50MiB/s",
    .placeholder = "RATE",
    .help =
        "The most that each broker sends, and receives, of copies, on top of the writes to moving "
        "partitions. With auto, each broker copies as fast as its other replicas allow, up to "
        "250MiB/s or a ceiling such as auto:400MiB/s."};
inline constexpr Key kConcurrency{
    .name = "concurrency",
    .type = KeyType::kInteger,
    .fallback = "5",
    .min = 1,
    .max = 1000,
    .help = "The copies that each broker sends, and receives, at once."};
inline constexpr Key kIgnoreMinIsr{
    .name = "ignoreMinIsr",
    .type = KeyType::kBoolean,
    .help =
        "Start moves even on a broker whose lagging replicas leave a partition at or under "
        "min.insync.replicas."};
inline constexpr Key kStallAfter{
    .name = "stallAfter",
    .type = KeyType::kDuration,
    .fallback = "2m",
    .min = 1000,
    .max = 7 * 86'400'000.0,
    .help = "How long a move may make no progress before it is reported as stalled."};

[[nodiscard]] inline Keys execution_keys() {
  return {kThrottle, kConcurrency, kIgnoreMinIsr, kStallAfter};
}

struct ThrottleChoice {
  std::int64_t rate = 0;  // Or the ceiling.
  bool automatic = false;
};
[[nodiscard]] ThrottleChoice read_throttle(const Settings& settings);

[[nodiscard]] inline ExecutionSettings read_execution_settings(const Settings& settings) {
  const ThrottleChoice throttle = read_throttle(settings);
  return {.throttle = throttle.rate,
          .concurrency = static_cast<std::int32_t>(settings.integer(kConcurrency)),
          .ignore_min_isr = settings.boolean(kIgnoreMinIsr),
          .stall_after = settings.duration(kStallAfter),
          .auto_throttle = throttle.automatic};
}

// Adds a throttle, if one is given.
inline void request_throttle(const Settings& settings, ExecutionRequests& requests) {
  if (!settings.given(kThrottle)) return;
  const ThrottleChoice throttle = read_throttle(settings);
  requests.throttle = throttle.rate;
  requests.auto_throttle = throttle.automatic;
}

}  // namespace weir::balancer
