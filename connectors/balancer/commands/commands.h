#pragma once

#include "weir/registry.h"

namespace weir::balancer {

void add_plan_commands(Registry& registry);  // snapshot, plan, verify
void add_apply_command(Registry& registry);
void add_topicmappr_commands(Registry& registry);  // rebalance, scale
void add_check_command(Registry& registry);
void add_resilience_command(Registry& registry);
void add_capacity_command(Registry& registry);
void add_metrics_commands(Registry& registry);  // metrics publish, metrics keys
void add_broker_commands(Registry& registry);   // broker demote, remove, restore, list
void add_ok_to_stop_command(Registry& registry);
void add_roll_command(Registry& registry);
void add_pin_commands(Registry& registry);  // pin set, drop, list
void add_demo_command(Registry& registry);

}  // namespace weir::balancer
