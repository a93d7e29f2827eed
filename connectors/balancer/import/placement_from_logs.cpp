#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "connectors/balancer/import/merge.h"

namespace weir::balancer::input {
namespace {

using Holdings = std::vector<std::pair<std::int32_t, BrokerId>>;

// The order is unknown. One that spreads leaders evenly gives a plan no reason to change it.
void place_topic(std::string_view topic, Holdings& holdings, std::map<BrokerId, std::int64_t>& led,
                 Facts& derived) {
  std::ranges::sort(holdings);
  holdings.erase(std::unique(holdings.begin(), holdings.end()), holdings.end());
  for (auto next = holdings.begin(); next != holdings.end();) {
    Partition partition{.index = next->first};
    BrokerList& replicas = partition.replicas;
    for (; next != holdings.end() && next->first == partition.index; ++next) {
      replicas.push_back(next->second);
    }
    const auto leader =
        std::ranges::min_element(replicas, {}, [&](BrokerId id) { return led[id]; });
    ++led[*leader];
    std::rotate(replicas.begin(), leader, replicas.end());
    derived.placements.push_back({std::string(topic), std::move(partition)});
  }
}

bool shows_directories(const Facts& facts) {
  return !facts.logs.empty() && !facts.log_locations.front().dir.empty();
}

Holdings holdings_in(const Facts& facts, const std::vector<Log>& logs) {
  Holdings holdings;
  for (const Log& log : logs) {
    if (!log.future)
      holdings.emplace_back(log.partition, *facts.log_locations[log.location].broker);
  }
  std::ranges::sort(holdings);
  return holdings;
}

// Joining the files from before and after a move would give a partition a replica too many.
void check_agreement(const Facts& one, const Facts& other) {
  const std::set<BrokerId> shown = brokers_shown_whole(other);
  const auto is_shown = [&](const LogLocation& location) {
    return shown.contains(*location.broker);
  };
  if (std::ranges::none_of(one.log_locations, is_shown)) return;
  for (const auto& [topic, logs] : one.logs) {
    const auto others = other.logs.find(topic);
    if (others == other.logs.end()) continue;
    const Holdings held = holdings_in(other, others->second);
    for (const auto& [index, broker] : holdings_in(one, logs)) {
      if (!shown.contains(broker) || std::ranges::binary_search(held, std::pair(index, broker))) {
        continue;
      }
      contradict(fmt::format("the replicas of {}-{}", topic, index),
                 fmt::format("a log on broker {}", broker), {&one}, "none there", {&other});
    }
  }
}

}  // namespace

Facts placement_from_logs(std::span<const Facts> inputs) {
  std::set<std::pair<std::string_view, std::int32_t>> moving;
  for (const Facts& facts : inputs) {
    for (const Placement& move : facts.placements) moving.emplace(move.topic, move.partition.index);
  }
  std::map<std::string_view, Holdings> topics;
  std::set<std::string_view> sources;
  for (const Facts& facts : inputs) {
    // Metrics are often one broker's, so most replicas would be missing.
    if (!shows_directories(facts)) continue;
    for (const Facts& other : inputs) {
      if (&other != &facts && shows_directories(other)) check_agreement(facts, other);
    }
    sources.insert(facts.source);
    for (const auto& [topic, logs] : facts.logs) {
      if (topic == kMetadataLog) continue;
      Holdings& holdings = topics[topic];
      for (const auto& holding : holdings_in(facts, logs)) {
        if (!moving.contains({topic, holding.first})) holdings.push_back(holding);
      }
    }
  }

  Facts derived{.source = fmt::format("{}", fmt::join(sources, ", "))};
  std::map<BrokerId, std::int64_t> led;
  for (auto& [topic, holdings] : topics) place_topic(topic, holdings, led, derived);
  derived.warnings.push_back(fmt::format(
      "{}: replicas are taken from log directories, which do not show preferred leaders, running "
      "moves, or replicas on brokers that are down or were not asked. Add the output of "
      "`kafka-topics --describe` before you run a plan.",
      derived.source));
  return derived;
}

}  // namespace weir::balancer::input
