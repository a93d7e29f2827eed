#pragma once

#include <condition_variable>

#include "framework/api/mutex.h"
#include "weir/clock.h"

namespace weir::kafka {

// Wakes one waiting thread. A notification while nobody waits ends the next wait.
class Wakeup {
 public:
  void notify() {
    const MutexLock lock(mutex_);
    notified_ = true;
    changed_.notify_one();
  }

  void wait(Instant::duration timeout) {
    MutexLock lock(mutex_);
    changed_.wait_for(lock, timeout, [&]() REQUIRES(mutex_) { return notified_; });
    notified_ = false;
  }

 private:
  Mutex mutex_;
  std::condition_variable changed_;
  bool notified_ GUARDED_BY(mutex_) = false;
};

}  // namespace weir::kafka
