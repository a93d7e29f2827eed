#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/balancer/executor/deployment.h"
#include "connectors/balancer/executor/state.h"
#include "connectors/kafka/base/bundled_connector.h"
#include "weir/registry.h"

namespace weir::balancer {

class ExecutorConnector final : public kafka::BundledConnector {
 public:
  ExecutorConnector(Context& context, const std::string& name, const Settings& settings);

  // The stream's state on this host, as of now; a plain one while it has no task here.
  [[nodiscard]] ExecutorState state_of(const Datastream& stream, const HostView& host) const;

  // Connects to nothing. Throws InputError that names the field.
  [[nodiscard]] ExecutorDeployment deployment(const Datastream& stream);

  [[nodiscard]] const Clock& clock() const { return context_.clock(); }

  [[nodiscard]] bool singleton() const override { return true; }
  void validate(Datastream& stream, const Datastream* stored) override;
  void prepare(const Datastream& stream) override;
  [[nodiscard]] std::vector<DiagQuery> queries() override;

 private:
  [[nodiscard]] kafka::SourceSpec source(const Datastream& stream) const override;
  [[nodiscard]] std::unique_ptr<kafka::RecordHandler> make_handler(
      const Datastream& stream, TaskContext& task, std::function<void()> wake) override;

  Context& context_;
  const std::int64_t started_ms_;
  const Properties defaults_;
  ManagedClusters managed_clusters_;
};

// Feeds the plan topic's records to a DatastreamExecutor. Its status is an ExecutorState.
[[nodiscard]] std::unique_ptr<kafka::RecordHandler> make_executor_handler(
    ExecutorDeployment deployment, const Lease* lease, std::function<void()> wake);
[[nodiscard]] std::vector<Metric> executor_metrics();

// /executor/{datastream}
[[nodiscard]] std::vector<Route> executor_routes();

void add_executor(Registry& registry);  // With its routes.

}  // namespace weir::balancer
