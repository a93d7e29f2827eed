#pragma once

#include <deque>
#include <functional>
#include <future>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "framework/api/mutex.h"
#include "framework/host/back_off.h"
#include "framework/host/timer_queue.h"
#include "weir/datastream.h"

namespace weir {

// Runs the jobs that take datastreams out of a status, such as Connector::prepare(), and retries
// those that fail. They wait on plugins and clusters, so each has a thread while it runs. Jobs that
// wait on the same thing share a queue, and a queue that is stuck holds up no other.
//
// Used from one thread. The destructor waits for the jobs that run.
class LifecycleJobs {
 public:
  // A queue runs this many jobs at once. While none returns, it starts one more in each interval.
  static constexpr std::size_t kJobsPerQueue = 8;
  static constexpr Millis kExtraJobInterval{1'000};

  // The limit over all queues counts only recent jobs, so that those that are stuck take no room.
  static constexpr std::size_t kRecentJobs = 16;
  static constexpr Millis kRecent{250};

  // A job that has not ended by then counts as failing, also if it still waits for its turn.
  static constexpr Millis kOverdue{12'000};

  // `wake` is called from a job's thread when it has ended.
  LifecycleJobs(Millis retry_interval, std::function<void()> wake)
      : retry_interval_(retry_interval), wake_(std::move(wake)) {}

  // Makes `work` the datastream's job. One for the same status keeps its place and its back-off.
  void set(const Datastream& stream, const std::string& queue, std::function<void()> work);

  // A job that runs is not interrupted, but it is not retried.
  void cancel(const std::string& datastream);

  // Returns the datastreams whose jobs have ended, or become overdue, since the last call.
  [[nodiscard]] std::vector<std::string> collect(Instant now);

  // Starts the jobs whose turn it is.
  void start(Instant now);

  // Why the datastream's job last failed, or is overdue; else empty.
  [[nodiscard]] std::string failure(const Datastream& stream) const;

 private:
  using JobKey = std::pair<std::string, DatastreamStatus>;

  struct Job {
    enum class State { kQueued, kRunning, kBackingOff };

    State state = State::kQueued;
    std::function<void()> work;  // Null once cancelled.
    std::string queue;
    BackOff back_off;
    std::string failure;
    bool overdue = false;
    std::future<void> thread;
  };

  struct Queue {
    std::deque<JobKey> waiting;  // Some may have been cancelled since.
    std::size_t running = 0;
    Instant last_start;
    std::string last_failure;  // Of the job that ended last.
  };

  void cancel_except(const std::string& datastream, std::optional<DatastreamStatus> kept);
  void enqueue(const JobKey& key, Job& job);
  [[nodiscard]] bool start_next(const std::string& name, Queue& queue, Instant now);
  void report(const JobKey& key, std::optional<std::string> error);

  const Millis retry_interval_;
  const std::function<void()> wake_;

  Mutex mutex_;
  std::vector<std::pair<JobKey, std::optional<std::string>>> ended_ GUARDED_BY(mutex_);

  std::map<std::string, Queue> queues_;
  std::deque<std::string> turns_;  // The queues that have jobs waiting.
  std::map<JobKey, Instant> recent_;
  TimerQueue<JobKey> retries_;
  std::vector<JobKey> added_;  // Since the last start().
  TimerQueue<JobKey> overdue_;
  std::map<JobKey, Job> jobs_;  // Last, since their threads use the rest.
};

}  // namespace weir
