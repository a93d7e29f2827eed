#pragma once

#include "connectors/balancer/model/plan_options.h"
#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// Throws InputError if only some live brokers have a rack, since no move can then be checked.
// A broker that is being removed receives nothing, so it needs none.
void require_all_racks_or_none(const Snapshot& snapshot, const BrokerSet& removed);

}  // namespace weir::balancer
