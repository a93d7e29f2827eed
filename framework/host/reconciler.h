#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "framework/host/chores.h"
#include "framework/host/coordinator.h"
#include "framework/host/datastream_store.h"
#include "framework/host/supervisor.h"
#include "weir/context.h"
#include "weir/membership.h"

namespace weir {

// How a datastream is doing in some of its tasks.
struct StreamHealth {
  bool healthy = true;
  std::optional<std::int64_t> lag;
  std::string last_error;
  int tasks = 0;

  void add(const StreamHealth& part);
};

// The cluster as of the loop's last pass.
struct ClusterView {
  std::shared_ptr<const Assignment> assignment = std::make_shared<Assignment>();
  bool settled = false;  // This host is enrolled, and the tasks of all datastreams are placed.
  std::string trouble;   // What keeps this host from taking part.
  bool steady =
      false;  // The assignment has stood for long enough that every host should follow it.
};

using Deleted = std::function<void(const std::string& datastream)>;

// The host's one loop: it makes the running tasks follow the stored datastreams and assignment, and
// as the leader it moves both on. It waits on no task, connector or store.
class Reconciler {
 public:
  // All that is referred to must outlive it. `membership` is null for a host that is alone.
  Reconciler(Context& context, DatastreamStore& store, const HostedConnectors& connectors,
             Member self, const Membership* membership, Deleted deleted);
  ~Reconciler();

  // Hands its tasks to the other hosts, and returns once each has ended or been left behind.
  void stop();

  // These are safe from any thread.
  [[nodiscard]] std::vector<TaskReport> reports() const { return supervisor_.reports(); }
  [[nodiscard]] std::map<std::string, StreamHealth> health() const;
  [[nodiscard]] ClusterView cluster() const;

  // Waits until `done` holds after a pass that began later than this call. Returns false if it
  // has not by `timeout`, or if the host is stopping.
  bool await(Millis timeout, const std::function<bool()>& done);

 private:
  // A datastream that the loop has seen.
  struct Known {
    std::string created;
    std::unique_ptr<MetricHandle> healthy;
  };

  void wake();
  void run();
  void pass(bool stopping);
  void reload();
  [[nodiscard]] const Datastream* find(const std::string& name) const;
  [[nodiscard]] std::map<TaskId, Supervisor::Wanted> own_tasks() const;
  void advance(const Datastream& stream, bool has_tasks, Instant now);
  [[nodiscard]] std::string problem(const Datastream& stream, Instant now) const;
  void record_metrics() const;

  Context& context_;
  DatastreamStore& store_;
  const HostedConnectors& connectors_;
  const Deleted deleted_;
  const Millis retry_interval_;
  const std::unique_ptr<MetricHandle> host_count_;

  mutable std::mutex mutex_;
  std::condition_variable woken_;
  std::condition_variable passed_;
  bool due_ = true;
  bool stopping_ = false;
  std::int64_t passes_begun_ = 0;
  std::int64_t passes_ended_ = 0;
  std::map<std::string, std::string> problems_;  // Why a datastream is not moving on, by name.
  ClusterView cluster_;
  std::atomic<bool> stale_ = true;

  DatastreamStore::Listing listing_;
  std::map<std::string, Known> known_;
  Instant settled_at_;
  Instant assigned_at_;  // When the assignment last changed.
  Coordinator coordinator_;
  Chores chores_;
  Supervisor supervisor_;
  std::unique_ptr<PersistedMap::Watch> watch_;
  std::thread thread_;
};

}  // namespace weir
