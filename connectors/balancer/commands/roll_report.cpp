#include "connectors/balancer/commands/roll_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/stop_flags.h"
#include "connectors/balancer/reports/text_table.h"
#include "connectors/balancer/restart/batches.h"
#include "connectors/balancer/state/roll_journal.h"

namespace weir::balancer {
namespace {

std::int64_t partitions_led_by(const BrokerSet& brokers, const Snapshot& snapshot) {
  std::int64_t count = 0;
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& each : topic.partitions) {
      count += each.leader && brokers.contains(*each.leader);
    }
  }
  return count;
}

Row batch_row(std::size_t number, const BrokerSet& batch, const Roll& roll,
              const StopFacts& facts) {
  const RollNode& first = *std::ranges::find(roll.nodes, *batch.begin(), &RollNode::id);
  const bool active = first.id == facts.controllers.active;
  return {{std::to_string(number)},
          {fmt::to_string(fmt::join(batch, ", "))},
          {first.rack},
          {with_commas(partitions_led_by(batch, facts.snapshot))},
          {active        ? "the active controller"
           : first.voter ? "a controller"
                         : ""}};
}

// After a roll was left alone, the lease may be an executor's.
bool has_runner(const RollStatus& status) {
  return status.holder && !status.roll->is_left_alone(status.now_ms);
}

std::string roll_advice(const Roll& roll, std::int64_t now_ms, const Settings& flags) {
  std::string text =
      fmt::format("{}\n  To go on:   {}\n  To end it:  {}\n", describe_hold(roll, now_ms),
                  apply_command_line(flags, "--resume --exec CMD", "roll"),
                  apply_command_line(flags, "--cancel", "roll"));
  if (const BrokerSet open = roll.nodes_that(&RollNode::restart_is_open); !open.empty()) {
    text +=
        wrap(fmt::format("A resume goes on once weir sees the restart of {}. Add --rerun to run "
                         "the command again, or --assume-restarted if weir cannot tell.",
                         name_brokers(open)),
             "", "");
  }
  return text;
}

std::string roll_headline(const RollStatus& status) {
  const Roll& roll = *status.roll;
  const std::string count = fmt::format("{} of {} done", roll.nodes_in(NodeState::kDone).size(),
                                        count_of(std::ssize(roll.nodes), "broker"));
  if (roll.state == RollState::kDone) {
    return fmt::format("The roll is done: {} restarted.",
                       count_of(std::ssize(roll.nodes), "broker"));
  }
  if (roll.state == RollState::kCancelled)
    return fmt::format("The roll is cancelled, with {}.", count);
  if (roll.state == RollState::kStopped)
    return fmt::format("The roll has stopped, with {}.", count);
  return fmt::format(
      "The roll is {}, with {}.",
      has_runner(status) ? kRollPhaseNames[static_cast<std::size_t>(roll.phase)] : "interrupted",
      count);
}

}  // namespace

std::string roll_preview(const Roll& roll, const StopFacts& facts, bool colour) {
  const Batches batches(roll, facts);
  Page page(colour);
  page.heading(fmt::format("Restart {} of cluster {}", count_of(std::ssize(roll.nodes), "broker"),
                           facts.snapshot.cluster));
  std::vector<Row> rows{{{"Batch", Tint::kDim},
                         {"Brokers", Tint::kDim},
                         {"Rack", Tint::kDim},
                         {"Leaders", Tint::kDim},
                         {""}}};
  std::string obstacle;
  for (const BrokerSet& batch : batches.all()) {
    rows.push_back(batch_row(rows.size(), batch, roll, facts));
    if (obstacle.empty()) obstacle = batches.obstacle(batch).why;
  }
  page.table("><<><", rows);
  page.paragraph(
      "",
      fmt::format("For each batch, weir moves leadership away, runs the command once for each "
                  "broker, waits until they have been in sync for {}, and puts the leaders "
                  "back. It stops if a step takes over {}.",
                  format_duration(roll.settings.settle), format_duration(roll.settings.timeout)));
  if (!obstacle.empty()) page.paragraph("Warning: ", "it will have to wait, since " + obstacle);

  const BrokerSet all = roll.nodes_in(NodeState::kWaiting);
  if (roll.settings.allow_downtime) {
    const StopJudge judge(facts);
    for (const BrokerId id : all) {
      for (const Blocker& allowed : judge.judge({id}, /*allow_downtime=*/true).allowed) {
        page.paragraph("Downtime: ",
                       fmt::format("while broker {} restarts, as {}", id, allowed.why));
      }
    }
  }
  BrokerSet left_out = facts.controllers.voters;
  std::erase_if(left_out, [&](BrokerId id) {
    return all.contains(id) || facts.snapshot.find_broker(id) != nullptr;
  });
  if (!left_out.empty()) {
    page.paragraph("Note: ",
                   fmt::format("dedicated controllers ({}) restart only if you name them.",
                               fmt::join(left_out, ", ")));
  }
  return page.text();
}

std::string roll_report(const RollStatus& status, const Settings& flags, bool colour) {
  if (!status.roll) return "This cluster has had no roll.\n";
  const Roll& roll = *status.roll;
  Page page(colour);
  page.heading(roll_headline(status), roll.state == RollState::kDone      ? Tint::kGreen
                                      : roll.state == RollState::kStopped ? Tint::kRed
                                                                          : Tint::kBold);
  if (roll.stop) page.paragraph("Reason: ", roll.stop->why);
  if (!roll.waiting.empty()) page.paragraph("Waiting: ", roll.waiting);
  for (const std::string& warning : roll.warnings) page.paragraph("Warning: ", warning);
  if (roll.state == RollState::kDone) return page.text();

  std::vector<Row> rows;
  for (std::size_t state = kNodeStateNames.size(); state-- > 0;) {
    const BrokerSet ids = roll.nodes_in(static_cast<NodeState>(state));
    if (ids.empty()) continue;
    rows.push_back({{std::string(kNodeStateNames[state])}, {fmt::to_string(fmt::join(ids, ","))}});
  }
  page.table("<<", rows);
  if (roll.ended()) return page.text();
  if (has_runner(status)) {
    const Millis age{std::max<std::int64_t>(status.now_ms - roll.updated_at_ms, 0)};
    page.paragraph("", fmt::format("The lease is held by {}, which last wrote {} ago. If that "
                                   "process is gone, --resume takes over.",
                                   *status.holder, format_duration(age)));
    return page.text();
  }
  return page.text() + printable_lines(roll_advice(roll, status.now_ms, flags));
}

std::string to_json(const RollStatus& status) {
  return fmt::format(R"({{"cluster":{},"holder":{},"roll":{}}})", json_quote(status.cluster),
                     status.holder ? json_quote(*status.holder) : "null",
                     status.roll ? to_json(*status.roll) : "null");
}

}  // namespace weir::balancer
