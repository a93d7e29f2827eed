#pragma once

#include "connectors/balancer/model/snapshot.h"

// Savings for a command that reads one large cluster and then ends the process. Not for a host.
namespace weir::balancer {

// Has the heap grow on huge pages, where the system offers them. Faulting in
// small pages takes a third of the time of reading a snapshot.
void prepare_large_heap();

// Spares freeing a million replicas one by one.
[[nodiscard]] const Snapshot& keep_until_exit(Snapshot snapshot);

}  // namespace weir::balancer
