#pragma once

#include <vector>

#include "connectors/balancer/monitor/observer.h"
#include "weir/registry.h"

namespace weir::balancer {

class MonitorConnector final : public Connector {
 public:
  MonitorConnector(Context& context, const Settings& settings)
      : context_(context), defaults_(monitor_defaults(settings)) {}

  // A lease would end its task whenever the state topic cannot be written, which is when it is
  // needed. So it has one task without a lease. Two that overlap only ask the cluster twice.
  [[nodiscard]] bool singleton() const override { return false; }

  void validate(Datastream& stream, const Datastream* stored) override;
  [[nodiscard]] std::unique_ptr<Task> make_task(const Datastream& stream,
                                                TaskContext& task) override;

  [[nodiscard]] MonitorDeployment deployment(const Datastream& stream) const;
  [[nodiscard]] const Clock& clock() const { return context_.clock(); }

 private:
  Context& context_;
  const Properties defaults_;
};

[[nodiscard]] std::vector<Route> monitor_routes();

void add_monitor(Registry& registry);

}  // namespace weir::balancer
