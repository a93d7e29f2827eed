#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "serde/codec/partition_key.h"

namespace weir::balancer {

// How one key schema spreads series over a topic's partitions.
class KeySpread {
 public:
  KeySpread(serde::KeySchema schema, std::int32_t partitions)
      : schema_(schema), partitions_(partitions) {}

  void add(std::string_view metric, std::int32_t partition);

  // These need at least one series.
  [[nodiscard]] std::int64_t fullest() const;
  [[nodiscard]] double fullest_over_mean() const;
  [[nodiscard]] std::int64_t widest_metric() const;  // The most partitions that hold one metric.

  // The most partitions that a query by a metric's name must read. Under a key with labels in it,
  // a reader who knows only the name cannot rule any out.
  [[nodiscard]] std::int64_t partitions_per_query() const;

  [[nodiscard]] std::int64_t series() const { return series_; }
  [[nodiscard]] std::int64_t metrics() const { return std::ssize(holders_); }

 private:
  serde::KeySchema schema_;
  std::int32_t partitions_;
  std::int64_t series_ = 0;
  std::map<std::int32_t, std::int64_t> loads_;
  std::map<std::string, std::set<std::int32_t>, std::less<>> holders_;
};

}  // namespace weir::balancer
