#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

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

  const Clock& clock_;
  mutable Mutex mutex_;
  // By metric, connector and datastream.
  std::map<std::tuple<std::string_view, std::string, std::string>, std::shared_ptr<Series>> series_
      GUARDED_BY(mutex_);
};

}  // namespace weir
