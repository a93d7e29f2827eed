#pragma once

#include "weir/registry.h"

namespace weir::kafka {

void add_audit_command(Registry& registry);

}  // namespace weir::kafka
