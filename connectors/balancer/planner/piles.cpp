#include "connectors/balancer/planner/piles.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "connectors/balancer/planner/layout.h"

namespace weir::balancer::planning {
namespace {

// A topic is large if it has this much of the cluster's bytes or of its traffic, or this much of
// one broker's share of them.
constexpr double kOfCluster = 0.01;
constexpr double kOfBroker = 0.25;

// On a small cluster, topics down to this fraction of that have no limits, but are spread where
// that costs little.
constexpr double kSmallestSpread = 0.25;

// `TopicCounts` has a cell for each large topic and broker, and counts in 16 bits.
constexpr std::size_t kMaxCells = 16'000'000;
constexpr std::int32_t kMaxPartitions = std::numeric_limits<std::uint16_t>::max();

// Brokers of one model report slightly different capacities, which must not round a count up.
constexpr double kEqualCapacities = 1.02;

// As a fraction of a move's cost. All that one move can gain by it is less than that cost, so no
// replica moves only to spread its topic.
constexpr double kReplicaPrice = 0.06;

// For a major topic, this is worth a few changes of leader.
constexpr double kLeaderPrice = 0.1;

// A rack whose brokers are full of pinned topics must still take its replica of the others.
constexpr double kLeastPart = 0.01;

// The partitions of these topics decide which broker coordinates a group or a transaction.
bool holds_coordinators(const Topic& topic) {
  return topic.name == "__consumer_offsets" || topic.name == "__transaction_state" ||
         topic.name == "__share_group_state";
}

struct TopicSize {
  TopicIndex topic;
  double mean_bytes = 0;
  double fraction = 0;  // Of the cluster, in the load of which it has most.
};

std::vector<TopicSize> topic_sizes(const Problem& problem) {
  using Amounts = std::array<double, 1 + kResources.size()>;
  ByTopic<Amounts> amounts(problem.topics.size());
  for (const PartitionInfo& partition : problem.partitions) {
    Amounts& sum = amounts[partition.topic];
    sum.back() += problem.has_sizes ? partition.size : 1;
    for (const ResourceId resource : kResourceIds) sum[resource] += partition.rates[resource];
  }
  Amounts total{};
  for (const Amounts& each : amounts)
    std::ranges::transform(total, each, total.begin(), std::plus{});
  std::vector<TopicSize> sizes;
  for (const TopicIndex topic : problem.topics.indexes()) {
    const std::int32_t count = problem.topics[topic].partitions.size();
    if (!problem.topics[topic].selected || count < 2 || count > kMaxPartitions) continue;
    TopicSize size{topic, problem.has_sizes ? amounts[topic].back() / count : 0};
    for (std::size_t at = 0; at < total.size(); ++at) {
      if (total[at] > 0) size.fraction = std::max(size.fraction, amounts[topic][at] / total[at]);
    }
    sizes.push_back(size);
  }
  return sizes;
}

std::vector<TopicSize> largest_topics(const Problem& problem, const Snapshot& snapshot,
                                      double least) {
  std::vector<TopicSize> sizes = topic_sizes(problem);
  for (TopicSize& size : sizes) {
    if (holds_coordinators(topic_of(snapshot, size.topic))) size.fraction = 1;
  }
  std::erase_if(sizes, [&](const TopicSize& size) { return size.fraction < least; });
  if (const std::size_t most = kMaxCells / problem.brokers.size(); sizes.size() > most) {
    std::ranges::stable_sort(sizes, std::greater{}, &TopicSize::fraction);
    sizes.resize(most);
    std::ranges::sort(sizes, {}, &TopicSize::topic);
  }
  return sizes;
}

ByBroker<double> replica_weights(const Problem& problem) {
  const auto weight = [&](BrokerIndex broker) { return problem.brokers[broker].weight[kReplicas]; };
  const auto [least, most] = std::ranges::minmax(problem.members, {}, weight);
  const bool equal = weight(most) <= kEqualCapacities * weight(least);
  ByBroker<double> weights(problem.brokers.size());
  for (const BrokerIndex broker : problem.members)
    weights[broker] = equal ? 1 : weight(broker) / weight(most);
  return weights;
}

std::span<const BrokerIndex> replicas_of(const Problem& problem, const Layout& layout,
                                         TopicIndex topic) {
  const IndexRange<PartitionIndex> partitions = problem.topics[topic].partitions;
  return layout.broker.slice(
      {problem.partitions[partitions.first].first, problem.partitions[partitions.limit - 1].end()});
}

// Counts a short list of brokers without a pass over all brokers.
class Tally {
 public:
  explicit Tally(const Problem& problem) : counts_(problem.brokers.size()) {}

  // Calls `visit` once with each broker of the list, and how often it is there.
  void count(std::span<const BrokerIndex> brokers, auto&& visit) {
    for (const BrokerIndex broker : brokers) {
      if (broker != kNone) ++counts_[broker];
    }
    for (const BrokerIndex broker : brokers) {
      if (broker != kNone && counts_[broker] > 0) visit(broker, std::exchange(counts_[broker], 0));
    }
  }

 private:
  ByBroker<int> counts_;
};

// For each broker, the part of its share of a measure that pinned topics leave to the others.
ByBroker<double> unpinned_part(const Problem& problem, Measure measure) {
  ByBroker<double> part(problem.brokers.size(), 1);
  if (!problem.has_pins) return part;
  const auto weight_of = [&](const std::vector<BrokerIndex>& brokers) {
    double sum = 0;
    for (const BrokerIndex broker : brokers) sum += problem.brokers[broker].weight[measure];
    return sum;
  };
  double total = 0;
  std::vector<double> pinned(problem.reduced_eligible.size() + 1);
  for (const PartitionInfo& partition : problem.partitions) {
    const double load =
        measure == kLeaders ? 1 : partition.factor * (problem.has_sizes ? partition.size : 1);
    total += load;
    pinned[problem.topics[partition.topic].reduced_eligible] += load;
  }
  for (std::uint16_t number = 1; total > 0 && number < pinned.size(); ++number) {
    std::vector<BrokerIndex> brokers = problem.eligible_at(number).members;
    if (measure == kLeaders)
      std::erase_if(brokers,
                    [&](BrokerIndex at) { return !problem.eligible_at(number).may_lead(at); });
    if (brokers.size() == problem.members.size()) continue;
    const double used = pinned[number] / total * weight_of(problem.members) / weight_of(brokers);
    for (const BrokerIndex broker : brokers) part[broker] = std::max(0.0, part[broker] - used);
  }
  return part;
}

bool leads_under_pins(const Problem& problem, const EligibleBrokers& eligible, BrokerIndex broker) {
  return problem.brokers[broker].leads && eligible.may_hold(broker) && eligible.may_lead(broker);
}

// A broker or a rack, with the most replicas that it can hold.
struct Taker {
  double weight = 0;
  double most = 0;
};

// The count for each unit of weight, where the others take what the full ones cannot.
double even_count(double total, std::vector<Taker> takers) {
  std::ranges::sort(takers, {}, [](const Taker& taker) { return taker.most / taker.weight; });
  double weight = 0;
  for (const Taker& taker : takers) weight += taker.weight;
  double even = 0;
  for (const Taker& taker : takers) {
    even = taker.most / taker.weight;
    if (total / weight <= even) return total / weight;
    total -= taker.most;
    weight -= taker.weight;
  }
  return even;
}

class ShareFinder {
 public:
  explicit ShareFinder(const Problem& problem)
      : problem_(problem),
        tally_(problem),
        unpinned_replicas_(unpinned_part(problem, kDisk)),
        unpinned_leaders_(unpinned_part(problem, kLeaders)) {}

  [[nodiscard]] PoolKind groups_of(TopicIndex topic) const {
    const EligibleBrokers& eligible = problem_.eligible_for(problem_.topics[topic]);
    std::int32_t least = eligible.live_racks;
    for (const PartitionIndex partition : problem_.topics[topic].partitions)
      least = std::min<std::int32_t>(least, problem_.partitions[partition].factor);
    if (problem_.has_racks && least == eligible.live_racks) return PoolKind::kRack;
    return problem_.has_sites && least >= eligible.live_sites ? PoolKind::kSite : PoolKind::kAll;
  }

  TopicShare of_leaders(TopicIndex topic) {
    const EligibleBrokers& eligible = problem_.eligible_for(problem_.topics[topic]);
    const IndexRange<PartitionIndex> partitions = problem_.topics[topic].partitions;
    TopicShare share{.even = partitions.size() /
                             std::max(room_for(topic, PoolKind::kAll).leaders, 1.0)};
    tally_.count(problem_.start.leader.slice(partitions), [&](BrokerIndex broker, int count) {
      if (leads_under_pins(problem_, eligible, broker))
        share.peak = std::max<double>(share.peak, count);
    });
    return share;
  }

  // A pin may leave a topic most of its brokers in one rack, which then cannot take its part. So
  // each rack of a pinned topic has a share of its own.
  [[nodiscard]] PoolKind shared_by(TopicIndex topic) const {
    return problem_.has_racks && is_pinned(topic) ? PoolKind::kRack : groups_of(topic);
  }

  // By the groups of `shared_by`.
  std::vector<TopicShare> of_replicas(TopicIndex topic) {
    const PoolKind groups = groups_of(topic);
    std::vector<Held> held = held_by_groups(topic, groups);
    if (shared_by(topic) != groups) held = split_over_racks(topic, groups, held);
    const Room& room = room_for(topic, shared_by(topic));
    const double partitions = problem_.topics[topic].partitions.size();
    std::vector<TopicShare> shares(held.size());
    for (std::size_t at = 0; at < shares.size(); ++at) {
      shares[at] = {.peak = held[at].peak, .most = partitions};
      if (room.weights[at] == 0) continue;
      shares[at].even = held[at].replicas / room.weights[at];
      if (shares[at].even <= partitions) continue;  // No weight is above 1.
      std::vector<Taker> brokers;
      for (const double weight : room.brokers[at]) brokers.push_back({weight, partitions});
      shares[at].even = even_count(held[at].replicas, std::move(brokers));
    }
    return shares;
  }

 private:
  // What a topic is spread over.
  struct Room {
    std::vector<double> weights;               // By group.
    std::vector<std::vector<double>> brokers;  // By group, the weight of each.
    double leaders = 0;
  };

  // Of a topic, by one group of brokers.
  struct Held {
    double replicas = 0;  // If the topic is even.
    double peak = 0;
  };

  [[nodiscard]] bool is_pinned(TopicIndex topic) const {
    return problem_.eligible_for(problem_.topics[topic]).members.size() < problem_.members.size();
  }

  std::vector<Held> held_by_groups(TopicIndex topic, PoolKind groups) {
    const EligibleBrokers& eligible = problem_.eligible_for(problem_.topics[topic]);
    const Room& room = room_for(topic, groups);
    std::vector<Held> held(room.weights.size());
    tally_.count(replicas_of(problem_, problem_.start, topic), [&](BrokerIndex broker, int count) {
      Held& group = held[group_of(problem_, groups, broker)];
      group.replicas += count;
      if (problem_.brokers[broker].member && eligible.may_hold(broker))
        group.peak = std::max(group.peak, count / problem_.large.weights[broker]);
    });
    double total = 0;
    for (const PartitionIndex partition : problem_.topics[topic].partitions)
      total += problem_.partitions[partition].factor;
    const double partitions = problem_.topics[topic].partitions.size();
    const auto live = static_cast<double>(
        std::ranges::count_if(room.weights, [](double weight) { return weight > 0; }));
    // With more replicas than racks, a rack keeps its count, which may be above the mean. Those
    // that a pin moves may go to the racks that have most room.
    const bool keeps_count = live > 1 && total != live * partitions;
    const bool by_weight = keeps_count && is_pinned(topic);
    const auto taker = [&](std::size_t at) {
      const double most = partitions * static_cast<double>(room.brokers[at].size());
      if (!by_weight) return Taker{1, most};
      return Taker{room.weights[at], std::min(most, total - (live - 1) * partitions)};
    };
    std::vector<Taker> takers;
    for (std::size_t at = 0; at < held.size(); ++at) {
      if (room.weights[at] > 0) takers.push_back(taker(at));
    }
    const double even = even_count(total, std::move(takers));
    for (std::size_t at = 0; at < held.size(); ++at) {
      const double kept = keeps_count ? std::max(held[at].replicas, partitions) : 0;
      held[at].replicas = std::min(taker(at).most, std::max(even * taker(at).weight, kept));
    }
    return held;
  }

  std::vector<Held> split_over_racks(TopicIndex topic, PoolKind groups,
                                     const std::vector<Held>& wider) {
    const EligibleBrokers& eligible = problem_.eligible_for(problem_.topics[topic]);
    const Room& room = room_for(topic, PoolKind::kRack);
    double rack_limit = 0;
    for (const PartitionIndex partition : problem_.topics[topic].partitions)
      rack_limit += eligible.rack_limit[problem_.partitions[partition].factor];
    const double partitions = problem_.topics[topic].partitions.size();
    const auto taker = [&](RackIndex rack) {
      const auto brokers = static_cast<double>(room.brokers[rack.value()].size());
      return Taker{room.weights[rack.value()], std::min(rack_limit, partitions * brokers)};
    };
    std::vector<std::vector<Taker>> racks(wider.size());
    for (const RackIndex rack : problem_.site_of.indexes()) {
      if (taker(rack).weight > 0) racks[group_of(problem_, groups, rack)].push_back(taker(rack));
    }
    std::vector<double> even;
    for (std::size_t at = 0; at < wider.size(); ++at)
      even.push_back(even_count(wider[at].replicas, std::move(racks[at])));
    std::vector<Held> held;
    for (const RackIndex rack : problem_.site_of.indexes()) {
      const std::int32_t at = group_of(problem_, groups, rack);
      held.push_back({std::min(taker(rack).most, even[at] * taker(rack).weight), wider[at].peak});
    }
    return held;
  }

  const Room& room_for(TopicIndex topic, PoolKind groups) {
    const auto [found, is_new] =
        rooms_.try_emplace({problem_.topics[topic].reduced_eligible, groups});
    Room& room = found->second;
    if (!is_new) return room;
    room.weights.resize(groups == PoolKind::kRack   ? problem_.site_of.size()
                        : groups == PoolKind::kSite ? problem_.site_count
                                                    : 1);
    const EligibleBrokers& eligible = problem_.eligible_for(problem_.topics[topic]);
    room.brokers.resize(room.weights.size());
    const bool pinned = is_pinned(topic);
    for (const BrokerIndex broker : eligible.members) {
      const std::int32_t at = group_of(problem_, groups, broker);
      room.brokers[at].push_back(problem_.large.weights[broker] *
                                 (pinned ? 1 : std::max(unpinned_replicas_[broker], kLeastPart)));
      room.weights[at] += room.brokers[at].back();
      if (problem_.brokers[broker].leads && eligible.may_lead(broker))
        room.leaders += pinned || eligible.pins_leaders
                            ? 1
                            : std::min(unpinned_leaders_[broker], unpinned_replicas_[broker]);
    }
    return room;
  }

  const Problem& problem_;
  Tally tally_;
  const ByBroker<double> unpinned_replicas_;
  const ByBroker<double> unpinned_leaders_;
  std::map<std::pair<std::uint16_t, PoolKind>, Room> rooms_;
};

// A broker leads no more than it holds, so the others lead what small brokers cannot.
double even_leaders_by_capacity(const Problem& problem, LargeTopicIndex topic) {
  const LargeTopic& large = problem.large.all[topic];
  const TopicInfo& info = problem.topics[large.topic];
  const EligibleBrokers& eligible = problem.eligible_for(info);
  double even = large.leaders.even;
  for (int round = 0; round < 4; ++round) {
    double left = info.partitions.size();
    int others = 0;
    for (const BrokerIndex broker : eligible.members) {
      if (!problem.brokers[broker].leads || !eligible.may_lead(broker)) continue;
      const double held = share_of(problem, large, broker).even * problem.large.weights[broker];
      held < even ? left -= held : ++others;
    }
    if (others == 0 || left / others <= even) break;
    even = left / others;
  }
  return even;
}

}  // namespace

void find_large_topics(Problem& problem, const Snapshot& snapshot) {
  if (!problem.wants(kLargeTopics) || problem.members.empty()) return;
  LargeTopics& large = problem.large;
  large.weights = replica_weights(problem);
  large.index.resize(problem.topics.end_index());
  ShareFinder finder(problem);
  const bool has_small_brokers = std::ranges::any_of(
      problem.members, [&](BrokerIndex broker) { return large.weights[broker] < 1; });
  const double least =
      std::min(kOfCluster, kOfBroker / static_cast<double>(problem.members.size()));
  for (const TopicSize& size :
       largest_topics(problem, snapshot, (is_small(problem) ? kSmallestSpread : 1) * least)) {
    large.index[size.topic] = large.all.end_index();
    large.all.push_back({.topic = size.topic,
                         .leaders = finder.of_leaders(size.topic),
                         .groups = finder.shared_by(size.topic),
                         .first_share = static_cast<std::int32_t>(large.replica_shares.size()),
                         .replica_price = kReplicaPrice * problem.move_cost(size.mean_bytes),
                         .leader_price = kLeaderPrice * std::min(1.0, size.fraction / kOfCluster),
                         .limited = size.fraction >= least,
                         .major = size.fraction >= kOfCluster});
    std::ranges::copy(finder.of_replicas(size.topic), std::back_inserter(large.replica_shares));
    if (has_small_brokers)
      large.all.back().leaders.even = even_leaders_by_capacity(problem, large.index[size.topic]);
  }
}

std::vector<Pile> piles_of(const Problem& problem, const Layout& layout) {
  std::vector<Pile> piles;
  Tally tally(problem);
  for (const LargeTopicIndex index : problem.large.all.indexes()) {
    const TopicIndex topic = problem.large.all[index].topic;
    const EligibleBrokers& eligible = problem.eligible_for(problem.topics[topic]);
    tally.count(replicas_of(problem, layout, topic), [&](BrokerIndex broker, int count) {
      if (count < 2 || !problem.brokers[broker].member || !eligible.may_hold(broker)) return;
      if (const TopicBand band = replica_band(problem, index, broker); count > band.high)
        piles.push_back({index, broker, false, count, band});
    });
    const TopicBand band = leader_band(problem, index);
    tally.count(layout.leader.slice(problem.topics[topic].partitions),
                [&](BrokerIndex broker, int count) {
                  if (count > band.high && leads_under_pins(problem, eligible, broker))
                    piles.push_back({index, broker, true, count, band});
                });
  }
  return piles;
}

bool take_back_piles(const Problem& problem, const std::vector<PartitionIndex>& forced,
                     Layout& layout) {
  bool changed = false;
  for (const Pile& pile : piles_of(problem, layout)) {
    const auto counts = [&](const Layout& where, PartitionIndex partition) {
      return pile.of_leaders ? where.leader[partition] == pile.broker
                             : holds(where.brokers_of(problem.partitions[partition]), pile.broker);
    };
    int excess = pile.count - pile.band.limit;
    for (const PartitionIndex partition :
         problem.topics[problem.large.all[pile.topic].topic].partitions) {
      if (excess <= 0) break;
      if (!counts(layout, partition) || counts(problem.start, partition) ||
          std::ranges::binary_search(forced, partition))
        continue;
      restore(problem, layout, partition);
      --excess;
      changed = true;
    }
  }
  return changed;
}

}  // namespace weir::balancer::planning
