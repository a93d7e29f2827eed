#pragma once

#include <array>
#include <vector>

#include "weir/metrics.h"

namespace weir::balancer {

inline constexpr Metric kPlansPublished{.name = "weir_balancer_plans_total",
                                        .kind = MetricKind::kCounter,
                                        .dotted = "plansPublished",
                                        .help = "Plans published, the withdrawing ones included."};
inline constexpr std::array kPlanningBuckets{0.01, 0.1, 0.5, 1.0, 5.0, 30.0};
inline constexpr Metric kPlanningTime{.name = "weir_balancer_planning_seconds",
                                      .kind = MetricKind::kHistogram,
                                      .dotted = "planningTimeMs",
                                      .dotted_scale = 1000,
                                      .buckets = kPlanningBuckets,
                                      .help = "The time to make and verify a plan."};
inline constexpr Metric kCompleteRounds{.name = "weir_balancer_rounds_total",
                                        .kind = MetricKind::kCounter,
                                        .dotted = "completeRounds",
                                        .help = "Complete rounds of metrics read."};
inline constexpr Metric kUndecodableRecords{.name = "weir_balancer_undecodable_records_total",
                                            .kind = MetricKind::kCounter,
                                            .dotted = "undecodableRecords",
                                            .help = "Records of the source that were skipped."};
inline constexpr Metric kRoundTime{
    .name = "weir_balancer_round_timestamp_seconds",
    .dotted = "roundTimeMs",
    .dotted_scale = 1000,
    .help = "The time of the newest complete round; 0 before there is one."};
inline constexpr Metric kBrokersWithoutData{.name = "weir_balancer_brokers_without_data",
                                            .dotted = "brokersWithoutData",
                                            .help = "Brokers from which there is no fresh data."};
inline constexpr Metric kBrokerDownTime{
    .name = "weir_balancer_broker_down_seconds",
    .dotted = "brokerDownMs",
    .dotted_scale = 1000,
    .help = "The longest that a broker or disk with replicas has now been down; 0 while none is."};
inline constexpr Metric kOfflinePartitions{.name = "weir_balancer_offline_partitions",
                                           .dotted = "offlinePartitions",
                                           .help = "Partitions that have no leader."};
inline constexpr Metric kPlanMoves{.name = "weir_balancer_plan_moves",
                                   .dotted = "planMoves",
                                   .help = "Moves in the latest plan; 0 once it is withdrawn."};
inline constexpr Metric kPlanBytes{
    .name = "weir_balancer_plan_bytes",
    .dotted = "planBytes",
    .help = "Bytes that the latest plan moves; 0 once it is withdrawn."};

[[nodiscard]] inline std::vector<Metric> balancer_metrics() {
  return {kPlansPublished, kPlanningTime,       kCompleteRounds, kUndecodableRecords,
          kRoundTime,      kBrokersWithoutData, kBrokerDownTime, kOfflinePartitions,
          kPlanMoves,      kPlanBytes};
}

}  // namespace weir::balancer
