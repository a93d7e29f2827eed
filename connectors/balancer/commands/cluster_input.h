#pragma once

#include "connectors/balancer/model/snapshot.h"
#include "framework/api/command.h"

namespace weir::balancer {

// --input, --bootstrap-server, --command-config, --override, --rack and --capacity.
[[nodiscard]] Keys cluster_input_flags();

// The cluster that those flags describe, normalized. Warnings go to standard error.
[[nodiscard]] Snapshot load_cluster(Invocation& invocation);

}  // namespace weir::balancer
