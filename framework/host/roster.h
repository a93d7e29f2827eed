#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "framework/host/assignment.h"
#include "weir/clock.h"
#include "weir/membership.h"

namespace weir {

// A host enrols at once and reaches the group later, so for this long its absence means nothing.
inline constexpr Millis kTimeToJoin{10'000};

// What one host knows of itself and of the group.
struct Standing {
  enum class Phase {
    kArriving,  // It has never been enrolled.
    kServing,
    kLeaving,
  };

  Phase phase = Phase::kServing;
  TaskIds running;
  Membership::View group;
  std::set<std::string> predecessors;  // Instances that it knows to be dead, while it arrives.
  std::int64_t now_ms = 0;
};

// The hosts and the leader as `self` would have them. It enrols, reports its stopped tasks and
// leaves; and where the group has chosen it, it takes the lead and drops the hosts that are gone.
[[nodiscard]] Assignment update_roster(Assignment assignment, const Member& self,
                                       const Standing& standing);

}  // namespace weir
