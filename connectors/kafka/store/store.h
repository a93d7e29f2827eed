#pragma once

#include "weir/registry.h"

namespace weir::kafka {

// Registers the store on the state topic, with the hosts' group and their settings.
void add_store(Registry& registry);

}  // namespace weir::kafka
