#include "connectors/balancer/metrics/cpu_counters.h"

#include <algorithm>
#include <cmath>

namespace weir::balancer {
namespace {

constexpr std::size_t kMostCounters = 10'000;
constexpr std::size_t kMostCounts = 256;            // Of each, between two rounds.
constexpr std::int64_t kCounterGoneMs = 3'600'000;  // A restarted container has new labels.

}  // namespace

void CpuCounters::add(const Reading& reading) {
  if (reading.name != "process_cpu_seconds_total" &&
      reading.name != "container_cpu_usage_seconds_total")
    return;
  if (reading.broker == kNoId || !std::isfinite(reading.value)) return;
  const std::pair key(BrokerId{reading.broker}, reading.identity);
  if (series_.size() == kMostCounters && !series_.contains(key)) return;
  auto& counts = series_[key];
  counts[reading.time_ms] = reading.value;
  if (counts.size() > kMostCounts) counts.erase(counts.begin());
}

BrokerList CpuCounters::apply_to(Snapshot& round) {
  const std::int64_t now_ms = round.taken_at_ms.value_or(0);
  std::erase_if(series_, [&](const auto& each) {
    return now_ms - each.second.rbegin()->first > kCounterGoneMs;
  });
  BrokerList restarted;
  std::map<BrokerId, double> used;
  for (auto& [key, counts] : series_) {
    const auto end = counts.upper_bound(now_ms);
    if (std::distance(counts.begin(), end) < 2) continue;
    const auto [first_ms, first] = *counts.begin();
    const auto [last_ms, last] = *std::prev(end);
    const double cores = 1000 * (last - first) / static_cast<double>(last_ms - first_ms);
    const auto falls = [](const auto& a, const auto& b) { return b.second < a.second; };
    if (std::adjacent_find(counts.begin(), end, falls) != end) {
      restarted.push_back(key.first);
    } else if (cores <= kMaxCores) {
      used[key.first] = std::max(used[key.first], cores);
    }
    counts.erase(counts.begin(), std::prev(end));
  }
  for (Broker& broker : round.brokers) {
    const auto found = used.find(broker.id);
    if (found != used.end() && !broker.cpu.used_cores) broker.cpu.used_cores = found->second;
  }
  return restarted;
}

}  // namespace weir::balancer
