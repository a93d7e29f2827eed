#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <thread>
#include <utility>

#include "framework/api/mutex.h"
#include "weir/clock.h"

namespace weir {

// The threads that cooperative tasks share. Jobs run in the order in which they became due, one
// call at a time each. A worker whose call takes longer than kStalledAfter is replaced, so a job
// that hangs costs one thread and holds up no other. Threads start when they are first needed.
class TaskPool {
 public:
  static constexpr Millis kStalledAfter{200};

  // The time until a job's next call. Instant::duration::max() waits for request(); none ends it.
  using Delay = std::optional<Instant::duration>;

  class Job {
   public:
    // `call` must not throw.
    explicit Job(std::function<Delay()> call) : call_(std::move(call)) {}

   private:
    friend class TaskPool;
    enum class State { kWaiting, kActive, kEnded };  // Active is queued or being called.

    const std::function<Delay()> call_;
    std::atomic<bool> requested_ = false;  // Since its last call began.

    // The pool's mutex guards these.
    State state_ = State::kWaiting;
    std::optional<std::multimap<Instant, Job*>::iterator> timer_;
  };

  // One worker for each core, within limits.
  [[nodiscard]] static std::size_t default_size();

  explicit TaskPool(std::size_t size = default_size()) : size_(size) {}

  // Every job must have been joined.
  ~TaskPool();

  // Starts the pool's timer thread, unless it runs. Call it before a job's first request().
  // Throws std::system_error.
  void start();

  // Has the job called soon, or once more if a call is under way. Safe from any thread.
  void request(Job& job);

  // Waits until the job has ended.
  void join(const Job& job);

 private:
  struct Worker {
    std::thread thread;
    Instant started_at;
    std::optional<Instant> busy_since;
    bool stalled = false;
  };
  using Workers = std::list<Worker>;

  void work(Workers::iterator self);
  void reschedule(Job& job, Delay delay, Instant now) REQUIRES(mutex_);
  void enqueue(Job& job) REQUIRES(mutex_);
  void wake_workers(std::size_t count) REQUIRES(mutex_);
  void add_worker() REQUIRES(mutex_);

  // These run on the timer thread.
  void run_timers();
  void replace_stalled_workers(Instant now) REQUIRES(mutex_);

  void wake_timer_thread_by(Instant time) REQUIRES(mutex_);

  const std::size_t size_;

  Mutex mutex_;
  std::condition_variable job_queued_;
  std::condition_variable job_ended_;
  std::condition_variable timer_changed_;
  std::deque<Job*> queue_ GUARDED_BY(mutex_);
  std::multimap<Instant, Job*> timers_ GUARDED_BY(mutex_);
  Workers workers_ GUARDED_BY(mutex_);
  Workers retired_ GUARDED_BY(mutex_);            // The timer thread joins them.
  std::size_t available_ GUARDED_BY(mutex_) = 0;  // Workers that are not stalled.
  std::size_t idle_ GUARDED_BY(mutex_) = 0;
  Instant timer_wakes_at_ GUARDED_BY(mutex_) = Instant::max();
  bool stopping_ GUARDED_BY(mutex_) = false;
  std::thread timer_thread_;
};

}  // namespace weir
