#pragma once

#include <string>

#include "connectors/balancer/publisher/policy.h"
#include "weir/settings.h"

namespace weir::balancer {

inline constexpr std::string_view kBalancerPrefix = "balancer.";

struct BalancerSettings {
  PolicySettings policy;
  std::string cluster;
  Millis window{};
  bool ignore_marks = false;
  Settings given;  // For what the user knows of the brokers; see apply_cluster_facts.
};

// The rows as the host's settings spell them: "balancer.tolerance", ...
[[nodiscard]] Keys prefixed_balancer_keys();

// Reads `balancer.*` from a datastream's metadata, over the host's defaults. Throws InputError
// that names the key, for an unknown one too.
[[nodiscard]] BalancerSettings read_balancer_settings(const Properties& defaults,
                                                      const Properties& metadata);

// The `balancer.*` entries of a connector's settings, checked.
[[nodiscard]] Properties balancer_defaults(const Settings& connector_settings);

}  // namespace weir::balancer
