#pragma once

#include "framework/host/catalog.h"

// The program's own commands.
namespace weir {

void add_serve_command(Catalog& catalog);
void add_stream_commands(Registry& registry);
void add_failover_commands(Catalog& catalog);

}  // namespace weir
