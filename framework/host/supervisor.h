#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "framework/host/assignment.h"
#include "framework/host/back_off.h"
#include "framework/host/datastream_store.h"
#include "framework/host/hosted_connector.h"
#include "framework/host/task_run.h"

namespace weir {

// A task's own status, judged together with what the host has seen of it.
struct TaskReport {
  TaskView view;
  std::string connector;
  bool healthy = true;
  std::string error;
};

// Keeps this host's tasks running: it restarts those that fail and replaces those that hang.
// Only reports() may be called from other threads. The destructor waits for every thread.
class Supervisor {
 public:
  struct Wanted {
    const Datastream* stream = nullptr;
    const HostedConnector* connector = nullptr;
  };

  // `wake` asks, from any thread, for another converge().
  Supervisor(DatastreamStore& store, const Clock& clock, std::string instance,
             Millis retry_interval, std::function<void()> wake);
  ~Supervisor();

  // Starts, updates and stops tasks, and waits for none of them.
  void converge(const std::map<TaskId, Wanted>& wanted);

  // Whether no task is left, those that were left behind aside.
  [[nodiscard]] bool idle() const { return slots_.empty(); }

  // Those that run, are stopping, or wait for a restart.
  [[nodiscard]] TaskIds tasks() const;

  [[nodiscard]] std::vector<TaskReport> reports() const;

 private:
  // What readers need of a slot.
  struct Shown {
    std::string name;
    std::string datastream;
    const HostedConnector* connector = nullptr;
    std::shared_ptr<TaskRun> run;  // Null between two lives.
    std::string failure;           // Of the last life, until a new one has proved itself.
  };

  struct Slot : Shown {
    Datastream stream;  // As the run knows it.
    BackOff back_off;
    Instant check_at;
    std::optional<Instant> stopping_since;
  };

  void start(Slot& slot, const Datastream& stream, Instant now);
  void follow(Slot& slot, const Datastream& stream, Instant now);
  void watch(Slot& slot, Instant now);
  void reap(Slot& slot, Instant now);
  void fail(Slot& slot, const std::string& cause, Instant now) const;
  static void ask_to_stop(Slot& slot, Instant now);

  DatastreamStore& store_;
  const Clock& clock_;
  const std::string instance_;
  const Millis retry_interval_;
  const std::function<void()> wake_;

  TaskPool pool_;
  std::map<TaskId, Slot> slots_;
  std::vector<std::shared_ptr<TaskRun>> left_behind_;
  int generation_ = 0;  // Rises with each task left behind, which must not pass for its successor.

  mutable std::mutex mutex_;
  std::vector<Shown> shown_;
};

}  // namespace weir
