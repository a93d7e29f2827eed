#include "connectors/balancer/planner/chain.h"

#include <algorithm>

namespace weir::balancer::planning {
namespace {

constexpr std::size_t kMaxChainSteps = 7;
constexpr int kReverseSample = 6;

// The scale of a chain that only changes leaders.
constexpr double kElectionScale = 0.2;

}  // namespace

Chain::Chain(SearchState& state, bool may_copy)
    : state_(state),
      problem_(state.problem()),
      may_copy_(may_copy),
      counts_(state.placement().topic_counts()) {
  for (const Measure measure : kBrokerMeasures) {
    if (state.score().weight(measure) > 0 && (may_copy || follows_leader(measure)))
      measures_.push_back(measure);
  }
}

bool Chain::draw(BrokerIndex broker) {
  steps_.clear();
  changes_.clear();
  cost_ = 0;
  piled_ = 0;
  scale_ = kElectionScale;
  const bool moves = may_copy_ && (!state_.score().weighs_leadership() || chance(0.7));
  if (!(moves ? begin_with_move(broker) : begin_with_election(broker))) return false;
  if (piled_ <= 0 && chance(0.5)) add_reverse();
  while (piled_ > 0) {
    if (steps_.size() == kMaxChainSteps || !relieve_pile()) return false;
  }
  return true;
}

double Chain::gain() const {
  const Score& score = state_.score();
  double sum = 0;
  for (const auto& [broker, added] : changes_) {
    for (const Measure measure : measures_) sum += score.gain(broker, measure, added[measure]);
  }
  if (score.weighs_topics()) {
    for (const Step& step : steps_) sum += score.topic_gain(step);
  }
  return sum;
}

void Chain::take() {
  for (const Step& step : steps_) state_.apply(step);
}

void Chain::drop() {
  for (const Step& step : steps_) {
    const LargeTopicIndex topic = problem_.large_topic_of(step.partition);
    if (topic == kNone) continue;
    counts_.move(topic, step.to, step.from);
    counts_.elect(topic, step.leader, state_.layout().leader[step.partition]);
  }
}

bool Chain::has(PartitionIndex partition) const {
  return std::ranges::find(steps_, partition, &Step::partition) != steps_.end();
}

Loads& Chain::added_to(BrokerIndex broker) {
  const auto found = std::ranges::find(changes_, broker, &Change::broker);
  return (found != changes_.end() ? *found : changes_.emplace_back(Change{broker})).added;
}

const Replica* Chain::any_replica(BrokerIndex broker, bool movable) {
  const Placement& placement = state_.placement();
  // The planned moves are few, and most of what can be gained lies in changing them.
  if (const auto& arrived = placement.group(broker, kArrived); !arrived.empty() && chance(0.3))
    return &arrived[state_.random_below(arrived.size())];
  std::size_t count = 0;
  for (const ReplicaGroup group : kReplicaGroups)
    count += movable && group == kFixed ? 0 : placement.group(broker, group).size();
  if (count == 0) return nullptr;
  std::size_t at = state_.random_below(count);
  for (const ReplicaGroup group : kReplicaGroups) {
    if (at < placement.group(broker, group).size()) return &placement.group(broker, group)[at];
    at -= placement.group(broker, group).size();
  }
  return nullptr;
}

// Most replicas are too small to matter, so this is the largest or the busiest of a few.
const Replica* Chain::large_replica(BrokerIndex broker, bool movable) {
  const bool by_size = chance(0.5);
  const auto amount = [&](const Replica* each) { return by_size ? each->size : each->loads[0]; };
  const Replica* best = any_replica(broker, movable);
  for (std::size_t more = state_.random_below(5); best != nullptr && more > 0; --more) {
    const Replica* other = any_replica(broker, movable);
    if (amount(other) > amount(best)) best = other;
  }
  return best;
}

BrokerIndex Chain::partner_of(BrokerIndex broker) {
  const std::vector<BrokerIndex>& others = problem_.racks_are_closed || chance(0.7)
                                               ? problem_.pools[problem_.brokers[broker].pool]
                                               : problem_.members;
  const BrokerIndex partner = others[state_.random_below(others.size())];
  return partner != broker ? partner : others[state_.random_below(others.size())];
}

PartitionIndex Chain::other_partition(LargeTopicIndex topic, auto&& suits) {
  const IndexRange<PartitionIndex> all =
      problem_.topics[problem_.large.all[topic].topic].partitions;
  PartitionIndex partition = all.first + state_.random_below(all.size());
  for (std::int32_t turn = 0; turn < all.size(); ++turn) {
    if (++partition == all.limit) partition = all.first;
    if (suits(partition) && !has(partition) &&
        problem_.partitions[partition].mobility != Mobility::kUntouchable)
      return partition;
  }
  return kNone;
}

bool Chain::add(const Step& step) {
  const PartitionInfo& info = problem_.partitions[step.partition];
  const Placement& placement = state_.placement();
  const BrokerIndex old_leader = state_.layout().leader[step.partition];
  if (step.from != kNone) {
    add_replica(added_to(step.from), info, placement.size_on(step.partition, step.from), -1);
    add_replica(added_to(step.to), info, placement.size_on(step.partition, step.to), +1);
    scale_ = std::max(scale_, problem_.move_cost(info.size));
  }
  if (step.leader != old_leader) {
    add_leader(added_to(old_leader), info, info.factor, -1);
    add_leader(added_to(step.leader), info, info.factor, +1);
  }
  cost_ += placement.copy_cost(step);
  if (const LargeTopicIndex topic = problem_.large_topic_of(step.partition); topic != kNone) {
    const SpreadChange spread = counts_.of_move(topic, step.from, step.to) +
                                counts_.of_election(topic, old_leader, step.leader);
    cost_ += spread.cost;
    piled_ += spread.piled;
    counts_.move(topic, step.from, step.to);
    counts_.elect(topic, old_leader, step.leader);
  }
  steps_.push_back(step);
  return true;
}

bool Chain::add_move(PartitionIndex partition, BrokerIndex from, BrokerIndex to) {
  const Placement& placement = state_.placement();
  if (!may_move(problem_, state_.layout(), partition, from, to) ||
      !placement.has_room(to, placement.size_on(partition, to), -added_to(to)[kDisk]))
    return false;
  Step step{partition, from, to, leader_after(problem_, state_.layout(), partition, from, to)};
  if (state_.layout().leader[partition] == from && chance(0.3)) {
    const auto brokers = state_.layout().brokers_of(problem_.partitions[partition]);
    const BrokerIndex other = brokers[state_.random_below(brokers.size())];
    if (other != kNone && other != from && may_lead(problem_, partition, other))
      step.leader = other;
  }
  return add(step);
}

bool Chain::begin_with_move(BrokerIndex broker) {
  BrokerIndex from = broker;
  BrokerIndex to = partner_of(broker);
  if (chance(0.5)) std::swap(from, to);
  const Replica* replica = large_replica(from, true);
  if (replica == nullptr) return false;
  if (replica->origin != from && replica->origin != kNone && chance(0.5)) to = replica->origin;
  return add_move(replica->partition, from, to);
}

bool Chain::begin_with_election(BrokerIndex broker) {
  const Replica* replica = large_replica(broker, false);
  if (replica == nullptr) return false;
  const PartitionIndex partition = replica->partition;
  const BrokerIndex old = state_.layout().leader[partition];
  const auto brokers = state_.layout().brokers_of(problem_.partitions[partition]);
  const BrokerIndex leader = old != broker ? broker : brokers[state_.random_below(brokers.size())];
  return leader != kNone && leader != old && may_lead(problem_, partition, leader) &&
         add({.partition = partition, .leader = leader});
}

// Sends something back: a replica of about the same size, or any leader.
bool Chain::add_reverse() {
  const Step first = steps_.front();
  if (first.from == kNone) {
    const BrokerIndex old = state_.layout().leader[first.partition];
    for (int draw = 0; draw < 2 * kReverseSample; ++draw) {
      const PartitionIndex partition = any_replica(first.leader, false)->partition;
      if (state_.layout().leader[partition] == first.leader &&
          holds(state_.layout().brokers_of(problem_.partitions[partition]), old) &&
          may_lead(problem_, partition, old))
        return add({.partition = partition, .leader = old});
    }
    return false;
  }
  const double size = problem_.partitions[first.partition].size;
  // The other replica may also go the same way, in the place of a move that is taken back.
  const Replica* best = any_replica(first.to, true);
  for (int draw = 1; best != nullptr && draw < kReverseSample; ++draw) {
    const Replica* other = any_replica(first.to, true);
    if (std::abs(other->size - size) < std::abs(best->size - size)) best = other;
  }
  return best != nullptr && !has(best->partition) &&
         add_move(best->partition, first.to, first.from);
}

bool Chain::relieve_pile() {
  for (const Step& step : steps_) {
    const LargeTopicIndex topic = problem_.large_topic_of(step.partition);
    if (topic != kNone && step.to != kNone &&
        counts_.replicas(topic, step.to) > replica_band(problem_, topic, step.to).limit)
      return pass_on_replica(topic, step.to);
  }
  for (const Step& step : steps_) {
    const LargeTopicIndex topic = problem_.large_topic_of(step.partition);
    if (topic != kNone && counts_.leaders(topic, step.leader) > leader_band(problem_, topic).limit)
      return pass_on_leader(topic, step.leader);
  }
  return false;
}

bool Chain::pass_on_replica(LargeTopicIndex topic, BrokerIndex broker) {
  const PartitionIndex partition = other_partition(topic, [&](PartitionIndex each) {
    return holds(state_.layout().brokers_of(problem_.partitions[each]), broker);
  });
  const BrokerIndex first = steps_.front().from;
  return partition != kNone &&
         add_move(partition, broker, chance(0.7) ? first : partner_of(broker));
}

bool Chain::pass_on_leader(LargeTopicIndex topic, BrokerIndex broker) {
  const PartitionIndex partition = other_partition(
      topic, [&](PartitionIndex each) { return state_.layout().leader[each] == broker; });
  if (partition == kNone) return false;
  const auto brokers = state_.layout().brokers_of(problem_.partitions[partition]);
  const int limit = leader_band(problem_, topic).limit;
  BrokerIndex leader = kNone;
  for (std::size_t turn = 0, at = state_.random_below(brokers.size()); turn < brokers.size();
       ++turn) {
    const BrokerIndex other = brokers[(at + turn) % brokers.size()];
    if (other == kNone || other == broker || !may_lead(problem_, partition, other)) continue;
    leader = other;
    if (counts_.leaders(topic, other) < limit) break;
  }
  return leader != kNone && add({.partition = partition, .leader = leader});
}

}  // namespace weir::balancer::planning
