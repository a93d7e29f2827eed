#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weir/settings.h"

namespace weir::balancer {

struct MonitorSettings {
  Millis interval{};
  Millis timeout{};
  Millis slow_round_trip{};
  std::optional<Millis> demote_for;
  std::vector<std::string> ignored;  // Findings' ids and rules.
  bool operator==(const MonitorSettings&) const = default;
};

// The `monitor.*` keys: a datastream's metadata, and their defaults under `connector.<name>.`.
[[nodiscard]] Keys monitor_keys();

// Those of them that a connector's settings give, checked.
[[nodiscard]] Properties monitor_defaults(const Settings& connector_settings);

// Throws InputError that names the key, also for a `monitor.*` key that does not exist.
[[nodiscard]] MonitorSettings read_monitor_settings(const Properties& defaults,
                                                    const Properties& metadata);

}  // namespace weir::balancer
