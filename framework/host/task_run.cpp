#include "framework/host/task_run.h"

#include <fmt/core.h>

#include <utility>

#include "framework/host/guard.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir {
namespace {

constexpr Millis kLeaseTick{500};

// For a task that ends itself, by declining an update or losing its lease.
constexpr Millis kLeaveWithin{5'000};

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

}  // namespace

TaskRun::TaskRun(std::string name, Datastream stream, Connector& connector, const Clock& clock,
                 std::unique_ptr<Lease> lease, std::function<void()> ended)
    : name_(std::move(name)),
      connector_(connector),
      clock_(clock),
      lease_(std::move(lease)),
      ended_(std::move(ended)),
      state_{.status = std::make_shared<TaskStatus>()},
      thread_([this, first = std::move(stream)] { live(first); }) {}

TaskRun::~TaskRun() { thread_.join(); }

TaskRun::State TaskRun::state() const {
  const std::scoped_lock lock(mutex_);
  State state = state_;
  // The task itself may be stuck on the same outage, and not have noticed.
  if (lease_ && state.busy_since && !releasing_ && !lease_->held()) state.failure = kLeaseLost;
  return state;
}

void TaskRun::publish(std::shared_ptr<const TaskStatus> status) {
  const std::scoped_lock lock(mutex_);
  if (status) state_.status.swap(status);
}

void TaskRun::change(const Datastream& stream) {
  std::unique_lock lock(mutex_);
  update_ = stream;
  lock.unlock();
  wake();
}

void TaskRun::stop(Instant deadline) {
  std::unique_lock lock(mutex_);
  stop_by_ = std::min(deadline, stop_by_.value_or(deadline));
  lock.unlock();
  changed_.notify_all();
  wake();
}

void TaskRun::wake() {
  const std::scoped_lock lock(task_mutex_);
  if (!task_) return;
  if (const auto error = guarded([&] { task_->wake(); })) {
    log::warning(fmt::format("task {} failed to wake: {}", name_, *error));
  }
}

void TaskRun::release_lease() {
  const std::scoped_lock lock(mutex_);
  releasing_ = true;
  changed_.notify_all();
}

void TaskRun::set_task(std::unique_ptr<Task> task) {
  const std::scoped_lock lock(task_mutex_);
  task_.swap(task);  // The old one is destroyed after the lock is.
}

void TaskRun::live(const Datastream& stream) {
  std::thread keeper;
  auto failure = guarded([&] {
    if (lease_) keeper = std::thread([this] { keep_lease(); });
    if (await_lease()) work(stream);
  });
  std::unique_lock lock(mutex_);
  state_.failure = std::move(failure);
  lock.unlock();

  set_task(nullptr);
  release_lease();
  if (keeper.joinable()) keeper.join();

  lock.lock();
  state_.ended = true;
  lock.unlock();
  ended_();
}

bool TaskRun::await_lease() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return stop_by_ || !lease_ || lease_->held(); });
  state_.status = std::make_shared<TaskStatus>();
  state_.busy_since = clock_.now();
  return !stop_by_;
}

void TaskRun::work(const Datastream& stream) {
  set_task(connector_.make_task(stream, *this));
  if (!task_) throw std::logic_error("the connector made no task");
  for (bool stepped = false;; stepped = true) {
    const Instant now = clock_.now();
    std::unique_lock lock(mutex_);
    state_.busy_since = now;
    if (stepped && !state_.working_since) state_.working_since = now;
    const auto update = std::exchange(update_, std::nullopt);
    const auto stop_by = stop_by_;
    lock.unlock();

    if (stop_by) return task_->stop(*stop_by);
    if (lease_ && !lease_->held()) {
      task_->stop(now + kLeaveWithin);
      throw RetriableError(kLeaseLost);
    }
    if (update && !task_->update(*update)) return task_->stop(now + kLeaveWithin);
    task_->step(now);
  }
}

void TaskRun::keep_lease() {
  const auto report = [&](const std::optional<std::string>& error) {
    if (error) log::warning(fmt::format("the lease of task {}: {}", name_, *error));
  };
  for (bool releasing = false; !releasing;) {
    report(guarded([&] { lease_->maintain(); }));
    const bool held = lease_->held();
    if (!held) wake();
    std::unique_lock lock(mutex_);
    if (!held && !state_.busy_since) state_.status = waiting_for(*lease_);
    changed_.notify_all();
    releasing = changed_.wait_for(lock, kLeaseTick, [&] { return releasing_; });
  }
  report(guarded([&] { lease_->release(); }));
}

}  // namespace weir
