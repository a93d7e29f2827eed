#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "framework/api/mutex.h"

namespace weir::kafka {

// Brings jobs from I/O threads to an object that has no lock. Those that come after the inbox is
// gone are dropped, so a job may refer to its owner.
class Inbox {
 public:
  using Job = std::function<void()>;

  // `wake` is called from any thread when run() has work.
  explicit Inbox(std::function<void()> wake) : state_(std::make_shared<State>(std::move(wake))) {}
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;

  ~Inbox() {
    const MutexLock lock(state_->wake_mutex);
    state_->wake = nullptr;
  }

  // Safe from any thread, also after the inbox is gone. A job that is not `urgent` waits for the
  // next that is, or for any other call of run().
  [[nodiscard]] auto poster() const {
    return [weak = std::weak_ptr(state_)](Job job, bool urgent = true) {
      const std::shared_ptr<State> state = weak.lock();
      if (!state) return;
      MutexLock lock(state->mutex);
      state->jobs.push_back(std::move(job));
      state->filled = true;
      if (!urgent || std::exchange(state->woken, true)) return;
      lock.unlock();  // The thread that wakes may run at once, and would sleep again at this lock.
      const MutexLock waking(state->wake_mutex);
      if (state->wake) state->wake();
    };
  }

  // It expires with the inbox.
  [[nodiscard]] std::weak_ptr<const void> owner() const { return state_; }

  // Returns whether there were any jobs.
  bool run() {
    if (!state_->filled) return false;
    MutexLock lock(state_->mutex);
    const std::vector<Job> jobs = std::exchange(state_->jobs, {});
    state_->filled = state_->woken = false;
    lock.unlock();
    for (const Job& job : jobs) job();
    return true;
  }

 private:
  struct State {
    explicit State(std::function<void()> callback) : wake(std::move(callback)) {}

    Mutex wake_mutex;
    std::function<void()> wake GUARDED_BY(wake_mutex);
    Mutex mutex;
    std::vector<Job> jobs GUARDED_BY(mutex);
    bool woken GUARDED_BY(mutex) = false;
    std::atomic<bool> filled = false;
  };

  const std::shared_ptr<State> state_;
};

}  // namespace weir::kafka
