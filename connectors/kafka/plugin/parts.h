#pragma once

#include "weir/registry.h"

namespace weir::kafka {

void add_cluster_keys(Registry& registry);
void add_copying(Registry& registry);  // The kafka and mirror connectors, and the transport.
void add_offsets_route(Registry& registry);

// Those of console/. CMake writes its definition.
std::vector<EmbeddedFile> console_files();

}  // namespace weir::kafka
