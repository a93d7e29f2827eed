#include "diag/metric_registry.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <list>
#include <nlohmann/json.hpp>
#include <optional>

#include "framework/host/json.h"

namespace weir {
namespace {

// A sum over the last minute, in one slot a second.
class RateWindow {
 public:
  explicit RateWindow(Instant start) : start_(start) {}

  void add(Instant now, double amount) {
    const std::int64_t second = age(now);
    Slot& slot = slots_[second % kSeconds];
    if (slot.second != second) slot = {.second = second};
    slot.sum += amount;
  }

  [[nodiscard]] double per_second(Instant now) const {
    double sum = 0;
    for (const Slot& slot : slots_) {
      if (age(now) - slot.second < kSeconds) sum += slot.sum;
    }
    return sum / static_cast<double>(std::min(age(now) + 1, kSeconds));
  }

 private:
  static constexpr std::int64_t kSeconds = 60;
  struct Slot {
    std::int64_t second = 0;
    double sum = 0;
  };

  [[nodiscard]] std::int64_t age(Instant now) const {
    return std::chrono::duration_cast<std::chrono::seconds>(now - start_).count();
  }

  Instant start_;
  std::array<Slot, kSeconds> slots_{};
};

std::string dotted_name(std::initializer_list<std::string_view> parts) {
  std::string name;
  for (const std::string_view part : parts) {
    if (!part.empty()) name.append(name.empty() ? "" : ".").append(part);
  }
  return name;
}

prometheus::MetricType type_of(MetricKind kind) {
  if (kind == MetricKind::kCounter) return prometheus::MetricType::Counter;
  return kind == MetricKind::kGauge ? prometheus::MetricType::Gauge
                                    : prometheus::MetricType::Histogram;
}

}  // namespace

class MetricRegistry::Series {
 public:
  using Share = std::list<std::optional<double>>::iterator;

  Series(const Metric& declared, MetricScope owner, const Clock& clock)
      : metric(declared),
        scope(std::move(owner)),
        clock_(clock),
        histogram_({declared.buckets.begin(), declared.buckets.end()}) {
    if (metric.dotted_rate) rate_ = std::make_unique<RateWindow>(clock.now());
  }

  Share join() {
    const MutexLock lock(mutex_);
    return shares_.emplace(shares_.end());
  }

  void leave(Share share) {
    const MutexLock lock(mutex_);
    shares_.erase(share);
  }

  void record(Share share, double value) {
    const MutexLock lock(mutex_);
    if (metric.kind == MetricKind::kGauge) *share = value;
    if (metric.kind == MetricKind::kHistogram) histogram_.Observe(value);
    if (metric.kind == MetricKind::kCounter) counter_.Increment(value);
    if (rate_) rate_->add(clock_.now(), value);
  }

  // Nothing for a gauge that nobody holds, or for a minimum of no values.
  [[nodiscard]] std::optional<prometheus::ClientMetric> collect() const {
    const MutexLock lock(mutex_);
    if (metric.kind == MetricKind::kCounter) return counter_.Collect();
    if (metric.kind == MetricKind::kHistogram) return histogram_.Collect();
    std::optional<double> total;
    for (const auto& share : shares_) {
      if (!share && metric.lowest) continue;
      total = metric.lowest ? std::min(*share, total.value_or(*share))
                            : total.value_or(0) + share.value_or(0);
    }
    if (!total) return std::nullopt;
    prometheus::ClientMetric sample;
    sample.gauge.value = *total;
    return sample;
  }

  [[nodiscard]] double dotted_value(const prometheus::ClientMetric& sample) const {
    const MutexLock lock(mutex_);
    if (rate_) return rate_->per_second(clock_.now());
    if (metric.kind == MetricKind::kCounter) return sample.counter.value;
    if (metric.kind == MetricKind::kGauge) return sample.gauge.value;
    return sample.histogram.sample_sum /
           std::max(1.0, static_cast<double>(sample.histogram.sample_count));
  }

  const Metric& metric;
  const MetricScope scope;

 private:
  const Clock& clock_;
  mutable Mutex mutex_;
  prometheus::Counter counter_ GUARDED_BY(mutex_);
  prometheus::Histogram histogram_ GUARDED_BY(mutex_);
  std::list<std::optional<double>> shares_ GUARDED_BY(mutex_);  // A gauge has one for each handle.
  std::unique_ptr<RateWindow> rate_ GUARDED_BY(mutex_);
};

class MetricRegistry::Handle final : public MetricHandle {
 public:
  explicit Handle(std::shared_ptr<Series> series)
      : series_(std::move(series)), share_(series_->join()) {}
  ~Handle() override { series_->leave(share_); }
  void record(double value) override { series_->record(share_, value); }

 private:
  std::shared_ptr<Series> series_;
  Series::Share share_;
};

std::unique_ptr<MetricHandle> MetricRegistry::open(const Metric& metric, const MetricScope& scope) {
  const MutexLock lock(mutex_);
  auto& series = series_[{metric.name, scope.connector, scope.datastream}];
  if (!series) series = std::make_shared<Series>(metric, scope, clock_);
  return std::make_unique<Handle>(series);
}

void MetricRegistry::forget(const std::string& datastream) {
  const MutexLock lock(mutex_);
  std::erase_if(series_,
                [&](const auto& entry) { return entry.second->scope.datastream == datastream; });
}

std::string MetricRegistry::prometheus_text() const {
  std::vector<prometheus::MetricFamily> families;
  const MutexLock lock(mutex_);
  for (const auto& [key, series] : series_) {
    auto sample = series->collect();
    if (!sample) continue;
    const Metric& metric = series->metric;
    if (families.empty() || families.back().name != metric.name) {
      families.push_back({.name = std::string(metric.name),
                          .help = std::string(metric.help),
                          .type = type_of(metric.kind)});
    }
    const MetricScope& scope = series->scope;
    if (!scope.connector.empty()) sample->label.push_back({"connector", scope.connector});
    if (!scope.datastream.empty()) sample->label.push_back({"datastream", scope.datastream});
    families.back().metric.push_back(std::move(*sample));
  }
  return prometheus::TextSerializer().Serialize(families);
}

std::string MetricRegistry::json() const {
  std::map<std::string, double> values;
  const MutexLock lock(mutex_);
  for (const auto& [key, series] : series_) {
    const Metric& metric = series->metric;
    const MetricScope& scope = series->scope;
    const auto sample = series->collect();
    if (!sample || metric.dotted.empty()) continue;
    const double value = series->dotted_value(*sample) * metric.dotted_scale;
    const std::string name =
        dotted_name({scope.connector, scope.task_class, scope.datastream, metric.dotted});
    values[name] = value;
    if (metric.kind == MetricKind::kHistogram) {
      values[name + ".count"] = static_cast<double>(sample->histogram.sample_count);
    }
    if (metric.aggregate) {
      values[dotted_name({scope.connector, scope.task_class, "aggregate", metric.dotted})] += value;
    }
  }
  Json object = Json::object();
  for (const auto& [name, value] : values) {
    if (!std::isfinite(value)) continue;
    const bool whole = value == std::trunc(value) && std::abs(value) < 0x1p53;
    object[name] = whole ? Json(static_cast<std::int64_t>(value)) : Json(value);  // 3, not 3.0.
  }
  return json_text(object);
}

}  // namespace weir
