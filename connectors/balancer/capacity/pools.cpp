#include "connectors/balancer/capacity/pools.h"

#include <fmt/format.h>

#include <algorithm>

#include "weir/errors.h"

namespace weir::balancer::capacity {
namespace {

// The topics that have the same pins.
struct PinnedAlike {
  Allowance allowance;
  std::vector<std::string_view> topics;
};

std::vector<PinnedAlike> group_by_pins(const Snapshot& snapshot, const std::vector<Pin>& pins,
                                       const std::vector<Broker>& brokers) {
  const PinLookup lookup(pins, brokers);
  const std::vector<bool> all(brokers.size(), true);
  std::map<const Allowance*, std::size_t> positions;
  std::vector<PinnedAlike> groups;
  for (const Topic& topic : snapshot.topics) {
    if (topic.partitions.empty()) continue;
    const Allowance* allowance = lookup.find(topic.name);
    const auto [position, is_new] = positions.try_emplace(allowance, groups.size());
    if (is_new)
      groups.push_back({allowance != nullptr ? *allowance : Allowance{.holds = all, .leads = all}});
    groups[position->second].topics.push_back(topic.name);
  }
  return groups;
}

// Only live brokers are compared, since a down one of unknown rack passes for any rack.
BrokerSet live_among(const std::vector<bool>& allowed, const std::vector<Broker>& brokers) {
  BrokerSet ids;
  for (std::size_t at = 0; at < brokers.size(); ++at) {
    if (allowed[at] && brokers[at].alive) ids.insert(brokers[at].id);
  }
  return ids;
}

void add_confined_topics(const std::vector<PinnedAlike>& groups, const std::vector<Broker>& brokers,
                         const BrokerSet& live, Pool& pool) {
  const auto is_confined = [&](const std::vector<bool>& allowed) {
    const BrokerSet ids = live_among(allowed, brokers);
    return !ids.empty() && std::ranges::includes(live, ids);
  };
  for (const auto& [allowance, topics] : groups) {
    const bool whole = is_confined(allowance.holds);
    if (!whole && !is_confined(allowance.leads)) continue;
    for (const std::string_view topic : topics)
      pool.topics[topic] = whole ? Pool::Part::kReplicas : Pool::Part::kLeaders;
  }
}

}  // namespace

std::vector<Pool> pools_of(const Snapshot& snapshot, const PlanOptions& stored,
                           std::vector<std::string>& notes) {
  std::vector<Broker> brokers = snapshot.brokers;
  std::erase_if(brokers,
                [&](const Broker& each) { return stored.remove_brokers.contains(each.id); });
  if (std::ranges::none_of(brokers, &Broker::alive))
    throw InputError("the cluster has no live broker to take the size from");
  const std::vector<PinnedAlike> groups = group_by_pins(snapshot, stored.pins, brokers);
  if (groups.empty()) throw InputError("the cluster has no partitions to find room for");

  const auto all_live = static_cast<std::size_t>(std::ranges::count(brokers, true, &Broker::alive));
  std::map<BrokerSet, Pool> by_live;
  for (const auto& [allowance, topics] : groups) {
    if (live_among(allowance.holds, brokers).empty()) {
      notes.push_back(fmt::format("{} left out, since no live broker is allowed if {}.",
                                  topics.size() == 1 ? fmt::format("Topic {} is", topics[0])
                                                     : fmt::format("{} topics are", topics.size()),
                                  allowance.why));
    }
    for (const std::vector<bool>* allowed : {&allowance.holds, &allowance.leads}) {
      const BrokerSet live = live_among(*allowed, brokers);
      if (live.empty() || by_live.contains(live)) continue;
      Pool& pool = by_live[live];
      for (std::size_t at = 0; at < brokers.size(); ++at) {
        if ((*allowed)[at]) pool.brokers.push_back(brokers[at]);
      }
      if (live.size() < all_live) pool.pins = allowance.why;
      add_confined_topics(groups, brokers, live, pool);
    }
  }
  if (by_live.empty()) throw InputError("the pins allow no topic a live broker");
  std::vector<Pool> pools;
  pools.reserve(by_live.size());
  for (auto& [live, pool] : by_live) pools.push_back(std::move(pool));
  std::ranges::stable_sort(pools, std::greater{}, [](const Pool& pool) {
    return std::ranges::count(pool.brokers, true, &Broker::alive);
  });
  return pools;
}

}  // namespace weir::balancer::capacity
