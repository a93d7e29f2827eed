// The execution's progress, and what is new in it.
#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/execution/lost_throttles.h"
#include "connectors/balancer/execution/state_machine.h"

namespace weir::balancer {
namespace {

using namespace executing;

constexpr std::size_t kMostMessages = 20;

}  // namespace

// A notice goes out when its subject comes up, and not again while it lasts.
void ReassignmentStateMachine::notify(Notice::Kind kind, std::string subject, std::string text,
                                      Tick& tick) {
  Progress& progress = execution_.progress;
  auto& sentences = kind == Notice::Kind::kStalled ? progress.stalls : progress.warnings;
  if (sentences.size() == kMostMessages) return;
  if (!notified_.contains(subject)) tick.decision.notices.push_back({kind, text});
  notifying_.insert(std::move(subject));
  sentences.push_back(std::move(text));
}

void ReassignmentStateMachine::report_moves(Tick& tick) {
  Progress& progress = execution_.progress;
  Backlog::Traffic left = backlog_.traffic();
  std::int64_t bytes_begun = 0;
  progress.bytes_copied = bytes_done_;
  for (const auto& [position, move] : execution_.state.moves) {
    const ExecutionEntry& entry = execution_.plan.entries[position];
    const MoveTracker& tracker = trackers_.at(position);
    const std::int64_t share = backlog_.share(position);
    bytes_begun += entry.bytes;
    for (const Copy& copy : backlog_.copies(position)) {
      std::int64_t copied = !copy.within && holds(move.at, copy.broker) ? share : 0;
      if (move.step && move.step->broker == copy.broker) copied = std::min(share, tracker.copied);
      progress.bytes_copied += copied;
      left.in[copy.broker] -= copied;
      if (const auto source = backlog_.source(position); source && !copy.within) {
        left.out[*source] -= copied;
      }
    }
    if (tick.now >= tracker.progress_at + execution_.plan.settings.stall_after) {
      // A broker that goes down is news, also where the move had stalled before Kafka noticed.
      const std::string offline = tracker.offline ? fmt::format(" {}", *tracker.offline) : "";
      notify(Notice::Kind::kStalled, "stall " + show(entry.partition) + offline,
             fmt::format("{} has stalled: {}", show(entry.partition), tracker.cause), tick);
    }
    if (move.undo && move.step && move.step->to.empty() && tracker.seen_running) {
      notify(Notice::Kind::kWarning, "finish " + show(entry.partition),
             fmt::format("{} first finishes its copy to {} on broker {}, as Kafka may not resume "
                         "retention and compaction after a cancelled one; a higher throttle "
                         "shortens the wait",
                         show(entry.partition), move.step->dir, *move.step->broker),
             tick);
    }
  }
  progress.bytes_total = bytes_done_ + (execution_.state.cancelling ? bytes_begun : bytes_open_);
  report_rates(left);
}

void ReassignmentStateMachine::report_rates(const Backlog::Traffic& left) {
  Progress& progress = execution_.progress;
  progress.rates = control_.policy.rates();
  std::erase_if(progress.rates, [&](const BrokerRate& rate) { return !is_throttled(rate); });
  double seconds = 0;
  for (const auto& [bytes, direction] :
       {std::pair{&left.in, CopyDirection::kReceive}, {&left.out, CopyDirection::kSend}}) {
    for (const auto& [broker, sum] : *bytes) {
      const BrokerRate rate = control_.policy.rate({broker, direction});
      seconds = std::max(
          seconds, static_cast<double>(sum) / static_cast<double>(rate.total() - rate.writes));
    }
  }
  progress.time_left_ms = static_cast<std::int64_t>(1000 * seconds);
}

void ReassignmentStateMachine::report(Tick& tick) {
  Progress& progress = execution_.progress;
  const ExecutionState& state = execution_.state;
  const bool had_ended = progress.ended();
  progress.stalls.clear();
  progress.warnings.clear();
  progress.entries = std::ssize(execution_.plan.entries);
  progress.waiting = state.cancelling ? 0 : backlog_.waiting();
  progress.moving = std::ssize(state.moves);
  progress.cancelled =
      progress.entries - progress.waiting - progress.moving - progress.done - progress.skipped;
  if (const std::string removal = throttles_.removal(); !removal.empty()) {
    notify(Notice::Kind::kWarning, "removal", removal, tick);
  }
  const std::string hold = has_work() && !state.cancelling ? throttles_.hold() : "";
  if (!hold.empty() && throttles_.removal_recurs()) {
    notify(Notice::Kind::kWarning, "removals", hold, tick);
  }
  report_moves(tick);
  for (const auto& [broker, sentence] : holds_) {
    if (progress.waiting == 0 || !backlog_.involves(broker)) continue;
    notify(Notice::Kind::kWarning, fmt::format("hold {}", broker), sentence, tick);
  }

  const bool over = progress.waiting == 0 && progress.moving == 0;
  const bool ended =
      had_ended || (over && throttles_.settled() && (state.lost.empty() || lost_settled_));
  const bool busy = std::ranges::any_of(state.moves, [](const auto& move) {
    return move.second.step || move.second.changed || move.second.undo;
  });
  if (busy) busy_at_ = tick.now;
  const bool restoring = over && !throttles_.list_refused();
  const Millis limit =
      std::max(execution_.plan.settings.stall_after,
               restoring ? timing_.restore_timeout + timing_.in_flight : Millis{0});
  if (!ended && tick.now >= busy_at_ + limit) {
    std::vector<std::string> causes = over ? throttles_.causes() : backlog_.causes();
    if (causes.empty() && !over && hold.empty())
      causes = {"the next entries wait for disk space to come free"};
    for (const std::string& cause : causes) notify(Notice::Kind::kStalled, cause, cause, tick);
    if (!hold.empty()) notify(Notice::Kind::kStalled, "stall by removals", hold, tick);
  }
  notified_ = std::exchange(notifying_, {});

  // Until the end, this only remembers the brokers that are not worth waiting for again.
  progress.throttles_left = throttles_.given_up();
  if (had_ended) {
    progress.throttles_left.clear();
    for (const auto& [key, rate] : state.throttles.rates) {
      if (!holds(progress.throttles_left, key.first)) progress.throttles_left.push_back(key.first);
    }
  }
  if (ended) {
    progress.rates.clear();
    for (const BrokerId id : brokers_of(state.lost)) {
      if (!holds(progress.throttles_left, id)) progress.throttles_left.push_back(id);
    }
    progress.state = progress.cancelled > 0 ? RunState::kCancelled : RunState::kDone;
  } else if (!progress.stalls.empty()) {
    progress.state = RunState::kStalled;
  } else {
    progress.state = state.cancelling ? RunState::kCancelling : RunState::kRunning;
  }
  if (!ended && progress.state != RunState::kRunning) progress.time_left_ms.reset();
  if (ended) progress.time_left_ms = 0;
}

}  // namespace weir::balancer
