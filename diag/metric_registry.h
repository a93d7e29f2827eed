#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "framework/api/mutex.h"
#include "weir/clock.h"
#include "weir/metrics.h"

namespace weir {

// The process's metrics, and their two renderings. Safe from any thread.
class MetricRegistry final : public Metrics {
 public:
  explicit MetricRegistry(const Clock& clock) : clock_(clock) {}

  [[nodiscard]] std::unique_ptr<MetricHandle> open(const Metric& metric,
                                                   const MetricScope& scope) override;

  // Drops the series of a deleted datastream.
  void forget(const std::string& datastream);

  [[nodiscard]] std::string prometheus_text() const;

  // One flat object by dotted name. A rate is the mean over the last minute; a histogram is its
  // mean, with the number of observations under <name>.count.
  [[nodiscard]] std::string json() const;

 private:
  class Series;
  class Handle;
  using SeriesList = std::vector<std::shared_ptr<Series>>;

  // By connector, then by datastream, so that a datastream's many series share their labels.
  using AllSeries = std::map<std::string, std::map<std::string, SeriesList>>;

  // A copy to render, so that a scrape does not hold up the tasks that open metrics.
  [[nodiscard]] AllSeries snapshot() const;

  const Clock& clock_;
  mutable Mutex mutex_;
  AllSeries series_ GUARDED_BY(mutex_);
  std::set<std::string> task_classes_ GUARDED_BY(mutex_);  // Series refer to these.
};

}  // namespace weir
