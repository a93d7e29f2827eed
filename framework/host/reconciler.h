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

#include "framework/api/context.h"
#include "framework/api/membership.h"
#include "framework/host/chores.h"
#include "framework/host/datastream_store.h"
#include "framework/host/supervisor.h"

namespace weir {

// How a datastream is doing on this host.
struct StreamHealth {
  bool healthy = true;
  std::optional<std::int64_t> lag;
  std::string last_error;
  int tasks = 0;
};

using Deleted = std::function<void(const std::string& datastream)>;

// The host's one loop: it makes the running tasks follow the stored datastreams, and moves
// datastreams on through their life cycle. It waits on no task, connector or store.
class Reconciler {
 public:
  // All arguments must outlive it.
  Reconciler(Context& context, DatastreamStore& store, const HostedConnectors& connectors,
             const Member& self, Deleted deleted);
  ~Reconciler();

  // Stops every task in order, and returns once each has ended or been left behind.
  void stop();

  // These are safe from any thread.
  [[nodiscard]] std::vector<TaskReport> reports() const { return supervisor_.reports(); }
  [[nodiscard]] std::map<std::string, StreamHealth> health() const;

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
  [[nodiscard]] std::map<TaskId, Supervisor::Wanted> own_tasks();
  void advance(const Datastream& stream, bool has_tasks, Instant now);
  [[nodiscard]] std::string problem(const Datastream& stream) const;

  Context& context_;
  DatastreamStore& store_;
  const HostedConnectors& connectors_;
  const Member self_;
  const Deleted deleted_;
  const Millis retry_interval_;

  mutable std::mutex mutex_;
  std::condition_variable woken_;
  std::condition_variable passed_;
  bool due_ = true;
  bool stopping_ = false;
  std::int64_t passes_begun_ = 0;
  std::int64_t passes_ended_ = 0;
  std::map<std::string, std::string> problems_;  // Why a datastream is not moving on, by name.
  std::atomic<bool> stale_ = true;

  DatastreamStore::Listing listing_;
  std::map<std::string, Known> known_;
  Assignment assignment_;
  Chores chores_;
  Supervisor supervisor_;
  std::unique_ptr<PersistedMap::Watch> watch_;
  std::thread thread_;
};

}  // namespace weir
