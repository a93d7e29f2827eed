#include "connectors/balancer/planner/jobs.h"

#include <algorithm>
#include <tuple>

#include "connectors/balancer/planner/rules.h"

namespace weir::balancer::planning {
namespace {

Duty duty_of(const Problem& problem, const Layout& target, Part part) {
  const PartInfo& info = problem.parts[part];
  const std::span<const Node> before = problem.start.nodes_of(info);
  const std::span<const Node> after = target.nodes_of(info);
  Duty duty = led_by_demoted(problem, problem.start, part) ? Duty::kDemote : Duty::kNothing;
  if (replica_count(before) != replica_count(after)) {
    duty = Duty::kFactor;
  } else if (forced_moves(problem, info, after) < forced_moves(problem, info, before)) {
    duty = Duty::kRack;
  }
  for (const Node node : before) {
    if (node == kNone || !problem.nodes[node].removed || holds(after, node)) continue;
    if (problem.nodes[node].failed_disk) return Duty::kFailedDisk;
    duty = std::min(duty, problem.nodes[node].alive ? Duty::kRemove : Duty::kReplace);
  }
  return duty;
}

void add_legs(const Problem& problem, const Layout& target, Job& job, std::vector<Leg>& legs) {
  const PartInfo& info = problem.parts[job.part];
  job.first_leg = static_cast<std::uint32_t>(legs.size());
  for (Slot slot = info.first; slot < info.end(); ++slot) {
    Leg leg{problem.start.node[slot], target.node[slot], problem.start.dir_of(slot),
            target.dir_of(slot)};
    if (leg.from == leg.to && leg.from_dir == leg.to_dir) continue;
    if (leg.from != kNone) leg.leaving = problem.size_on(info, slot, leg.from);
    if (leg.to != kNone) {
      job.bytes += leg.arriving = problem.size_on(info, slot, leg.to);
      ++job.moves;
    }
    legs.push_back(leg);
    ++job.leg_count;
  }
}

}  // namespace

Jobs jobs_for(const Problem& problem, const Standing& start, const Layout& target) {
  const std::vector<Part> changed = changed_parts(problem, target);
  Jobs jobs;
  jobs.all.reserve(changed.size());
  for (const Part part : changed) {
    const PartInfo& info = problem.parts[part];
    Job job{.part = part,
            .bytes_in = info.bytes_in,
            .bytes_out = info.sent_by_leader(info.factor),
            .old_leader = problem.start.leader[part],
            .new_leader = target.leader[part]};
    if (std::ranges::binary_search(start.unfinished, part))
      job.duty = duty_of(problem, target, part);
    add_legs(problem, target, job, jobs.legs);
    jobs.all.push_back(job);
  }
  std::ranges::sort(jobs.all, [](const Job& a, const Job& b) {
    return std::tie(a.duty, b.bytes, a.part) < std::tie(b.duty, a.bytes, b.part);
  });
  return jobs;
}

}  // namespace weir::balancer::planning
