#include "connectors/balancer/metrics/key_spread.h"

#include <algorithm>

namespace weir::balancer {

void KeySpread::add(std::string_view metric, std::int32_t partition) {
  ++series_;
  ++loads_[partition];
  auto holders = holders_.find(metric);
  if (holders == holders_.end()) holders = holders_.try_emplace(std::string(metric)).first;
  holders->second.insert(partition);
}

std::int64_t KeySpread::fullest() const {
  std::int64_t most = 0;
  for (const auto& [partition, load] : loads_) most = std::max(most, load);
  return most;
}

double KeySpread::fullest_over_mean() const {
  return static_cast<double>(fullest()) * partitions_ / static_cast<double>(series_);
}

std::int64_t KeySpread::widest_metric() const {
  std::int64_t most = 0;
  for (const auto& [metric, held] : holders_) most = std::max(most, std::ssize(held));
  return most;
}

std::int64_t KeySpread::partitions_per_query() const {
  return schema_ == serde::KeySchema::kSeries ? partitions_ : widest_metric();
}

}  // namespace weir::balancer
