#pragma once

#include <string>

#include "connectors/balancer/execution/execution.h"
#include "connectors/balancer/executor/unattended.h"
#include "weir/settings.h"

namespace weir::balancer {

struct ExecutorSettings {
  Unattended unattended;
  std::string balancer;  // Empty for the only one on the topic.
  std::string cluster;   // Its id; empty for the plan topic's.
  ExecutionSettings execution;
  Settings given;  // For what the user knows of the brokers; see apply_cluster_facts.
};

// "executor.mode", ...
[[nodiscard]] Keys prefixed_executor_keys();

// Reads `executor.*` from a datastream's metadata, over the host's defaults. Throws InputError that
// names the key.
[[nodiscard]] ExecutorSettings read_executor_settings(const Properties& defaults,
                                                      const Properties& metadata);

// The `executor.*` entries of a connector's settings, checked.
[[nodiscard]] Properties executor_defaults(const Settings& connector_settings);

}  // namespace weir::balancer
