#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "connectors/kafka/net/wakeup.h"

namespace weir::kafka {

// Repeats a job that may block, on a thread of its own, so that a task's loop never does. For
// singletons only: what each of thousands of tasks needs is a WorkerJob.
class PeriodicThread {
 public:
  // The job returns the time until its next run, and must not throw. `cancel` ends a running job.
  PeriodicThread(std::function<Millis()> job, std::function<void()> cancel);
  ~PeriodicThread();

  void run_soon() { wakeup_.notify(); }

 private:
  std::function<void()> cancel_;
  Wakeup wakeup_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace weir::kafka
