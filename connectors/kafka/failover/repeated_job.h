#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "connectors/kafka/net/workers.h"
#include "weir/clock.h"

namespace weir::kafka {

// Lets a task start a job on the shared workers, one run at a time. Nothing waits for a run, since
// a write to the map topic cannot be cancelled, so the job must own all that it uses.
class RepeatedJob {
 public:
  explicit RepeatedJob(std::string queue) : queue_(std::move(queue)) {}

  [[nodiscard]] bool is_due(Instant now) const { return now >= due_->load(); }

  // The job must not throw, and returns how long to wait after it.
  void start(std::function<Millis()> job) {
    *due_ = Instant::max();
    run_on_worker(queue_, [due = due_, job = std::move(job)] {
      const Millis wait = job();
      *due = system_clock().now() + wait;
    });
  }

  void wait_until(Instant due) { *due_ = due; }

 private:
  const std::string queue_;
  const std::shared_ptr<std::atomic<Instant>> due_ = std::make_shared<std::atomic<Instant>>();
};

}  // namespace weir::kafka
