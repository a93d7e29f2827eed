// Taking a step or an entry back, without losing data or stopping writes.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/balancer/execution/state_machine.h"

namespace weir::balancer {
namespace {

using namespace executing;
using Kind = EntryOutcome::Kind;

// Those of the list that are in sync and up. The last replica in sync stays so when it is down.
BrokerList serving(const View& view, const Partition& partition, BrokerList list) {
  erase_if(list, [&](BrokerId id) { return !in_sync(partition, id) || !view.alive(id); });
  return list;
}

// A cancel drops the new replica, so an old one must have all the data and be able to serve it.
// Kafka itself lets that pass where unclean elections are allowed.
bool cancel_loses_data(const View& view, const Partition& partition) {
  const BrokerList old = without(partition.isr.value_or(BrokerList{}), partition.adding);
  if (old.empty()) return true;
  return old.size() < partition.isr->size() && serving(view, partition, old).empty();
}

// An unknown minimum may be as high as the number in sync.
bool cancel_stops_writes(const View& view, const Topic& topic, const Partition& partition) {
  const BrokerList all = serving(view, partition, partition.replicas);
  const auto left = std::ssize(without(all, partition.adding));
  return left < std::ssize(all) && (!topic.min_isr || left < *topic.min_isr);
}

}  // namespace

// Requests go by name, so a late one may have started a move in a new topic of the old name.
void ReassignmentStateMachine::follow_gone(ActiveMove& c, Tick& tick) {
  const PartitionName& name = c.entry.partition;
  const Topic* topic = tick.view.observation.snapshot.find_topic(name.topic);
  const Partition* recreated = topic == nullptr ? nullptr : topic->find_partition(name.index);
  const MoveStep& step = *c.move.step;
  const bool late =
      recreated != nullptr && (moves_to(*recreated, step.to) || moves_to(*recreated, step.instead));
  if (late && !cancel_loses_data(tick.view, *recreated) &&
      !cancel_stops_writes(tick.view, *topic, *recreated)) {
    c.tracker.cause = "a late request moves a new topic of the same name";
    if (tick.now < c.tracker.asked_at + timing_.propagation) return;
    asked_[name] = c.position;
    tick.decision.actions.replicas.push_back({name});
  } else if (persists(c, std::string(c.found.gone), tick)) {
    c.outcome = {c.position, Kind::kSkipped, c.tracker.cause};
  }
}

void ReassignmentStateMachine::cancel_step(ActiveMove& c, Tick& tick) {
  const Partition& partition = *c.found.partition;
  if (cancel_loses_data(tick.view, partition)) {
    c.tracker.cause =
        "it cannot be cancelled while no old replica is in sync, as data would be lost";
    c.uncancellable = true;
    return;
  }
  if (!c.tracker.error.empty()) c.tracker.cause = "Kafka does not cancel it: " + c.tracker.error;
  if (cancel_stops_writes(tick.view, *c.found.topic, partition)) return keep_arrival(c, tick);
  if (tick.now < c.tracker.asked_at + timing_.propagation) return;
  if (!c.move.step->instead.empty() && !propagated(c.tracker, tick.now)) return;
  c.move.step->instead.clear();
  asked_[c.entry.partition] = c.position;
  tick.decision.actions.replicas.push_back({c.entry.partition});
}

// Ends the move with the replicas that are in sync. No other can stay, since Kafka ends a move only
// when its whole list is in sync.
void ReassignmentStateMachine::keep_arrival(ActiveMove& c, Tick& tick) {
  const Partition& partition = *c.found.partition;
  BrokerList all = c.move.at;
  all.insert(all.end(), partition.adding.begin(), partition.adding.end());
  BrokerList list = serving(tick.view, partition, all);
  std::ranges::stable_partition(list, [&](BrokerId id) { return tick.rules.mark_on(id).empty(); });

  // To be left short is worth it only for replicas that cannot catch up.
  const BrokerList dropped = without(all, list);
  const bool all_offline =
      std::ranges::all_of(dropped, [&](BrokerId id) { return tick.view.offline(partition, id); });
  const std::optional<std::int32_t>& min_isr = c.found.topic->min_isr;
  const bool whole = list.size() >= c.move.at.size();
  if (dropped.empty() || (!whole && (!all_offline || !min_isr)) || std::ssize(list) < min_isr) {
    c.tracker.cause = fmt::format(
        "a cancel would leave it under min.insync.replicas, so it waits until more of {} are in "
        "sync",
        show(c.move.at));
    c.uncancellable = true;
    return;
  }
  if (!propagated(c.tracker, tick.now)) return;
  c.move.step->instead = list;
  asked_[c.entry.partition] = c.position;
  tick.decision.actions.replicas.push_back({c.entry.partition, std::move(list)});
}

// Returns whether the request of keep_arrival() has decided what comes next.
bool ReassignmentStateMachine::follow_instead(ActiveMove& c, Tick& tick) {
  const Partition& partition = *c.found.partition;
  MoveStep& step = *c.move.step;
  const bool running = moves_to(partition, step.instead);
  if (running && same_brokers(without(partition.replicas, partition.adding), step.to)) {
    // The move ended just before the request came, which has thus begun another.
    c.move.changed |= !step.restoring;
    c.move.at = step.to;
    step = {.to = step.instead, .sent = true};
    if (!partition.adding.empty()) step.broker = partition.adding.front();
    return false;
  }
  if (running) {
    step.to = std::exchange(step.instead, {});
    step.restoring = false;
    return false;
  }
  if (partition.reassigning() || partition.replicas != step.instead) return false;
  c.tracker.progress_at = tick.now;
  if (!propagated(c.tracker, tick.now)) return true;
  std::string why = fmt::format("going back to {} would have taken it under min.insync.replicas",
                                show(c.entry.from));
  if (!c.move.why.empty()) why = fmt::format("{}, but {}", c.move.why, why);
  c.move.at = step.instead;
  c.move.changed = true;
  end(c, c.move.why.empty() ? Kind::kCancelled : Kind::kSkipped, std::move(why));
  return true;
}

// Healing cannot wait for a dead broker, or for hours of copying. Such moves go on without an
// execution, and their throttles stay until they have ended.
void ReassignmentStateMachine::leave_running(std::vector<ActiveMove>& cases, const Tick& tick) {
  const auto may_be_left = [&](const ActiveMove& c) {
    return c.outcome || (c.uncancellable && propagated(c.tracker, tick.now));
  };
  const auto is_open = [](const ActiveMove& c) { return !c.outcome; };
  if (!std::ranges::all_of(cases, may_be_left) || std::ranges::none_of(cases, is_open) ||
      !throttles_.leave_wanted(execution_.state.lost)) {
    return;
  }
  for (ActiveMove& c : cases) {
    if (c.outcome) continue;
    c.outcome = {c.position, Kind::kSkipped,
                 "it cannot be cancelled, and goes on throttled so that healing need not wait"};
  }
}

// An entry whose last step was too quick for the cancel stays done. One that is half-way goes back;
// if it cannot, but has dropped offline replicas, it goes on, so as not to be left short.
void ReassignmentStateMachine::start_undoing(ActiveMove& c, Tick& tick) {
  const BrokerList& at = c.move.at;
  if (at == c.entry.from || (at == c.entry.to && c.move.changed)) return elect(c, tick);
  if (same_brokers(at, c.entry.from)) return start_list(c, c.entry.from, tick);
  const auto against_marks = [&](const BrokerList& goal) {
    return tick.rules.against_marks(c.entry, *c.found.partition, at, goal);
  };
  const auto in_the_way = [&](const BrokerList& goal) {
    const std::string mark = against_marks(goal);
    return mark.empty() ? tick.rules.obstacle(c.found, goal) : mark;
  };
  const bool is_short = at.size() < std::min(c.entry.from.size(), c.entry.to.size());
  // A mark is no reason to copy back what has moved already.
  if (!execution_.state.cancelling && !is_short && !against_marks(c.entry.to).empty()) {
    return end(c, Kind::kSkipped, c.move.why);
  }
  const std::string cause = in_the_way(c.entry.from);
  if (cause.empty()) return start_list(c, c.entry.from, tick);
  if (is_short && in_the_way(c.entry.to).empty()) return start_list(c, c.entry.to, tick);
  end(c, Kind::kSkipped, fmt::format("it cannot go back to {}: {}", show(c.entry.from), cause));
}

}  // namespace weir::balancer
