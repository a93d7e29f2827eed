// What has become of a step that was sent. At most one request about a partition's list is ever in
// flight: the next waits until this one shows, or can no longer come.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/balancer/execution/state_machine.h"
#include "connectors/balancer/model/failed_disks.h"

namespace weir::balancer {
namespace {

using namespace executing;
using Kind = EntryOutcome::Kind;

// Kafka's cancel leaves the replicas that were to stay in the target's order, and first.
bool looks_cancelled(const BrokerList& now, const BrokerList& at, const MoveStep& step) {
  const BrokerList stayers = without(step.to, without(step.to, at));
  return now != at && std::equal(stayers.begin(), stayers.end(), now.begin());
}

std::string why_not_started(const std::string& error) {
  return error.empty() ? "Kafka does not show its move" : "Kafka does not start it: " + error;
}

}  // namespace

bool ReassignmentStateMachine::propagated(const MoveTracker& tracker, Instant now) const {
  return now >= tracker.in_flight_until && now >= tracker.asked_at + timing_.propagation;
}

// Brokers learn of a change one by one, so a broker may show a stale list for a moment.
bool ReassignmentStateMachine::persists(ActiveMove& c, const std::string& mismatch,
                                        const Tick& tick) const {
  c.tracker.cause = mismatch;
  c.tracker.mismatch_since = c.tracker.mismatch_since.value_or(tick.now);
  return tick.now >= *c.tracker.mismatch_since + timing_.confirmation &&
         propagated(c.tracker, tick.now);
}

void ReassignmentStateMachine::end(ActiveMove& c, Kind kind, std::string why) {
  c.outcome = {c.position, kind, std::move(why)};
  if (kind != Kind::kDone && (c.move.changed || c.move.at != c.entry.from)) {
    c.outcome->left = c.move.at;
  }
}

void ReassignmentStateMachine::drop_step(ActiveMove& c) const {
  c.move.step.reset();
  c.tracker.seen_running = false;
  c.tracker.directed.reset();
  c.tracker.least_left.reset();
  c.tracker.mismatch_since.reset();
  c.tracker.copied = 0;
  c.tracker.inherited = false;
}

void ReassignmentStateMachine::complete_step(ActiveMove& c, const Tick& tick) const {
  const MoveStep& step = *c.move.step;
  c.move.changed |= !step.restoring;
  if (!step.to.empty()) c.move.at = step.to;
  drop_step(c);
  c.tracker.progress_at = tick.now;
  c.tracker.refusals = 0;
  c.tracker.error.clear();
  c.tracker.asked_at = tick.now - timing_.propagation;
  // The step's one request has come. Only a cancel can still be on its way.
  if (!c.move.undo) c.tracker.in_flight_until = tick.now;
}

void ReassignmentStateMachine::follow(ActiveMove& c, Tick& tick) {
  if (c.found.partition == nullptr) return follow_gone(c, tick);
  if (c.move.step->to.empty()) {
    follow_dir(c, tick);
  } else {
    follow_list(c, tick);
  }
  if (c.outcome || !c.move.step) return;
  const MoveStep& step = *c.move.step;
  throttles_.want(c.entry.partition, c.move.at, step);
  for (const BrokerId id : without(step.instead, step.to)) {
    throttles_.want(c.entry.partition, step.to, {.to = step.instead, .broker = id});
  }
  if (!step.broker) return;
  const std::int64_t left = c.found.partition->size_bytes.value_or(0) - c.tracker.copied;
  tick.room.book({*step.broker, step.dir, step.to.empty()}, std::max<std::int64_t>(left, 0));
}

void ReassignmentStateMachine::follow_list(ActiveMove& c, Tick& tick) {
  const Partition& partition = *c.found.partition;
  const MoveStep& step = *c.move.step;
  if (!step.instead.empty() && follow_instead(c, tick)) return;
  if (moves_to(partition, step.to)) return follow_running(c, tick);
  if (!partition.reassigning() && partition.replicas == step.to) {
    // A move that only adds has its target's list all along, and shows it for a moment if
    // cancelled.
    c.tracker.progress_at = tick.now;
    if (c.move.undo && !propagated(c.tracker, tick.now)) return;
    const bool caught_up = !step.broker || in_sync(partition, *step.broker);
    if (caught_up || persists(c, "its new replica is out of sync", tick)) complete_step(c, tick);
    return;
  }

  if (!partition.reassigning() && same_brokers(partition.replicas, c.move.at)) {
    const bool ran =
        c.tracker.seen_running ||
        (!same_brokers(step.to, c.move.at) && looks_cancelled(partition.replicas, c.move.at, step));
    if (!ran && partition.replicas == c.move.at) {
      c.tracker.mismatch_since.reset();
      c.tracker.cause = why_not_started(c.tracker.error);
      if (propagated(c.tracker, tick.now)) drop_step(c);
      return;
    }
    if (c.move.undo || ran) {
      c.tracker.progress_at = tick.now;
      const bool sure = c.move.undo ? propagated(c.tracker, tick.now)
                                    : persists(c, "another tool cancelled its move", tick);
      if (!sure) return;
      if (!c.move.undo) c.move.why = c.tracker.cause;
      c.move.undo = true;
      c.move.at = partition.replicas;
      return drop_step(c);
    }
  }
  if (!persists(c, tick.rules.interference(c.entry, partition, c.move.at), tick)) return;
  // Old and new replicas together are what a broker shows that has yet to learn of the move's end.
  const bool merged =
      !partition.reassigning() && without(step.to, partition.replicas).empty() &&
      same_brokers(without(partition.replicas, step.to), without(c.move.at, step.to));
  if (merged && tick.now < *c.tracker.mismatch_since + timing_.metadata_timeout) return;
  c.outcome = {c.position, Kind::kSkipped, c.tracker.cause};
}

void ReassignmentStateMachine::follow_running(ActiveMove& c, Tick& tick) {
  const Partition& partition = *c.found.partition;
  const MoveStep& step = *c.move.step;
  if (!std::exchange(c.tracker.seen_running, true)) c.tracker.progress_at = tick.now;
  c.tracker.mismatch_since.reset();
  if (step.broker) measure(c, size_on(partition, *step.broker), tick);
  const bool overdue = tick.now >= c.tracker.progress_at + execution_.plan.settings.stall_after;
  if (overdue) {
    c.tracker.cause = stall_cause(c, tick);
    c.tracker.offline = tick.view.first_offline(partition, step.to);
  }

  std::string mark = tick.rules.against_marks(c.entry, partition, c.move.at, step.to);
  // A way back that can no longer end is given up too, or the cancel itself would never end.
  if (step.restoring && mark.empty() && !tick.view.first_offline(partition, step.to)) return;
  if (!c.move.undo && !mark.empty()) {
    c.move.undo = true;
    c.move.why = std::move(mark);
  }
  if (c.move.undo) cancel_step(c, tick);
}

void ReassignmentStateMachine::follow_dir(ActiveMove& c, Tick& tick) {
  const Partition& partition = *c.found.partition;
  const MoveStep& step = *c.move.step;
  const BrokerId broker = *step.broker;
  const std::string_view dir = dir_of(partition, broker);
  const FutureLog* copy = tick.view.future_log(c.entry.partition, broker);

  // A copy is never cancelled. Kafka pauses the replica's retention and compaction for it, and
  // resumes them only when it ends (KAFKA-19458). A broker does not say whether it has the fix.
  if (copy != nullptr && (copy->dir == step.dir || c.move.undo)) {
    c.tracker.seen_running = true;
    c.tracker.mismatch_since.reset();
    c.uncancellable = true;
    measure(c, copy->size_bytes, tick);
    c.tracker.cause = fmt::format(
        "broker {} does not get on with the copy to {}; raise the throttle", broker, copy->dir);
  } else if (copy != nullptr || !holds(partition.replicas, broker)) {
    if (!persists(c, tick.rules.interference(c.entry, partition, c.move.at), tick)) return;
    c.outcome = {c.position, Kind::kSkipped, c.tracker.cause};
  } else if (dir == step.dir) {
    c.tracker.progress_at = tick.now;
    if (!c.move.undo || propagated(c.tracker, tick.now)) complete_step(c, tick);
  } else if (dir.empty()) {
    c.tracker.cause = tick.view.offline(partition, broker)
                          ? tick.view.why_offline(broker)
                          : fmt::format("broker {} does not report its log directories", broker);
    if (!c.move.undo || tick.view.alive(broker) || !propagated(c.tracker, tick.now)) return;
    c.move.changed = true;
    end(c, Kind::kSkipped,
        fmt::format("broker {} is down, and will go on copying it to {}", broker, step.dir));
  } else if (c.tracker.seen_running && !c.move.undo) {
    if (!persists(c, "its move between log directories was cancelled", tick)) return;
    end(c, Kind::kSkipped, c.tracker.cause);
  } else {
    c.tracker.cause = why_not_started(c.tracker.error);
    if (propagated(c.tracker, tick.now)) drop_step(c);
  }
}

// Progress is a new low of the bytes left: a copy that only keeps up with the writes makes none.
void ReassignmentStateMachine::measure(ActiveMove& c, std::optional<std::int64_t> copied,
                                       Tick& tick) const {
  const Partition& partition = *c.found.partition;
  MoveTracker& tracker = c.tracker;
  if (!partition.size_bytes || !copied) return;
  const std::int64_t size = *partition.size_bytes;
  const std::int64_t left = std::max<std::int64_t>(size - *copied, 0);
  // A copy outgrows its source where retention or compaction has shrunk that meanwhile.
  const bool outgrows =
      left == 0 && *copied > tracker.copied && !in_sync(partition, *c.move.step->broker);
  if (!tracker.least_left || left < *tracker.least_left || outgrows) {
    tracker.least_left = left;
    tracker.progress_at = tick.now;
    tracker.copied_at_progress = *copied;
  }
  tracker.copied = *copied;
  tracker.inherited = false;
  tracker.write_rate = tracker.writes.measure(partition, tick.now).value_or(tracker.write_rate);
  tracker.write_rate = partition.rates[kNetworkIn].value_or(tracker.write_rate);
}

std::string ReassignmentStateMachine::stall_cause(const ActiveMove& c, const Tick& tick) const {
  const Partition& partition = *c.found.partition;
  const MoveStep& step = *c.move.step;
  if (const auto id = tick.view.first_offline(partition, step.to)) {
    return tick.view.why_offline(*id) + ", and a move ends only when its whole list is in sync";
  }
  if (!partition.leader) return "it has no leader to copy from";
  if (step.broker && !in_sync(partition, *step.broker)) {
    // Kafka may not list a replica as offline that was still arriving.
    if (has_failed_disk(*tick.view.broker(*step.broker)) &&
        dir_of(partition, *step.broker).empty()) {
      return tick.view.why_offline(*step.broker) +
             ", and the copy was on it; cancel and plan again";
    }
    for (const BrokerRate& rate : {control_.policy.rate({*partition.leader, CopyDirection::kSend}),
                                   control_.policy.rate({*step.broker, CopyDirection::kReceive})}) {
      if (rate.backed_off) return fmt::format("{}, since {}", describe(rate), rate.why);
    }
    if (c.tracker.copied > c.tracker.copied_at_progress && c.tracker.write_rate > 0) {
      return fmt::format(
          "it is written to as fast as it is copied, although the throttle allows for its writes; "
          "look at the network and disks of brokers {} and {}",
          *partition.leader, *step.broker);
    }
    return fmt::format(
        "broker {} copies nothing from broker {}; look at their logs, or raise the throttle",
        *step.broker, *partition.leader);
  }
  const BrokerList lagging = without(step.to, partition.isr.value_or(BrokerList{}));
  if (lagging.empty())
    return "all of its list is in sync, but the controller does not end the move";
  return fmt::format(
      "broker {} is out of sync, and a move ends only when its whole list is in sync",
      lagging.front());
}

}  // namespace weir::balancer
