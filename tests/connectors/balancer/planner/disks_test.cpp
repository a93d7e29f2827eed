// Log directories that are removed or cordoned, and tiered topics.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "connectors/balancer/planner/planner.h"
#include "connectors/balancer/verify/verify.h"
#include "tests/connectors/balancer/planner/clusters.h"
#include "tests/connectors/balancer/planner/oracle.h"
#include "tests/connectors/balancer/planner/seeds.h"

namespace weir::balancer::testing {
namespace {

// Brokers with the directories /a and /b of 100 GiB each.
struct TwoDisks {
  explicit TwoDisks(std::string_view racks) : snapshot(cluster_of(racks)) {
    for (Broker& broker : snapshot.brokers) broker.log_dirs = {{"/a"}, {"/b"}};
  }

  // The first replica is in `dir`, and the others are in /a.
  void put(const std::vector<int>& replicas, const char* dir, std::int64_t gib, int count = 1) {
    while (count-- > 0) {
      Partition& partition = add(snapshot, "t", replicas, gib * kGiB);
      partition.log_dirs.assign(replicas.size(), "/a");
      partition.log_dirs[0] = dir;
    }
  }

  Plan plan() {
    snapshot = with_disks(snapshot, 200 * kGiB);
    Plan made = make_plan(snapshot, options);
    for (const Finding& breach : find_breaches(snapshot, made.entries, options)) {
      ADD_FAILURE() << describe(breach);
    }
    return made;
  }

  Snapshot snapshot;
  PlanOptions options{.goals = std::vector<Goal>{}, .remove_dirs = {{BrokerId{1}, "/b"}}};
};

int logs_in(const Snapshot& snapshot, const BrokerDir& dir) {
  int count = 0;
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t at = 0; at < partition.log_dirs.size(); ++at) {
        count += BrokerDir{partition.replicas[at], partition.log_dirs[at]} == dir;
      }
    }
  }
  return count;
}

std::int64_t spilled(const Plan& plan) {
  return std::ranges::count_if(plan.entries, [](const PlanEntry& entry) {
    return !std::ranges::is_permutation(entry.replicas, entry.from);
  });
}

TEST(RemovedDirs, LogsStayOnTheirBrokerWhereTheyFitAndSpillWhereTheyDoNot) {
  const struct {
    int gib_in_a, spilled;
  } cases[] = {{0, 0}, {45, 0}, {46, 1}, {70, 3}, {85, 4}};
  for (const auto& c : cases) {
    TwoDisks cluster("---");
    cluster.put({1}, "/a", c.gib_in_a);
    cluster.put({1}, "/b", 10, 4);
    cluster.put({1}, "/b", 0);
    const Plan plan = cluster.plan();
    EXPECT_EQ(plan.entries.size(), 5U) << c.gib_in_a;
    EXPECT_EQ(spilled(plan), c.spilled) << c.gib_in_a;
    EXPECT_EQ(plan.bytes_moved, 40 * kGiB);
    EXPECT_EQ(plan.bytes_lower_bound, 40 * kGiB);
    EXPECT_THAT(plan.entries, ::testing::Each(::testing::Field(&PlanEntry::reason, "remove-dir")));
    EXPECT_EQ(logs_in(apply_plan(cluster.snapshot, plan.entries), {BrokerId{1}, "/b"}), 0);
  }
}

TEST(RemovedDirs, TheRoomGoesToLogsThatCannotLeaveTheirBroker) {
  TwoDisks cluster("--");
  cluster.put({1}, "/a", 55);
  cluster.put({1}, "/b", 30);
  cluster.put({1, 2}, "/b", 20);
  const Plan plan = cluster.plan();
  EXPECT_TRUE(plan.unmet.empty());
  EXPECT_EQ(plan.bytes_moved, 50 * kGiB);
}

TEST(RemovedDirs, TheBrokerGivesUpItsShareFromThatDirectory) {
  TwoDisks cluster("---");
  for (const int id : {1, 2, 3}) {
    for (const char* dir : {"/a", "/b"}) cluster.put({id}, dir, 1, 25);
  }
  cluster.options.goals.reset();
  const Plan plan = cluster.plan();
  EXPECT_EQ(plan.brokers[0].capacity_bytes, 100 * kGiB);
  EXPECT_NEAR(static_cast<double>(*plan.brokers[0].after.disk_bytes) / kGiB, 30, 1.5);
  EXPECT_EQ(plan.bytes_moved, 25 * kGiB) << "no log of /a needs to move";
}

TEST(RemovedDirs, ALogWithNowhereToGoIsReportedAndTheRestMove) {
  TwoDisks cluster("abc");
  cluster.put({1}, "/a", 70);
  cluster.put({1, 2, 3}, "/b", 10, 2);
  cluster.options.from_brokers = id_set({2});
  cluster.snapshot.brokers[0].log_dirs[0].cordoned = true;
  const Plan plan = cluster.plan();
  const auto unmet = std::ranges::find(plan.unmet, "remove-dir", &Unmet::goal);
  ASSERT_NE(unmet, plan.unmet.end());
  EXPECT_THAT(unmet->why, ::testing::HasSubstr("2 partitions cannot change (t-1, t-2)"));
  EXPECT_THAT(unmet->why, ::testing::HasSubstr("other log directories are cordoned"));
  EXPECT_EQ(std::ranges::count(plan.unmet, "rack", &Unmet::goal), 0);
}

TEST(RemovedDirs, AreEmptiedEvenIfThatPilesUpALargeTopic) {
  TwoDisks cluster("abab");
  for (int count = 0; count < 12; ++count) {
    cluster.put({1, 2}, "/b", 2);
    cluster.put({3, 4}, "/b", 2);
  }
  cluster.snapshot.brokers[0].log_dirs[0].cordoned = true;
  cluster.options.goals.reset();
  const Plan plan = cluster.plan();
  EXPECT_EQ(logs_in(apply_plan(cluster.snapshot, plan.entries), {BrokerId{1}, "/b"}), 0);
  EXPECT_EQ(std::ranges::count(plan.unmet, "remove-dir", &Unmet::goal), 0);
}

TEST(RemovedDirs, ABrokerWithoutAnotherIsEmptiedButNotRecordedAsRemoved) {
  TwoDisks cluster("abcc");
  cluster.snapshot.brokers[0].log_dirs = {{"/b"}};
  cluster.put({1, 2, 3}, "/b", 10, 2);
  const Plan plan = cluster.plan();
  EXPECT_EQ(plan.brokers[0].after.replicas, 0);
  EXPECT_TRUE(plan.options.remove_brokers.empty());
}

TEST(CordonedDirs, AreNamedAsWhatKeepsABrokerBelowItsShare) {
  for (const std::size_t dirs : {1, 2}) {
    TwoDisks cluster("--");
    cluster.snapshot.brokers[1].log_dirs.resize(dirs);
    for (LogDir& dir : cluster.snapshot.brokers[1].log_dirs) dir.cordoned = true;
    cluster.put({1}, "/a", 1, 20);
    cluster.put({2}, "/a", 1);
    cluster.options = {.goals = std::vector{Goal::kDisk}};
    const Plan plan = cluster.plan();
    ASSERT_EQ(plan.unmet.size(), 1U);
    EXPECT_THAT(plan.unmet[0].why, ::testing::HasSubstr("are cordoned")) << dirs;
  }
}

// Up to four directories on a broker, of which some are removed or cordoned, and tiered partitions.
Case jbod_case(std::uint64_t seed) {
  SeededRandom rng(seed);
  const std::array<std::string_view, 4> layouts{"----", "abcabc", "aabb", "abc"};
  Case given{skewed_cluster(rng, layouts.at(rng.between(0, 3)), rng.between(5, 60), {1, 2, 3})};
  for (Broker& broker : given.snapshot.brokers) {
    broker.log_dirs.clear();
    for (int dir = rng.between(1, 4); dir > 0; --dir) {
      const std::string path = "/d" + std::to_string(dir);
      broker.log_dirs.push_back({.path = path, .cordoned = rng.one_in(8)});
      if (rng.one_in(6)) given.options.remove_dirs.insert({broker.id, path});
    }
  }
  std::int64_t bytes = 0;
  const bool tiered = rng.one_in(2);
  for (Topic& topic : given.snapshot.topics) {
    for (Partition& partition : topic.partitions) {
      if (rng.one_in(10)) partition.size_bytes = 0;
      if (tiered && rng.one_in(2)) partition.copy_bytes = *partition.size_bytes / rng.between(1, 9);
      bytes += *partition.size_bytes * std::ssize(partition.replicas);
      for (const BrokerId id : partition.replicas) {
        const std::vector<LogDir>& dirs = given.snapshot.find_broker(id)->log_dirs;
        partition.log_dirs.push_back(dirs[rng.between(0, static_cast<int>(dirs.size()) - 1)].path);
      }
    }
  }
  given.snapshot = with_disks(given.snapshot, bytes * rng.between(4, 15) / 10);
  if (rng.one_in(3)) given.options.goals.emplace();
  if (rng.one_in(5)) given.options.goals = {Goal::kDisk, Goal::kLogDirs};
  if (rng.one_in(8)) given.options.from_brokers = id_set({2});
  return given;
}

// Checks that no log enters a directory that is closed, and returns the bytes that are copied.
std::int64_t check_arrivals(const Case& given, const Snapshot& result, const PlanEntry& entry) {
  const Partition& before = *given.snapshot.find_partition(entry.topic, entry.partition);
  const Partition& after = *result.find_partition(entry.topic, entry.partition);
  std::int64_t bytes = 0;
  for (std::size_t at = 0; at < after.replicas.size(); ++at) {
    const BrokerDir place{after.replicas[at], after.log_dirs[at]};
    const auto old = std::ranges::find(before.replicas, place.broker);
    const bool stays = old != before.replicas.end();
    if (stays && before.log_dirs[old - before.replicas.begin()] == place.path) continue;
    bytes += stays ? *before.size_bytes : before.copy_bytes.value_or(*before.size_bytes);
    const std::vector<LogDir>& dirs = result.find_broker(place.broker)->log_dirs;
    const auto dir = std::ranges::find(dirs, place.path, &LogDir::path);
    EXPECT_TRUE(dir != dirs.end() && !dir->cordoned && !given.options.remove_dirs.contains(place))
        << spelling_of(place);
  }
  return bytes;
}

TEST(RemovedDirs, AreEmptiedOrReportedAndNothingEntersAClosedOne) {
  int plans = 0;
  int emptied = 0;
  const bool enough = for_seeds(120, [&](std::uint64_t seed) {
    const Case given = jbod_case(seed + 99);
    const Plan plan = make_plan(given.snapshot, given.options);
    for (const Finding& breach : find_breaches(given.snapshot, plan.entries, given.options)) {
      ADD_FAILURE() << describe(breach);
    }
    const Snapshot result = apply_plan(given.snapshot, plan.entries);
    for (const PlanEntry& entry : plan.entries) {
      EXPECT_EQ(entry.bytes, check_arrivals(given, result, entry));
    }
    EXPECT_LE(plan.bytes_lower_bound.value_or(0), plan.bytes_moved);
    BrokerSet reported;
    for (const Unmet& unmet : plan.unmet) {
      if (unmet.goal.starts_with("remove"))
        reported.insert(unmet.brokers.begin(), unmet.brokers.end());
    }
    BrokerSet left;
    for (const BrokerDir& dir : given.options.remove_dirs) {
      if (logs_in(result, dir) > 0) left.insert(dir.broker);
      emptied += logs_in(result, dir) == 0 && logs_in(given.snapshot, dir) > 0;
    }
    EXPECT_EQ(reported, left);
    EXPECT_EQ(make_plan(result, given.options).entries.size(), 0U) << "in the second plan";
    ++plans;
  });
  if (!enough) return;
  EXPECT_GT(emptied, plans * 5 / 6);
}

TEST(TieredTopics, TheCheapCopiesMoveAndTheirWholeSizeMustFit) {
  Snapshot snapshot = cluster_of("--");
  for (int at = 0; at < 8; ++at) {
    Partition& partition = add(snapshot, "t", {1}, 10 * kGiB);
    if (at % 2 == 1) partition.copy_bytes = kGiB;
  }
  const PlanOptions level{.goals = std::vector{Goal::kDisk}};
  const Plan plan = make_plan(with_disks(snapshot, 100 * kGiB), level);
  EXPECT_EQ(plan.bytes_moved, 4 * kGiB);
  EXPECT_EQ(plan.brokers[1].after.disk_bytes, 40 * kGiB);

  const PlanOptions remove{.max_disk = 0.25, .remove_brokers = id_set({1})};
  EXPECT_EQ(make_plan(with_disks(snapshot, 100 * kGiB), remove).moves, 2);
}

TEST(TieredTopics, TheBoundNeverExceedsTheOptimum) {
  int positive = 0;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    Case given = tiny_case(seed);
    SeededRandom rng(seed);
    for (Topic& topic : given.snapshot.topics) {
      for (Partition& partition : topic.partitions) {
        if (rng.one_in(2)) partition.copy_bytes = *partition.size_bytes * rng.between(0, 9) / 10;
      }
    }
    const std::optional<std::int64_t> optimum = fewest_bytes(given.snapshot, given.options);
    if (!optimum) continue;
    const auto bound = make_plan(given.snapshot, given.options).bytes_lower_bound;
    EXPECT_LE(bound.value_or(0), *optimum) << "seed " << seed;
    positive += bound > 0;
  }
  EXPECT_GT(positive, 10) << "a bound of zero would pass too";
}

}  // namespace
}  // namespace weir::balancer::testing
