#include "connectors/balancer/monitor/gauges.h"

#include <fmt/format.h>

namespace weir::balancer {
namespace {

// With `highest`, a scrape that comes between a gauge's opening and its first value gets no 0.
constexpr Metric kCheckComplete{
    .name = "weir_monitor_check_complete",
    .dotted = "checkComplete",
    .help = "1 if the check is current, and lacks nothing that a rule which pages needs.",
    .highest = true};
constexpr Metric kFindingCount{
    .name = "weir_monitor_findings",
    .dotted = "numFindings",
    .help =
        "The findings of each `level`. Absent while there is no current check, except for the "
        "page of an unreachable cluster.",
    .highest = true};
constexpr Metric kOneFinding{.name = "weir_monitor_finding",
                             .dotted = "finding",
                             .help = "1 for each finding, with its `id`, `rule` and `level`.",
                             .highest = true};
constexpr Metric kPartitionsInState{
    .name = "weir_monitor_partitions",
    .dotted = "numPartitions",
    .help =
        "Partitions by `state`: unavailable, under-min-isr, at-min-isr, under-replicated or "
        "reassigning.",
    .highest = true};
constexpr Metric kBrokerOkToStop{
    .name = "weir_monitor_broker_ok_to_stop",
    .dotted = "brokerOkToStop",
    .help = "1 if the `broker` or controller could be stopped by itself, and 0 if not.",
    .highest = true};
constexpr Metric kRackOkToStop{
    .name = "weir_monitor_rack_ok_to_stop",
    .dotted = "rackOkToStop",
    .help = "1 if all brokers of the `rack` could be stopped together, and 0 if not.",
    .highest = true};
constexpr Metric kBrokerRoundTrip{.name = "weir_monitor_broker_round_trip_seconds",
                                  .dotted = "roundTripMs",
                                  .dotted_scale = 1000,
                                  .help = "How long the `broker` took to answer the last probe.",
                                  .highest = true};

}  // namespace

std::vector<Metric> monitor_metrics() {
  return {kCheckComplete,  kFindingCount, kOneFinding,     kPartitionsInState,
          kBrokerOkToStop, kRackOkToStop, kBrokerRoundTrip};
}

void MonitorGauges::set(const Metric& metric, Labels labels, double value) {
  Handles::key_type key{&metric, std::move(labels)};
  if (auto kept = shown_.extract(key)) next_.insert(std::move(kept));
  std::unique_ptr<MetricHandle>& handle = next_[key];
  if (!handle) {
    scope_.labels = std::move(key.second);
    handle = metrics_.open(metric, scope_);
  }
  handle->record(value);
}

void MonitorGauges::show(const MonitorReport& report) {
  const ClusterHealth& health = report.health;
  set(kCheckComplete, {}, report.complete() ? 1 : 0);
  for (const FindingLevel level :
       {FindingLevel::kPage, FindingLevel::kWarn, FindingLevel::kUnknown, FindingLevel::kNote}) {
    const auto count = static_cast<double>(health.count(level));
    if (report.state == MonitorState::kCurrent || (level == FindingLevel::kPage && count > 0)) {
      set(kFindingCount, {{"level", std::string(name_of(level))}}, count);
    }
  }
  for (const HealthFinding& finding : health.findings) {
    const std::string level(name_of(finding.level));
    set(kOneFinding, {{"id", finding.id()}, {"rule", finding.rule}, {"level", level}}, 1);
  }
  const HealthCounts& counts = health.counts;
  for (const auto& [state, count] : {std::pair{"unavailable", counts.unavailable},
                                     {"under-min-isr", counts.under_min_isr},
                                     {"at-min-isr", counts.at_min_isr},
                                     {"under-replicated", counts.under_replicated},
                                     {"reassigning", counts.reassigning}}) {
    if (count) set(kPartitionsInState, {{"state", state}}, static_cast<double>(*count));
  }
  const auto set_verdicts = [&](const Metric& metric, const char* label, const auto& verdicts) {
    for (const auto& [name, summary] : verdicts) {
      if (summary.answer == StopAnswer::kUnknown) continue;
      set(metric, {{label, fmt::format("{}", name)}}, summary.answer == StopAnswer::kYes ? 1 : 0);
    }
  };
  if (report.stop) {
    set_verdicts(kBrokerOkToStop, "broker", report.stop->brokers);
    set_verdicts(kRackOkToStop, "rack", report.stop->racks);
  }
  for (const auto& [id, time] : report.round_trips) {
    set(kBrokerRoundTrip, {{"broker", fmt::format("{}", id)}},
        std::chrono::duration<double>(time).count());
  }
  shown_ = std::exchange(next_, {});
}

}  // namespace weir::balancer
