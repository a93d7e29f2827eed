#pragma once

#include "framework/api/registry.h"
#include "framework/api/transport.h"

namespace weir::kafka {

[[nodiscard]] Factory<Transport> kafka_transport();

}  // namespace weir::kafka
