#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/execution/execution.h"
#include "connectors/balancer/execution/view.h"

// Without its journal, an execution's throttles can be known only by their form.
namespace weir::balancer::executing {

// The items of each partition that has some replicas throttled as leaders and another as a
// follower, where one of those brokers has the same rate for both, or a computed one. And on any
// broker, that rate and every computed one.
// The observation must have everything, with the throttles of all brokers and topics.
[[nodiscard]] LostThrottles find_lost_throttles(const Observation& seen);

// What removal_of() needs to see.
void add_to_scope(const LostThrottles& lost, Scope& scope);

// The changes that remove those which no running move may need, and which are not `held`. Those
// that are gone leave `lost`.
[[nodiscard]] std::vector<SettingChange> removal_of(LostThrottles& lost, const View& view,
                                                    const HeldThrottles& held);

[[nodiscard]] BrokerSet brokers_of(const LostThrottles& lost);  // By a rate or an item.

// "brokers 1, 2 and topic orders"
[[nodiscard]] std::string describe(const LostThrottles& lost);

}  // namespace weir::balancer::executing
