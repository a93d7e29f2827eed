#pragma once

#include "weir/registry.h"

namespace weir::kafka {

void add_audit_routes(Registry& registry);

}  // namespace weir::kafka
