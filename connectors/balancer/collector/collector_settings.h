#pragma once

#include <string>

#include "serde/codec/partition_key.h"
#include "weir/settings.h"

namespace weir::balancer {

struct CollectorOptions {
  Millis interval{};
  Millis broker_timeout{};
  serde::KeySchema key_schema{};
  std::string salt;  // Empty for the cluster's id.
  std::string prometheus_url;
  Millis prometheus_timeout{};
  Properties queries;  // By series.
  bool operator==(const CollectorOptions&) const = default;
};

// The `collector.*` keys: a datastream's metadata, and their defaults under `connector.<name>.`.
[[nodiscard]] Keys collector_keys();

// Those of them that a connector's settings give, checked.
[[nodiscard]] Properties read_collector_defaults(const Settings& connector_settings);

// Throws InputError that names the key, also for a `collector.*` key that does not exist.
[[nodiscard]] CollectorOptions read_collector_options(const Properties& defaults,
                                                      const Properties& metadata);

}  // namespace weir::balancer
