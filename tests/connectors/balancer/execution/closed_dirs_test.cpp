// Log directories that are being emptied or cordoned.
#include "connectors/balancer/execution/intent.h"
#include "tests/connectors/balancer/execution/simulated_cluster.h"

namespace weir::balancer::simulation {
namespace {

struct ClosedDirs : SimulatedCluster {
  ClosedDirs() {
    brokers("---", 2);
    settings.concurrency = 1;
    for (int count = 0; count < 4; ++count) move("t", {1}, {2});
  }

  [[nodiscard]] std::int64_t logs_in(const char* dir) { return broker(2).disks.at(dir).logs; }

  const DirSet second{{BrokerId{2}, "/d2"}};
};

TEST_F(ClosedDirs, AnArrivalInAnyDirectoryAvoidsARemovedOne) {
  plan.options.remove_dirs = second;
  begin();
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(logs_in("/d1"), 4);
  EXPECT_EQ(logs_in("/d2"), 0);
}

TEST_F(ClosedDirs, AnArrivalInAnyDirectoryAvoidsACordonedOne) {
  world.faults.distort = [](Observation& seen) {
    seen.snapshot.brokers[1].log_dirs[1].cordoned = true;
  };
  begin();
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(logs_in("/d1"), 4);
}

TEST_F(ClosedDirs, AMarkDuringTheRunSkipsTheEntriesThatNameItsDirectory) {
  for (PlanEntry& entry : plan.entries) entry.log_dirs = {entry.partition < 3 ? "/d2" : "/d1"};
  begin();
  until_sent();
  world.mark(second);
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(logs_in("/d2"), 1);
  EXPECT_EQ(logs_in("/d1"), 1);
  EXPECT_THAT(notices(), ::testing::Contains(
                             "t-1 was skipped: log directory /d2 of broker 2 is being emptied"));
}

TEST(DirIntent, IsUnmetWhileALogIsThereOrTheBrokerIsSilent) {
  const ExecutionPlan plan{.remove_dirs = {{BrokerId{1}, "/b"}}};
  Snapshot cluster = testing::cluster_of("-");
  testing::add(cluster, "t", {1}, kGiB).log_dirs = {"/b"};
  EXPECT_EQ(unmet_intent(plan, cluster).at(0).why, "broker 1 does not report what /b holds");
  cluster.brokers[0].log_dirs = {{"/a"}, {"/b"}};
  EXPECT_EQ(unmet_intent(plan, cluster).at(0).why, "broker 1 still holds 1 log (t-0) in /b");
  cluster.topics[0].partitions[0].log_dirs = {"/a"};
  EXPECT_TRUE(unmet_intent(plan, cluster).empty());
}

TEST(DirIntent, IsUnmetWhileALogMayBeThereOrIsOnItsWay) {
  const ExecutionPlan plan{.remove_dirs = {{BrokerId{1}, "/b"}}};
  Snapshot cluster = testing::cluster_of("-");
  Partition& partition = testing::add(cluster, "t", {1}, kGiB);
  std::vector<LogDir>& dirs = cluster.brokers[0].log_dirs = {{"/a"}, {"/b"}};
  EXPECT_EQ(unmet_intent(plan, cluster).at(0).why, "broker 1 may hold 1 log (t-0) in /b");

  partition.offline = {BrokerId{1}};
  dirs[0].failed = true;
  EXPECT_TRUE(unmet_intent(plan, cluster).empty()) << "it was on the other disk";
  std::swap(dirs[0].failed, dirs[1].failed);
  EXPECT_EQ(unmet_intent(plan, cluster).at(0).why,
            "broker 1 may hold 1 log (t-0) in /b, which has failed");

  dirs[1].failed = false;
  partition.offline.clear();
  partition.log_dirs = {"/a"};
  EXPECT_TRUE(unmet_intent(plan, cluster, {{{"t", 0}, {BrokerId{2}, "/b"}}}).empty());
  EXPECT_EQ(unmet_intent(plan, cluster, {{{"t", 0}, {BrokerId{1}, "/b"}}}).at(0).why,
            "broker 1 is copying t-0 into /b");
}

}  // namespace
}  // namespace weir::balancer::simulation
