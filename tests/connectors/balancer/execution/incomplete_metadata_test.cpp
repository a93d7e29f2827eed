#include "tests/connectors/balancer/execution/simulated_cluster.h"

namespace weir::balancer::simulation {
namespace {

using namespace std::chrono_literals;
using IncompleteMetadata = SimulatedCluster;

TEST_F(IncompleteMetadata, KafkaChoosesAmongDirectoriesThatReportNoSpace) {
  brokers("--", 2);
  for (int i = 0; i < 4; ++i) move("t", {1}, {2});
  world.faults.distort = [](Observation& seen) {
    for (Broker& shown : seen.snapshot.brokers) {
      for (LogDir& dir : shown.log_dirs) dir = {dir.path};
    }
  };
  begin();
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(broker(2).disks.at("/d2").logs, 2);
}

TEST_F(IncompleteMetadata, AFileMayReplaceTheOnlyBrokerOfARackThatIsDown) {
  brokers("abca");
  move("t", {1, 2, 3}, {1, 2, 4});
  world.set_alive(BrokerId{3}, false);
  const auto name_its_rack = [](Observation& seen) {
    for (Broker& shown : seen.snapshot.brokers) {
      if (!shown.alive) shown.rack = "c";
    }
  };
  world.faults.distort = name_its_rack;
  begin();
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(world.progress.done, 1);
}

TEST_F(IncompleteMetadata, MetadataThatLagsLongBehindAMovesEndIsWaitedFor) {
  move("t", {1, 2}, {3, 2});
  begin();
  until_sent();
  const Partition moving =
      *kafka.observe({.everything = true}, false).snapshot.find_partition("t", 0);
  ASSERT_TRUE(world.run_until([&] { return !at("t").moving(); }));
  world.faults.distort = [&](Observation& seen) {
    Partition& shown = seen.snapshot.topics.at(0).partitions.at(0) = moving;
    shown.adding = shown.removing = {};
  };
  world.run_for(20s);
  world.faults.distort = nullptr;
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(world.progress.done, 1);
}

TEST_F(IncompleteMetadata, TimeWithoutMetadataDoesNotEndTheWaitForALateRequest) {
  move("t", {1}, {2}, 50 * kMiB);
  begin();
  until_sent();
  world.faults = {.observe_error = 1, .most_downtime = 0ms};
  world.crash();
  world.run_for(1min);
  world.faults.observe_error = 0;
  EXPECT_FALSE(world.finish(9s));
  EXPECT_TRUE(world.finish(5s));
}

}  // namespace
}  // namespace weir::balancer::simulation
