// A run whose maintenance window closes.
#include "tests/connectors/balancer/execution/simulated_cluster.h"

namespace weir::balancer::simulation {
namespace {

struct ClosedWindow : SimulatedCluster {
  void close_during_the_first_of(int entries) {
    settings.concurrency = 1;
    for (int count = 0; count < entries; ++count) move("t", {1, 2}, {3, 4});
    begin();
    until_sent();
    world.ask({.window_closed = true});
  }
};

TEST_F(ClosedWindow, LetsAnEntryFinishAllItsStepsAndBeginsNoOther) {
  close_during_the_first_of(3);
  world.step();
  world.crash();
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t", 0).replicas, ids({3, 4}));
  EXPECT_EQ(at("t", 1).replicas, ids({1, 2}));
  EXPECT_EQ(world.progress.done, 1);
  EXPECT_EQ(world.progress.cancelled, 2);
  EXPECT_TRUE(world.execution().progress.window_closed);
}

TEST_F(ClosedWindow, ChangesNothingOnceEveryEntryHasBegun) {
  close_during_the_first_of(1);
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(world.progress.state, RunState::kDone);
  EXPECT_FALSE(world.progress.window_closed);
}

TEST_F(ClosedWindow, LeavesACancelItsEffect) {
  close_during_the_first_of(3);
  world.step();
  world.ask({.cancel = true});
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t", 0).replicas, ids({1, 2}));
  EXPECT_FALSE(world.progress.window_closed);
}

}  // namespace
}  // namespace weir::balancer::simulation
