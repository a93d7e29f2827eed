#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/balancer/publisher/deployment.h"
#include "connectors/balancer/publisher/state.h"
#include "connectors/kafka/base/bundled_connector.h"
#include "weir/registry.h"

namespace weir::balancer {

class BalancerConnector final : public kafka::BundledConnector {
 public:
  BalancerConnector(Context& context, const std::string& name, const Settings& settings);

  // Null until the task has one.
  [[nodiscard]] static std::shared_ptr<const BalancerState> state_of(const TaskView& task);

  // Connects to nothing. Throws InputError that names the field.
  [[nodiscard]] Deployment deployment(const Datastream& stream);

  [[nodiscard]] bool singleton() const override { return true; }
  void validate(Datastream& stream, const Datastream* stored) override;
  void prepare(const Datastream& stream) override;
  [[nodiscard]] std::vector<DiagQuery> queries() override;

 private:
  [[nodiscard]] kafka::SourceSpec source(const Datastream& stream) const override;
  [[nodiscard]] std::unique_ptr<kafka::RecordHandler> make_handler(
      const Datastream& stream, TaskContext& task, std::function<void()> wake) override;
  [[nodiscard]] std::string client_name(const Datastream& stream) const;

  Context& context_;
  const Properties defaults_;
  ManagedClusters managed_clusters_;
};

// /balancer/{datastream}/...
[[nodiscard]] std::vector<Route> balancer_routes();

void add_balancer(Registry& registry);  // With its routes.

}  // namespace weir::balancer
