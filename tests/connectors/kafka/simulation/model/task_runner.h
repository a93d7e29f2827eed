#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tests/connectors/kafka/simulation/model/host.h"
#include "weir/task.h"

namespace weir::kafka::simulation {

// Runs one real KafkaTask that copies, and steps it as a host does. To destroy it is to drop the
// task, as after an exception.
class TaskRunner final : private TaskContext {
 public:
  TaskRunner(Host& host, std::string name);
  ~TaskRunner() override;

  void stop();
  [[nodiscard]] bool running() const { return task_ && !stop_by_; }
  [[nodiscard]] bool ended() const { return !task_; }
  [[nodiscard]] const TaskStatus& status() const { return *status_; }

 private:
  [[nodiscard]] const std::string& task_name() const override { return name_; }
  [[nodiscard]] const Lease* lease() const override { return nullptr; }
  void publish(std::shared_ptr<const TaskStatus> status) override;
  void request_step() override { step_at(world_.now()); }

  void step_at(Instant time);
  void step();

  Host& host_;
  World& world_;
  const std::string name_;
  std::shared_ptr<const TaskStatus> status_ = std::make_shared<TaskStatus>();
  std::shared_ptr<Instant> due_;  // A step's event counts only while this is its own.
  std::optional<Instant> stop_by_;
  std::unique_ptr<Task> task_;
};

}  // namespace weir::kafka::simulation
