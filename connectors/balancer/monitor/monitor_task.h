#pragma once

#include <memory>

#include "connectors/balancer/monitor/observer.h"
#include "weir/task.h"

namespace weir::balancer {

// Its status is a MonitorReport. `defaults` are the connector's.
[[nodiscard]] std::unique_ptr<Task> make_monitor_task(MonitorDeployment deployment,
                                                      TaskContext& task, const Datastream& stream,
                                                      Properties defaults);

}  // namespace weir::balancer
