#pragma once

#include <condition_variable>
#include <string>
#include <thread>

#include "framework/api/mutex.h"
#include "weir/lease.h"

namespace weir::balancer {

enum class LeaseState {
  kHeld,
  kAwaited,  // Free, or its holder has not renewed it so far and may be dead.
  kTaken,    // Another holder has been seen to renew it.
};

// Contends for a lease and renews it on a thread of its own, however slow its owner's calls are.
// It releases the lease when destroyed.
class LeaseKeeper {
 public:
  LeaseKeeper(PersistedMap& map, const Clock& clock, const std::string& key, std::string holder);
  ~LeaseKeeper();

  // Waits up to `timeout` for anything but kAwaited.
  [[nodiscard]] LeaseState await(Millis timeout);

  [[nodiscard]] const Lease& lease() const { return lease_; }

 private:
  void keep();

  PersistedMap& map_;
  const Clock& clock_;
  const std::string key_;
  const std::string holder_;
  Lease lease_;

  Mutex mutex_;
  std::condition_variable changed_;
  bool ending_ GUARDED_BY(mutex_) = false;
  bool other_holder_alive_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace weir::balancer
