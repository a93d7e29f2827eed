#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/pin.h"
#include "weir/persisted_map.h"
#include "weir/settings.h"

// A cluster's pins are one stored value, so that changing several is all or nothing.
namespace weir::balancer {

// By topic. Throws if they cannot be read.
[[nodiscard]] std::vector<Pin> read_pins(const PersistedMap& map, std::string_view cluster_id);

// Stores each in place of any pin of the same name or pattern. If the cluster, which may be
// unknown, could not keep them along with the others, it stores nothing and says why.
[[nodiscard]] std::string set_pins(PersistedMap& map, std::string_view cluster_id,
                                   const std::vector<Pin>& pins, const Snapshot* cluster);

// If one of these names or patterns has no pin, it drops nothing and says so.
[[nodiscard]] std::string drop_pins(PersistedMap& map, std::string_view cluster_id,
                                    const std::vector<std::string>& topics);

// What a pin says, as flags or as a request's parameters, and the checked pin that they give.
[[nodiscard]] Keys pin_keys();
[[nodiscard]] Pin pin_from(std::string topic, const Settings& settings);

}  // namespace weir::balancer
