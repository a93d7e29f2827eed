#pragma once

#include "diag/metric_registry.h"
#include "framework/host/catalog.h"
#include "framework/host/process_context.h"

namespace weir {

// What a host and a command both need. Making one loads `plugin.path`, checks the native
// settings and logs what is odd about them; it connects to nothing. Throws InputError.
struct Runtime {
  Runtime(Catalog& catalog, const Properties& settings);

  MetricRegistry metrics;
  ProcessContext context;
  Properties effective_settings;  // Masked.
};

}  // namespace weir
