#include "framework/host/supervisor.h"

#include <fmt/core.h>

#include "framework/host/guard.h"
#include "framework/host/host_keys.h"
#include "weir/log.h"

namespace weir {
namespace {

// A new task counts as recovered after this long, so that a crash loop never reads as healthy.
constexpr Millis kProbation{5'000};

// Leaves room within the 30 s that a host has to exit.
constexpr Millis kLongestStop{20'000};

Millis busy_for(const TaskRun::State& state, Instant now) {
  return std::chrono::duration_cast<Millis>(now - state.busy_since.value_or(now));
}

std::string hung_message(Millis busy) {
  return fmt::format("it has not returned from a step for {} ({})", format_duration(busy),
                     kHungThresholdKey.name);
}

}  // namespace

Supervisor::Supervisor(DatastreamStore& store, const Clock& clock, std::string instance,
                       Millis retry_interval, std::function<void()> wake)
    : store_(store),
      clock_(clock),
      instance_(std::move(instance)),
      retry_interval_(retry_interval),
      wake_(std::move(wake)) {}

Supervisor::~Supervisor() { converge({}); }

void Supervisor::converge(const std::map<TaskId, Wanted>& wanted) {
  const Instant now = clock_.now();
  for (auto& [id, slot] : slots_) {
    if (slot.run && !wanted.contains(id)) ask_to_stop(slot, now);
    if (slot.run) reap(slot, now);
  }
  std::erase_if(slots_, [&](const auto& entry) {
    return !entry.second.run && !wanted.contains(entry.first);
  });
  std::erase_if(left_behind_, [](const auto& run) { return run->state().ended; });

  for (const auto& [id, want] : wanted) {
    Slot& slot = slots_[id];
    if (slot.run) {
      follow(slot, *want.stream, now);
      watch(slot, now);
    } else if (slot.back_off.due(now) || slot.stream != *want.stream) {
      slot.name = task_name(*want.stream, id.index);
      slot.datastream = id.datastream;
      slot.connector = want.connector;
      start(slot, *want.stream, now);
    }
  }

  std::vector<Shown> shown;
  for (const auto& entry : slots_) shown.push_back(static_cast<const Shown&>(entry.second));
  const std::scoped_lock lock(mutex_);
  shown_.swap(shown);
}

void Supervisor::start(Slot& slot, const Datastream& stream, Instant now) {
  const HostedConnector& hosted = *slot.connector;
  std::unique_ptr<Lease> lease;
  if (hosted.strategy.singleton) {
    lease = std::make_unique<Lease>(store_.map(), clock_, store_.lease_key(stream.name),
                                    fmt::format("{}/{}", instance_, generation_));
  }
  if (!slot.failure.empty()) hosted.restarts->record(1);
  slot.stream = stream;
  slot.check_at = now + hosted.check_interval;
  slot.stopping_since.reset();
  log::info(fmt::format("starting task {}", slot.name));
  const auto error = guarded([&] {
    const bool cooperative = !lease && hosted.connector->cooperative(stream);
    slot.run =
        std::make_shared<TaskRun>(TaskRun::Setup{.name = slot.name,
                                                 .stream = std::make_shared<Datastream>(stream),
                                                 .connector = *hosted.connector,
                                                 .clock = clock_,
                                                 .pool = cooperative ? &pool_ : nullptr,
                                                 .lease = std::move(lease),
                                                 .changed = wake_});
  });
  if (error) fail(slot, "cannot start its thread: " + *error, now);
}

void Supervisor::follow(Slot& slot, const Datastream& stream, Instant now) {
  if (slot.stopping_since || slot.stream == stream) return;
  slot.stream.metadata = stream.metadata;
  if (slot.stream == stream) {
    slot.run->update(std::make_shared<Datastream>(stream));
  } else {
    ask_to_stop(slot, now);
  }
}

void Supervisor::watch(Slot& slot, Instant now) {
  if (slot.stopping_since) return;
  const TaskRun::State state = slot.run->state();
  if (!state.failure && state.working_since && now - *state.working_since >= kProbation) {
    slot.failure.clear();
    slot.back_off = {};
  }
  // A task that only waits for work returns when woken. So it is never taken for hung, and a new
  // one can show that it works.
  const bool unproved = !slot.failure.empty() && !state.working_since;
  const Millis busy = busy_for(state, now);
  if (unproved || busy >= slot.connector->hung_after / 2) slot.run->wake();
  if (now < slot.check_at) return;
  slot.check_at = now + slot.connector->check_interval;
  if (busy < slot.connector->hung_after) return;
  slot.failure = hung_message(busy);
  log::error(fmt::format("replacing task {}: {}", slot.name, slot.failure));
  ask_to_stop(slot, now);
}

void Supervisor::ask_to_stop(Slot& slot, Instant now) {
  if (slot.stopping_since) return;
  slot.stopping_since = now;
  slot.run->stop(now + std::min(slot.connector->kill_timeout, kLongestStop));
}

void Supervisor::reap(Slot& slot, Instant now) {
  const TaskRun::State state = slot.run->state();
  if (state.ended) {
    slot.run.reset();
    if (state.failure) return fail(slot, *state.failure, now);
    log::info(fmt::format("task {} has stopped", slot.name));
  } else if (slot.stopping_since && now - *slot.stopping_since >= slot.connector->kill_timeout) {
    log::error(fmt::format("task {} did not stop within {}; its thread is left behind", slot.name,
                           kKillTimeoutKey.name));
    slot.connector->stop_failures->record(1);
    slot.run->release_lease();
    left_behind_.push_back(std::move(slot.run));
    ++generation_;
  }
}

void Supervisor::fail(Slot& slot, const std::string& cause, Instant now) const {
  slot.failure = cause.empty() ? "it failed and gave no reason" : cause;
  const Millis wait = slot.back_off.fail(now, retry_interval_);
  log::error(slot.stopping_since
                 ? fmt::format("task {} failed while stopping: {}", slot.name, slot.failure)
                 : fmt::format("task {} failed, and restarts in {}: {}", slot.name,
                               format_duration(wait), slot.failure));
}

TaskIds Supervisor::tasks() const {
  TaskIds ids;
  for (const auto& entry : slots_) ids.insert(ids.end(), entry.first);
  return ids;
}

std::vector<TaskReport> Supervisor::reports() const {
  const Instant now = clock_.now();
  std::vector<TaskReport> reports;
  const std::scoped_lock lock(mutex_);
  for (const Shown& shown : shown_) {
    TaskRun::State state = shown.run ? shown.run->state() : TaskRun::State{};
    std::string fault = state.failure.value_or(shown.failure);
    if (const Millis busy = busy_for(state, now); busy >= shown.connector->hung_after) {
      fault = hung_message(busy);
    }
    if (!state.status) {
      auto status = std::make_shared<TaskStatus>();
      status->healthy = false;
      status->last_error = fault;
      state.status = status;
    }
    reports.push_back({.view = {shown.name, shown.datastream, state.status},
                       .connector = shown.connector->name,
                       .healthy = fault.empty() && state.status->healthy,
                       .error = fault.empty() ? state.status->last_error : fault});
  }
  return reports;
}

}  // namespace weir
