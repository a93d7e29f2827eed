#pragma once

#include <string>

#include "connectors/balancer/capacity/capacity.h"

namespace weir::balancer {

[[nodiscard]] std::string capacity_report(const Capacity& capacity, bool colour);
[[nodiscard]] std::string to_json(const Capacity& capacity);

}  // namespace weir::balancer
