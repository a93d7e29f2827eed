#pragma once

#include <vector>

#include "weir/registry.h"

namespace weir::balancer {

// This folder's scripts and Chart.js, from weir_embed_files.
std::vector<EmbeddedFile> console_files();

}  // namespace weir::balancer
