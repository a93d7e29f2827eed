#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "framework/api/mutex.h"
#include "framework/host/coordinator.h"
#include "framework/host/datastream_store.h"
#include "framework/host/lifecycle_jobs.h"
#include "framework/host/supervisor.h"
#include "framework/host/timer_queue.h"
#include "weir/context.h"
#include "weir/membership.h"

namespace weir {

// How a datastream is doing in some of its tasks.
struct StreamHealth {
  bool healthy = true;
  std::optional<std::int64_t> lag;
  std::string last_error;
  int tasks = 0;
  std::optional<Millis> lag_time;  // The longest, if each task knows its own.

  void add(const StreamHealth& part);
};

// The cluster as of the loop's last pass.
struct ClusterView {
  std::shared_ptr<const Assignment> assignment = std::make_shared<Assignment>();
  bool settled = false;  // This host is in it, and the tasks of all datastreams are placed.
  std::string trouble;   // What keeps this host from taking part.
  bool steady = false;   // It is old enough that every host should follow it.
};

using Deleted = std::function<void(const std::string& datastream)>;

// The host's one loop: it makes the running tasks follow the stored datastreams and assignment, and
// as the leader it moves both on. It waits on no task, connector or store. A pass visits only the
// datastreams for which something has changed or a timer is due.
class Reconciler {
 public:
  // All that is referred to must outlive it. `membership` is null for a host that is alone.
  Reconciler(Context& context, DatastreamStore& store, const HostedConnectors& connectors,
             Member self, const Membership* membership, DeadHosts& dead, Deleted deleted);
  ~Reconciler();

  // Hands its tasks to the other hosts, and returns once each has ended or been left behind.
  void stop();

  // These are safe from any thread.
  [[nodiscard]] std::vector<TaskReport> reports() const { return supervisor_.reports(); }
  [[nodiscard]] std::vector<TaskReport> reports(const std::string& datastream) const {
    return supervisor_.reports(datastream);
  }
  [[nodiscard]] std::map<std::string, StreamHealth> health() const;
  [[nodiscard]] ClusterView cluster() const;

  // Waits until `done` holds after a pass that began later than this call. Returns false if it
  // has not by `timeout`, or if the host is stopping.
  bool await(Millis timeout, const std::function<bool()>& done);

 private:
  // A datastream that the loop has seen.
  struct Tracked {
    SharedStream stream;
    std::unique_ptr<MetricHandle> healthy;
    int tasks = 0;  // On all hosts.
    std::optional<Instant> unplaced_since;
  };

  struct ConnectorTotals {
    int datastreams = 0;
    int tasks = 0;
  };

  // What the state of every datastream depends on.
  struct Conditions {
    bool leading = false;
    std::string trouble;
    std::string state_loss;
    bool operator==(const Conditions&) const = default;
  };

  void wake();

  // These run on the loop's thread.
  void run();
  void pass(bool urgent);
  void pass_while_stopping();
  void track(const std::string& name);
  void add_cluster_changes(Instant now);
  void assign_tasks(const std::string& name);
  void reconcile(const std::string& name, Instant now);
  void schedule_job(const SharedStream& stream, bool expired);
  [[nodiscard]] std::string problem(Tracked& tracked, Instant now) const;
  void record_totals();

  Context& context_;
  DatastreamStore& store_;
  const HostedConnectors& connectors_;
  const Deleted deleted_;
  const Millis retry_interval_;
  const std::unique_ptr<MetricHandle> host_count_;

  mutable Mutex mutex_;
  std::condition_variable woken_;
  std::condition_variable passed_;
  bool due_ GUARDED_BY(mutex_) = true;
  bool stopping_ GUARDED_BY(mutex_) = false;
  int waiters_ GUARDED_BY(mutex_) = 0;
  std::int64_t passes_begun_ GUARDED_BY(mutex_) = 0;
  std::int64_t passes_ended_ GUARDED_BY(mutex_) = 0;
  // Why a datastream is not moving on, by name.
  std::map<std::string, std::string> problems_ GUARDED_BY(mutex_);
  ClusterView cluster_ GUARDED_BY(mutex_);

  // Only the loop's thread uses these.
  std::map<std::string, Tracked> tracked_;
  std::set<std::string> changed_;  // To visit in this pass. They stay if it throws.
  std::map<std::string, ConnectorTotals> totals_;
  TimerQueue<std::string> timers_;
  std::shared_ptr<const Assignment> assignment_ = std::make_shared<Assignment>();
  Instant assigned_at_;  // When it last changed.
  Conditions conditions_;
  bool tasks_told_to_stop_ = false;
  Coordinator coordinator_;
  LifecycleJobs jobs_;

  Supervisor supervisor_;
  std::unique_ptr<PersistedMap::Watch> watch_;
  std::thread thread_;
};

}  // namespace weir
