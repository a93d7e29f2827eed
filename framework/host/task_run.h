#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "weir/connector.h"
#include "weir/lease.h"

namespace weir {

// One life of a task, on a thread of its own. A singleton's has a second thread, which keeps its
// lease however long a step takes. No method waits for the task, but the destructor does.
class TaskRun final : public TaskContext {
 public:
  struct State {
    std::shared_ptr<const TaskStatus> status;
    std::optional<Instant> busy_since;     // Of the call into the plugin that is under way.
    std::optional<Instant> working_since;  // When the first step returned.
    std::optional<std::string> failure;
    bool ended = false;
  };

  // `lease` is null unless it is a singleton. `ended` is called on the task's thread.
  TaskRun(std::string name, Datastream stream, Connector& connector, const Clock& clock,
          std::unique_ptr<Lease> lease, std::function<void()> ended);
  ~TaskRun() override;

  [[nodiscard]] State state() const;

  void change(const Datastream& stream);
  void stop(Instant deadline);
  void wake();

  // Gives up the lease of a task that will not stop, so that another can run.
  void release_lease();

  [[nodiscard]] const std::string& task_name() const override { return name_; }
  [[nodiscard]] const Lease* lease() const override { return lease_.get(); }
  void publish(std::shared_ptr<const TaskStatus> status) override;

 private:
  void live(const Datastream& stream);
  void work(const Datastream& stream);
  [[nodiscard]] bool await_lease();
  void keep_lease();
  void set_task(std::unique_ptr<Task> task);

  const std::string name_;
  Connector& connector_;
  const Clock& clock_;
  const std::unique_ptr<Lease> lease_;
  const std::function<void()> ended_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  State state_;
  std::optional<Datastream> update_;
  std::optional<Instant> stop_by_;
  bool releasing_ = false;

  std::mutex task_mutex_;  // Keeps the task alive through a wake().
  std::unique_ptr<Task> task_;
  std::thread thread_;
};

}  // namespace weir
