#pragma once

#include <condition_variable>
#include <utility>

#include "cli/service.h"
#include "config/text.h"
#include "framework/api/mutex.h"
#include "weir/metrics.h"

// A whole host inside a test's process, on the memory store. Its connectors, `many` and `solo`,
// have tasks that only report.
namespace weir::testing {

class ReportingTask final : public Task {
 public:
  ReportingTask(TaskContext& context, std::unique_ptr<MetricHandle> steps)
      : context_(context), steps_(std::move(steps)) {}

  void step(Instant /*now*/) override {
    auto status = std::make_shared<TaskStatus>();
    status->lag = 1;
    context_.publish(std::move(status));
    steps_->record(1);
    MutexLock lock(mutex_);
    changed_.wait_for(lock, Millis{20}, [&] { return std::exchange(woken_, false); });
  }
  void wake() override {
    const MutexLock lock(mutex_);
    woken_ = true;
    changed_.notify_one();
  }
  bool update(const Datastream& /*stream*/) override { return true; }
  void stop(Instant /*deadline*/) override {}

 private:
  TaskContext& context_;
  std::unique_ptr<MetricHandle> steps_;
  Mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
};

class ReportingConnector final : public Connector {
 public:
  ReportingConnector(Context& context, std::string name)
      : context_(context), name_(std::move(name)) {}

  [[nodiscard]] bool singleton() const override { return name_ == "solo"; }
  void validate(Datastream& /*stream*/, const Datastream* /*stored*/) override {}
  std::unique_ptr<Task> make_task(const Datastream& stream, TaskContext& task) override {
    static constexpr Metric kSteps{
        .name = "weir_steps_total", .kind = MetricKind::kCounter, .dotted = "steps"};
    return std::make_unique<ReportingTask>(
        task, context_.metrics().open(kSteps, {.connector = name_, .datastream = stream.name}));
  }
  std::vector<DiagQuery> queries() override {
    return {{.name = "state",
             .per_datastream = true,
             .answer = [](std::span<const TaskView> tasks, const HostView&) {
               return json_quote(tasks.front().task_name);
             }}};
  }

 private:
  Context& context_;
  std::string name_;
};

class MemoryHost {
 public:
  explicit MemoryHost(const Properties& settings = {}) {
    catalog_.add_settings(http_settings());
    for (const std::string_view type : {"many", "solo"}) {
      catalog_.add_connector(
          {.type = type, .make = [](Context& context, const std::string& name, const Settings&) {
             return std::make_unique<ReportingConnector>(context, name);
           }});
    }
    service_.emplace(catalog_, overlay({{"persisted.data.backing.method", "memory"},
                                        {"coordinator.retryIntervalMs", "20"},
                                        {"httpPort", "0"},
                                        {"logLevel", "error"}},
                                       settings));
    service_->listen();
    service_->load();
    service_->announce();
  }

  Service* operator->() { return &*service_; }

 private:
  Catalog catalog_;
  std::optional<Service> service_;
};

}  // namespace weir::testing
