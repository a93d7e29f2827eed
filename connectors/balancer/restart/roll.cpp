#include "connectors/balancer/restart/roll.h"

#include <fmt/format.h>

#include "config/text.h"

namespace weir::balancer {

bool Roll::is_left_alone(std::int64_t now_ms) const {
  constexpr Millis kSilence = 5 * kRollHeartbeat;  // Allows for slow steps and another's clock.
  return state == RollState::kStopped ||
         (state == RollState::kRunning && Millis{now_ms - updated_at_ms} > kSilence);
}

Roll resumed(Roll roll) {
  if (roll.ended()) return roll;
  roll.state = RollState::kRunning;
  roll.stop.reset();
  roll.waiting.clear();
  roll.phase = !roll.nodes_that(&RollNode::restart_is_open).empty() ? RollPhase::kRestarting
               : !roll.nodes_in(NodeState::kChosen).empty()         ? RollPhase::kDemoting
               : !roll.nodes_in(NodeState::kRestarted).empty()      ? RollPhase::kRecovering
                                                                    : RollPhase::kChecking;
  return roll;
}

std::string describe(const Roll& roll) {
  const bool stopped = roll.state == RollState::kStopped;
  return fmt::format(
      "a rolling restart {}, with {} of {} done; {}", stopped ? "has stopped" : "has not ended",
      roll.nodes_in(NodeState::kDone).size(), count_of(std::ssize(roll.nodes), "broker"),
      stopped ? "end it with `weir roll --resume` or `--cancel`" : "see `weir roll --status`");
}

std::string describe_hold(const Roll& roll, std::int64_t now_ms) {
  if (!roll.holds_plans_back(now_ms)) return "It no longer keeps plans from running.";
  const Millis left = kRollHoldsPlansFor - Millis{now_ms - roll.updated_at_ms};
  return fmt::format("No plan can start for another {}, not even to heal.",
                     format_duration(std::chrono::ceil<std::chrono::minutes>(left)));
}

}  // namespace weir::balancer
