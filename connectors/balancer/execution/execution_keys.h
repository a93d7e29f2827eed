#pragma once

#include "connectors/balancer/execution/execution.h"
#include "weir/settings.h"

// The flags of `weir apply` and an executor's `executor.*` keys are these same rows.
namespace weir::balancer {

inline constexpr Key kThrottle{
    .name = "throttle",
    .type = KeyType::kRate,
    .fallback = "50MiB/s",
    .min = 1024,
    .max = static_cast<double>(std::int64_t{1} << 40),
    .help =
        "The most that each broker sends, and receives, for moving partitions. It must be "
        "above their write rate."};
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

[[nodiscard]] inline ExecutionSettings read_execution_settings(const Settings& settings) {
  return {.throttle = settings.integer(kThrottle),
          .concurrency = static_cast<std::int32_t>(settings.integer(kConcurrency)),
          .ignore_min_isr = settings.boolean(kIgnoreMinIsr),
          .stall_after = settings.duration(kStallAfter)};
}

}  // namespace weir::balancer
