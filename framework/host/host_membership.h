#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "framework/host/assignment.h"
#include "weir/clock.h"
#include "weir/membership.h"

namespace weir {

// A host enters the assignment at once and reaches the group later, so for this long its absence
// means nothing.
inline constexpr Millis kTimeToJoin{10'000};

// What one host knows of itself and of the group.
struct MemberState {
  enum class Phase {
    kJoining,  // It has never been in the assignment.
    kServing,
    kLeaving,
  };

  Phase phase = Phase::kServing;
  TaskIds running;
  Membership::View group;
  std::set<std::string> predecessors;  // Instances that it knows to be dead, while it joins.
  std::set<std::string> dead;          // Those that have ended, and have not come back at once.
  std::int64_t now_ms = 0;
};

// The hosts and the leader as `self` would have them. It adds itself, reports its stopped tasks
// and leaves, and it drops the dead. If it leads the group, it becomes the leader and drops the
// hosts that are gone.
[[nodiscard]] Assignment update_members(Assignment assignment, const Member& self,
                                        const MemberState& state);

}  // namespace weir
