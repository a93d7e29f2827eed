// A rolling restart, and the findings that it causes on purpose.
#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/health/rules.h"

namespace weir::balancer::checking {
namespace {

bool has_no_runner(const HealthFacts& facts, const Roll& roll) {
  return roll.is_left_alone(facts.snapshot.taken_at_ms.value_or(0)) ||
         facts.roll_runner == RollRunner::kLost;
}

// A broker is not excused while one of its partitions refuses writes.
void excuse_restarts(Check& check) {
  const BrokerSet restarting = restarting_nodes(check.facts);
  const auto excused = [&](BrokerId id) {
    return restarting.contains(id) && !check.stopping_writes.contains(id);
  };
  for (HealthFinding& finding : check.findings) {
    const bool silent = finding.id().starts_with("unknown:broker-");
    const bool follows = finding.rule == "broker-down" || finding.rule == "follower-behind" ||
                         finding.rule == "quorum-degraded";
    if (!(silent || follows) || finding.brokers.empty()) continue;
    if (!std::ranges::all_of(finding.brokers, excused)) continue;
    if (follows) finding.level = FindingLevel::kNote;
    finding.may_hide_page = false;
    finding.fix = "Wait, since `weir roll` is restarting it. The command shows how far that is.";
    finding.command = check.commands.weir("roll --status");
  }
}

}  // namespace

BrokerSet restarting_nodes(const HealthFacts& facts) {
  const std::optional<Roll>& roll = facts.roll;
  if (!roll || roll->ended() || roll->stop || has_no_runner(facts, *roll)) return {};
  return roll->nodes_that([&](const RollNode& node) {
    // The roll renews a token as long as the node's earlier process answers.
    const Millis away{facts.snapshot.taken_at_ms.value_or(0) - node.token_at_ms};
    if (node.restart_is_open() && away > roll->settings.timeout) return false;
    return node.in_batch() && node.runs > 0 && node.state != NodeState::kFailed;
  });
}

void check_roll(Check& check) {
  const std::optional<Roll>& roll = check.facts.roll;
  if (!roll || roll->ended()) return;
  const std::string done = fmt::format("{} of {} done", roll->nodes_in(NodeState::kDone).size(),
                                       counted(std::ssize(roll->nodes), "broker"));
  const std::int64_t now_ms = check.snapshot.taken_at_ms.value_or(0);
  excuse_restarts(check);
  for (HealthFinding& finding : check.findings) {
    if (roll->holds_plans_back(now_ms) && finding.level == FindingLevel::kPage &&
        finding.command.starts_with("weir plan ")) {
      finding.fix += " A rolling restart keeps plans from running, so cancel that first.";
    }
  }
  if (has_no_runner(check.facts, *roll)) {
    check.add({.rule = "roll-stopped",
               .cause = fmt::format("No process runs the rolling restart, which has {}. {}{}", done,
                                    describe_hold(*roll, now_ms),
                                    roll->stop ? " The reason: " + roll->stop->why : ""),
               .fix = "Go on with `weir roll --resume --exec CMD`, or end it with `weir roll "
                      "--cancel`, which puts the leaders back. The command shows where it is.",
               .command = check.commands.weir("roll --status")});
    return;
  }
  check.add({.rule = "roll-running",
             .level = FindingLevel::kNote,
             .cause = fmt::format("A rolling restart is under way, with {}.", done),
             .fix = "Wait for it to end. The command shows how far it is.",
             .command = check.commands.weir("roll --status")});
}

}  // namespace weir::balancer::checking
