#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tests/connectors/balancer/execution/simulation/world.h"

namespace weir::balancer::simulation {

// How often each kind of thing happened, which shows that the histories reach it.
using Tally = std::map<std::string, std::int64_t>;

struct HistoryOptions {
  bool trace = false;
  bool faultless = false;  // But for the one crash below. The cluster's troubles remain.
  int crash_at = 0;
  RequestOutcome crash_outcome{};
  bool windows = true;  // A maintenance window may close.
};

// A random cluster, plan and run of bad luck, all from the seed. Throws RuleBroken.
void run_history(std::uint64_t seed, const HistoryOptions& options, Tally& tally);

// `brokers` in three racks, the last `empty` of them new, with partitions of skewed sizes.
void build_large_cluster(World& world, int brokers, int empty, int partitions,
                         std::int64_t typical_size);

// Moves one replica of each of so many partitions on twelve brokers. Throws RuleBroken.
World::Counts run_large_plan(int moves);

}  // namespace weir::balancer::simulation
