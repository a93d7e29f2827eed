#include <gtest/gtest.h>

#include <algorithm>

#include "connectors/balancer/planner/planner.h"
#include "connectors/balancer/verify/verify.h"
#include "tests/connectors/balancer/planner/clusters.h"

namespace weir::balancer::testing {
namespace {

TEST(CpuGoal, PlansForAwkwardClustersAreSafeAndFinal) {
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    auto [snapshot, options] = awkward_case(seed);
    SeededRandom rng(seed);
    snapshot.cpu = {.costs = CpuTerms{7e-6, 1.5e-6, 1.5e-6, 0, 0.01}};
    for (Broker& broker : snapshot.brokers)
      broker.cpu = {.capacity_cores = rng.between(4, 6), .fixed_cores = 0.1 * rng.between(-1, 3)};
    if (options.goals) options.goals->insert(options.goals->begin(), Goal::kCpu);
    const Plan plan = make_plan(snapshot, options);
    for (const Finding& breach : find_breaches(snapshot, plan.entries, options))
      ADD_FAILURE() << describe(breach);
    EXPECT_EQ(make_plan(apply_plan(snapshot, plan.entries), options).entries.size(), 0U);
  }
}

// Broker 1 leads nothing, so only moving a follower can relieve it.
TEST(CpuGoal, FollowersMoveWhereElectionsAreNotEnough) {
  Snapshot snapshot = cluster_of("----");
  for (int count = 0; count < 24; ++count)
    add(snapshot, "t", {2 + count % 3, 1}, kGiB).rates[kNetworkIn] = 1;
  snapshot.cpu = {.costs = CpuTerms{0.15, 0.1}};
  normalize(snapshot);
  const Plan plan = make_plan(snapshot, {.goals = {{Goal::kCpu}}});
  EXPECT_TRUE(plan.unmet.empty());
  EXPECT_EQ(plan.moves, 9);  // From 2.4 cores to its share of 1.5.
  EXPECT_NEAR(plan.brokers[0].after.cpu_cores.value(), 1.5, 0.075);
}

}  // namespace
}  // namespace weir::balancer::testing
