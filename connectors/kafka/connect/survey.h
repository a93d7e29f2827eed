#pragma once

#include "connectors/kafka/connect/jobs.h"

namespace weir::kafka::connect {

// Tries the bootstrap servers, each broker and what the jobs need, as far as it gets. It changes
// nothing in the cluster.
[[nodiscard]] Steps survey(const Cluster& cluster, const std::vector<Job>& jobs);

}  // namespace weir::kafka::connect
