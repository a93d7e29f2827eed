// A move's next step. It is chosen and checked afresh at each decision until it is sent, which is
// once its throttles show on the cluster.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/balancer/execution/machine.h"

namespace weir::balancer {
namespace {

using namespace executing;
using Kind = EntryOutcome::Kind;

// A refusal may rest on something that changed a moment ago, which the next look would show.
constexpr std::int32_t kMostRefusals = 3;

}  // namespace

void Machine::count_slots(const Case& c, int sign, Round& round) const {
  const auto& step = c.move.step;
  if (!step || !step->broker || c.found.partition == nullptr) return;
  round.slots.receiving[*step->broker] += sign;
  const auto& source = c.found.partition->leader;
  if (source && !step->to.empty()) round.slots.sending[*source] += sign;
}

// An entry that has changed nothing yet gives its place to others.
void Machine::wait(Case& c, std::string cause) {
  c.put_back = !c.move.changed && !c.move.undo;
  c.move.step.reset();
  c.watch.cause = std::move(cause);
}

void Machine::start(Case& c, Round& round) {
  if (round.now < c.watch.doubt_until) {
    c.watch.cause = "a request about it got no answer";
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
  const std::string oddity = partition == nullptr
                                 ? std::string(c.found.gone)
                                 : round.rules.interference(c.entry, *partition, c.move.at);
  if (!oddity.empty()) {
    c.move.step.reset();
    if (lasts(c, oddity, round)) c.outcome = {c.position, Kind::kSkipped, oddity};
    return;
  }
  c.watch.odd_since.reset();
  if (c.watch.refusals >= kMostRefusals) {
    return end(c, Kind::kSkipped, "Kafka refused: " + c.watch.trouble);
  }
  if (c.move.undo) return start_undoing(c, round);
  if (c.move.at == c.entry.to) {
    if (!start_dir(c, round)) elect(c, round);
    return;
  }
  std::string cause = round.rules.dead_end(c.entry);
  if (cause.empty()) cause = round.rules.against_marks(c.entry, *partition, c.move.at, c.entry.to);
  if (!cause.empty()) return end(c, Kind::kSkipped, std::move(cause));
  cause = round.rules.obstacle(c.found, c.entry.to);
  if (cause.empty()) cause = round.rules.hold(c.entry, *partition);
  if (!cause.empty()) return wait(c, std::move(cause));
  if (untouched) cause = round.rules.rack_breach(c.entry);
  if (!cause.empty()) return end(c, Kind::kSkipped, std::move(cause));
  start_list(c, c.entry.to, round);
}

void Machine::start_list(Case& c, const BrokerList& goal, Round& round) {
  const Partition& partition = *c.found.partition;
  const std::int32_t limit = execution_.plan.settings.concurrency;
  const auto chosen = c.move.step ? c.move.step->broker : std::nullopt;
  BrokerList arrivals = without(goal, c.move.at);
  std::ranges::stable_sort(arrivals, {}, [&](BrokerId id) {
    return std::pair(round.slots.receiving[id] >= limit, id != chosen);
  });
  MoveStep step{.to = round.rules.next_list(partition, goal, arrivals), .restoring = c.move.undo};
  if (arrivals.empty()) return send(c, std::move(step), round);

  if (std::string cause = round.rules.obstacle(c.found, step.to); !cause.empty()) {
    return wait(c, std::move(cause));
  }
  const BrokerId broker = without(step.to, c.move.at).front();
  const auto& dirs = goal == c.entry.to ? c.entry.to_dirs : c.entry.from_dirs;
  if (round.slots.sending[*partition.leader] >= limit) {
    c.move.step.reset();
    c.watch.progress_at = round.now;
  } else if (find_room(c, {broker, dir_in(dirs, goal, broker)}, step, round)) {
    send(c, std::move(step), round);
  }
}

// Returns whether a replica is still to change its directory.
bool Machine::start_dir(Case& c, Round& round) {
  const Partition& partition = *c.found.partition;
  std::optional<Copy> next;
  for (const BrokerId id : c.entry.to) {
    const std::string_view dir = dir_in(c.entry.to_dirs, c.entry.to, id);
    if (dir.empty() || dir == dir_of(partition, id)) continue;
    const bool free = round.slots.receiving[id] < execution_.plan.settings.concurrency;
    const bool chosen = c.move.step && c.move.step->broker == id;
    if (!next || (free && (chosen || round.slots.receiving[next->broker] >=
                                         execution_.plan.settings.concurrency))) {
      next = {id, dir, true};
    }
  }
  if (!next) return false;
  MoveStep step;
  if (round.view.offline(partition, next->broker)) {
    wait(c, round.view.why_offline(next->broker));
  } else if (dir_of(partition, next->broker).empty()) {
    c.move.step.reset();
    c.watch.cause = fmt::format("broker {} does not report its log directories", next->broker);
  } else if (std::string cause = round.rules.hold(c.entry, partition); !cause.empty()) {
    wait(c, std::move(cause));
  } else if (find_room(c, *next, step, round)) {
    send(c, std::move(step), round);
  }
  return true;
}

// A slot and the space for the copy, which it books and enters in the step.
bool Machine::find_room(Case& c, Copy copy, MoveStep& step, Round& round) const {
  const std::optional<MoveStep> earlier = std::exchange(c.move.step, std::nullopt);
  if (round.slots.receiving[copy.broker] >= execution_.plan.settings.concurrency) {
    c.watch.progress_at = round.now;
    return false;
  }
  const std::int64_t bytes = c.found.partition->size_bytes.value_or(0);
  if (copy.dir.empty() && earlier && earlier->broker == copy.broker &&
      round.room.find({copy.broker, earlier->dir}, bytes).lack.empty()) {
    copy.dir = earlier->dir;
  }
  Room::Place place = round.room.find(copy, bytes);
  if (!place.lack.empty()) {
    c.watch.short_since = c.watch.short_since.value_or(round.now);
    if (round.now >= *c.watch.short_since + timing_.deletion) {
      end(c, Kind::kSkipped, std::move(place.lack));
    } else {
      wait(c, std::move(place.lack));
    }
    return false;
  }
  c.watch.short_since.reset();
  round.room.book({copy.broker, place.dir, copy.within}, bytes);
  step.broker = copy.broker;
  step.dir = std::move(place.dir);
  return true;
}

void Machine::send(Case& c, MoveStep step, Round& round) {
  if (!starts_ && !step.restoring) return wait(c, "it waits for the execution to be resumed");
  if (std::string cause = throttles_.hold();
      !cause.empty() && !step.restoring && !round.rules.urgent(c.entry, *c.found.partition)) {
    return wait(c, std::move(cause));
  }
  const PartitionName& name = c.entry.partition;
  MoveStep& next = c.move.step.emplace(std::move(step));
  const Throttles::Readiness throttled = throttles_.want(name, c.move.at, next);
  if (!throttled.refusal.empty()) return end(c, Kind::kSkipped, throttled.refusal);
  c.watch.cause = throttled.cause.empty() ? "its throttle does not show" : throttled.cause;
  if (!c.watch.trouble.empty()) {
    c.watch.cause = "Kafka does not start it: " + c.watch.trouble;
    if (!quiet(c.watch, round.now)) return;
  }
  if (!throttled.ready) return;

  asked_[name] = c.position;
  Actions& actions = round.decision.actions;
  const bool directed = next.dir.empty() || c.watch.directed == next;
  next.sent = next.to.empty() || directed;
  if (next.to.empty() || !directed) {
    actions.dirs.push_back({name, *next.broker, next.dir});
  } else {
    actions.replicas.push_back({name, next.to});
  }
}

void Machine::elect(Case& c, Round& round) {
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
  if (const std::string mark = round.rules.mark_on(preferred); !mark.empty()) {
    return finish(mark + " and was not made its leader");
  }

  c.watch.electing_since = c.watch.electing_since.value_or(round.now);
  c.watch.progress_at = round.now;
  const bool fit = in_sync(partition, preferred) && round.view.alive(preferred);
  // Of an entry that asks for no change, a leader that cannot be had is no failure.
  if (!fit && (!arrived || c.entry.from == c.entry.to)) return finish("");
  if (round.now >= *c.watch.electing_since + timing_.patience) {
    std::string cause = c.watch.trouble.empty() ? "the election had no effect" : c.watch.trouble;
    if (!fit) cause = round.view.alive(preferred) ? "it is out of sync" : "it is down";
    return finish(fmt::format("broker {} did not become its leader: {}", preferred, cause));
  }
  if (!fit || round.now < c.watch.asked_at + timing_.spread) return;
  asked_[c.entry.partition] = c.position;
  round.decision.actions.elections.push_back(c.entry.partition);
}

}  // namespace weir::balancer
