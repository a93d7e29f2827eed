#pragma once

#include "cli/command_line.h"
#include "framework/host/catalog.h"

namespace weir {

// Runs a parsed command, with a Context for it to use.
[[nodiscard]] ExitStatus invoke(Catalog& catalog, const Command& command, CommandLine line);

}  // namespace weir
