#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "weir/clock.h"

namespace weir::kafka {

// Wakes one waiting thread. A ring while nobody waits ends the next wait.
class Bell {
 public:
  void ring();
  void wait(Instant::duration timeout);

 private:
  std::mutex mutex_;
  std::condition_variable rung_;
  bool ringing_ = false;
};

// Repeats a job that may block, on a thread of its own, so that a task's loop never does.
class Background {
 public:
  // The job returns the time until its next run, and must not throw. `cancel` ends a running job.
  Background(std::function<Millis()> job, std::function<void()> cancel);
  ~Background();

  void run_soon() { bell_.ring(); }

 private:
  std::function<void()> cancel_;
  Bell bell_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace weir::kafka
