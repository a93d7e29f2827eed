#pragma once

#include "weir/registry.h"

namespace weir::balancer {

void add_collector(Registry& registry);

}  // namespace weir::balancer
