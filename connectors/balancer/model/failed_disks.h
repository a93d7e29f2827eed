#pragma once

#include "connectors/balancer/model/snapshot.h"

// Which replicas were on a disk that has failed. Brokers and their directories must be sorted.
namespace weir::balancer {

// Whether the broker is up, with a log directory that has failed.
[[nodiscard]] bool has_failed_disk(const Broker& broker);

// Those that the directories show, and those of the partition's `offline` that they do not refute.
[[nodiscard]] BrokerList offline_replicas(const Snapshot& snapshot, const Partition& partition);

// Those of the partition's `offline` that the directories do not show, which a file must spell out.
[[nodiscard]] BrokerList unshown_offline_replicas(const Snapshot& snapshot,
                                                  const Partition& partition);

}  // namespace weir::balancer
