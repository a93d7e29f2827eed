#pragma once

#include <string>
#include <vector>

#include "weir/registry.h"

namespace weir::balancer {

// They are the host's, so that nobody who may deploy a datastream can make it call an address.
struct AlertSettings {
  std::vector<std::string> alertmanagers;  // The URL of each one's route for alerts.
  std::string slack;
  std::string ca_file;

  [[nodiscard]] bool any() const { return !alertmanagers.empty() || !slack.empty(); }
};

// Throws InputError that names the key.
[[nodiscard]] AlertSettings read_alert_settings(const Properties& host_settings);

void add_alert_settings(Registry& registry);

}  // namespace weir::balancer
