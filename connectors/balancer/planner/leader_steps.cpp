#include "connectors/balancer/planner/steps.h"

namespace weir::balancer::planning {
namespace {

void offer_leader(SearchState& state, PartitionIndex partition, BrokerIndex leader,
                  BestStep& best_step) {
  const Step step{.partition = partition, .leader = leader};
  const double gain = state.score().leader_gain(step) + state.score().topic_gain(step);
  state.add_work(2);
  if (gain <= 0 || !may_lead(state.problem(), partition, leader) || state.piles_up(step)) return;
  best_step.offer(gain, state.placement().cost_of(step), step);
}

}  // namespace

void offer_leaders(SearchState& state, PartitionIndex partition, BestStep& best_step) {
  for (const BrokerIndex broker :
       state.layout().brokers_of(state.problem().partitions[partition])) {
    if (broker != kNone && broker != state.layout().leader[partition])
      offer_leader(state, partition, broker, best_step);
  }
}

void offer_leader_changes(SearchState& state, BrokerIndex broker, std::size_t sample,
                          BestStep& best_step) {
  bool gives = false;
  bool takes = false;
  for (const Measure measure : kLeaderMeasures) {
    if (state.score().weight(measure) == 0) continue;
    const double load = state.placement().loads()[broker][measure];
    gives |= load > state.score().band(broker, measure).high;
    takes |= load < state.score().band(broker, measure).low;
  }
  if (!gives && !takes) return;
  std::vector<const Replica*> replicas;
  replicas.reserve(kReplicaGroups.size() * sample);
  for (const ReplicaGroup group : kReplicaGroups) {
    state.sample(state.placement().group(broker, group), sample, [&](const Replica& replica) {
      if (state.layout().leader[replica.partition] == broker ? gives : takes)
        replicas.push_back(&replica);
    });
  }
  for (const Replica* replica : replicas) state.placement().prefetch(*replica);
  for (const Replica* replica : replicas) {
    if (state.layout().leader[replica->partition] == broker) {
      offer_leaders(state, replica->partition, best_step);
    } else {
      offer_leader(state, replica->partition, broker, best_step);
    }
  }
}

}  // namespace weir::balancer::planning
