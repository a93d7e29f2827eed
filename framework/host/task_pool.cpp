#include "framework/host/task_pool.h"

#include <algorithm>
#include <system_error>

#include "weir/log.h"

namespace weir {
namespace {

constexpr Millis kLongDelay{250};
constexpr Millis kTimerGrid{10};

// Long delays are rounded up, so that the timers of many idle tasks share one wake-up.
Instant timer_for(Instant now, Instant::duration delay) {
  const Instant exact = now + std::min<Instant::duration>(delay, std::chrono::hours{24});
  return delay < kLongDelay ? exact : exact + kTimerGrid - exact.time_since_epoch() % kTimerGrid;
}

}  // namespace

std::size_t TaskPool::default_size() {
  return std::clamp(std::thread::hardware_concurrency(), 2U, 16U);
}

TaskPool::~TaskPool() {
  MutexLock lock(mutex_);
  stopping_ = true;
  Workers all;
  all.splice(all.end(), workers_);
  all.splice(all.end(), retired_);
  lock.unlock();
  job_queued_.notify_all();
  timer_changed_.notify_all();
  if (timer_thread_.joinable()) timer_thread_.join();
  for (Worker& worker : all) worker.thread.join();
}

void TaskPool::start() {
  const MutexLock lock(mutex_);
  if (!timer_thread_.joinable()) timer_thread_ = std::thread([this] { run_timers(); });
}

void TaskPool::request(Job& job) {
  if (job.requested_.exchange(true)) return;
  MutexLock lock(mutex_);
  if (job.state_ != Job::State::kWaiting || !job.requested_) return;
  enqueue(job);
  if (queue_.size() > idle_) return wake_workers(1);
  lock.unlock();  // The worker may run at once, and would sleep again at this lock.
  job_queued_.notify_one();
}

void TaskPool::join(const Job& job) {
  MutexLock lock(mutex_);
  job_ended_.wait(lock, [&] { return job.state_ == Job::State::kEnded; });
}

void TaskPool::enqueue(Job& job) {
  if (job.timer_) timers_.erase(*job.timer_);
  job.timer_.reset();
  job.state_ = Job::State::kActive;
  queue_.push_back(&job);
}

void TaskPool::wake_workers(std::size_t count) {
  for (std::size_t at = 0; at < std::min(count, size_); ++at) {
    if (at < idle_) job_queued_.notify_one();
    if (queue_.size() > idle_ && available_ < size_) add_worker();
  }
}

void TaskPool::add_worker() {
  const Instant now = system_clock().now();
  const auto worker = workers_.insert(workers_.end(), Worker{.started_at = now});
  try {
    worker->thread = std::thread([this, worker] { work(worker); });
    ++available_;
  } catch (const std::system_error& error) {
    workers_.erase(worker);
    log::warning(std::string("cannot start a thread for tasks: ") + error.what());
    wake_timer_thread_by(now + kStalledAfter);  // Which tries again.
  }
}

void TaskPool::work(Workers::iterator self) {
  MutexLock lock(mutex_);
  for (Instant now = system_clock().now(); !stopping_;) {
    if (available_ > size_ && (queue_.empty() || now - self->started_at > kStalledAfter)) {
      --available_;
      retired_.splice(retired_.end(), workers_, self);
      wake_timer_thread_by(now);
      return;
    }
    if (queue_.empty()) {
      ++idle_;
      job_queued_.wait(lock);
      --idle_;
      now = system_clock().now();
      continue;
    }
    Job& job = *queue_.front();
    queue_.pop_front();
    self->busy_since = now;
    wake_timer_thread_by(now + kStalledAfter);
    lock.unlock();

    // An exchange, so that the call sees what a requester wrote before it found the flag set.
    job.requested_.exchange(false);
    const Delay delay = job.call_();

    lock.lock();
    now = system_clock().now();
    self->busy_since.reset();
    if (std::exchange(self->stalled, false)) ++available_;
    reschedule(job, delay, now);
    // This worker takes the next job itself, unless it is about to retire.
    if (queue_.size() > (available_ > size_ ? 0 : 1)) wake_workers(1);
  }
}

void TaskPool::reschedule(Job& job, Delay delay, Instant now) {
  if (!delay) {
    job.state_ = Job::State::kEnded;
    job_ended_.notify_all();
  } else if (job.requested_ || *delay <= Instant::duration::zero()) {
    enqueue(job);
  } else {
    job.state_ = Job::State::kWaiting;
    if (*delay == Instant::duration::max()) return;
    job.timer_ = timers_.emplace(timer_for(now, *delay), &job);
    wake_timer_thread_by((*job.timer_)->first);
  }
}

void TaskPool::wake_timer_thread_by(Instant time) {
  if (time >= timer_wakes_at_) return;
  timer_wakes_at_ = time;
  timer_changed_.notify_one();
}

void TaskPool::run_timers() {
  MutexLock lock(mutex_);
  while (!stopping_) {
    const Instant now = system_clock().now();
    if (now < timer_wakes_at_) {
      timer_changed_.wait_until(lock, std::min(timer_wakes_at_, now + std::chrono::hours{1}));
      continue;
    }
    while (!timers_.empty() && timers_.begin()->first <= now) enqueue(*timers_.begin()->second);
    timer_wakes_at_ = timers_.empty() ? Instant::max() : timers_.begin()->first;
    replace_stalled_workers(now);
    wake_workers(queue_.size());

    Workers retired;
    retired.swap(retired_);
    lock.unlock();
    for (Worker& worker : retired) worker.thread.join();
    lock.lock();
  }
}

void TaskPool::replace_stalled_workers(Instant now) {
  std::size_t stalled = 0;
  for (Worker& worker : workers_) {
    if (!worker.busy_since || worker.stalled) continue;
    if (now - *worker.busy_since < kStalledAfter) {
      timer_wakes_at_ = std::min(timer_wakes_at_, *worker.busy_since + kStalledAfter);
      continue;
    }
    worker.stalled = true;
    --available_;
    ++stalled;
  }
  if (idle_ > 0) return;
  // Two for each, so that many jobs that hang at once leave the queue in a few rounds.
  for (std::size_t count = std::min(2 * stalled, queue_.size()); count > 0; --count) add_worker();
}

}  // namespace weir
