#pragma once

#include <string>

#include "connectors/balancer/model/plan.h"

namespace weir::balancer {

// What a plan would do and why, for a person.
[[nodiscard]] std::string plan_report(const Plan& plan, bool colour);

}  // namespace weir::balancer
