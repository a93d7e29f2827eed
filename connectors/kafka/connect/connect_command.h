#pragma once

#include "weir/registry.h"

namespace weir::kafka {

void add_connect_command(Registry& registry);

}  // namespace weir::kafka
