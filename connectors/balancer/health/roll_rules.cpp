// A rolling restart, and the findings that it causes on purpose.
#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/health/rules.h"

namespace weir::balancer::checking {
namespace {

// Nothing is excused while any partition may be refusing writes.
void excuse_restarts(Check& check, const Roll& roll) {
  if (roll.stop || check.counts.unavailable != 0 || check.counts.under_min_isr != 0) return;
  const BrokerSet restarting =
      roll.nodes_that([](const RollNode& node) { return node.in_batch() && node.runs > 0; });
  for (HealthFinding& finding : check.findings) {
    const bool follows = finding.rule == "broker-down" || finding.rule == "follower-behind" ||
                         finding.rule == "quorum-degraded";
    const auto restarts = [&](BrokerId id) { return restarting.contains(id); };
    if (!follows || !std::ranges::all_of(finding.brokers, restarts)) continue;
    finding.level = FindingLevel::kNote;
    finding.fix = "Wait, since `weir roll` is restarting it. The command shows how far that is.";
    finding.command = check.commands.weir("roll --status");
  }
}

}  // namespace

void check_roll(Check& check) {
  const std::optional<Roll>& roll = check.facts.roll;
  if (!roll || roll->ended()) return;
  const std::string done = fmt::format("{} of {} done", roll->nodes_in(NodeState::kDone).size(),
                                       counted(std::ssize(roll->nodes), "broker"));
  if (roll->is_left_alone(check.snapshot.taken_at_ms.value_or(0))) {
    check.add({.rule = "roll-stopped",
               .cause = fmt::format("No process runs the rolling restart, which has {}. No plan "
                                    "can start, not even to heal.{}",
                                    done, roll->stop ? " The reason: " + roll->stop->why : ""),
               .fix = "Resume it, or cancel it. The command shows how.",
               .command = check.commands.weir("roll --status")});
    return;
  }
  excuse_restarts(check, *roll);
  check.add({.rule = "roll-running",
             .level = FindingLevel::kNote,
             .cause = fmt::format("A rolling restart is under way, with {}.", done),
             .fix = "Wait for it to end. The command shows how far it is.",
             .command = check.commands.weir("roll --status")});
}

}  // namespace weir::balancer::checking
