#pragma once

#include <string_view>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

inline constexpr std::string_view kConstraintsSetting = "confluent.placement.constraints";

// Notes the setting's value in the topic. Other text may follow it, as in a list of settings. A
// value that cannot be read still counts as a constraint.
void set_placement_constraints(std::string_view value, Topic& topic);

}  // namespace weir::balancer
