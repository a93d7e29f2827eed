#include "connectors/balancer/execution/lost_throttles.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/execution/throttle_values.h"

namespace weir::balancer::executing {
namespace {

using Op = SettingChange::Op;

// By partition: each listed broker, with its item as written.
using Listed = std::map<std::int32_t, std::map<BrokerId, std::string>>;

Listed listed_in(const OwnSettings& own, std::string_view key) {
  Listed listed;
  const std::string list = value_of(own, key).value_or("");
  for (const std::string_view item : items_of(list)) {
    if (const auto replica = parse_item(item)) listed[replica->partition][replica->broker] = item;
  }
  return listed;
}

// Where its two rates are equal, or one is computed, the one that a run may have been given.
std::optional<std::string> rate_of_both(const Observation& seen, BrokerId broker) {
  const OwnSettings* own = settings_of(seen.broker_throttles, broker);
  if (own == nullptr) return std::nullopt;
  std::optional<std::string> leader = value_of(*own, kLeaderRate);
  std::optional<std::string> follower = value_of(*own, kFollowerRate);
  if (!leader || !follower) return std::nullopt;
  if (is_computed_rate(*follower)) return leader;
  return leader == follower || is_computed_rate(*leader) ? follower : std::nullopt;
}

// The rate of a partition's move, if its items look like one. The arrival's counts first, since a
// source that was down may have kept a rate of its own.
std::optional<std::string> rate_of_move(const Observation& seen, const Listed::mapped_type& leaders,
                                        const Listed::mapped_type& followers) {
  const auto arrives = [&](const auto& follower) { return !leaders.contains(follower.first); };
  if (leaders.empty() || std::ranges::none_of(followers, arrives)) return std::nullopt;
  for (const auto* side : {&followers, &leaders}) {
    for (const auto& [broker, item] : *side) {
      if (auto rate = rate_of_both(seen, broker)) return rate;
    }
  }
  return std::nullopt;
}

bool throttles_every_replica(const std::pair<const std::string, OwnSettings>& topic) {
  return std::ranges::any_of(kTopicThrottleKeys, [&](std::string_view key) {
    return items_of(value_of(topic.second, key).value_or("")).contains(kEveryReplica);
  });
}

BrokerSet copying_brokers(const Observation& seen) {
  BrokerSet brokers;
  for (const Topic& topic : seen.snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      if (partition.adding.empty()) continue;
      brokers.insert(partition.replicas.begin(), partition.replicas.end());
    }
  }
  for (const auto& [name, log] : seen.future_logs) brokers.insert(log.broker);
  return brokers;
}

void remove_items(LostThrottles& lost, const Observation& seen, const HeldThrottles& held,
                  std::vector<SettingChange>& changes) {
  for (auto& [key, items] : lost.items) {
    const Topic* topic = seen.snapshot.find_topic(key.first);
    const OwnSettings* own = settings_of(seen.topic_throttles, key.first);
    if (topic == nullptr) items.clear();
    if (topic == nullptr || own == nullptr || held.lists.contains(key)) continue;
    const std::string list = value_of(*own, key.second).value_or("");
    const std::set<std::string_view> listed = items_of(list);
    std::erase_if(items, [&](const std::string& item) { return !listed.contains(item); });
    std::vector<std::string_view> idle;
    for (const std::string& item : items) {
      const auto replica = parse_item(item);
      const Partition* partition = replica ? topic->find_partition(replica->partition) : nullptr;
      if (partition == nullptr || !partition->reassigning()) idle.push_back(item);
    }
    if (idle.empty()) continue;
    SettingChange& change = changes.emplace_back(
        SettingChange{.topic = key.first, .key = key.second, .op = Op::kDelete});
    if (idle.size() == listed.size()) continue;
    change.op = Op::kSubtract;
    change.value = fmt::to_string(fmt::join(idle, ","));
  }
  std::erase_if(lost.items, [](const auto& list) { return list.second.empty(); });
}

}  // namespace

LostThrottles find_lost_throttles(const Observation& seen) {
  LostThrottles lost;
  std::set<std::string> rates;
  std::string any_rate;
  for (const auto& [topic, own] : seen.topic_throttles) {
    Listed leaders = listed_in(own, kLeaderReplicas);
    for (const auto& [partition, followers] : listed_in(own, kFollowerReplicas)) {
      const auto rate = rate_of_move(seen, leaders[partition], followers);
      if (!rate) continue;
      rates.insert(*rate);
      if (any_rate.empty() || !is_computed_rate(*rate)) any_rate = *rate;
      for (const auto& [id, item] : leaders[partition]) {
        lost.items[{topic, kLeaderReplicas}].insert(item);
      }
      for (const auto& [id, item] : followers) lost.items[{topic, kFollowerReplicas}].insert(item);
    }
  }
  for (const auto& [name, log] : seen.future_logs) {
    const OwnSettings* own = settings_of(seen.broker_throttles, log.broker);
    if (const auto rate = own != nullptr ? value_of(*own, kLogDirRate) : std::nullopt) {
      lost.rates[{log.broker, kLogDirRate}] = *rate;
    }
  }
  // Someone throttles a topic for good, and that relies on the rates.
  if (std::ranges::any_of(seen.topic_throttles, throttles_every_replica)) return lost;
  for (const auto& [broker, own] : seen.broker_throttles) {
    const auto both = rate_of_both(seen, broker);
    if (both &&
        std::ranges::any_of(own, [](auto& rate) { return is_computed_rate(rate.second); })) {
      rates.insert(*both);
    }
  }
  for (const auto& [broker, own] : seen.broker_throttles) {
    const bool both = rate_of_both(seen, broker).has_value();
    for (const std::string_view key : kBrokerThrottleKeys) {
      const auto rate = value_of(own, key);
      if (!rate) continue;
      const bool given = rates.contains(*rate) && (both || key == kLogDirRate);
      if (given || is_computed_rate(*rate)) lost.rates[{broker, key}] = *rate;
    }
  }
  // A listed broker that is down is taken to have the rate, until it shows otherwise.
  for (const BrokerId broker : brokers_of(lost)) {
    if (seen.broker_throttles.contains(broker)) continue;
    lost.rates[{broker, kLeaderRate}] = lost.rates[{broker, kFollowerRate}] = any_rate;
  }
  return lost;
}

void add_to_scope(const LostThrottles& lost, Scope& scope) {
  scope.everything = true;
  for (const auto& [key, rate] : lost.rates) scope.broker_throttles.insert(key.first);
  for (const auto& [key, items] : lost.items) scope.topic_throttles.insert(key.first);
}

std::vector<SettingChange> removal_of(LostThrottles& lost, const View& view,
                                      const HeldThrottles& held) {
  const Observation& seen = view.observation;
  const BrokerSet copying = copying_brokers(seen);
  std::vector<SettingChange> changes;
  std::erase_if(lost.rates, [&](const auto& rate) {
    const auto& [broker, key] = rate.first;
    const OwnSettings* own = settings_of(seen.broker_throttles, broker);
    if (own == nullptr || held.rates.contains(rate.first)) return false;
    const std::string value = value_of(*own, key).value_or("");
    const auto earlier = lost.earlier_rates.find(rate.first);
    const bool restored = earlier != lost.earlier_rates.end() && earlier->second == value;
    if (value != rate.second && (restored || !is_computed_rate(value))) return true;
    if (copying.contains(broker)) return false;
    changes.push_back(earlier == lost.earlier_rates.end()
                          ? SettingChange{broker, "", key, Op::kDelete}
                          : SettingChange{broker, "", key, Op::kSet, earlier->second});
    return earlier != lost.earlier_rates.end() && earlier->second == rate.second;
  });
  std::erase_if(lost.earlier_rates,
                [&](const auto& rate) { return !lost.rates.contains(rate.first); });
  remove_items(lost, seen, held, changes);
  return changes;
}

BrokerSet brokers_of(const LostThrottles& lost) {
  BrokerSet brokers;
  for (const auto& [key, rate] : lost.rates) brokers.insert(key.first);
  for (const auto& [key, items] : lost.items) {
    for (const std::string& item : items) {
      if (const auto replica = parse_item(item)) brokers.insert(replica->broker);
    }
  }
  return brokers;
}

std::string describe(const LostThrottles& lost) {
  const BrokerSet brokers = brokers_of(lost);
  std::string text =
      fmt::format("broker{} {}", brokers.size() == 1 ? "" : "s", fmt::join(brokers, ", "));
  std::set<std::string_view> topics;
  for (const auto& [key, items] : lost.items) topics.insert(key.first);
  if (topics.empty()) return text;
  text += fmt::format(" and topic {}", *topics.begin());
  return topics.size() == 1 ? text : fmt::format("{} (and {} more)", text, topics.size() - 1);
}

}  // namespace weir::balancer::executing
