#include "connectors/balancer/execution/state_machine.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "connectors/balancer/execution/lost_throttles.h"

namespace weir::balancer {
namespace {

using namespace executing;

// A full scan's cost grows with the cluster, and so does the time between two: 20 s for 100,000.
constexpr std::size_t kPartitionsScannedPerMs = 5;

Instant in_flight_after_loading(const Execution& execution, const ExecutorTiming& timing,
                                Instant now) {
  const ExecutionState& state = execution.state;
  const bool nothing_started = state.moves.empty() && state.throttles.empty();
  return state.handed_over || nothing_started ? now : now + timing.in_flight;
}

}  // namespace

ReassignmentStateMachine::ReassignmentStateMachine(Execution execution, std::string state_topic,
                                                   const ExecutorTiming& timing,
                                                   RateControl& control, Instant now)
    : timing_(timing),
      control_(control),
      execution_(std::move(execution)),
      stored_(execution_.state),
      stored_outcomes_(execution_.outcomes.size()),
      backlog_(execution_, timing.deletion, now),
      throttles_(execution_.state.throttles, std::move(state_topic), timing_, now,
                 in_flight_after_loading(execution_, timing, now),
                 execution_.progress.throttles_left),
      full_scan_at_(now),
      acted_at_(now - timing.propagation),
      busy_at_(now) {
  for (const auto& [entry, move] : execution_.state.moves) {
    trackers_[entry] = {.in_flight_until = throttles_.in_flight_until(),
                        .asked_at = now,
                        .progress_at = now,
                        .inherited = true};
  }
  Progress& progress = execution_.progress;
  control_.policy.choose(progress.throttle, progress.auto_throttle, progress.rates);
  progress.done = progress.skipped = 0;
  for (const ExecutionEntry& entry : execution_.plan.entries) bytes_open_ += entry.bytes;
  for (const EntryOutcome& outcome : execution_.outcomes) tally(outcome);
}

Scope ReassignmentStateMachine::scope(Instant now) const {
  const ExecutionState& state = execution_.state;
  Scope scope{.everything = now >= full_scan_at_ && !execution_.progress.ended()};
  for (const auto& [position, move] : state.moves) {
    const ExecutionEntry& entry = execution_.plan.entries[position];
    scope.partitions.push_back(entry.partition);
    const bool reorder = backlog_.copies(position).empty() && same_brokers(entry.from, entry.to);
    if (reorder && !move.changed) continue;
    scope.topic_throttles.insert(entry.partition.topic);
    scope.broker_throttles.insert(entry.from.begin(), entry.from.end());
    scope.broker_throttles.insert(entry.to.begin(), entry.to.end());
  }
  for (const auto& [key, rate] : state.throttles.rates) scope.broker_throttles.insert(key.first);
  for (const auto& [key, list] : state.throttles.lists) {
    // Any partition will show whether the topic is still there.
    if (scope.topic_throttles.insert(key.first).second) scope.partitions.push_back({key.first, 0});
  }
  if (!state.lost.empty() && !has_work()) add_to_scope(state.lost, scope);
  std::ranges::sort(scope.partitions);
  const auto repeats = std::ranges::unique(scope.partitions);
  scope.partitions.erase(repeats.begin(), repeats.end());
  if (scope.everything) scope.partitions.clear();
  return scope;
}

bool ReassignmentStateMachine::has_work() const {
  const ExecutionState& state = execution_.state;
  return !state.moves.empty() || (!state.cancelling && backlog_.waiting() > 0);
}

void ReassignmentStateMachine::set_marks(const std::vector<Mark>& marks) {
  NewMarks found = new_marks(execution_.plan, marks);
  if (found != marks_) full_scan_at_ = {};
  marks_ = std::move(found);
  avoided_dirs_ = dirs_to_avoid(execution_.plan, marks);
}

void ReassignmentStateMachine::set_pins(std::vector<Pin> pins) {
  const ExecutionPlan& plan = execution_.plan;
  std::erase_if(pins, [&](const Pin& pin) {
    return std::ranges::count(plan.pins, pin) + std::ranges::count(plan.ignored_pins, pin) > 0;
  });
  if (pins != new_pins_) full_scan_at_ = {};
  new_pins_ = std::move(pins);
}

StepDecision ReassignmentStateMachine::decide(const Scope& scope, const Observation& observation,
                                              const ExecutionRequests& requests, Instant now,
                                              std::int64_t epoch_ms) {
  const Progress before = execution_.progress;
  const View view(observation);
  const Rules rules(view, execution_.plan, holds_, marks_, new_pins_);
  Tick tick{view, rules, DiskSpace(view, execution_.plan.max_disk, avoided_dirs_),
            {},   now,   {.wait = timing_.poll}};
  StepDecision& decision = tick.decision;
  execution_.state.handed_over = false;
  asked_.clear();

  extend_in_flight(now);
  take_requests(requests);
  throttles_.begin(view, control_.policy, now);
  if (has_work() && !execution_.state.cancelling) throttles_.watch_for_removal();
  full_scan(scope, tick);
  advance_moves(tick);
  adjust_rates(tick);
  if (starts_ && !execution_.state.cancelling) begin_entries(tick);
  auto [raise, lift, lift_in_sync, adjust] = throttles_.reconcile(
      [&](BrokerId broker) { return !execution_.state.cancelling && backlog_.involves(broker); });
  decision.actions.raise = std::move(raise);
  decision.actions.lift = std::move(lift);
  // While the journal says that no request is in flight, none may go out.
  std::ranges::move(lift_in_sync, std::back_inserter(stored_.handed_over ? decision.actions.lift
                                                                         : decision.before_store));
  send_adjustments(std::move(adjust), tick);
  remove_lost_throttles(scope, tick);
  report(tick);

  // The effect of an action, and the end of a small copy, come sooner than the next poll.
  if (!decision.actions.empty() || !decision.before_store.empty()) acted_at_ = now;
  if (now < acted_at_ + timing_.poll / 2)
    decision.wait = std::min(decision.wait, timing_.poll / 10);
  decision.store = must_store(before, tick);
  if (decision.store) {
    execution_.progress.updated_at_ms = epoch_ms;
    stored_ = execution_.state;
    stored_outcomes_ = execution_.outcomes.size();
    stored_at_ = now;
  }
  return std::move(decision);
}

// A change that leads to no action can wait: a successor would see the same and decide the same.
bool ReassignmentStateMachine::must_store(const Progress& before, const Tick& tick) const {
  const Progress& progress = execution_.progress;
  if (progress.state != before.state || progress.throttle != before.throttle) return true;
  if (progress.auto_throttle != before.auto_throttle) return true;
  if (progress.throttles_left != before.throttles_left) return true;
  if (execution_.outcomes.size() != stored_outcomes_) return true;
  if (progress.ended() || !tick.decision.actions.empty()) {
    if (execution_.state != stored_) return true;
  }
  return !progress.ended() && (!stored_at_ || tick.now >= *stored_at_ + timing_.heartbeat);
}

void ReassignmentStateMachine::extend_in_flight(Instant now) {
  const std::optional<Instant> since = std::exchange(observe_failing_since_, std::nullopt);
  if (!since) return;
  const auto extend = [&](Instant& until) {
    if (until > *since) until += now - *since;
  };
  for (auto& [entry, tracker] : trackers_) extend(tracker.in_flight_until);
  throttles_.for_each_in_flight(extend);
}

void ReassignmentStateMachine::take_requests(const ExecutionRequests& requests) {
  if (execution_.progress.ended()) return;
  if (requests.throttle) {
    execution_.progress.throttle = *requests.throttle;
    execution_.progress.auto_throttle = requests.auto_throttle;
    control_.policy.choose(*requests.throttle, requests.auto_throttle, {});
  }
  const bool ignore = execution_.plan.settings.ignore_min_isr || requests.ignore_min_isr;
  if (std::exchange(ignore_min_isr_, ignore) != ignore) full_scan_at_ = {};
  leave_running_ = requests.leave_running;
  bool& window_closed = execution_.progress.window_closed;
  if (!requests.cancel) {
    if (requests.window_closed && backlog_.waiting() > 0)
      window_closed = execution_.state.cancelling = true;
    return;
  }
  window_closed = false;
  execution_.state.cancelling = true;
  for (auto& [entry, move] : execution_.state.moves) move.undo = true;
}

void ReassignmentStateMachine::full_scan(const Scope& scope, Tick& tick) {
  const Snapshot& snapshot = tick.view.observation.snapshot;
  BrokerList alive;
  for (const Broker& broker : snapshot.brokers) {
    if (broker.alive) alive.push_back(broker.id);
  }
  if (std::exchange(alive_, alive) != alive) full_scan_at_ = tick.now;
  if (scope.everything) holds_.clear();
  std::map<PartitionName, const MoveStep*> sent;
  for (const auto& [entry, move] : execution_.state.moves) {
    if (move.step && move.step->sent) sent[execution_.plan.entries[entry].partition] = &*move.step;
  }
  if (!ignore_min_isr_) add_holds(tick.view, sent, holds_);
  if (!scope.everything) return;

  backlog_.full_scan(tick.rules);
  control_.lag.scan(tick.view, tick.now);
  std::size_t partitions = 0;
  for (const Topic& topic : snapshot.topics) partitions += topic.partitions.size();
  const Millis rest = std::max(4 * timing_.poll, Millis(partitions / kPartitionsScannedPerMs));
  full_scan_at_ = partitions <= timing_.full_scan_limit ? tick.now : tick.now + rest;
}

void ReassignmentStateMachine::advance_moves(Tick& tick) {
  std::vector<ActiveMove> cases;
  cases.reserve(execution_.state.moves.size());
  for (auto& [position, move] : execution_.state.moves) {
    const ExecutionEntry& entry = execution_.plan.entries[position];
    ActiveMove& c = cases.emplace_back(
        ActiveMove{position, entry, move, trackers_.at(position), tick.rules.find(entry)});
    c.tracker.cause.clear();
    if (move.step && move.step->sent) follow_and_count(c, tick);
    if (!c.outcome) count_slots(c, 1, tick);
  }
  for (ActiveMove& c : cases) {
    if (c.outcome || (c.move.step && c.move.step->sent)) continue;
    count_slots(c, -1, tick);
    start(c, tick);
    if (!c.outcome && !c.put_back) count_slots(c, 1, tick);
  }
  if (leave_running_ && execution_.state.cancelling) leave_running(cases, tick);
  copy_stalled_ = false;
  for (ActiveMove& c : cases) {
    if (c.outcome || c.put_back) {
      if (c.outcome) record(std::move(*c.outcome), tick);
      if (c.put_back) backlog_.put_back(c.position);
      execution_.state.moves.erase(c.position);
      trackers_.erase(c.position);
      continue;
    }
    wait_its_turn(c, tick);
    const auto& step = c.move.step;
    const bool overdue = tick.now >= c.tracker.progress_at + execution_.plan.settings.stall_after;
    copy_stalled_ |= overdue && step && step->sent;
    if (!step) ++tick.slots.idle;
    for (const Copy& copy : backlog_.copies(c.position)) {
      if (c.found.partition == nullptr || (step && step->broker == copy.broker)) continue;
      if (copy.within ? dir_of(*c.found.partition, copy.broker) == copy.dir
                      : holds(c.move.at, copy.broker)) {
        continue;
      }
      ++tick.slots.promised[copy.broker];
      tick.room.book(copy, c.found.partition->size_bytes.value_or(0));
    }
  }
}

void ReassignmentStateMachine::begin_entries(Tick& tick) {
  const bool urgent_only = copy_stalled_ || !throttles_.hold().empty();
  Backlog::Choice choice =
      backlog_.choose(tick.slots, tick.room, urgent_only, tick.now, times_left());
  for (EntryOutcome& outcome : choice.skip) record(std::move(outcome), tick);
  for (const std::uint32_t entry : choice.begin) {
    execution_.state.moves[entry] = {.at = execution_.plan.entries[entry].from};
    trackers_[entry] = {.asked_at = tick.now - timing_.propagation, .progress_at = tick.now};
  }
  if (!choice.begin.empty() || !choice.skip.empty()) tick.decision.wait = Millis{0};
}

// Last of all, since a move of this execution relies on any throttle that it finds in place.
void ReassignmentStateMachine::remove_lost_throttles(const Scope& scope, Tick& tick) {
  LostThrottles& lost = execution_.state.lost;
  if (lost.empty() || has_work() || !scope.everything || !throttles_.settled()) return;
  if (tick.now < remove_lost_at_) return;
  std::vector<SettingChange> changes = removal_of(lost, tick.view, execution_.state.throttles);
  removing_lost_since_ = removing_lost_since_.value_or(tick.now);
  lost_settled_ = changes.empty() || tick.now >= *removing_lost_since_ + timing_.restore_timeout;
  remove_lost_at_ = tick.now + timing_.propagation;
  execution_.state.removed_lost |= !changes.empty();
  std::ranges::move(changes, std::back_inserter(tick.decision.actions.lift));
}

void ReassignmentStateMachine::tally(const EntryOutcome& outcome) {
  const ExecutionEntry& entry = execution_.plan.entries[outcome.entry];
  const bool done = outcome.kind == EntryOutcome::Kind::kDone;
  execution_.progress.done += done ? 1 : 0;
  execution_.progress.skipped += outcome.kind == EntryOutcome::Kind::kSkipped ? 1 : 0;
  bytes_open_ -= entry.bytes;
  bytes_done_ += done ? entry.bytes : 0;
}

void ReassignmentStateMachine::record(EntryOutcome outcome, Tick& tick) {
  const bool changed = outcome.kind == EntryOutcome::Kind::kDone || !outcome.left.empty();
  backlog_.end(outcome.entry, changed, tick.now);
  tally(outcome);
  if (!outcome.why.empty()) {
    tick.decision.notices.push_back({Notice::Kind::kSkipped, describe(execution_.plan, outcome)});
  }
  execution_.outcomes.push_back(std::move(outcome));
  busy_at_ = tick.now;
}

void ReassignmentStateMachine::on_reply(const SettingChange& change, const Reply& reply,
                                        Instant now) {
  throttles_.on_reply(change, reply, now);
}

ReassignmentStateMachine::MoveTracker& ReassignmentStateMachine::note_reply(
    const PartitionName& name, const Reply& reply, Instant now) {
  MoveTracker& tracker = trackers_.at(asked_.at(name));
  tracker.asked_at = now;
  tracker.error = reply.kind == Reply::Kind::kDone ? "" : reply.cause;
  tracker.refusals += reply.kind == Reply::Kind::kRefused ? 1 : 0;
  if (reply.kind == Reply::Kind::kUnknown) tracker.in_flight_until = now + timing_.in_flight;
  return tracker;
}

void ReassignmentStateMachine::on_reply(const DirChange& change, const Reply& reply, Instant now) {
  MoveTracker& tracker = note_reply(change.partition, reply, now);
  if (reply.kind != Reply::Kind::kDone) return;
  tracker.directed = execution_.state.moves.at(asked_.at(change.partition)).step;
}

void ReassignmentStateMachine::on_reply(const ReplicaChange& change, const Reply& reply,
                                        Instant now) {
  note_reply(change.partition, reply, now);
}

// A late election does no harm, and how long to try is a matter of time alone.
void ReassignmentStateMachine::on_reply(const PartitionName& election, const Reply& reply,
                                        Instant now) {
  MoveTracker& tracker = trackers_.at(asked_.at(election));
  tracker.asked_at = now;
  tracker.error = reply.cause;
}

bool ReassignmentStateMachine::hand_over(Instant now) {
  now = observe_failing_since_.value_or(now);
  const bool in_flight =
      now < throttles_.in_flight_until() ||
      std::ranges::any_of(
          trackers_, [&](const auto& tracker) { return now < tracker.second.in_flight_until; });
  if (in_flight) return false;
  execution_.state.handed_over = true;
  stored_ = execution_.state;
  return true;
}

}  // namespace weir::balancer
