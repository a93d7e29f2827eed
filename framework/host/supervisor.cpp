#include "framework/host/supervisor.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "framework/host/guard.h"
#include "framework/host/host_keys.h"
#include "weir/log.h"

namespace weir {
namespace {

// A new task counts as recovered after this long, so that a crash loop never reads as healthy.
constexpr Millis kRecoveredAfter{5'000};

// Leaves room within the time that a host has to exit.
constexpr Millis kLongestStop{20'000};

// For a task whose state may change without notice.
constexpr Millis kRecheckInterval{100};

// Settings allow times that would overflow an Instant.
constexpr Millis kLongestTimer = std::chrono::hours{1};

Millis busy_for(const TaskRun::State& state, Instant now) {
  return std::chrono::duration_cast<Millis>(now - state.busy_since.value_or(now));
}

std::string hung_message(Millis busy) {
  return fmt::format("it has not returned from a step for {} ({})", format_duration(busy),
                     kHungThresholdKey.name);
}

bool is_cooperative(const HostedConnector& hosted, const Datastream& stream) {
  return !hosted.strategy.singleton && hosted.connector->cooperative(stream);
}

}  // namespace

Supervisor::Supervisor(DatastreamStore& store, const Clock& clock, std::string instance,
                       const DeadHosts& dead, Millis retry_interval, std::function<void()> wake)
    : store_(store),
      clock_(clock),
      instance_(std::move(instance)),
      dead_(dead),
      retry_interval_(retry_interval),
      wake_(std::move(wake)) {}

Supervisor::~Supervisor() { stop_all(); }

void Supervisor::assign(const SharedStream& stream, const HostedConnector& connector,
                        const std::set<int>& indexes) {
  stop_except(stream->name, indexes);
  for (const int index : indexes) {
    const TaskId id{stream->name, index};
    if (ids_.insert(id).second) ++ids_version_;
    Slot& slot = slots_[id];
    if (std::exchange(slot.wanted, stream) == stream) continue;
    slot.wanted_connector = &connector;
    visit(id);
  }
}

void Supervisor::stop(const std::string& datastream) { stop_except(datastream, {}); }

void Supervisor::stop_except(const std::string& datastream, const std::set<int>& kept) {
  for (const int index : indexes_of(ids_, datastream)) {
    const TaskId id{datastream, index};
    if (!kept.contains(index) && std::exchange(slots_.at(id).wanted, nullptr)) visit(id);
  }
}

void Supervisor::stop_all() {
  for (const TaskId& id : TaskIds(ids_)) {
    slots_.at(id).wanted = nullptr;
    visit(id);
  }
}

std::vector<std::string> Supervisor::poll() {
  MutexLock lock(changed_mutex_);
  TaskIds due = std::exchange(changed_, {});
  lock.unlock();
  if (!due.empty()) {
    std::erase_if(left_behind_, [](const auto& run) { return run->state().ended; });
  }
  for (TaskId& id : timers_.take_due(clock_.now())) due.insert(std::move(id));

  std::vector<std::string> datastreams;
  for (const TaskId& id : due) {
    if (!slots_.contains(id)) continue;
    visit(id);
    datastreams.push_back(id.datastream);
  }
  return datastreams;
}

// Takes the slot one step towards what is wanted, and sets its timer.
void Supervisor::visit(const TaskId& id) {
  const Instant now = clock_.now();
  Slot& slot = slots_.at(id);
  if (slot.run && !slot.wanted) ask_to_stop(slot, now);
  if (slot.run) reap(slot, now);
  if (!slot.run && !slot.wanted) {
    timers_.set(id, Instant::max());
    slots_.erase(id);
    ids_.erase(id);
    ++ids_version_;
    const MutexLock lock(mutex_);
    published_.erase(id);
    return;
  }
  if (slot.run) {
    apply_update(slot, now);
  } else if (slot.back_off.due(now) || *slot.stream != *slot.wanted) {
    start(id, slot, now);
  }

  Instant due = slot.back_off.retry_at();
  if (slot.run && !slot.stopping_since) due = check_progress(slot, now);
  if (slot.run && slot.stopping_since) {
    const auto waited = std::chrono::duration_cast<Millis>(now - *slot.stopping_since);
    due = now + std::min(slot.connector->kill_timeout - waited, kLongestTimer);
  }
  timers_.set(id, due);
  const MutexLock lock(mutex_);
  published_[id] = static_cast<const Published&>(slot);
}

void Supervisor::start(const TaskId& id, Slot& slot, Instant now) {
  const HostedConnector& hosted = *slot.wanted_connector;
  slot.connector = &hosted;
  slot.stream = slot.wanted;
  slot.name = task_name(*slot.stream, id.index);
  slot.check_at = now + hosted.check_interval;
  slot.stopping_since.reset();
  if (!slot.failure.empty()) hosted.restarts->record(1);
  log::info(fmt::format("starting task {}", slot.name));

  TaskRun::Setup setup{.name = slot.name,
                       .stream = slot.stream,
                       .connector = *hosted.connector,
                       .clock = clock_,
                       .changed = [this, id] {
                         MutexLock lock(changed_mutex_);
                         changed_.insert(id);
                         lock.unlock();
                         wake_();
                       }};
  if (hosted.strategy.singleton) {
    setup.lease = std::make_unique<Lease>(store_.map(), clock_, store_.lease_key(id.datastream),
                                          fmt::format("{}/{}", instance_, generation_));
    setup.free_lease = [this, key = store_.lease_key(id.datastream)] {
      release_for_the_dead(store_.map(), key, dead_);
    };
  }
  const auto error = guarded([&] {
    if (is_cooperative(hosted, *slot.stream)) setup.pool = &pool_;
    slot.run = std::make_shared<TaskRun>(std::move(setup));
  });
  if (error) fail(slot, "cannot start it: " + *error, now);
}

// A task is told of new metadata. For any other change it is replaced.
void Supervisor::apply_update(Slot& slot, Instant now) {
  if (slot.stopping_since || slot.stream == slot.wanted) return;
  Datastream before = *std::exchange(slot.stream, slot.wanted);
  if (before == *slot.stream) return;
  before.metadata = slot.stream->metadata;
  bool keep = false;
  if (before == *slot.stream) {
    // What it throws shows when the next run starts.
    (void)guarded(
        [&] { keep = is_cooperative(*slot.connector, before) == slot.run->cooperative(); });
  }
  keep ? slot.run->update(slot.stream) : ask_to_stop(slot, now);
}

// Returns when to check again.
Instant Supervisor::check_progress(Slot& slot, Instant now) {
  const HostedConnector& hosted = *slot.connector;
  const TaskRun::State state = slot.run->state();
  if (!state.failure && state.working_since && now - *state.working_since >= kRecoveredAfter) {
    slot.failure.clear();
    slot.back_off = {};
  }
  // A task that only waits for work returns when woken. So it is never taken for hung, and a new
  // one can show that it works.
  const bool unproved = !slot.failure.empty() && !state.working_since;
  const Millis busy = busy_for(state, now);
  const Millis until_wake = hosted.hung_after / 2 - busy;
  if (unproved || until_wake <= Millis{0}) slot.run->wake();
  if (now >= slot.check_at) {
    slot.check_at = now + hosted.check_interval;
    if (busy >= hosted.hung_after) {
      slot.failure = hung_message(busy);
      log::error(fmt::format("replacing task {}: {}", slot.name, slot.failure));
      ask_to_stop(slot, now);
    }
  }
  // A lease runs out without notice.
  if (unproved || hosted.strategy.singleton) return now + kRecheckInterval;
  Instant due =
      std::min(slot.check_at, now + std::clamp(until_wake, kRecheckInterval, kLongestTimer));
  if (!slot.failure.empty() && state.working_since) {
    due = std::min(due, *state.working_since + kRecoveredAfter);
  }
  return due;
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

TaskReport Supervisor::report(const TaskId& id, const Published& task, Instant now) {
  TaskRun::State state = task.run ? task.run->state() : TaskRun::State{};
  std::string fault = state.failure.value_or(task.failure);
  if (const Millis busy = busy_for(state, now); busy >= task.connector->hung_after) {
    fault = hung_message(busy);
  }
  if (!state.status) {
    auto status = std::make_shared<TaskStatus>();
    status->healthy = false;
    status->last_error = fault;
    state.status = status;
  }
  return {.view = {task.name, id.datastream, state.status},
          .connector = task.connector->name,
          .healthy = fault.empty() && state.status->healthy,
          .error = fault.empty() ? state.status->last_error : fault};
}

std::vector<TaskReport> Supervisor::reports() const {
  const Instant now = clock_.now();
  std::vector<TaskReport> reports;
  const MutexLock lock(mutex_);
  reports.reserve(published_.size());
  for (const auto& [id, task] : published_) reports.push_back(report(id, task, now));
  return reports;
}

std::vector<TaskReport> Supervisor::reports(const std::string& datastream) const {
  const Instant now = clock_.now();
  std::vector<TaskReport> reports;
  const MutexLock lock(mutex_);
  for (auto task = published_.lower_bound({datastream, 0});
       task != published_.end() && task->first.datastream == datastream; ++task) {
    reports.push_back(report(task->first, task->second, now));
  }
  return reports;
}

}  // namespace weir
