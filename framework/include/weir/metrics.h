#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir {

enum class MetricKind { kCounter, kGauge, kHistogram };

// One declared metric, with static lifetime. Values are recorded in base units.
struct Metric {
  std::string_view name;  // In Prometheus text: weir_records_total.
  MetricKind kind = MetricKind::kGauge;
  std::string_view dotted;   // In JSON: eventsProcessedRate.
  double dotted_scale = 1;   // 1000 for seconds that JSON shows as milliseconds.
  bool dotted_rate = false;  // JSON shows this counter's rate per second, not its total.
  bool aggregate = false;    // JSON also has the sum over datastreams.
  bool lowest = false;       // Handles of this gauge combine to their minimum, not their sum.
  std::span<const double> buckets;
  std::string_view help;

  // Handles of this gauge combine to their maximum. It is absent while one has no value, or NaN.
  bool highest = false;
};

// Whose metric it is. In JSON: <connector>.<task_class>.<datastream>.<dotted>, less empty parts.
struct MetricScope {
  std::string connector;
  std::string task_class;
  std::string datastream;

  // Further labels, such as {"broker", "4"}. In JSON their values follow the name.
  std::vector<std::pair<std::string, std::string>> labels{};
};

// One contributor to a series, so that the tasks of a datastream add up. Safe from any thread.
// A gauge's share goes with its handle; counts stay until the datastream is deleted.
class MetricHandle {
 public:
  virtual ~MetricHandle() = default;

  // Adds to a counter, sets a gauge, or observes in a histogram.
  virtual void record(double value) = 0;
};

class Metrics {
 public:
  virtual ~Metrics() = default;
  [[nodiscard]] virtual std::unique_ptr<MetricHandle> open(const Metric& metric,
                                                           const MetricScope& scope) = 0;
};

}  // namespace weir
