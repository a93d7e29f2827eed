#include "connectors/balancer/publisher/outage.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <span>

#include "config/text.h"
#include "weir/units.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kBrokersShown = 5;

// A round may leave out the leaders and the ISRs. One that has them tells of a missing leader.
bool has_leaders(const Snapshot& round) {
  return std::ranges::any_of(round.topics, [](const Topic& topic) {
    return std::ranges::any_of(topic.partitions,
                               [](const Partition& each) { return each.leader.has_value(); });
  });
}

bool offline(const Snapshot& round, const Partition& partition, bool leaders_known) {
  if (leaders_known && partition.isr && !partition.leader) return true;
  const auto alive = [&](BrokerId id) { return round.is_live(partition, id); };
  return std::ranges::none_of(partition.isr ? *partition.isr : partition.replicas, alive);
}

std::string span_of(std::int64_t ms) {
  return format_duration(Millis{std::max<std::int64_t>(ms, 0)});
}

std::string fault_of(const DownBroker& broker, std::int64_t now_ms) {
  const std::string replicas = count_of(broker.replicas, "replica");
  if (broker.failed_disk)
    return fmt::format("broker {} has {} on a failed disk", broker.id, replicas);
  return fmt::format("broker {} is down (for {} now) and holds {}", broker.id,
                     span_of(now_ms - broker.since_ms), replicas);
}

std::string healing_of(const DownBroker& broker, std::int64_t now_ms) {
  if (broker.healing == Healing::kOff) {
    return fmt::format(
        "it is never healed, as balancer.healAfterMs is not set (start it, or run `weir broker "
        "remove {}`)",
        broker.id);
  }
  if (broker.healing == Healing::kTooManyDown) {
    return "it is not healed while more than a third of the brokers are down";
  }
  if (broker.healing == Healing::kDue) return "healing is due";
  if (broker.heals_at_ms <= now_ms) return "healing starts with the next round of metrics";
  return fmt::format("healing starts in {}", span_of(*broker.heals_at_ms - now_ms));
}

}  // namespace

Outage outage_of(const Snapshot& round) {
  Outage outage;
  std::map<BrokerId, std::int64_t> held;
  std::map<BrokerId, std::int64_t> lost;
  for (const Broker& broker : round.brokers) {
    if (!broker.alive) held[broker.id] = 0;
  }
  const bool leaders_known = has_leaders(round);
  for (const Topic& topic : round.topics) {
    for (const Partition& partition : topic.partitions) {
      for (const BrokerId id : partition.replicas) {
        if (const auto down = held.find(id); down != held.end()) ++down->second;
      }
      for (const BrokerId id : partition.offline) ++lost[id];
      if (offline(round, partition, leaders_known) && ++outage.offline_partitions == 1) {
        outage.first_offline = fmt::format("{}-{}", topic.name, partition.index);
      }
    }
  }
  for (const auto& [id, replicas] : held) {
    if (replicas > 0) outage.brokers.push_back({.id = id, .replicas = replicas});
  }
  for (const auto& [id, replicas] : lost) {
    outage.brokers.push_back({.id = id, .failed_disk = true, .replicas = replicas});
  }
  return outage;
}

std::string describe(const Outage& outage, std::int64_t now_ms) {
  std::vector<std::string> clauses;
  const std::size_t shown = std::min(outage.brokers.size(), kBrokersShown);
  for (const DownBroker& broker : std::span(outage.brokers).first(shown)) {
    clauses.push_back(fmt::format("{}: {}", fault_of(broker, now_ms), healing_of(broker, now_ms)));
  }
  if (shown < outage.brokers.size()) {
    clauses.push_back(fmt::format("{} brokers are affected in all", outage.brokers.size()));
  }
  if (outage.offline_partitions == 1) {
    clauses.push_back(fmt::format("partition {} is offline", outage.first_offline));
  } else if (outage.offline_partitions > 1) {
    clauses.push_back(fmt::format("{} partitions are offline, such as {}",
                                  outage.offline_partitions, outage.first_offline));
  }
  return fmt::format("{}", fmt::join(clauses, "; "));
}

}  // namespace weir::balancer
