// Kafka throttles a listed follower even in the ISR, which stops its partition's high watermark.
#include "tests/connectors/balancer/execution/simulated_cluster.h"

namespace weir::balancer::simulation {
namespace {

using namespace std::chrono_literals;

class InSyncFollower : public SimulatedCluster {
 protected:
  bool throttled(int follower) const {
    return kafka.quota({"t", 0}, BrokerId{follower}, false).has_value();
  }
  void until_in_sync(int follower) {
    ASSERT_TRUE(world.run_until([&] { return has(at("t").isr, BrokerId{follower}); }));
  }
};

TEST_F(InSyncFollower, TheStateTopicMovesUnthrottledBesideALargePartition) {
  move("t", {1, 2}, {4, 3});
  move(world.state_topic, {1, 2, 3}, {2, 4, 3}, kMiB);
  settings.throttle = 10 << 10;
  begin();
  ASSERT_TRUE(world.run_until([&] { return world.progress.done == 1; }, 5s));
  EXPECT_EQ(at(world.state_topic).replicas, ids({2, 4, 3}));
  EXPECT_TRUE(kafka.topics.at(world.state_topic).settings.empty());
  EXPECT_TRUE(throttled(4));
}

TEST_F(InSyncFollower, LeavesTheListWhileTheJournalCannotBeWritten) {
  move("t", {1, 2}, {3, 2});
  begin();
  until_sent();
  world.faults.store_stalls = true;
  until_in_sync(3);
  EXPECT_TRUE(world.run_until([&] { return !throttled(3); }, 1s));
  world.faults.store_stalls = false;
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(world.progress.done, 1);
  EXPECT_THAT(notices(), ::testing::IsEmpty());
}

TEST_F(InSyncFollower, LeavesTheListOfAMoveThatCannotEndAndReturnsIfItLags) {
  move("t", {1, 2}, {3, 2});
  begin();
  until_sent();
  world.set_alive(BrokerId{2}, false);
  until_in_sync(3);
  EXPECT_TRUE(world.run_until([&] { return !throttled(3); }, 1s));
  world.run_for(30s);
  ASSERT_TRUE(at("t").moving());

  world.set_lagging(BrokerId{3}, true);
  EXPECT_TRUE(world.run_until([&] { return throttled(3); }, 1s));
  world.set_lagging(BrokerId{3}, false);
  world.set_alive(BrokerId{2}, true);
  ASSERT_TRUE(world.finish());
  EXPECT_THAT(notices(), ::testing::IsEmpty());
}

TEST_F(InSyncFollower, StaysListedWhileABrokerShowsAnOldIsr) {
  move("t", {1, 2}, {3, 2});
  begin();
  until_sent();
  world.faults.distort = [](Observation& seen) {
    seen.snapshot.topics.at(0).partitions.at(0).isr = ids({1, 2, 3});
  };
  EXPECT_FALSE(world.run_until([&] { return !throttled(3); }, 500ms));
  world.faults.distort = nullptr;
  ASSERT_TRUE(world.finish());
}

TEST_F(InSyncFollower, IsNotKeptListedToWatchForRemovals) {
  move("t", {1, 2}, {3, 2}, 250 * kMiB);
  move("t", {1, 2}, {3, 2});
  settings.concurrency = 1;
  begin();
  until_sent();
  world.run_for(2s);
  for (const auto key : kTopicThrottleKeys) {
    world.other({std::nullopt, "t", key, SettingChange::Op::kDelete});
  }
  ASSERT_TRUE(world.run_until([&] { return throttled(3); }, 2s));
  until_in_sync(3);
  EXPECT_TRUE(world.run_until([&] { return !throttled(3); }, 1s));
  EXPECT_EQ(world.reassignments.size(), 1) << "the removal still holds the second move back";
  ASSERT_TRUE(world.finish());
}

}  // namespace
}  // namespace weir::balancer::simulation
