#include "framework/host/hosted_connector.h"

#include "framework/host/host_keys.h"
#include "framework/host/host_metrics.h"

namespace weir {
namespace {

Strategy strategy_of(const Connector& connector, const Settings& settings) {
  return {.singleton = connector.singleton(),
          .max_tasks = static_cast<int>(settings.integer(kMaxTasksKey)),
          .load_balancing = settings.text(kStrategyKey).ends_with("LoadbalancingStrategyFactory"),
          .tasks_per_host = static_cast<int>(settings.integer(kOverPartitioningKey)),
          .fewest_tasks = static_cast<int>(settings.integer(kTasksPerDatastreamKey))};
}

}  // namespace

HostedConnector::HostedConnector(std::string connector_name, std::unique_ptr<Connector> made,
                                 const Settings& settings, Metrics& metrics)
    : name(std::move(connector_name)),
      connector(std::move(made)),
      queries(connector->queries()),
      actions(connector->actions()),
      strategy(strategy_of(*connector, settings)),
      check_interval(std::chrono::seconds(settings.integer(kDaemonIntervalKey))),
      hung_after(settings.duration(kHungThresholdKey)),
      kill_timeout(settings.duration(kKillTimeoutKey)),
      datastreams(metrics.open(kDatastreams, {.connector = name})),
      tasks(metrics.open(kTasks, {.connector = name})),
      restarts(metrics.open(kRestarts, {.connector = name})),
      stop_failures(metrics.open(kStopFailures, {.connector = name})) {}

}  // namespace weir
