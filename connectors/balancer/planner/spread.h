#pragma once

#include <span>

#include "connectors/balancer/planner/problem.h"

// Rule 3's arithmetic: a list is spread over the sites first, and then over their racks. Where the
// cluster has no sites, each rack is one. Lists may have empty slots.
namespace weir::balancer::planning {

[[nodiscard]] RackSpread spread_of(const Problem& problem, std::span<const BrokerIndex> brokers);

[[nodiscard]] int count_in_rack(const Problem& problem, std::span<const BrokerIndex> brokers,
                                RackIndex rack);
[[nodiscard]] int count_in_site(const Problem& problem, std::span<const BrokerIndex> brokers,
                                SiteIndex site);

// The best spread of so many replicas where each rack has this many brokers.
[[nodiscard]] RackSpread best_spread(const Problem& problem, const ByRack<std::int32_t>& members,
                                     int factor);

// Works out the rest of `eligible` from its `rack_members`, for factors up to `widest`.
void set_best_spreads(const Problem& problem, EligibleBrokers& eligible, int widest);

// How many replicas a list of the best spread needs beside those that can be kept of these racks'.
[[nodiscard]] int moves_to_spread(const Problem& problem, const EligibleBrokers& eligible,
                                  int factor, std::span<RackIndex> racks);

// Whether the change makes the spread no worse than these brokers force it to be.
[[nodiscard]] bool keeps_spread(const Problem& problem, const ByRack<std::int32_t>& members,
                                std::span<const BrokerIndex> before,
                                std::span<const BrokerIndex> after);

// Whether the racks can be at their best while each site keeps its count of this list's replicas.
[[nodiscard]] bool can_keep_site_counts(const Problem& problem, const EligibleBrokers& eligible,
                                        std::span<const BrokerIndex> brokers);

// Whether the change only trades counts between sites that these brokers could have kept as they
// were.
[[nodiscard]] bool shifts_site_counts(const Problem& problem, const ByRack<std::int32_t>& members,
                                      std::span<const BrokerIndex> before,
                                      std::span<const BrokerIndex> after);

}  // namespace weir::balancer::planning
