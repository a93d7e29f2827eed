#pragma once

#include <vector>

#include "weir/metrics.h"

namespace weir::balancer {

inline constexpr Metric kRounds{.name = "weir_collector_rounds_total",
                                .kind = MetricKind::kCounter,
                                .dotted = "numRounds",
                                .help = "Rounds of series that the collector has written."};
inline constexpr Metric kFailedRounds{
    .name = "weir_collector_failed_rounds_total",
    .kind = MetricKind::kCounter,
    .dotted = "numFailedRounds",
    .help = "Rounds that the collector could not measure or write."};
inline constexpr Metric kRoundDuration{.name = "weir_collector_round_duration_seconds",
                                       .dotted = "roundDurationMs",
                                       .dotted_scale = 1000,
                                       .help = "How long the last round took."};
inline constexpr Metric kSilentBrokers{
    .name = "weir_collector_silent_brokers",
    .dotted = "numSilentBrokers",
    .help = "Live brokers that did not answer in the last round."};

[[nodiscard]] inline std::vector<Metric> collector_metrics() {
  return {kRounds, kFailedRounds, kRoundDuration, kSilentBrokers};
}

}  // namespace weir::balancer
