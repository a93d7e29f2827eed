#include "tests/connectors/kafka/simulation/model/task_runner.h"

#include "connectors/kafka/base/kafka_task.h"

namespace weir::kafka::simulation {
namespace {

class SimulatedHandler final : public CopyingHandler {
 public:
  explicit SimulatedHandler(const Deployment& deployment)
      : destination_(deployment.destination.shape()), rules_(deployment.rules) {}

  [[nodiscard]] Rules copy_rules() const override { return rules_; }

  void handle(std::span<const Record> records, Outlet& outlet) override {
    std::vector<Record> copies(records.begin(), records.end());
    for (Record& copy : copies) copy.topic = destination_.topic;
    outlet.send(copies);
  }

  Readiness readiness(const SourceTopic& /*topic*/,
                      const std::optional<std::string>& /*copied_to*/) override {
    return {.cluster_id = destination_.name,
            .topic_id = "AQEBAQEBAQEBAQEBAQEBAQ",
            .topic = destination_.topic};
  }

 private:
  const ClusterShape& destination_;
  const Rules rules_;
};

}  // namespace

TaskRunner::TaskRunner(Host& host, std::string name)
    : host_(host), world_(host.deployment().world), name_(std::move(name)) {
  const Deployment& deployment = host.deployment();
  const std::string& topic = deployment.source.shape().topic;
  world_.trace("{} starts", name_);
  TaskContext& context = *this;
  task_ = std::make_unique<KafkaTask>(
      host.task_parts(), context,
      TopicSelector(deployment.by_pattern ? topic + ".*" : topic, deployment.by_pattern),
      [&](const Job&) { return std::make_unique<SimulatedHandler>(deployment); });
  step_at(world_.now());
}

TaskRunner::~TaskRunner() { task_.reset(); }

void TaskRunner::stop() {
  if (!running()) return;
  world_.trace("{} is told to stop", name_);
  stop_by_ = world_.now() + 15s;
  task_->stop(*stop_by_);
  request_step();
}

void TaskRunner::publish(std::shared_ptr<const TaskStatus> status) {
  if (status->last_error != status_->last_error || status->partitions != status_->partitions) {
    world_.trace("{} has [{}]: {}", name_, fmt::join(status->partitions, " "), status->last_error);
  }
  status_ = std::move(status);
}

void TaskRunner::step_at(Instant time) {
  time = std::max(time, world_.now());
  if (due_ && *due_ <= time) return;
  due_ = std::make_shared<Instant>(time);
  // A thread of the pool takes a moment to come free.
  host_.process().at(time + world_.time(20us, 1ms), [this, due = std::weak_ptr(due_)] {
    if (!due.expired() && task_) step();
  });
}

void TaskRunner::step() {
  due_.reset();
  ++host_.deployment().steps;
  task_->step(world_.now());
  if (stop_by_ && task_->stopped()) {
    world_.trace("{} has stopped", name_);
    world_.count("orderly stops");
    return task_.reset();
  }
  if (stop_by_ && world_.now() > *stop_by_ + 1s) throw RuleBroken(name_ + " does not stop in time");
  step_at(task_->next_step());
}

}  // namespace weir::kafka::simulation
