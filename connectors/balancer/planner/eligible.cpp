#include "connectors/balancer/planner/eligible.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "connectors/balancer/planner/layout.h"
#include "connectors/balancer/planner/spread.h"
#include "weir/errors.h"

namespace weir::balancer::planning {
namespace {

EligibleBrokers narrowed(const Problem& problem, const Snapshot& snapshot, EligibleBrokers eligible,
                         const Allowance& allowance) {
  eligible.pins = allowance.why;
  eligible.pins_leaders = allowance.pins_leaders;
  eligible.members.clear();
  for (const BrokerIndex broker : problem.brokers.indexes()) {
    const BrokerInfo& info = problem.brokers[broker];
    const std::size_t at = snapshot.find_broker(info.id) - snapshot.brokers.data();
    eligible.permits.push_back(allowance.leads[at]   ? Permit::kLead
                               : allowance.holds[at] ? Permit::kFollow
                                                     : Permit::kNothing);
    if (!info.member) continue;
    if (allowance.holds[at]) eligible.members.push_back(broker);
    if (holds(eligible.excluded, broker)) continue;
    eligible.rack_members[info.rack] -= !allowance.holds[at];
    if (allowance.pins_leaders && allowance.leads[at] &&
        std::ranges::count(eligible.leader_racks, info.rack) == 0) {
      eligible.leader_racks.push_back(info.rack);
    }
  }
  return eligible;
}

void apply_pins(Problem& problem, const Snapshot& snapshot) {
  const PinLookup pins(problem.options.pins, snapshot.brokers);
  std::map<std::pair<const Allowance*, std::uint16_t>, std::uint16_t> numbers;
  const auto number_for = [&](const Allowance& allowance, std::uint16_t wider) {
    std::uint16_t& number = numbers[{&allowance, wider}];
    if (number != 0) return number;
    if (problem.reduced_eligible.size() == std::numeric_limits<std::uint16_t>::max())
      throw InputError("the pins overlap in too many ways to plan for. Use fewer patterns.");
    problem.reduced_eligible.push_back(
        narrowed(problem, snapshot, problem.eligible_at(wider), allowance));
    return number = static_cast<std::uint16_t>(problem.reduced_eligible.size());
  };
  for (const TopicIndex at : problem.topics.indexes()) {
    TopicInfo& topic = problem.topics[at];
    const Allowance* allowance = pins.find(topic_of(snapshot, at).name);
    if (allowance == nullptr) continue;
    problem.has_pins = true;
    topic.reduced_eligible = number_for(*allowance, 0);
    for (const PartitionIndex partition : topic.partitions) {
      std::uint16_t& number = problem.partitions[partition].reduced_eligible;
      number = number == 0 ? topic.reduced_eligible : number_for(*allowance, number);
    }
  }
}

void note_down_racks(const Problem& problem, const Snapshot& snapshot, EligibleBrokers& eligible) {
  if (!problem.has_racks) return;
  ByRack<bool> has_member(eligible.rack_members.size());
  for (const BrokerIndex broker : eligible.members) has_member[problem.brokers[broker].rack] = true;
  for (const BrokerIndex broker : real_brokers(snapshot)) {
    const BrokerInfo& info = problem.brokers[broker];
    if (info.removed || has_member[info.rack] || !eligible.may_hold(broker)) continue;
    if (!broker_of(snapshot, broker).rack.empty()) eligible.down_racks.push_back(info.rack);
  }
}

}  // namespace

void set_eligible_brokers(Problem& problem, const Snapshot& snapshot) {
  int widest = 0;
  for (const PartitionInfo& partition : problem.partitions)
    widest = std::max<int>(widest, partition.width);
  problem.eligible.members = problem.members;
  for (EligibleBrokers& eligible : problem.reduced_eligible) eligible.members = problem.members;
  if (!problem.options.pins.empty()) apply_pins(problem, snapshot);

  const auto complete = [&](EligibleBrokers& eligible) {
    set_best_spreads(problem, eligible, widest);
    note_down_racks(problem, snapshot, eligible);
  };
  complete(problem.eligible);
  std::ranges::for_each(problem.reduced_eligible, complete);
}

}  // namespace weir::balancer::planning
