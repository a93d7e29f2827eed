#include "framework/host/host_membership.h"

#include <algorithm>
#include <cstdlib>

namespace weir {
namespace {

using enum MemberState::Phase;

// A restarted host takes over its predecessors' tasks, so that no other host is disturbed.
void add_host(Assignment& assignment, Member self, const MemberState& state) {
  self.since_ms = state.now_ms;
  self.fresh = true;
  for (Member& host : assignment.hosts) {
    if (!state.predecessors.contains(host.instance)) continue;
    self.tasks.merge(host.tasks);
    self.fresh = self.fresh && (host.fresh || host.leaving);
  }
  std::erase_if(assignment.hosts,
                [&](const Member& host) { return state.predecessors.contains(host.instance); });
  assignment.hosts.push_back(std::move(self));
}

void drop_absent(Assignment& assignment, const MemberState& state) {
  std::erase_if(assignment.hosts, [&](const Member& host) {
    // Either way round, since the time is from another machine's clock.
    const bool may_be_joining = std::abs(state.now_ms - host.since_ms) < kTimeToJoin.count();
    return !may_be_joining && std::ranges::count(state.group.members, host.instance) == 0;
  });
}

void leave(Assignment& assignment, const std::string& instance, bool idle) {
  assignment.find(instance)->leaving = true;
  if (idle) {
    std::erase_if(assignment.hosts, [&](const Member& host) { return host.instance == instance; });
  }
  if (assignment.leader != instance) return;
  const auto successor = std::ranges::find(assignment.hosts, false, &Member::leaving);
  assignment.leader = successor == assignment.hosts.end() ? "" : successor->instance;
}

}  // namespace

Assignment update_members(Assignment assignment, const Member& self, const MemberState& state) {
  if (assignment.find(self.instance) == nullptr) {
    // One that was dropped waits for the group, or it would only be dropped again.
    const bool alone = assignment.hosts.empty();
    const bool may_join = state.phase == kJoining || state.group.joined || alone;
    if (state.phase == kLeaving || !may_join) return assignment;
    add_host(assignment, self, state);
  }
  Member& own = *assignment.find(self.instance);
  own.ending = state.running;
  std::erase_if(own.ending, [&](const TaskId& task) { return own.tasks.contains(task); });

  if (state.phase == kLeaving) {
    leave(assignment, self.instance, state.running.empty());
    return assignment;
  }
  std::erase_if(assignment.hosts,
                [&](const Member& host) { return state.dead.contains(host.instance); });
  const bool chosen = std::ranges::count(state.group.members, self.instance) > 0;
  if (chosen) drop_absent(assignment, state);
  if (chosen || assignment.find(assignment.leader) == nullptr) assignment.leader = self.instance;
  return assignment;
}

}  // namespace weir
