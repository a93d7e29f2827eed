#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "framework/api/mutex.h"
#include "framework/host/task_pool.h"
#include "weir/connector.h"
#include "weir/lease.h"

namespace weir {

// One run of a task, from make_task() to its destructor, on the pool or on a thread of its own. A
// singleton has a second thread, which renews its lease however long a step takes. The methods are
// safe from any thread and do not wait for the task, but the destructor does.
class TaskRun final : public TaskContext {
 public:
  struct Setup {
    std::string name;
    std::shared_ptr<const Datastream> stream;
    Connector& connector;
    const Clock& clock;
    TaskPool* pool = nullptr;          // Null gives the task a thread of its own.
    std::unique_ptr<Lease> lease;      // Null unless it is a singleton, which has no pool.
    std::function<void()> free_lease;  // Called before each try for it. It may block.

    // Called, on any thread, when the run has failed or ended or its health has changed.
    std::function<void()> changed;
  };

  struct State {
    std::shared_ptr<const TaskStatus> status;
    std::optional<Instant> busy_since;     // Of the call into the plugin that is under way.
    std::optional<Instant> working_since;  // When the first step returned, or it began to wait.
    std::optional<std::string> failure;
    bool ended = false;
  };

  explicit TaskRun(Setup setup);
  ~TaskRun() override;

  [[nodiscard]] State state() const;
  [[nodiscard]] bool cooperative() const { return pool_ != nullptr; }

  void update(std::shared_ptr<const Datastream> stream);
  void stop(Instant deadline);

  // Ends the task's wait, whether that is in its step or in the host.
  void wake();

  // Gives up the lease of a task that will not stop, so that another can run.
  void release_lease();

  [[nodiscard]] const std::string& task_name() const override { return name_; }
  [[nodiscard]] const Lease* lease() const override { return lease_.get(); }
  void publish(std::shared_ptr<const TaskStatus> status) override;
  void request_step() override;

 private:
  // What other threads have asked of the task.
  struct Requests {
    std::shared_ptr<const Datastream> update;
    std::optional<Instant> stop_by;
  };

  // These run on the task's thread, or on one of the pool's at a time.
  void run_on_own_thread();
  void await_lease();
  [[nodiscard]] TaskPool::Delay advance();
  [[nodiscard]] std::optional<Instant> call_task(const Requests& requests, Instant now);
  [[nodiscard]] std::optional<Instant> begin_stop(Instant deadline);
  [[nodiscard]] std::optional<Instant> continue_stop(Instant now);
  void set_task(std::unique_ptr<Task> task);
  void finish(std::optional<std::string> failure);

  void renew_lease();  // On the lease's thread.

  const std::string name_;
  Connector& connector_;
  const Clock& clock_;
  TaskPool* const pool_;
  const std::unique_ptr<Lease> lease_;
  const std::function<void()> free_lease_;
  const std::function<void()> changed_;

  mutable Mutex mutex_;
  std::condition_variable signal_;
  State state_ GUARDED_BY(mutex_);
  Requests requests_ GUARDED_BY(mutex_);
  bool step_requested_ GUARDED_BY(mutex_) = false;
  bool started_ GUARDED_BY(mutex_) = false;  // It no longer waits for its lease.
  bool releasing_ GUARDED_BY(mutex_) = false;

  Mutex owner_mutex_;  // Keeps the task alive through a wake().
  std::unique_ptr<Task> owned_task_ GUARDED_BY(owner_mutex_);

  // Only the thread that calls the task uses these.
  std::shared_ptr<const Datastream> first_stream_;
  Task* task_ = nullptr;
  std::optional<Instant> stop_deadline_;
  bool lease_lost_ = false;
  std::thread lease_thread_;

  TaskPool::Job job_{[this] { return advance(); }};
  std::thread thread_;
};

}  // namespace weir
