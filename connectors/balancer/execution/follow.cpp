// What has become of a step that was sent. At most one request about a partition's list is ever in
// doubt: the next waits until this one shows, or can no longer come.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/balancer/execution/machine.h"

namespace weir::balancer {
namespace {

using namespace executing;
using Kind = EntryOutcome::Kind;

constexpr Millis kRateWindow{5'000};

// Kafka's cancel leaves the replicas that were to stay in the target's order, and first.
bool looks_cancelled(const BrokerList& now, const BrokerList& at, const MoveStep& step) {
  const BrokerList stayers = without(step.to, without(step.to, at));
  return now != at && std::equal(stayers.begin(), stayers.end(), now.begin());
}

std::string why_not_started(const std::string& trouble) {
  return trouble.empty() ? "Kafka does not show its move" : "Kafka does not start it: " + trouble;
}

}  // namespace

bool Machine::quiet(const Watch& watch, Instant now) const {
  return now >= watch.doubt_until && now >= watch.asked_at + timing_.spread;
}

// Brokers learn of a change one by one, so a list may look odd for a moment without being so.
bool Machine::lasts(Case& c, const std::string& oddity, const Round& round) const {
  c.watch.cause = oddity;
  c.watch.odd_since = c.watch.odd_since.value_or(round.now);
  return round.now >= *c.watch.odd_since + timing_.surprise && quiet(c.watch, round.now);
}

void Machine::end(Case& c, Kind kind, std::string why) {
  c.outcome = {c.position, kind, std::move(why)};
  if (kind != Kind::kDone && (c.move.changed || c.move.at != c.entry.from)) {
    c.outcome->left = c.move.at;
  }
}

void Machine::drop_step(Case& c) const {
  c.move.step.reset();
  c.watch.seen_running = false;
  c.watch.directed.reset();
  c.watch.least_left.reset();
  c.watch.odd_since.reset();
  c.watch.copied = 0;
}

void Machine::complete_step(Case& c, const Round& round) const {
  const MoveStep& step = *c.move.step;
  c.move.changed |= !step.restoring;
  if (!step.to.empty()) c.move.at = step.to;
  drop_step(c);
  c.watch.progress_at = round.now;
  c.watch.refusals = 0;
  c.watch.trouble.clear();
  c.watch.asked_at = round.now - timing_.spread;
  // The step's one request has come. Only a cancel can still be on its way.
  if (!c.move.undo) c.watch.doubt_until = round.now;
}

void Machine::follow(Case& c, Round& round) {
  if (c.found.partition == nullptr) return follow_gone(c, round);
  if (c.move.step->to.empty()) {
    follow_dir(c, round);
  } else {
    follow_list(c, round);
  }
  if (c.outcome || !c.move.step) return;
  const MoveStep& step = *c.move.step;
  throttles_.want(c.entry.partition, c.move.at, step);
  for (const BrokerId id : without(step.instead, step.to)) {
    throttles_.want(c.entry.partition, step.to, {.to = step.instead, .broker = id});
  }
  if (!step.broker) return;
  const std::int64_t left = c.found.partition->size_bytes.value_or(0) - c.watch.copied;
  round.room.book({*step.broker, step.dir, step.to.empty()}, std::max<std::int64_t>(left, 0));
}

void Machine::follow_list(Case& c, Round& round) {
  const Partition& partition = *c.found.partition;
  const MoveStep& step = *c.move.step;
  if (!step.instead.empty() && follow_instead(c, round)) return;
  if (moves_to(partition, step.to)) return follow_running(c, round);
  if (!partition.reassigning() && partition.replicas == step.to) {
    // A move that only adds has its target's list all along, and shows it for a moment if
    // cancelled.
    c.watch.progress_at = round.now;
    if (c.move.undo && !quiet(c.watch, round.now)) return;
    const bool caught_up = !step.broker || in_sync(partition, *step.broker);
    if (caught_up || lasts(c, "its new replica is out of sync", round)) complete_step(c, round);
    return;
  }

  if (!partition.reassigning() && same_brokers(partition.replicas, c.move.at)) {
    const bool ran = c.watch.seen_running || (!same_brokers(step.to, c.move.at) &&
                                              looks_cancelled(partition.replicas, c.move.at, step));
    if (!ran && partition.replicas == c.move.at) {
      c.watch.odd_since.reset();
      c.watch.cause = why_not_started(c.watch.trouble);
      if (quiet(c.watch, round.now)) drop_step(c);
      return;
    }
    if (c.move.undo || ran) {
      c.watch.progress_at = round.now;
      const bool sure = c.move.undo ? quiet(c.watch, round.now)
                                    : lasts(c, "another tool cancelled its move", round);
      if (!sure) return;
      if (!c.move.undo) c.move.why = c.watch.cause;
      c.move.undo = true;
      c.move.at = partition.replicas;
      return drop_step(c);
    }
  }
  if (!lasts(c, round.rules.interference(c.entry, partition, c.move.at), round)) return;
  // Old and new replicas together are what a broker shows that has yet to hear of the move's end.
  const bool merged =
      !partition.reassigning() && without(step.to, partition.replicas).empty() &&
      same_brokers(without(partition.replicas, step.to), without(c.move.at, step.to));
  if (merged && round.now < *c.watch.odd_since + timing_.patience) return;
  c.outcome = {c.position, Kind::kSkipped, c.watch.cause};
}

void Machine::follow_running(Case& c, Round& round) {
  const Partition& partition = *c.found.partition;
  const MoveStep& step = *c.move.step;
  if (!std::exchange(c.watch.seen_running, true)) c.watch.progress_at = round.now;
  c.watch.odd_since.reset();
  if (step.broker) measure(c, size_on(partition, *step.broker), round);
  const bool overdue = round.now >= c.watch.progress_at + execution_.plan.settings.stall_after;
  if (overdue) c.watch.cause = stall_cause(c, round);

  std::string mark = round.rules.against_marks(c.entry, partition, c.move.at, step.to);
  // A way back that can no longer end is given up too, or the cancel itself would never end.
  if (step.restoring && mark.empty() && !round.view.first_offline(partition, step.to)) return;
  if (!c.move.undo && !mark.empty()) {
    c.move.undo = true;
    c.move.why = std::move(mark);
  }
  if (c.move.undo) cancel_step(c, round);
}

void Machine::follow_dir(Case& c, Round& round) {
  const Partition& partition = *c.found.partition;
  const MoveStep& step = *c.move.step;
  const BrokerId broker = *step.broker;
  const std::string_view dir = dir_of(partition, broker);
  const FutureLog* copy = round.view.future_log(c.entry.partition, broker);

  // A copy is never cancelled. Kafka pauses the replica's retention and compaction for it, and
  // resumes them only when it ends (KAFKA-19458). A broker does not say whether it has the fix.
  if (copy != nullptr && (copy->dir == step.dir || c.move.undo)) {
    c.watch.seen_running = true;
    c.watch.odd_since.reset();
    c.uncancellable = true;
    measure(c, copy->size_bytes, round);
    c.watch.cause = fmt::format("broker {} does not get on with the copy to {}; raise the throttle",
                                broker, copy->dir);
  } else if (copy != nullptr || !holds(partition.replicas, broker)) {
    if (!lasts(c, round.rules.interference(c.entry, partition, c.move.at), round)) return;
    c.outcome = {c.position, Kind::kSkipped, c.watch.cause};
  } else if (dir == step.dir) {
    c.watch.progress_at = round.now;
    if (!c.move.undo || quiet(c.watch, round.now)) complete_step(c, round);
  } else if (dir.empty()) {
    c.watch.cause = round.view.offline(partition, broker)
                        ? round.view.why_offline(broker)
                        : fmt::format("broker {} does not report its log directories", broker);
    if (!c.move.undo || round.view.alive(broker) || !quiet(c.watch, round.now)) return;
    c.move.changed = true;
    end(c, Kind::kSkipped,
        fmt::format("broker {} is down, and will go on copying it to {}", broker, step.dir));
  } else if (c.watch.seen_running && !c.move.undo) {
    if (!lasts(c, "its move between log directories was cancelled", round)) return;
    end(c, Kind::kSkipped, c.watch.cause);
  } else {
    c.watch.cause = why_not_started(c.watch.trouble);
    if (quiet(c.watch, round.now)) drop_step(c);
  }
}

// Progress is a new low of the bytes left: a copy that only keeps up with the writes makes none.
void Machine::measure(Case& c, std::optional<std::int64_t> copied, Round& round) const {
  const Partition& partition = *c.found.partition;
  Watch& watch = c.watch;
  if (!partition.size_bytes || !copied) return;
  const std::int64_t size = *partition.size_bytes;
  const std::int64_t left = std::max<std::int64_t>(size - *copied, 0);
  // A copy outgrows its source where retention or compaction has shrunk that meanwhile.
  const bool outgrows =
      left == 0 && *copied > watch.copied && !in_sync(partition, *c.move.step->broker);
  if (!watch.least_left || left < *watch.least_left || outgrows) {
    watch.least_left = left;
    watch.progress_at = round.now;
    watch.copied_at_progress = *copied;
  }
  watch.copied = *copied;

  if (!watch.sized) watch.sized = {round.now, size};
  const auto [since, size_then] = *watch.sized;
  if (round.now >= since + kRateWindow && left > 0) {
    const std::chrono::duration<double> elapsed = round.now - since;
    watch.write_rate = static_cast<double>(size - size_then) / elapsed.count();
    watch.sized = {round.now, size};
  }
  watch.write_rate = partition.bytes_in_per_sec.value_or(watch.write_rate);
}

std::string Machine::stall_cause(const Case& c, const Round& round) const {
  const Partition& partition = *c.found.partition;
  const MoveStep& step = *c.move.step;
  if (const auto id = round.view.first_offline(partition, step.to)) {
    return round.view.why_offline(*id) + ", and a move ends only when its whole list is in sync";
  }
  if (!partition.leader) return "it has no leader to copy from";
  if (step.broker && !in_sync(partition, *step.broker)) {
    if (c.watch.copied > c.watch.copied_at_progress ||
        c.watch.write_rate >= static_cast<double>(execution_.progress.throttle)) {
      return "it is written to as fast as it is copied; raise the throttle";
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
