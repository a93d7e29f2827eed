#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "framework/api/dead_hosts.h"
#include "framework/api/mutex.h"
#include "framework/host/assignment.h"
#include "framework/host/back_off.h"
#include "framework/host/datastream_store.h"
#include "framework/host/hosted_connector.h"
#include "framework/host/task_pool.h"
#include "framework/host/task_run.h"
#include "framework/host/timer_queue.h"

namespace weir {

// A task's own status, combined with what the host has seen of it.
struct TaskReport {
  TaskView view;
  std::string connector;
  bool healthy = true;
  std::string error;
};

// Keeps this host's tasks running: it restarts those that fail and replaces those that hang. It
// visits a task only when that has changed or its timer is due, and waits for none. Only reports()
// may be called from other threads. The destructor waits for every task.
class Supervisor {
 public:
  // `wake` asks, from any thread, for another poll().
  Supervisor(DatastreamStore& store, const Clock& clock, std::string instance,
             const DeadHosts& dead, Millis retry_interval, std::function<void()> wake);
  ~Supervisor();

  // Starts, updates and stops the datastream's tasks, so that it has those of `indexes`.
  void assign(const SharedStream& stream, const HostedConnector& connector,
              const std::set<int>& indexes);
  void stop(const std::string& datastream);
  void stop_all();

  // Attends to the tasks that have changed or are due, and returns their datastreams.
  std::vector<std::string> poll();

  // Those that run, are stopping, or wait for a restart; not those that were left behind.
  [[nodiscard]] const TaskIds& tasks() const { return ids_; }

  // Rises whenever tasks() changes.
  [[nodiscard]] std::uint64_t tasks_version() const { return ids_version_; }

  [[nodiscard]] std::vector<TaskReport> reports() const;
  [[nodiscard]] std::vector<TaskReport> reports(const std::string& datastream) const;

 private:
  // What readers need of a slot.
  struct Published {
    std::string name;
    const HostedConnector* connector = nullptr;
    std::shared_ptr<TaskRun> run;  // Null between two runs.
    std::string failure;           // Of the last run, until a new one has worked for a while.
  };

  // One task, through all its runs.
  struct Slot : Published {
    SharedStream wanted;  // Null once the task is to end.
    const HostedConnector* wanted_connector = nullptr;
    SharedStream stream;  // As the run knows it.
    BackOff back_off;
    Instant check_at;
    std::optional<Instant> stopping_since;
  };

  void stop_except(const std::string& datastream, const std::set<int>& kept);
  void visit(const TaskId& id);
  void start(const TaskId& id, Slot& slot, Instant now);
  static void apply_update(Slot& slot, Instant now);
  [[nodiscard]] static Instant check_progress(Slot& slot, Instant now);
  void reap(Slot& slot, Instant now);
  void fail(Slot& slot, const std::string& cause, Instant now) const;
  static void ask_to_stop(Slot& slot, Instant now);
  [[nodiscard]] static TaskReport report(const TaskId& id, const Published& task, Instant now);

  DatastreamStore& store_;
  const Clock& clock_;
  const std::string instance_;
  const DeadHosts& dead_;
  const Millis retry_interval_;
  const std::function<void()> wake_;

  // Tasks add themselves. It has its own mutex, so that they never wait for a reader.
  Mutex changed_mutex_;
  TaskIds changed_ GUARDED_BY(changed_mutex_);

  TaskPool pool_;
  std::map<TaskId, Slot> slots_;
  TaskIds ids_;  // The keys of slots_.
  std::uint64_t ids_version_ = 0;
  TimerQueue<TaskId> timers_;
  std::vector<std::shared_ptr<TaskRun>> left_behind_;
  int generation_ = 0;  // Rises with each task left behind, which must not pass for its successor.

  mutable Mutex mutex_;
  std::map<TaskId, Published> published_ GUARDED_BY(mutex_);
};

}  // namespace weir
