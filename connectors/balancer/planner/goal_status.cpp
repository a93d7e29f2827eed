#include "connectors/balancer/planner/goal_status.h"

#include <algorithm>
#include <cmath>

#include "connectors/balancer/planner/forced.h"
#include "connectors/balancer/planner/removed_dirs.h"
#include "connectors/balancer/planner/search.h"
#include "connectors/balancer/planner/topic_spread.h"

namespace weir::balancer::planning {
namespace {

// A plan that meets no further goal must remove a hundredth of the penalty, since chance would find
// some tiny gain in every new attempt. That floor lies between these fractions of a broker's load.
constexpr double kLeastGain = 0.01;
constexpr double kLowestFloor = 0.005;
constexpr double kHighestFloor = 0.1;

void observe(MeasureStatus& status, BrokerIndex broker, const Band& band, double load,
             double unit) {
  if (band.scale > 0) {
    status.worst = std::max(status.worst, std::abs(load - band.share) / band.scale);
  }
  if (band.distance(load) <= 0) return;
  status.outside.push_back(broker);
  status.penalty += Penalty(band, unit).at(load);
}

void observe_dirs(const Problem& problem, GoalStatus& status, double tolerance) {
  const ByDir<double>& used = status.usage.dirs;
  for (const DirIndex dir : problem.dirs.indexes()) {
    const DirInfo& info = problem.dirs[dir];
    if (!info.usable) continue;
    observe(status.measures[kDiskLimit], info.broker, {.high = info.limit}, used[dir],
            problem.unit[kDisk]);
    if (!problem.wants(kLogDirs)) continue;
    observe(status.measures[kLogDirs], info.broker, dir_band(problem, used, dir, tolerance),
            used[dir], problem.unit[kDisk]);
  }
}

void observe_topics(const Problem& problem, const Layout& layout, Measure measure,
                    MeasureStatus& status) {
  const TopicSpread spread(problem, layout, measure);
  for (const TopicIndex topic : problem.topics.indexes()) {
    for (const BrokerIndex broker : spread.uneven_brokers(layout, topic)) {
      observe(status, broker, spread.band(topic), spread.count(topic, broker), 1);
    }
  }
}

void observe_piles(const Problem& problem, const Layout& layout, GoalStatus& status) {
  MeasureStatus& measure = status.measures[kLargeTopics];
  status.piles = piles_of(problem, layout);
  for (const Pile& pile : status.piles) {
    if (!problem.large.all[pile.topic].limited) continue;
    const auto& [low, high, limit] = pile.band;
    if (pile.of_leaders && problem.large.all[pile.topic].major && problem.wants(kLeaders))
      status.uneven_leaders += pile.count - high;
    if (!pile.is_too_high()) continue;
    status.piled += pile.count - limit;
    measure.worst = std::max(measure.worst, static_cast<double>(pile.count - limit) / limit);
    measure.outside.push_back(pile.broker);
  }
  measure.penalty = status.piled;
}

}  // namespace

GoalStatus status_of(const Problem& problem, const Layout& layout, double tolerance) {
  GoalStatus status{.usage = usage_of(problem, layout)};
  status.bands = bands_of(problem, status.usage.brokers, tolerance);
  for (const BrokerIndex broker : problem.members) {
    for (const Measure measure : kBrokerMeasures) {
      observe(status.measures[measure], broker, status.bands[broker][measure],
              status.usage.brokers[broker][measure], problem.unit[measure]);
    }
  }
  observe_dirs(problem, status, tolerance);
  observe_piles(problem, layout, status);
  for (const Measure measure : {kTopicReplicas, kTopicLeaders}) {
    if (problem.wants(measure)) observe_topics(problem, layout, measure, status.measures[measure]);
  }
  for (MeasureStatus& each : status.measures) {
    std::ranges::sort(each.outside);
    each.outside.erase(std::unique(each.outside.begin(), each.outside.end()), each.outside.end());
  }

  for (const PartitionIndex partition : problem.partitions.indexes()) {
    const PartitionInfo& info = problem.partitions[partition];
    const std::span<const BrokerIndex> brokers = layout.brokers_of(info);
    int steps = must_change_leader(problem, layout, partition);
    if (must_change(problem, layout, partition)) {
      steps +=
          forced_moves(problem, info, brokers) + std::abs(replica_count(brokers) - info.factor);
      for (const BrokerIndex broker : brokers) steps += must_leave(problem, info, broker) ? 2 : 0;
    }
    if (problem.removes_dirs) steps += logs_left_in_removed_dirs(problem, layout, info);
    status.forced_steps_left += steps;
    if (steps > 0) status.unfinished.push_back(partition);
  }
  return status;
}

GoalStatus status_of(const Problem& problem, const Layout& layout) {
  return status_of(problem, layout, problem.options.tolerance);
}

bool is_complete(const Problem& problem, const GoalStatus& status) {
  return status.unfinished.empty() && std::ranges::all_of(problem.measures, [&](Measure measure) {
           return status.measures[measure].met();
         });
}

bool is_improvement(const Problem& problem, const GoalStatus& before, const GoalStatus& after,
                    double cost) {
  if (after.forced_steps_left != before.forced_steps_left)
    return after.forced_steps_left < before.forced_steps_left;
  const double replicas_per_broker =
      static_cast<double>(problem.start.broker.size()) /
      static_cast<double>(std::max<std::size_t>(1, problem.members.size()));
  const auto floor_for = [&](double penalty) {
    return std::clamp(kLeastGain * penalty, kLowestFloor * replicas_per_broker,
                      kHighestFloor * replicas_per_broker);
  };
  double penalty = 0;
  double gain = 0;
  for (const Measure measure : problem.measures) {
    const MeasureStatus& was = before.measures[measure];
    const MeasureStatus& now = after.measures[measure];
    if (was.met() != now.met()) return now.met();
    // Relief for a disk above the limit outranks every goal, also where it is only partial.
    if (measure == kDiskLimit && std::abs(was.penalty - now.penalty) > floor_for(was.penalty)) {
      return now.penalty < was.penalty;
    }
    penalty += priority_weight(problem, measure) * was.penalty;
    gain += priority_weight(problem, measure) * (was.penalty - now.penalty);
  }
  if (cost == 0 && gain >= 0 && after.uneven_leaders < before.uneven_leaders) return true;
  return gain > kMinGainPerCost * cost + floor_for(penalty);
}

double cost_of(const Problem& problem, const Layout& layout) {
  double cost = 0;
  for (const PartitionInfo& partition : problem.partitions) {
    for (const SlotIndex slot : partition.slots()) {
      if (!is_copied(problem, layout, slot)) continue;
      const bool arrives = layout.broker[slot] != problem.start.broker[slot];
      cost += problem.move_cost(arrives ? problem.copy_size(partition) : partition.size);
    }
  }
  return cost;
}

}  // namespace weir::balancer::planning
