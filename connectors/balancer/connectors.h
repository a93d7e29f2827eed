#pragma once

#include "weir/registry.h"

namespace weir::balancer {

void add_collector(Registry& registry);
void add_balancer(Registry& registry);  // With its routes.
void add_executor(Registry& registry);  // With its routes.

}  // namespace weir::balancer
