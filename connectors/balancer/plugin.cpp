#include "weir/entry_point.h"

#include "connectors/balancer/alerts/alert_settings.h"
#include "connectors/balancer/collector/collector.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/console/console.h"
#include "connectors/balancer/executor/executor.h"
#include "connectors/balancer/monitor/monitor.h"
#include "connectors/balancer/publisher/balancer.h"

namespace weir::balancer {
namespace {

void add_all(Registry& registry) {
  add_alert_settings(registry);
  add_collector(registry);
  add_balancer(registry);
  add_executor(registry);
  add_monitor(registry);
  add_plan_commands(registry);
  add_apply_command(registry);
  add_topicmappr_commands(registry);
  add_check_command(registry);
  add_resilience_command(registry);
  add_capacity_command(registry);
  add_metrics_commands(registry);
  add_broker_commands(registry);
  add_ok_to_stop_command(registry);
  add_roll_command(registry);
  add_pin_commands(registry);
  add_demo_command(registry);
  registry.add_console({.name = "balancer", .files = console_files()});
}

}  // namespace
}  // namespace weir::balancer

WEIR_PLUGIN("balancer", weir::balancer::add_all)
