#include "diag/metric_registry.h"

#include <prometheus/histogram.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "framework/host/json.h"

namespace weir {
namespace {

// A sum over the last minute, in one slot a second. Seconds count from the series' start.
class RateWindow {
 public:
  void add(std::int64_t second, double amount) {
    for (std::int64_t at = std::max(newest_, second - kSeconds); at < second; ++at) {
      slots_[(at + 1) % kSeconds] = 0;
    }
    newest_ = std::max(newest_, second);
    slots_[newest_ % kSeconds] += amount;
  }

  [[nodiscard]] double per_second(std::int64_t second) const {
    double sum = 0;
    for (std::int64_t at = std::max<std::int64_t>(0, second - kSeconds + 1); at <= newest_; ++at) {
      sum += slots_[at % kSeconds];
    }
    return sum / static_cast<double>(std::min(second + 1, kSeconds));
  }

 private:
  static constexpr std::int64_t kSeconds = 60;

  std::int64_t newest_ = 0;
  std::array<double, kSeconds> slots_{};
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

// A host may have a hundred thousand, so each allocates only what its kind needs, once it needs it.
class MetricRegistry::Series {
 public:
  using GaugeValue = std::optional<double>;  // A handle's own; the series' mutex guards it.

  using Labels = decltype(MetricScope::labels);

  Series(const Metric& declared, const std::string& owner_class, Labels own, const Clock& clock)
      : metric(declared),
        task_class(owner_class),
        labels(std::move(own)),
        clock_(clock),
        start_(clock.now()) {
    if (metric.kind != MetricKind::kHistogram) return;
    histogram_ = std::make_unique<prometheus::Histogram>(
        std::vector<double>(metric.buckets.begin(), metric.buckets.end()));
  }

  void join(const GaugeValue& value) {
    const MutexLock lock(mutex_);
    if (metric.kind == MetricKind::kGauge) gauge_values_.push_back(&value);
  }

  void leave(const GaugeValue& value) {
    const MutexLock lock(mutex_);
    std::erase(gauge_values_, &value);
  }

  void record(GaugeValue& own, double value) {
    const MutexLock lock(mutex_);
    if (metric.kind == MetricKind::kGauge) own = value;
    if (metric.kind == MetricKind::kHistogram) histogram_->Observe(value);
    if (metric.kind == MetricKind::kCounter && value > 0) count_ += value;
    if (!metric.dotted_rate || value == 0) return;
    if (!rate_) rate_ = std::make_unique<RateWindow>();
    rate_->add(age_seconds(), value);
  }

  // Nothing for a gauge that nobody holds, for a minimum of no values, or an unknown maximum.
  [[nodiscard]] std::optional<prometheus::ClientMetric> collect() const {
    const MutexLock lock(mutex_);
    if (metric.kind == MetricKind::kHistogram) return histogram_->Collect();
    prometheus::ClientMetric sample;
    sample.counter.value = count_;
    if (metric.kind == MetricKind::kCounter) return sample;
    std::optional<double> total;
    for (const GaugeValue* value : gauge_values_) {
      if (metric.highest) {
        if (!*value || std::isnan(**value)) return std::nullopt;
        total = std::max(**value, total.value_or(**value));
        continue;
      }
      if (!*value && metric.lowest) continue;
      total = metric.lowest ? std::min(**value, total.value_or(**value))
                            : total.value_or(0) + value->value_or(0);
    }
    if (!total) return std::nullopt;
    sample.gauge.value = *total;
    return sample;
  }

  [[nodiscard]] double dotted_value(const prometheus::ClientMetric& sample) const {
    const MutexLock lock(mutex_);
    if (metric.dotted_rate) return rate_ ? rate_->per_second(age_seconds()) : 0;
    if (metric.kind == MetricKind::kCounter) return sample.counter.value;
    if (metric.kind == MetricKind::kGauge) return sample.gauge.value;
    return sample.histogram.sample_sum /
           std::max(1.0, static_cast<double>(sample.histogram.sample_count));
  }

  const Metric& metric;
  const std::string& task_class;
  const Labels labels;

 private:
  [[nodiscard]] std::int64_t age_seconds() const {
    return std::chrono::duration_cast<std::chrono::seconds>(clock_.now() - start_).count();
  }

  const Clock& clock_;
  const Instant start_;
  mutable Mutex mutex_;
  double count_ GUARDED_BY(mutex_) = 0;
  std::vector<const GaugeValue*> gauge_values_ GUARDED_BY(mutex_);
  std::unique_ptr<prometheus::Histogram> histogram_ GUARDED_BY(mutex_);
  std::unique_ptr<RateWindow> rate_ GUARDED_BY(mutex_);
};

class MetricRegistry::Handle final : public MetricHandle {
 public:
  explicit Handle(std::shared_ptr<Series> series) : series_(std::move(series)) {
    series_->join(value_);
  }
  ~Handle() override { series_->leave(value_); }
  void record(double value) override { series_->record(value_, value); }

 private:
  std::shared_ptr<Series> series_;
  Series::GaugeValue value_;
};

std::unique_ptr<MetricHandle> MetricRegistry::open(const Metric& metric, const MetricScope& scope) {
  const MutexLock lock(mutex_);
  SeriesList& list = series_[scope.connector][scope.datastream];
  for (const std::shared_ptr<Series>& series : list) {
    if (series->metric.name == metric.name && series->labels == scope.labels) {
      return std::make_unique<Handle>(series);
    }
  }
  // Labels' values come and go, so the gauges that nobody holds must not pile up.
  std::erase_if(list, [](const std::shared_ptr<Series>& series) {
    return series->metric.kind == MetricKind::kGauge && series.use_count() == 1;
  });
  const std::string& task_class = *task_classes_.insert(scope.task_class).first;
  return std::make_unique<Handle>(
      list.emplace_back(std::make_shared<Series>(metric, task_class, scope.labels, clock_)));
}

void MetricRegistry::forget(const std::string& datastream) {
  const MutexLock lock(mutex_);
  for (auto& connector : series_) connector.second.erase(datastream);
}

MetricRegistry::AllSeries MetricRegistry::snapshot() const {
  const MutexLock lock(mutex_);
  return series_;
}

std::string MetricRegistry::prometheus_text() const {
  struct Labelled {
    const std::string& connector;
    const std::string& datastream;
    const Series& series;
  };
  const AllSeries all = snapshot();
  std::map<std::string_view, std::vector<Labelled>> by_name;
  for (const auto& [connector, datastreams] : all) {
    for (const auto& [datastream, list] : datastreams) {
      for (const auto& each : list)
        by_name[each->metric.name].push_back({connector, datastream, *each});
    }
  }
  // One family at a time, since a sample is many times the size of its text.
  std::string text;
  for (const auto& [name, members] : by_name) {
    const Metric& metric = members.front().series.metric;
    std::vector<prometheus::MetricFamily> family{{.name = std::string(name),
                                                  .help = std::string(metric.help),
                                                  .type = type_of(metric.kind)}};
    for (const auto& [connector, datastream, series] : members) {
      auto sample = series.collect();
      if (!sample) continue;
      if (!connector.empty()) sample->label.push_back({"connector", connector});
      if (!datastream.empty()) sample->label.push_back({"datastream", datastream});
      for (const auto& [label, value] : series.labels) sample->label.push_back({label, value});
      family.front().metric.push_back(std::move(*sample));
    }
    if (!family.front().metric.empty()) text += prometheus::TextSerializer().Serialize(family);
  }
  return text;
}

std::string MetricRegistry::json() const {
  std::map<std::string, double> values;
  for (const auto& [connector, datastreams] : snapshot()) {
    for (const auto& [datastream, list] : datastreams) {
      for (const auto& series : list) {
        const Metric& metric = series->metric;
        const auto sample = series->collect();
        if (!sample || metric.dotted.empty()) continue;
        const double value = series->dotted_value(*sample) * metric.dotted_scale;
        std::string name = dotted_name({connector, series->task_class, datastream, metric.dotted});
        for (const auto& label : series->labels) name = dotted_name({name, label.second});
        values[name] = value;
        if (metric.kind == MetricKind::kHistogram) {
          values[name + ".count"] = static_cast<double>(sample->histogram.sample_count);
        }
        if (metric.aggregate) {
          values[dotted_name({connector, series->task_class, "aggregate", metric.dotted})] += value;
        }
      }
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
