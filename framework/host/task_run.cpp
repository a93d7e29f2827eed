#include "framework/host/task_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "framework/host/guard.h"
#include "weir/log.h"

namespace weir {
namespace {

constexpr Millis kLeaseTick{500};

// For a task that ends itself, by declining an update or losing its lease.
constexpr Millis kOwnStopTimeout{5'000};

// After its deadline, a task that has not stopped() is stepped for this long and then destroyed.
constexpr Millis kStopGrace{1'000};

constexpr const char* kLeaseLost =
    "it lost its lease: the state topic is out of reach, or another host has taken over";

std::shared_ptr<const TaskStatus> waiting_for(const Lease& lease) {
  auto status = std::make_shared<TaskStatus>();
  status->healthy = false;
  status->last_error = fmt::format(
      "waiting for its lease, last held by {}. The store must be reachable, and another's lease "
      "lasts {} after its last renewal.",
      lease.holder().value_or("nobody"), format_duration(Lease::kTerm));
  return status;
}

Instant::duration delay_until(Instant time, Instant now) {
  if (time == Instant::max()) return Instant::duration::max();
  return time <= now ? Instant::duration::zero() : time - now;
}

}  // namespace

TaskRun::TaskRun(Setup setup)
    : name_(std::move(setup.name)),
      connector_(setup.connector),
      clock_(setup.clock),
      pool_(setup.pool),
      lease_(std::move(setup.lease)),
      free_lease_(std::move(setup.free_lease)),
      changed_(std::move(setup.changed)),
      state_{.status = std::make_shared<TaskStatus>()},
      first_stream_(std::move(setup.stream)) {
  if (pool_ == nullptr) {
    thread_ = std::thread([this] { run_on_own_thread(); });
    return;
  }
  pool_->start();
  pool_->request(job_);
}

TaskRun::~TaskRun() { pool_ != nullptr ? pool_->join(job_) : thread_.join(); }

TaskRun::State TaskRun::state() const {
  const MutexLock lock(mutex_);
  State state = state_;
  // The task itself may be stuck on the same outage, and not have noticed.
  if (lease_ && started_ && !releasing_ && !lease_->held()) state.failure = kLeaseLost;
  return state;
}

void TaskRun::publish(std::shared_ptr<const TaskStatus> status) {
  if (!status) return;
  const bool healthy = status->healthy;
  MutexLock lock(mutex_);
  state_.status.swap(status);
  lock.unlock();
  if (healthy != status->healthy) changed_();
}

void TaskRun::request_step() {
  if (pool_ != nullptr) return pool_->request(job_);
  const MutexLock lock(mutex_);
  step_requested_ = true;
  signal_.notify_all();
}

void TaskRun::update(std::shared_ptr<const Datastream> stream) {
  MutexLock lock(mutex_);
  requests_.update = std::move(stream);
  lock.unlock();
  wake();
}

void TaskRun::stop(Instant deadline) {
  MutexLock lock(mutex_);
  requests_.stop_by = std::min(deadline, requests_.stop_by.value_or(deadline));
  lock.unlock();
  wake();
}

void TaskRun::wake() {
  request_step();
  const MutexLock lock(owner_mutex_);
  Task* const task = owned_task_.get();
  if (task == nullptr) return;
  if (const auto error = guarded([&] { task->wake(); })) {
    log::warning(fmt::format("task {} failed to wake: {}", name_, *error));
  }
}

void TaskRun::release_lease() {
  const MutexLock lock(mutex_);
  releasing_ = true;
  signal_.notify_all();
}

void TaskRun::set_task(std::unique_ptr<Task> task) {
  task_ = task.get();
  const MutexLock lock(owner_mutex_);
  owned_task_.swap(task);  // The old one is destroyed after the lock is released.
}

void TaskRun::run_on_own_thread() {
  if (lease_) {
    if (auto failure = guarded([&] { await_lease(); })) return finish(std::move(failure));
  }
  while (const TaskPool::Delay delay = advance()) {
    if (*delay == Instant::duration::zero()) continue;
    MutexLock lock(mutex_);
    signal_.wait_for(lock, std::min<Instant::duration>(*delay, std::chrono::hours{24}),
                     [&]() REQUIRES(mutex_) { return step_requested_; });
  }
}

void TaskRun::await_lease() {
  lease_thread_ = std::thread([this] { renew_lease(); });
  MutexLock lock(mutex_);
  signal_.wait(lock, [&]() REQUIRES(mutex_) { return requests_.stop_by || lease_->held(); });
  state_.status = std::make_shared<TaskStatus>();
  started_ = true;
  lock.unlock();
  changed_();
}

TaskPool::Delay TaskRun::advance() {
  const Instant began = clock_.now();
  MutexLock lock(mutex_);
  state_.busy_since = began;
  step_requested_ = false;
  const Requests requests{std::exchange(requests_.update, nullptr), requests_.stop_by};
  lock.unlock();

  const bool steps = task_ != nullptr;
  std::optional<Instant> next;
  auto failure = guarded([&] { next = call_task(requests, began); });
  if (!next) {
    if (lease_lost_) failure = kLeaseLost;
    finish(std::move(failure));
    return std::nullopt;
  }

  const Instant now = clock_.now();
  lock.lock();
  state_.busy_since.reset();
  if (!state_.working_since && (steps || *next > now)) state_.working_since = now;
  return delay_until(*next, now);
}

// Returns when to call again, or nothing once the task has ended.
std::optional<Instant> TaskRun::call_task(const Requests& requests, Instant now) {
  if (task_ == nullptr) {
    if (requests.stop_by) return std::nullopt;
    if (requests.update) first_stream_ = requests.update;
    set_task(connector_.make_task(*first_stream_, *this));
    if (task_ == nullptr) throw std::logic_error("the connector made no task");
    return task_->next_step();
  }
  if (stop_deadline_) return continue_stop(now);
  if (requests.stop_by) return begin_stop(*requests.stop_by);
  lease_lost_ = lease_ && !lease_->held();
  if (lease_lost_ || (requests.update && !task_->update(*requests.update))) {
    return begin_stop(now + kOwnStopTimeout);
  }
  task_->step(now);
  return task_->next_step();
}

std::optional<Instant> TaskRun::begin_stop(Instant deadline) {
  stop_deadline_ = deadline;
  task_->stop(deadline);
  if (task_->stopped()) return std::nullopt;
  return Instant::min();  // This call may have used up a request_step().
}

std::optional<Instant> TaskRun::continue_stop(Instant now) {
  task_->step(now);
  if (task_->stopped()) return std::nullopt;
  const Instant deadline = *stop_deadline_;
  if (now >= deadline + kStopGrace) throw std::runtime_error("it did not stop by its deadline");
  return std::min(task_->next_step(), now < deadline ? deadline : deadline + kStopGrace);
}

void TaskRun::finish(std::optional<std::string> failure) {
  const bool failed = failure.has_value();
  MutexLock lock(mutex_);
  state_.failure = std::move(failure);
  lock.unlock();
  if (failed) changed_();

  set_task(nullptr);
  release_lease();
  if (lease_thread_.joinable()) lease_thread_.join();

  lock.lock();
  state_.ended = true;
  lock.unlock();
  changed_();
}

void TaskRun::renew_lease() {
  const auto report = [&](const std::optional<std::string>& error) {
    if (error) log::warning(fmt::format("the lease of task {}: {}", name_, *error));
  };
  for (bool releasing = false; !releasing;) {
    if (free_lease_ && !lease_->held()) report(guarded(free_lease_));
    report(guarded([&] { lease_->maintain(); }));
    const bool held = lease_->held();
    if (!held) wake();
    MutexLock lock(mutex_);
    if (!held && !started_) state_.status = waiting_for(*lease_);
    signal_.notify_all();
    releasing = signal_.wait_for(lock, kLeaseTick, [&]() REQUIRES(mutex_) { return releasing_; });
  }
  report(guarded([&] { lease_->release(); }));
}

}  // namespace weir
