#include "connectors/balancer/planner/standing.h"

#include <algorithm>
#include <cmath>

#include "connectors/balancer/planner/forced.h"
#include "connectors/balancer/planner/search.h"
#include "connectors/balancer/planner/topic_spread.h"

namespace weir::balancer::planning {
namespace {

// A plan that meets no further goal must remove a hundredth of the penalty, since luck would find
// some tiny gain in every new attempt. That floor lies between these fractions of a broker's load.
constexpr double kLeastGain = 0.01;
constexpr double kLowestFloor = 0.005;
constexpr double kHighestFloor = 0.1;

void observe(MeasureStanding& standing, Node node, const Band& band, double load, double unit) {
  if (band.scale > 0) {
    standing.worst = std::max(standing.worst, std::abs(load - band.share) / band.scale);
  }
  if (band.distance(load) <= 0) return;
  standing.outside.push_back(node);
  standing.penalty += Penalty(band, unit).at(load);
}

void observe_dirs(const Problem& problem, Standing& standing, double tolerance) {
  const std::vector<double>& used = standing.usage.dirs;
  for (Dir dir = 0; dir < std::ssize(problem.dirs); ++dir) {
    const DirInfo& info = problem.dirs[dir];
    if (!info.usable) continue;
    observe(standing.measures[kFill], info.node, {.high = info.limit}, used[dir],
            problem.unit[kDisk]);
    if (!problem.wants(kLogDirs)) continue;
    observe(standing.measures[kLogDirs], info.node, dir_band(problem, used, dir, tolerance),
            used[dir], problem.unit[kDisk]);
  }
}

void observe_topics(const Problem& problem, const Layout& layout, Measure measure,
                    MeasureStanding& standing) {
  const TopicSpread spread(problem, layout, measure);
  for (std::int32_t topic = 0; topic < problem.topic_count(); ++topic) {
    for (const Node node : spread.uneven_nodes(layout, topic)) {
      observe(standing, node, spread.band(topic), spread.count(topic, node), 1);
    }
  }
}

}  // namespace

Standing standing_of(const Problem& problem, const Layout& layout, double tolerance) {
  Standing standing{.usage = usage_of(problem, layout)};
  standing.bands = bands_of(problem, standing.usage.nodes, tolerance);
  for (const Node node : problem.members) {
    for (const Measure measure : kBrokerMeasures) {
      observe(standing.measures[measure], node, standing.bands[node][measure],
              standing.usage.nodes[node][measure], problem.unit[measure]);
    }
  }
  observe_dirs(problem, standing, tolerance);
  for (const Measure measure : {kTopicReplicas, kTopicLeaders}) {
    if (problem.wants(measure))
      observe_topics(problem, layout, measure, standing.measures[measure]);
  }
  for (MeasureStanding& each : standing.measures) {
    std::ranges::sort(each.outside);
    each.outside.erase(std::unique(each.outside.begin(), each.outside.end()), each.outside.end());
  }

  for (Part part = 0; part < problem.part_count(); ++part) {
    const PartInfo& info = problem.parts[part];
    const std::span<const Node> nodes = layout.nodes_of(info);
    int steps = led_by_demoted(problem, layout, part);
    if (must_change(problem, layout, part)) {
      steps += forced_moves(problem, info, nodes) + std::abs(replica_count(nodes) - info.factor);
      for (const Node node : nodes) steps += node != kNone && problem.nodes[node].removed ? 2 : 0;
    }
    standing.steps_owed += steps;
    if (steps > 0) standing.unfinished.push_back(part);
  }
  return standing;
}

Standing standing_of(const Problem& problem, const Layout& layout) {
  return standing_of(problem, layout, problem.options.tolerance);
}

bool is_settled(const Problem& problem, const Standing& standing) {
  return standing.unfinished.empty() && std::ranges::all_of(problem.measures, [&](Measure measure) {
           return standing.measures[measure].met();
         });
}

bool is_worth_it(const Problem& problem, const Standing& before, const Standing& after,
                 double cost) {
  if (after.steps_owed != before.steps_owed) return after.steps_owed < before.steps_owed;
  const double replicas_per_broker =
      static_cast<double>(problem.start.node.size()) /
      static_cast<double>(std::max<std::size_t>(1, problem.members.size()));
  const auto floor_for = [&](double penalty) {
    return std::clamp(kLeastGain * penalty, kLowestFloor * replicas_per_broker,
                      kHighestFloor * replicas_per_broker);
  };
  double penalty = 0;
  double gain = 0;
  for (const Measure measure : problem.measures) {
    const MeasureStanding& was = before.measures[measure];
    const MeasureStanding& now = after.measures[measure];
    if (was.met() != now.met()) return now.met();
    // Relief for a disk above the limit outranks every goal, also where it is only partial.
    if (measure == kFill && std::abs(was.penalty - now.penalty) > floor_for(was.penalty)) {
      return now.penalty < was.penalty;
    }
    penalty += priority_weight(problem, measure) * was.penalty;
    gain += priority_weight(problem, measure) * (was.penalty - now.penalty);
  }
  return gain > kWorth * cost + floor_for(penalty);
}

double cost_of(const Problem& problem, const Layout& layout) {
  double cost = 0;
  for (const PartInfo& part : problem.parts) {
    for (Slot slot = part.first; slot < part.end(); ++slot) {
      if (is_copied(problem, layout, slot)) cost += problem.move_cost(part.size);
    }
  }
  return cost;
}

}  // namespace weir::balancer::planning
