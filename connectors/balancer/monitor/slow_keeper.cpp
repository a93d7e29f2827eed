#include "connectors/balancer/monitor/slow_keeper.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/balancer/state/marks.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

constexpr int kIntervalsStored = 60;
constexpr Millis kShortestStored{60'000};

}  // namespace

SlowKeeper::SlowKeeper(std::string cluster_id, std::string monitor, const MonitorSettings& settings)
    : cluster_id_(std::move(cluster_id)),
      monitor_(std::move(monitor)),
      demote_for_(settings.demote_for),
      lifetime_(std::max(kIntervalsStored * settings.interval, kShortestStored)) {}

std::vector<SlowBroker> SlowKeeper::recall(const PersistedMap& map, std::int64_t now_ms) {
  stored_ = read_slow_brokers(map, cluster_id_, now_ms, monitor_);
  for (const SlowBroker& broker : stored_) {
    if (broker.demoted_until_ms) demoted_until_ms_[broker.id] = *broker.demoted_until_ms;
  }
  return stored_;
}

void SlowKeeper::demote_one(PersistedMap& map, std::vector<SlowBroker> slow, std::int64_t now_ms) {
  std::ranges::stable_sort(slow, {}, &SlowBroker::since_ms);
  for (const SlowBroker& broker : slow) {
    // If that mark is gone before its time, someone has restored the broker on purpose.
    if (demoted_until_ms_.contains(broker.id)) continue;
    if (!demote_one_broker(map, cluster_id_, broker.id, *demote_for_, now_ms)) continue;
    demoted_until_ms_[broker.id] = now_ms + demote_for_->count();
    log::warning(fmt::format(
        "broker {0} of cluster {1} is slow, and is marked as demoted for {2}. `weir broker restore "
        "{0}` clears that.",
        broker.id, cluster_id_, format_duration(*demote_for_)));
    return;
  }
}

void SlowKeeper::keep(PersistedMap& map, std::vector<SlowBroker> slow, std::int64_t now_ms) {
  std::erase_if(demoted_until_ms_, [&](const auto& entry) { return entry.second <= now_ms; });
  if (demote_for_) demote_one(map, slow, now_ms);
  for (SlowBroker& broker : slow) {
    const auto until = demoted_until_ms_.find(broker.id);
    if (until != demoted_until_ms_.end()) broker.demoted_until_ms = until->second;
  }

  const auto gist = [](const SlowBroker& b) { return std::pair(b.id, b.demoted_until_ms); };
  if (now_ms < renew_at_ms_ && std::ranges::equal(slow, stored_, {}, gist, gist)) return;
  renew_at_ms_ = 0;
  if (!slow.empty()) stored_ = slow;
  store_slow_brokers(map, cluster_id_, monitor_, slow, now_ms + lifetime_.count());
  stored_ = std::move(slow);
  renew_at_ms_ = now_ms + lifetime_.count() / 5;
}

}  // namespace weir::balancer
