#include "connectors/balancer/restart/roll_machine.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "config/text.h"
#include "connectors/balancer/restart/batches.h"

namespace weir::balancer {
namespace {

using Seen = Sighting::Kind;

// A command may only ask for the restart, and return before it has begun.
constexpr Millis kRestartBeginsIn{120'000};

// Moving leadership gets at least this long, and no more in a roll that is stopping.
constexpr Millis kLeadersTake{60'000};

// For this long after a change, metadata may still show the lists as they were on their way.
constexpr Millis kMetadataLags{5'000};

void go_to(Roll& roll, RollPhase phase) {
  roll.phase = phase;
  roll.waiting.clear();
}

// The first cause is the one that is reported.
void begin_stop(Roll& roll, StopCause cause, std::string why) {
  if (!roll.stop) roll.stop = {cause, std::move(why)};
  for (RollNode& node : roll.nodes) {
    if (node.state == NodeState::kChosen && node.runs == 0) node.state = NodeState::kWaiting;
  }
  go_to(roll, RollPhase::kRestoring);
}

void add_warning(RollDecision& out, std::string text) {
  out.notices.push_back("Warning: " + text);
  out.roll.warnings.push_back(std::move(text));
}

void note_sighting(RollNode& node, const Sighting& seen, std::int64_t now_ms) {
  const Millis age{now_ms - node.token_at_ms};
  const bool fresh = age > -kTokenProves && age < kTokenProves;
  if (seen.kind == Seen::kAway || (seen.kind == Seen::kLost && fresh)) node.left = true;
  if (seen.kind != Seen::kSame) return;
  node.left = false;
  if (!seen.new_token) return;
  node.token = seen.new_token;
  node.token_at_ms = now_ms;
}

bool is_up(Seen seen) { return seen != Seen::kAway && seen != Seen::kSilent; }

// For a node that is up, and not known to have restarted.
std::string why_no_restart(const RollNode& node, Seen seen) {
  if (seen != Seen::kSame) {
    return fmt::format(
        "weir did not see broker {} leave, and cannot tell whether it has restarted.", node.id);
  }
  if (node.state == NodeState::kExited) {
    return fmt::format(
        "the command for broker {} ended with status 0, but the broker has not "
        "restarted.",
        node.id);
  }
  return fmt::format(
      "weir was interrupted while it ran the command for broker {}, and the broker "
      "has not restarted. Make sure that the command has ended.",
      node.id);
}

Millis patience_for(const RollNode& node, Seen seen, bool own, Millis timeout) {
  if (!is_up(seen)) return own && node.state == NodeState::kFailed ? Millis{0} : timeout;
  if (node.state == NodeState::kFailed || (!own && seen == Seen::kLost)) return Millis{0};
  return node.state == NodeState::kStarted ? timeout : std::min(timeout, kRestartBeginsIn);
}

// The partitions that share a fault, with the first for an example.
struct Tally {
  std::int64_t count = 0;
  PartitionName first;

  void add(const PartitionName& name) {
    if (count++ == 0) first = name;
  }
  [[nodiscard]] std::string text() const {
    return fmt::format("{}, such as {}-{}", count_of(count, "partition"), first.topic, first.index);
  }
};

// What is left to restore.
struct Unrestored {
  Tally lists;    // Kafka has yet to confirm them.
  Tally refused;  // It will not.
  Tally leaders;
  bool can_progress = false;

  [[nodiscard]] std::string text() const {
    const Tally& order = lists.count > 0 ? lists : refused;
    if (order.count > 0) return fmt::format("the replica order is not back in {}.", order.text());
    return leaders.count > 0 ? fmt::format("the leader is not back in {}.", leaders.text()) : "";
  }
};

void end_batch(RollDecision& out) {
  Roll& roll = out.roll;
  roll.saved.clear();
  const BrokerSet batch = roll.nodes_in(NodeState::kRestarted);
  for (RollNode& node : roll.nodes) {
    if (batch.contains(node.id)) node.state = NodeState::kDone;
  }
  const std::size_t done = roll.nodes_in(NodeState::kDone).size();
  out.notices.push_back(fmt::format("Finished with {}: {} of {} done.", name_brokers(batch), done,
                                    roll.nodes.size()));
  go_to(roll, RollPhase::kChecking);
  if (done == roll.nodes.size()) roll.state = RollState::kDone;
}

// A cancel gives up the saved lists, so it must not leave one that could still be restored.
void end_stop(RollDecision& out, bool cancel, bool lists_are_open, const std::string& left) {
  Roll& roll = out.roll;
  roll.waiting.clear();
  if (cancel && !lists_are_open) {
    roll.state = RollState::kCancelled;
    if (!left.empty()) add_warning(out, left);
    roll.saved.clear();
    roll.stop.reset();
    return;
  }
  roll.state = RollState::kStopped;
  if (!roll.stop) {
    roll.stop = {StopCause::kLeaders, left};
  } else if (!left.empty()) {
    roll.stop->why += " Also, " + left;
  }
}

}  // namespace

RollDecision RollMachine::decide(Roll roll, const RollView& view) {
  enter(roll, view.now);
  RollDecision out{std::move(roll)};
  if (out.roll.state != RollState::kRunning) return out;
  out.roll.handed_over = false;
  if (should_leave(out.roll, view)) {
    begin_stop(out.roll, StopCause::kAsked,
               view.cancel ? "it is being cancelled." : "it was interrupted.");
    return out;
  }
  switch (out.roll.phase) {
    case RollPhase::kChecking:
      check(out, view);
      break;
    case RollPhase::kDemoting:
      demote_and_start(out, view);
      break;
    case RollPhase::kRestarting:
      await_restarts(out, view);
      break;
    case RollPhase::kRecovering:
      await_recovery(out, view);
      break;
    case RollPhase::kRestoring:
      restore_leaders(out, view);
      break;
  }
  return out;
}

void RollMachine::enter(const Roll& roll, Instant now) {
  decided_at_ = now;
  if (!phase_ && !roll.saved.empty() && !roll.handed_over) quiet_at_ = now + kLateRequest;
  if (std::exchange(phase_, roll.phase) == roll.phase) return;
  entered_at_ = now;
  awaited_since_.clear();
  sound_since_.reset();
  confirmed_.clear();
  refusal_.clear();
}

// A batch whose commands this process has started is seen through first.
bool RollMachine::should_leave(const Roll& roll, const RollView& view) const {
  if (roll.stop || !(view.cancel || view.pause)) return false;
  return roll.phase <= RollPhase::kDemoting ||
         std::ranges::none_of(roll.nodes, [&](const RollNode& node) {
           return node.in_batch() && node.runner == runner_;
         });
}

void RollMachine::wait_or_stop(RollDecision& out, const RollView& view, StopCause cause,
                               std::string why) const {
  const Millis patience =
      std::max(out.roll.settings.timeout, cause == StopCause::kLeaders ? kLeadersTake : Millis{0});
  if (view.now - entered_at_ < patience) {
    out.roll.waiting = std::move(why);
  } else {
    begin_stop(out.roll, cause, fmt::format("after {}, {}", format_duration(patience), why));
  }
}

void RollMachine::check(RollDecision& out, const RollView& view) const {
  if (view.now < metadata_due_) return;  // It would save such a list as the original.
  Roll& roll = out.roll;
  const Batches batches(roll, view.facts);
  const BrokerSet batch = batches.next(roll.nodes_in(NodeState::kWaiting));
  Obstacle obstacle = batches.obstacle(batch);
  if (obstacle.lasts) return begin_stop(roll, StopCause::kUnsafe, std::move(obstacle.why));
  if (!obstacle.why.empty()) return wait_or_stop(out, view, StopCause::kUnsafe, obstacle.why);
  for (RollNode& node : roll.nodes) {
    if (batch.contains(node.id)) node.state = NodeState::kChosen;
  }
  out.notices.push_back(fmt::format("Moving leadership off {}.", name_brokers(batch)));
  go_to(roll, RollPhase::kDemoting);
}

// The commands start on one observation that shows both: it is safe, and they lead nothing.
void RollMachine::demote_and_start(RollDecision& out, const RollView& view) const {
  Roll& roll = out.roll;
  const BrokerSet batch = roll.nodes_in(NodeState::kChosen);
  const Obstacle obstacle = Batches(roll, view.facts).obstacle(batch);
  if (!obstacle.why.empty()) return wait_or_stop(out, view, StopCause::kUnsafe, obstacle.why);

  Demotion demotion = demotion_of(batch, view.facts.snapshot, roll.saved);
  if (const std::int64_t left = std::ssize(demotion.moves) + demotion.unclear; left > 0) {
    wait_or_stop(out, view, StopCause::kLeaders,
                 fmt::format("leadership has yet to leave {} in {}.{}", name_brokers(batch),
                             count_of(left, "partition"), refusal_));
    if (!roll.stop) out.moves = std::move(demotion.moves);
    return;
  }
  for (RollNode& node : roll.nodes) {
    if (!batch.contains(node.id)) continue;
    node.state = NodeState::kStarted;
    node.runner = runner_;
    node.problem.clear();
    node.left = false;
    ++node.runs;
  }
  out.start = batch;
  go_to(roll, RollPhase::kRestarting);
}

void RollMachine::note_command(RollNode& node, const RollView& view) const {
  if (node.state != NodeState::kStarted || node.runner != runner_) return;
  const auto command = view.commands.find(node.id);
  if (command == view.commands.end()) {  // The write took effect, but was not confirmed in time.
    node.state = NodeState::kChosen;
    --node.runs;
  } else if (command->second.ended && command->second.failure.empty()) {
    node.state = NodeState::kExited;
  } else if (command->second.ended) {
    node.state = NodeState::kFailed;
    node.problem = fmt::format("the command for broker {} {}.", node.id, command->second.failure);
  }
}

// Returns whether the node's restart is no longer open. Only the user's word runs a command again.
bool RollMachine::settle_doubt(RollNode& node, Seen seen, RollDecision& out) const {
  const bool own = node.runner == runner_;
  const InDoubt said = own ? InDoubt::kOpen : doubt_;
  const bool failed = node.state == NodeState::kFailed;
  const bool restarted = (seen == Seen::kLost || seen == Seen::kUp) &&
                         (node.left || said == InDoubt::kAssumeRestarted);
  if (said == InDoubt::kRerun && (failed || (!restarted && seen != Seen::kSilent))) {
    node.state = NodeState::kChosen;
    return true;
  }
  if (!restarted || (own && failed)) return false;
  if (!node.left) {
    add_warning(out, fmt::format("broker {} counts as restarted on your word.", node.id));
  } else if (failed) {
    add_warning(out, fmt::format("broker {} has restarted, although {}", node.id, node.problem));
  } else if (node.state == NodeState::kStarted) {
    add_warning(out, fmt::format("broker {} has restarted, but weir was interrupted and does not "
                                 "know how its command ended.",
                                 node.id));
  }
  out.notices.push_back(fmt::format("Broker {} has restarted.", node.id));
  node.state = NodeState::kRestarted;
  node.problem.clear();
  return true;
}

void RollMachine::await_restarts(RollDecision& out, const RollView& view) {
  Roll& roll = out.roll;
  std::vector<std::string> awaited;
  std::vector<std::string> problems;
  for (RollNode& node : roll.nodes) {
    note_command(node, view);
    if (!node.restart_is_open()) continue;
    const Sighting& sighting = view.sightings.at(node.id);
    const Seen seen = sighting.kind;
    note_sighting(node, sighting, view.now_ms);
    const bool own = node.runner == runner_;
    if (own && node.state == NodeState::kStarted) {
      awaited.push_back(fmt::format("the command for broker {} is running.", node.id));
      continue;
    }
    if (settle_doubt(node, seen, out)) continue;

    const Instant since = awaited_since_.try_emplace(node.id, view.now).first->second;
    if (view.now - since < patience_for(node, seen, own, roll.settings.timeout)) {
      awaited.push_back(
          fmt::format("broker {} has yet to {}.", node.id, is_up(seen) ? "restart" : "come back"));
      continue;
    }
    if (is_up(seen) && node.state != NodeState::kFailed) {
      node.problem = why_no_restart(node, seen);
      node.state = NodeState::kFailed;
    }
    if (node.state == NodeState::kFailed) problems.push_back(node.problem);
    if (!own && seen != Seen::kSame && is_up(seen) && node.problem != why_no_restart(node, seen)) {
      problems.push_back(why_no_restart(node, seen));
    }
    if (!is_up(seen)) problems.push_back(fmt::format("broker {} has not come back.", node.id));
  }

  if (!awaited.empty()) {
    roll.waiting = awaited.front();
    return;
  }
  if (!problems.empty()) {
    roll.stop = {StopCause::kCommand, fmt::to_string(fmt::join(problems, " Also, "))};
  }
  const bool more = !roll.stop && !roll.nodes_in(NodeState::kChosen).empty();
  go_to(roll, more ? RollPhase::kDemoting : RollPhase::kRecovering);
}

// Also before a stop, so that the rest of the batch gets its leadership back.
void RollMachine::await_recovery(RollDecision& out, const RollView& view) {
  Roll& roll = out.roll;
  const BrokerSet batch = roll.nodes_in(NodeState::kRestarted);
  if (batch.empty()) return go_to(roll, RollPhase::kRestoring);
  if (std::string why = why_not_recovered(batch, view.facts); !why.empty()) {
    sound_since_.reset();
    return wait_or_stop(out, view, StopCause::kRecovery, std::move(why));
  }
  if (!sound_since_) sound_since_ = view.now;
  if (view.now - *sound_since_ >= roll.settings.settle) return go_to(roll, RollPhase::kRestoring);
  roll.waiting = fmt::format("{} must stay in sync for {}.", name_brokers(batch),
                             format_duration(roll.settings.settle));
}

// Metadata that looks restored may be from before the demotion. So a partition is back only once
// Kafka has also confirmed a request that nothing can overtake any more.
void RollMachine::restore_leaders(RollDecision& out, const RollView& view) {
  Roll& roll = out.roll;
  const Snapshot& cluster = view.facts.snapshot;
  for (RollNode& node : roll.nodes) {
    // Followers are about to fetch from it again, and their sessions may displace its token.
    if (node.broker && node.restart_is_open()) node.token_at_ms = 0;
  }
  const bool blind = !roll.saved.empty() && !view.facts.why_incomplete.empty();
  Unrestored left{.can_progress = blind};
  if (!blind) {
    Tally changed;
    for (const PartitionName& name : forget_changed(cluster, roll.saved)) changed.add(name);
    if (changed.count > 0) {
      add_warning(out, fmt::format("someone else has reassigned {}. weir leaves them as they are.",
                                   changed.text()));
    }
    for (Restoration& each : restorations_of(cluster, roll.saved)) {
      const PartitionName& name = each.move.partition;
      const bool elects = !each.move.elect_from.empty();
      const Confirmed confirmed = confirmed_[name];
      if (confirmed == Confirmed::kRefused) {
        left.refused.add(name);
        continue;
      }
      const bool taken = confirmed >= (elects ? Confirmed::kListAndLeader : Confirmed::kList);
      const bool back = taken && each.looks_so;
      if (confirmed == Confirmed::kNothing) left.lists.add(name);
      if (!back || !elects) left.leaders.add(name);
      left.can_progress |= !back;
      if ((!taken && view.now >= quiet_at_) || (!each.looks_so && view.now >= metadata_due_)) {
        out.moves.push_back(std::move(each.move));
      }
    }
  }

  std::string why =
      blind ? "leadership cannot be restored: " + view.facts.why_incomplete : left.text();
  if (why.empty() && !roll.stop) return end_batch(out);
  if (!why.empty()) why += refusal_;
  const Millis patience = roll.stop ? kLeadersTake : std::max(roll.settings.timeout, kLeadersTake);
  if ((left.can_progress || !roll.stop) && view.now - entered_at_ < patience) {
    roll.waiting = std::move(why);
    return;
  }
  out.moves.clear();
  roll.handed_over = view.now >= quiet_at_;
  end_stop(out, view.cancel, blind || left.lists.count > 0, why);
}

void RollMachine::note_replies(const std::vector<LeaderMove>& moves,
                               const std::vector<MoveReply>& replies, Instant now) {
  if (phase_ == RollPhase::kRestoring) metadata_due_ = now + kMetadataLags;
  const bool counts = decided_at_ >= quiet_at_;
  for (std::size_t at = 0; at < moves.size(); ++at) {
    const auto& [list, election, unanswered] = replies[at];
    if (unanswered) quiet_at_ = now + kLateRequest;
    const Reply& worse = list.kind != Reply::Kind::kDone ? list : election;
    if (!worse.cause.empty()) refusal_ = " The last answer was: " + worse.cause;
    Confirmed& confirmed = confirmed_[moves[at].partition];
    if (list.kind == Reply::Kind::kRefused && !unanswered) {
      confirmed = Confirmed::kRefused;
    } else if (list.kind != Reply::Kind::kDone || unanswered || !counts) {
      confirmed = Confirmed::kNothing;
    } else {
      confirmed =
          election.kind == Reply::Kind::kDone ? Confirmed::kListAndLeader : Confirmed::kList;
    }
  }
}

}  // namespace weir::balancer
