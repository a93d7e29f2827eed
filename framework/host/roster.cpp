#include "framework/host/roster.h"

#include <algorithm>
#include <cstdlib>

namespace weir {
namespace {

using enum Standing::Phase;

// A restarted host takes over its predecessors' tasks, so that no other host is disturbed.
void enrol(Assignment& assignment, Member self, const Standing& standing) {
  self.since_ms = standing.now_ms;
  self.fresh = true;
  for (Member& host : assignment.hosts) {
    if (!standing.predecessors.contains(host.instance)) continue;
    self.tasks.merge(host.tasks);
    self.fresh = self.fresh && (host.fresh || host.leaving);
  }
  std::erase_if(assignment.hosts,
                [&](const Member& host) { return standing.predecessors.contains(host.instance); });
  assignment.hosts.push_back(std::move(self));
}

void drop_absent(Assignment& assignment, const Standing& standing) {
  std::erase_if(assignment.hosts, [&](const Member& host) {
    // Either way round, since the time is from another machine's clock.
    const bool may_be_joining = std::abs(standing.now_ms - host.since_ms) < kTimeToJoin.count();
    return !may_be_joining && std::ranges::count(standing.group.members, host.instance) == 0;
  });
}

void leave(Assignment& assignment, const std::string& instance, bool idle) {
  assignment.find(instance)->leaving = true;
  if (idle) {
    std::erase_if(assignment.hosts, [&](const Member& host) { return host.instance == instance; });
  }
  if (assignment.leader != instance) return;
  const auto heir = std::ranges::find(assignment.hosts, false, &Member::leaving);
  assignment.leader = heir == assignment.hosts.end() ? "" : heir->instance;
}

}  // namespace

Assignment update_roster(Assignment assignment, const Member& self, const Standing& standing) {
  if (assignment.find(self.instance) == nullptr) {
    // One that was dropped waits for the group, or it would only be dropped again.
    const bool alone = assignment.hosts.empty();
    const bool may_enrol = standing.phase == kArriving || standing.group.joined || alone;
    if (standing.phase == kLeaving || !may_enrol) return assignment;
    enrol(assignment, self, standing);
  }
  Member& own = *assignment.find(self.instance);
  own.ending = standing.running;
  std::erase_if(own.ending, [&](const TaskId& task) { return own.tasks.contains(task); });

  if (standing.phase == kLeaving) {
    leave(assignment, self.instance, standing.running.empty());
    return assignment;
  }
  const bool chosen = std::ranges::count(standing.group.members, self.instance) > 0;
  if (chosen) drop_absent(assignment, standing);
  if (chosen || assignment.find(assignment.leader) == nullptr) assignment.leader = self.instance;
  return assignment;
}

}  // namespace weir
