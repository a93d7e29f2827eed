#pragma once

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "connectors/balancer/monitor/report.h"
#include "weir/metrics.h"

namespace weir::balancer {

[[nodiscard]] std::vector<Metric> monitor_metrics();

// Shows a report as gauges. One whose value is unknown is absent.
class MonitorGauges {
 public:
  MonitorGauges(Metrics& metrics, MetricScope scope)
      : metrics_(metrics), scope_(std::move(scope)) {}

  void show(const MonitorReport& report);

 private:
  using Labels = decltype(MetricScope::labels);
  using Handles = std::map<std::pair<const Metric*, Labels>, std::unique_ptr<MetricHandle>>;

  void set(const Metric& metric, Labels labels, double value);

  Metrics& metrics_;
  MetricScope scope_;
  Handles shown_;
  Handles next_;
};

}  // namespace weir::balancer
