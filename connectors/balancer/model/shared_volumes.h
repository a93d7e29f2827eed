#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "connectors/balancer/model/snapshot.h"

// Kafka and exporters report a volume's whole space for each directory on it, and do not say which
// directories share one. Those that the figures do not tell apart are taken to share.
namespace weir::balancer {

// Gives each of a broker's directories its part of the space that was reported for it.
// `log_bytes` has the size of each directory's logs.
void split_reported_volumes(std::vector<LogDir>& dirs, std::span<const double> log_bytes);

// The same for a normalized snapshot from a file or a metrics topic, whose figures may be parts
// already. Only directories that have no `shared_by`, and that each show enough used space for the
// logs of all, are split.
void split_stored_volumes(Snapshot& snapshot);

}  // namespace weir::balancer
