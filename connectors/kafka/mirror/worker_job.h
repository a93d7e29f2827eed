#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <string>

#include "connectors/kafka/net/cluster_client.h"

namespace weir::kafka {

// Repeats a job that may block, on a queue of the shared workers. It holds no thread between runs.
class WorkerJob {
 public:
  // The job gets the time at which it fell due, and returns that of its next run. It must not
  // throw. `cancel` ends a running job at once. The first run follows run_soon().
  WorkerJob(std::shared_ptr<ClusterClient> timers, std::string queue,
            std::function<Instant(Instant due)> job, std::function<void()> cancel);
  ~WorkerJob();

  void run_soon();

 private:
  struct State;
  const std::shared_ptr<State> state_;
  const std::function<void()> cancel_;
};

}  // namespace weir::kafka
