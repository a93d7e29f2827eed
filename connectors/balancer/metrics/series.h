#pragma once

#include <cstdint>
#include <string>

#include "connectors/balancer/model/snapshot.h"
#include "weir/serde.h"

namespace weir::balancer {

// A normalized snapshot as one round of series at this time, its count last. LoadModel reverses it.
// The count includes `other_series` that the caller writes itself.
void write_round(const Snapshot& snapshot, std::int64_t time_ms, const SampleSink& sink,
                 std::int64_t other_series = 0);

}  // namespace weir::balancer
