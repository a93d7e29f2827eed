// A move's next step. It is chosen and checked afresh at each decision until it is sent, which is
// once its throttles show on the cluster.
#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "connectors/balancer/execution/state_machine.h"

namespace weir::balancer {
namespace {

using namespace executing;
using Kind = EntryOutcome::Kind;

// A refusal may rest on something that changed a moment ago, which the next observation would show.
constexpr std::int32_t kMostRefusals = 3;

}  // namespace

void ReassignmentStateMachine::count_slots(const ActiveMove& c, int sign, Tick& tick) const {
  const auto& step = c.move.step;
  if (!step || !step->broker || c.found.partition == nullptr) return;
  const std::int32_t slots = sign * (1 + c.tracker.crowds_out);
  tick.slots.receiving[*step->broker] += slots;
  const auto& source = c.found.partition->leader;
  if (!source || step->to.empty()) return;
  tick.slots.sending[*source] += slots;
  tick.slots.between[{*source, *step->broker}] += sign;
}

// An entry that has changed nothing yet gives its place to others.
void ReassignmentStateMachine::wait(ActiveMove& c, std::string cause) {
  c.put_back = !c.move.changed && !c.move.undo;
  c.move.step.reset();
  c.tracker.cause = std::move(cause);
}

void ReassignmentStateMachine::start(ActiveMove& c, Tick& tick) {
  if (tick.now < c.tracker.in_flight_until) {
    c.tracker.cause = "a request about it got no answer";
    if (c.found.partition != nullptr && c.move.step) {
      throttles_.want(c.entry.partition, c.move.at, *c.move.step);
    }
    return;
  }
  const bool untouched = !c.move.changed && c.move.at == c.entry.from;
  if (c.move.undo && untouched) {
    return end(c, c.move.why.empty() ? Kind::kCancelled : Kind::kSkipped, c.move.why);
  }
  const Partition* partition = c.found.partition;
  if (untouched && partition != nullptr && !partition->reassigning() &&
      partition->replicas == c.entry.to) {
    c.move.at = c.entry.to;  // Someone else has done it.
  }
  const std::string mismatch = partition == nullptr
                                   ? std::string(c.found.gone)
                                   : tick.rules.interference(c.entry, *partition, c.move.at);
  if (!mismatch.empty()) {
    c.move.step.reset();
    if (persists(c, mismatch, tick)) c.outcome = {c.position, Kind::kSkipped, mismatch};
    return;
  }
  c.tracker.mismatch_since.reset();
  if (c.tracker.refusals >= kMostRefusals) {
    return end(c, Kind::kSkipped, "Kafka refused: " + c.tracker.error);
  }
  if (c.move.undo) return start_undoing(c, tick);
  if (c.move.at == c.entry.to) {
    if (!start_dir(c, tick)) elect(c, tick);
    return;
  }
  std::string cause = tick.rules.permanent_obstacle(c.entry);
  if (cause.empty()) cause = tick.rules.against_marks(c.entry, *partition, c.move.at, c.entry.to);
  if (!cause.empty()) return end(c, Kind::kSkipped, std::move(cause));
  cause = tick.rules.obstacle(c.found, c.entry.to);
  if (cause.empty()) cause = tick.rules.hold(c.entry, *partition);
  if (!cause.empty()) return wait(c, std::move(cause));
  if (untouched) cause = tick.rules.rack_breach(c.entry);
  if (!cause.empty()) return end(c, Kind::kSkipped, std::move(cause));
  start_list(c, c.entry.to, tick);
}

void ReassignmentStateMachine::start_list(ActiveMove& c, const BrokerList& goal, Tick& tick) {
  const Partition& partition = *c.found.partition;
  const std::int32_t limit = execution_.plan.settings.concurrency;
  const auto chosen = c.move.step ? c.move.step->broker : std::nullopt;
  BrokerList arrivals = without(goal, c.move.at);
  // Unmarked brokers arrive first, so that the lists on the way have one to put first.
  std::ranges::stable_sort(arrivals, {}, [&](BrokerId id) {
    return std::tuple(tick.rules.is_marked(id), tick.slots.receiving[id] >= limit, id != chosen);
  });
  MoveStep step{.to = tick.rules.next_list(c.found, goal, arrivals), .restoring = c.move.undo};
  if (arrivals.empty()) return send(c, std::move(step), tick);

  if (std::string cause = tick.rules.obstacle(c.found, step.to); !cause.empty()) {
    return wait(c, std::move(cause));
  }
  const BrokerId broker = without(step.to, c.move.at).front();
  const auto& dirs = goal == c.entry.to ? c.entry.to_dirs : c.entry.from_dirs;
  Copy copy{broker, dir_in(dirs, goal, broker)};
  if (c.move.undo && tick.room.is_closed(copy)) copy.dir = {};  // Any other will do to go back.
  if (tick.slots.sending[*partition.leader] >= limit) {
    c.move.step.reset();
    c.tracker.progress_at = tick.now;
  } else if (find_room(c, copy, step, tick)) {
    send(c, std::move(step), tick);
  }
}

// Returns whether a replica is still to change its directory.
bool ReassignmentStateMachine::start_dir(ActiveMove& c, Tick& tick) {
  const Partition& partition = *c.found.partition;
  std::optional<Copy> next;
  for (const BrokerId id : c.entry.to) {
    const std::string_view dir = dir_in(c.entry.to_dirs, c.entry.to, id);
    if (dir.empty() || dir == dir_of(partition, id)) continue;
    const bool free = tick.slots.receiving[id] < execution_.plan.settings.concurrency;
    const bool chosen = c.move.step && c.move.step->broker == id;
    if (!next || (free && (chosen || tick.slots.receiving[next->broker] >=
                                         execution_.plan.settings.concurrency))) {
      next = {id, dir, true};
    }
  }
  if (!next) return false;
  MoveStep step;
  if (tick.view.offline(partition, next->broker)) {
    wait(c, tick.view.why_offline(next->broker));
  } else if (dir_of(partition, next->broker).empty()) {
    c.move.step.reset();
    c.tracker.cause = fmt::format("broker {} does not report its log directories", next->broker);
  } else if (std::string cause = tick.rules.hold(c.entry, partition); !cause.empty()) {
    wait(c, std::move(cause));
  } else if (find_room(c, *next, step, tick)) {
    send(c, std::move(step), tick);
  }
  return true;
}

// A slot and the space for the copy, which it books and enters in the step.
bool ReassignmentStateMachine::find_room(ActiveMove& c, Copy copy, MoveStep& step,
                                         Tick& tick) const {
  const std::optional<MoveStep> earlier = std::exchange(c.move.step, std::nullopt);
  if (tick.slots.receiving[copy.broker] >= execution_.plan.settings.concurrency) {
    c.tracker.progress_at = tick.now;
    return false;
  }
  const std::int64_t bytes = c.found.partition->size_bytes.value_or(0);
  if (copy.dir.empty() && earlier && earlier->broker == copy.broker &&
      tick.room.find({copy.broker, earlier->dir}, bytes).lack.empty()) {
    copy.dir = earlier->dir;
  }
  DiskSpace::Place place = tick.room.find(copy, bytes);
  if (!place.lack.empty()) {
    c.tracker.short_since = c.tracker.short_since.value_or(tick.now);
    if (tick.now >= *c.tracker.short_since + timing_.deletion) {
      end(c, Kind::kSkipped, std::move(place.lack));
    } else {
      wait(c, std::move(place.lack));
    }
    return false;
  }
  c.tracker.short_since.reset();
  tick.room.book({copy.broker, place.dir, copy.within}, bytes);
  step.broker = copy.broker;
  step.dir = std::move(place.dir);
  return true;
}

void ReassignmentStateMachine::send(ActiveMove& c, MoveStep step, Tick& tick) {
  if (!starts_ && !step.restoring) return wait(c, "it waits for the execution to be resumed");
  if (std::string cause = throttles_.hold();
      !cause.empty() && !step.restoring && !tick.rules.urgent(c.entry, *c.found.partition)) {
    return wait(c, std::move(cause));
  }
  const PartitionName& name = c.entry.partition;
  MoveStep& next = c.move.step.emplace(std::move(step));
  const Throttles::Readiness throttled = throttles_.want(name, c.move.at, next);
  if (!throttled.refusal.empty()) return end(c, Kind::kSkipped, throttled.refusal);
  c.tracker.cause = throttled.cause.empty() ? "its throttle does not show" : throttled.cause;
  if (!c.tracker.error.empty()) {
    c.tracker.cause = "Kafka does not start it: " + c.tracker.error;
    if (!propagated(c.tracker, tick.now)) return;
  }
  if (!throttled.ready) return;

  asked_[name] = c.position;
  c.tracker.source = c.found.partition->leader;
  Actions& actions = tick.decision.actions;
  const bool directed = next.dir.empty() || c.tracker.directed == next;
  next.sent = next.to.empty() || directed;
  if (next.to.empty() || !directed) {
    actions.dirs.push_back({name, *next.broker, next.dir});
  } else {
    actions.replicas.push_back({name, next.to});
  }
}

void ReassignmentStateMachine::elect(ActiveMove& c, Tick& tick) {
  c.move.step.reset();
  const Partition& partition = *c.found.partition;
  const BrokerId preferred = c.move.at.front();
  const bool arrived = c.move.at == c.entry.to && std::ranges::all_of(c.entry.to, [&](BrokerId id) {
                         const std::string_view dir = dir_in(c.entry.to_dirs, c.entry.to, id);
                         return dir.empty() || dir == dir_of(partition, id);
                       });
  const auto finish = [&](std::string failure) {
    if (!arrived) return end(c, c.move.why.empty() ? Kind::kCancelled : Kind::kSkipped, c.move.why);
    const Kind kind = failure.empty() ? Kind::kDone : Kind::kSkipped;
    end(c, kind, std::move(failure));
  };
  if (partition.leader == preferred) return finish("");
  if (const std::string mark = tick.rules.mark_on(preferred); !mark.empty()) {
    return finish(mark + " and was not made its leader");
  }

  c.tracker.electing_since = c.tracker.electing_since.value_or(tick.now);
  c.tracker.progress_at = tick.now;
  const bool fit = in_sync(partition, preferred) && tick.view.alive(preferred);
  // Of an entry that asks for no change, a leader that cannot be had is no failure.
  if (!fit && (!arrived || c.entry.from == c.entry.to)) return finish("");
  if (tick.now >= *c.tracker.electing_since + timing_.election_timeout) {
    std::string cause = c.tracker.error.empty() ? "the election had no effect" : c.tracker.error;
    if (!fit) cause = tick.view.alive(preferred) ? "it is out of sync" : "it is down";
    return finish(fmt::format("broker {} did not become its leader: {}", preferred, cause));
  }
  if (!fit || tick.now < c.tracker.asked_at + timing_.propagation) return;
  asked_[c.entry.partition] = c.position;
  tick.decision.actions.elections.push_back(c.entry.partition);
}

}  // namespace weir::balancer
