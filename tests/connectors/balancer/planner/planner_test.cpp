#include "connectors/balancer/planner/planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <span>

#include "connectors/balancer/verify/verify.h"
#include "tests/connectors/balancer/planner/clusters.h"
#include "tests/connectors/balancer/planner/oracle.h"
#include "weir/errors.h"

namespace weir::balancer::testing {
namespace {

using ::testing::HasSubstr;
using Goals = std::vector<Goal>;

constexpr std::int64_t kLargeDisk = 10'000 * kGiB;

// Every plan of these tests must pass the verifier, and leave nothing for a second plan.
Plan planned(Snapshot snapshot, const PlanOptions& options = {}) {
  normalize(snapshot);
  Plan plan = make_plan(snapshot, options);
  for (const Finding& breach : find_breaches(snapshot, plan.entries, options)) {
    ADD_FAILURE() << describe(breach);
  }
  if (!options.max_bytes && !options.max_moves) {
    EXPECT_EQ(make_plan(apply_plan(snapshot, plan.entries), options).entries.size(), 0U);
  }
  return plan;
}

bool has(const BrokerList& list, int id) { return std::ranges::count(list, BrokerId{id}) > 0; }

// All that the plan says in words, one item a line.
std::string remarks(const Plan& plan) {
  std::string text;
  for (const Unmet& unmet : plan.unmet)
    text += unmet.goal + ": " + unmet.why + " " + unmet.hint + "\n";
  for (const std::string& warning : plan.warnings) text += warning + "\n";
  return text;
}

std::vector<std::int64_t> after(const Plan& plan, std::int64_t Load::* count) {
  std::vector<std::int64_t> counts;
  for (const BrokerLoads& broker : plan.brokers) counts.push_back(broker.after.*count);
  return counts;
}

using Counts = std::vector<std::int64_t>;

Snapshot drifted(std::string_view racks, int partitions) {
  SeededRandom rng(7);
  return with_disks(skewed_cluster(rng, racks, partitions, {3}), kLargeDisk);
}

TEST(Planner, AClusterInBandGetsAnEmptyPlan) {
  Snapshot snapshot = cluster_of("abc");
  for (const std::vector<int>& list : {std::vector{1, 2, 3}, {2, 3, 1}, {3, 1, 2}})
    add(snapshot, "t", list, kGiB);
  const Plan plan = planned(with_disks(snapshot, kLargeDisk));
  EXPECT_TRUE(plan.entries.empty());
  EXPECT_EQ(remarks(plan), "");
  EXPECT_EQ(plan.bytes_lower_bound, 0);
  EXPECT_TRUE(planned(cluster_of("abc")).entries.empty());
  EXPECT_TRUE(planned({}).entries.empty());
}

TEST(Planner, MeetsTheDefaultGoalsNearTheBound) {
  const Snapshot snapshot = drifted("abcabcabcabc", 2400);
  const Plan plan = planned(snapshot);
  const Snapshot result = apply_plan(snapshot, plan.entries);
  ASSERT_EQ(plan.goals.size(), 6U);
  EXPECT_EQ(plan.goals[0].goal, Goal::kLargeTopics);
  for (const GoalOutcome& goal : std::span(plan.goals).subspan(1)) {
    EXPECT_GT(goal.before.out_of_band, 0);
    EXPECT_EQ(out_of_band(result, {}, goal.goal), BrokerList{}) << name_of(goal.goal);
  }
  EXPECT_LE(plan.bytes_moved * 100, plan.bytes_lower_bound.value() * 105);
  EXPECT_TRUE(needs_plan(snapshot, {}, 0.1));
  EXPECT_FALSE(needs_plan(snapshot, {}, 2));
  EXPECT_FALSE(needs_plan(result, {}, 0.05));
  EXPECT_TRUE(needs_plan(result, {.demote_brokers = id_set({1})}, 2));
}

TEST(Planner, TheBoundCountsRepairsThatAlsoRelieveABroker) {
  Snapshot snapshot = cluster_of("aabbcc");
  for (const std::vector<int>& list : {std::vector{1, 2, 3}, {3, 4, 5}, {5, 6, 1}})
    add(snapshot, "t", list, kGiB, 6);
  const Plan plan = planned(with_disks(snapshot, kLargeDisk), {.goals = Goals{Goal::kDisk}});
  EXPECT_EQ(plan.bytes_moved, 18 * kGiB);
  EXPECT_EQ(plan.bytes_lower_bound, 18 * kGiB);
}

TEST(Planner, ScarceRoomGoesToARemovalBeforeARepair) {
  Snapshot snapshot = cluster_of("abcab");
  add(snapshot, "leaves", {1, 2, 3}, 5 * kGiB);
  add(snapshot, "crowded", {2, 5, 3}, 6 * kGiB);
  snapshot = with_disks(snapshot, kLargeDisk);
  snapshot.brokers[3].capacity_bytes = snapshot.brokers[3].free_bytes = 10 * kGiB;
  const Plan plan = planned(snapshot, {.goals = Goals{}, .remove_brokers = id_set({1})});
  ASSERT_EQ(plan.entries.size(), 1U);
  EXPECT_EQ(plan.entries[0].topic, "leaves");
}

TEST(Planner, SharesFollowWhatIsKnownOfTheMachines) {
  struct Row {
    std::string_view what;
    Goal goal;
    std::function<void(Broker& first, Broker& second)> describe;
    Counts replicas;
  };
  const std::vector<Row> rows{
      {"nothing", Goal::kDisk, [](Broker&, Broker&) {}, {6, 6}},
      {"capacity",
       Goal::kDisk,
       [](Broker& a, Broker& b) { a.capacity_bytes = 2000, b.capacity_bytes = 4000; },
       {4, 8}},
      {"capacity, for counts",
       Goal::kReplicas,
       [](Broker& a, Broker& b) { a.capacity_bytes = 2000, b.capacity_bytes = 4000; },
       {4, 8}},
      {"free space only",
       Goal::kDisk,
       [](Broker& a, Broker& b) { a.free_bytes = 0, b.free_bytes = 600; },
       {9, 3}},
      {"other data",
       Goal::kDisk,
       [](Broker& a, Broker& b) {
         a.capacity_bytes = b.capacity_bytes = 2000, a.free_bytes = 800, b.free_bytes = 1600;
       },
       {8, 4}},
      {"hidden logs", Goal::kReplicas, [](Broker&, Broker& b) { b.hidden_replicas = 4; }, {8, 8}},
      {"network capacity",
       goal_of(kNetworkIn),
       [](Broker& a, Broker& b) {
         a.rate_capacities[kNetworkIn] = 300, b.rate_capacities[kNetworkIn] = 100;
       },
       {9, 3}},
  };
  for (const Row& row : rows) {
    Snapshot snapshot = cluster_of("--");
    for (int count = 0; count < 12; ++count) add(snapshot, "t", {1}, 100).rates[kNetworkIn] = 5;
    row.describe(snapshot.brokers[0], snapshot.brokers[1]);
    const Plan plan = planned(snapshot, {.goals = Goals{row.goal}, .tolerance = 0});
    EXPECT_EQ(after(plan, &Load::replicas), row.replicas) << row.what;
  }
}

TEST(Planner, LeadershipMovesNoBytesUnlessItMust) {
  Snapshot snapshot = cluster_of("abc");
  add(snapshot, "t", {1, 2, 3}, kGiB, 9);
  Plan plan = planned(snapshot, {.tolerance = 0});
  EXPECT_EQ(after(plan, &Load::leaders), (Counts{3, 3, 3}));
  EXPECT_EQ(plan.moves, 0);
  EXPECT_EQ(plan.leader_changes, 6);
  EXPECT_EQ(plan.entries.at(0).reason, "leaders");

  snapshot = cluster_of("--");
  add(snapshot, "t", {1}, kGiB, 4);
  plan = planned(snapshot, {.goals = Goals{Goal::kLeaders}, .tolerance = 0});
  EXPECT_EQ(plan.moves, 2);
}

TEST(Planner, EvensOutEachTopic) {
  Snapshot snapshot = cluster_of("----");
  add(snapshot, "left", {1, 2}, kGiB, 8);
  add(snapshot, "right", {3, 4}, kGiB, 8);
  normalize(snapshot);
  const Plan plan = planned(snapshot, {.goals = Goals{Goal::kTopicReplicas, Goal::kTopicLeaders}});
  EXPECT_EQ(plan.moves, 16);
  for (const Topic& topic : apply_plan(snapshot, plan.entries).topics) {
    Counts replicas(4);
    Counts leaders(4);
    for (const Partition& partition : topic.partitions) {
      ++leaders[format_as(partition.replicas[0]) - 1];
      for (const BrokerId id : partition.replicas) ++replicas[format_as(id) - 1];
    }
    EXPECT_EQ(replicas, Counts(4, 4));
    EXPECT_EQ(leaders, Counts(4, 2));
  }
}

TEST(Planner, TopicGoalsJudgeOnlyTheChosenTopics) {
  Snapshot snapshot = cluster_of("--");
  add(snapshot, "chosen", {1}, 100, 4);
  add(snapshot, "other", {1}, 100, 4);
  const Plan plan = planned(
      snapshot, {.goals = Goals{Goal::kTopicReplicas, Goal::kTopicLeaders}, .topics = {"chosen"}});
  EXPECT_EQ(plan.moves, 2);
  EXPECT_TRUE(plan.unmet.empty());
}

TEST(Planner, PriorityDecidesWhichGoalStaysUnmet) {
  Snapshot snapshot = cluster_of("--");
  add(snapshot, "large", {1}, 900);
  add(snapshot, "small", {1}, 100, 9);
  const auto unmet_with = [&](Goals goals) {
    return planned(snapshot, {.goals = std::move(goals)}).unmet;
  };
  using ::testing::ElementsAre;
  using ::testing::Field;
  EXPECT_THAT(unmet_with({Goal::kDisk, Goal::kReplicas}),
              ElementsAre(Field(&Unmet::goal, "replicas")));
  EXPECT_THAT(unmet_with({Goal::kReplicas, Goal::kDisk}), ElementsAre(Field(&Unmet::goal, "disk")));
}

TEST(Planner, OneHugePartitionIsNamedAndLeftInPlace) {
  Snapshot snapshot = drifted("abcabcabc", 300);
  add(snapshot, "huge", {7, 8, 9}, 500 * kGiB);
  const Plan plan =
      planned(with_disks(snapshot, kLargeDisk), {.goals = Goals{Goal::kDisk, Goal::kLeaders}});
  ASSERT_EQ(plan.unmet.size(), 1U);
  EXPECT_THAT(plan.unmet[0].why, HasSubstr("huge-0 alone"));
  EXPECT_LT(plan.goals[0].after.worst, plan.goals[0].before.worst);
  EXPECT_LT(plan.bytes_moved, 300 * kGiB);
  EXPECT_FALSE(plan.bytes_lower_bound);
}

TEST(Planner, NamesTheDiskLimitWhereItBlocksTheReplicasGoal) {
  // Brokers 2 and 3 have room, but not for a replica. First broker 2 is below its band. Then both
  // are inside, and broker 1 is above.
  for (const std::vector<int>& counts : {std::vector{11, 8, 11}, {12, 9, 9}}) {
    Snapshot snapshot = cluster_of("---");
    int id = 0;
    for (const int count : counts) add(snapshot, "t", {++id}, 10, count);
    snapshot = with_disks(snapshot, 1000);
    snapshot.brokers[1].free_bytes = snapshot.brokers[2].free_bytes = 155;
    PlanOptions options{.goals = Goals{Goal::kReplicas}};
    EXPECT_THAT(
        remarks(planned(snapshot, options)),
        HasSubstr("replicas: Broker 2 cannot take more without passing the disk limit of "
                  "85%. Add disk space or brokers, shorten retention, or raise --max-disk."));
    options.max_disk = 0.95;
    EXPECT_TRUE(planned(snapshot, options).unmet.empty());
  }
}

TEST(Planner, TwoFullBrokersDoNotBothSendOnePartitionToTheSameBroker) {
  Snapshot snapshot = cluster_of("---");
  add(snapshot, "t", {1, 2}, 10, 9);
  const Plan plan = planned(with_disks(snapshot, 100), {.goals = Goals{}});
  EXPECT_EQ(plan.moves, 2);
  EXPECT_EQ(plan.entries.size(), 2U);
  EXPECT_EQ(plan.entries.at(0).reason, "max-disk");
}

TEST(Planner, ReplacesADeadBrokerAndNothingElse) {
  Snapshot snapshot = cluster_of("acb");
  snapshot.brokers[1].id = BrokerId{3};
  snapshot.brokers[2].id = BrokerId{7};
  for (const std::vector<int>& list : {std::vector{1, 2, 3}, {2, 3, 1}, {3, 1, 2}})
    add(snapshot, "t", list, kGiB, 13);
  EXPECT_TRUE(planned(snapshot).entries.empty());
  const Plan plan = planned(snapshot, {.remove_brokers = id_set({2})});
  ASSERT_EQ(plan.entries.size(), 39U);
  for (PlanEntry entry : plan.entries) {
    std::ranges::replace(entry.from, BrokerId{2}, BrokerId{7});
    EXPECT_EQ(entry.replicas, entry.from);
    EXPECT_EQ(entry.reason, "remove");
  }
  EXPECT_EQ(plan.bytes_lower_bound, 39 * kGiB);
}

TEST(Planner, ForcedChangesGoWhereTheRacksNeedThem) {
  struct Row {
    std::string_view what;
    std::string_view racks;
    std::vector<int> before;
    PlanOptions options;
    std::vector<int> after;
  };
  const std::vector<Row> rows{
      {"repair", "aabc", {1, 2, 3}, {.from_brokers = id_set({2})}, {1, 4, 3}},
      {"no repair", "aabc", {1, 2, 3}, {.rack_repair = false}, {1, 2, 3}},
      {"too many in one of two",
       "aaabb",
       {1, 2, 3, 4},
       {.from_brokers = id_set({3})},
       {1, 2, 5, 4}},
      {"a site keeps its count", "aabba", {1, 2, 3}, {.remove_brokers = id_set({2})}, {1, 5, 3}},
      {"a rack goes", "abca", {1, 2, 3}, {.remove_brokers = id_set({3})}, {1, 2, 4}},
      {"only some receive",
       "abbb",
       {1, 2},
       {.remove_brokers = id_set({2}), .to_brokers = id_set({4})},
       {1, 4}},
      {"demotion", "abc", {1, 2, 3}, {.demote_brokers = id_set({1, 2})}, {3, 1, 2}},
      {"all demoted", "abc", {1, 2}, {.demote_brokers = id_set({1, 2})}, {1, 2}},
      {"more replicas", "aabc", {1, 3}, {.replication_factor = 3}, {1, 3, 4}},
      {"fewer replicas",
       "aab",
       {3, 1, 2},
       {.remove_brokers = id_set({1}), .replication_factor = 2},
       {3, 2}},
      {"excluded", "aabc", {1, 2, 3}, {.topics_exclude = {"t.*"}}, {1, 2, 3}},
      {"not selected", "aabc", {1, 2, 3}, {.topics = {"other"}}, {1, 2, 3}},
  };
  for (Row row : rows) {
    SCOPED_TRACE(row.what);
    Snapshot snapshot = cluster_of(row.racks);
    add(snapshot, "t", row.before, kGiB);
    row.options.goals = Goals{};
    const Plan plan = planned(snapshot, row.options);
    EXPECT_EQ(plan.entries.empty() ? ids(row.before) : plan.entries[0].replicas, ids(row.after));
    EXPECT_TRUE(plan.unmet.empty()) << remarks(plan);
  }
}

TEST(Planner, MakesRoomToEmptyARemovedBroker) {
  Snapshot snapshot = cluster_of("---");
  add(snapshot, "small", {1}, 10, 5);
  add(snapshot, "small", {2}, 10, 5);
  add(snapshot, "large", {3}, 60);
  const Plan plan =
      planned(with_disks(snapshot, 100), {.goals = Goals{}, .remove_brokers = id_set({3})});
  EXPECT_EQ(plan.entries.size(), 4U);
  EXPECT_EQ(plan.entries.back().topic, "large");
  EXPECT_TRUE(plan.unmet.empty());
}

TEST(Planner, SaysWhatIsInTheWay) {
  struct Row {
    std::function<void(Snapshot&, Partition&, PlanOptions&)> spoil;
    std::string_view remark;
  };
  const BrokerSet first = id_set({1});
  const std::vector<Row> rows{
      {[&](auto&, auto& p, auto& o) { p.adding = ids({2}), o.remove_brokers = first; },
       "remove: 1 partition cannot change (t-0): a reassignment is running"},
      {[&](auto& s, auto&, auto& o) { s.brokers[1].alive = false, o.remove_brokers = first; },
       "a replica is on a broker that is down"},
      {[&](auto&, auto&, auto& o) { o.topics_exclude = {"t"}, o.demote_brokers = first; },
       "demote: 1 partition cannot change (t-0): the topic is excluded"},
      {[&](auto& s, auto&, auto& o) { s.brokers[0].hidden_replicas = 3, o.remove_brokers = first; },
       "remove: Broker 1 holds 3 replicas that ACLs hide"},
      {[&](auto& s, auto&, auto& o) { s.brokers[3].free_bytes = 5, o.remove_brokers = first; },
       "no broker in a suitable rack has room"},
      {[&](auto&, auto&, auto& o) { o.remove_brokers = id_set({1, 4}); }, "too few brokers stay"},
      {[&](auto&, auto&, auto& o) { o.remove_brokers = first, o.max_moves = 0; },
       "the budget ends first"},
      {[&](auto& s, auto& p, auto&) { p.replicas = ids({1, 2, 4}), s.brokers[2].alive = false; },
       "rack: 1 partition cannot change (t-0): every broker of a rack"},
      {[&](auto& s, auto&, auto&) {
         s.brokers[1].capacity_bytes = 110, s.brokers[1].free_bytes = 10;
       },
       "max-disk: "},
      {[&](auto& s, auto&, auto&) { add(s, "u", {1, 4, 2}, 0).size_bytes.reset(); },
       "The size is unknown for 1 partition (u-0)"},
      {[&](auto&, auto& p, auto&) { p.size_bytes.reset(); }, "only counts are balanced"},
      {[&](auto&, auto& p, auto&) { p.leader = BrokerId{2}; },
       "not the preferred one for 1 partition"},
      {[&](auto& s, auto&, auto&) { add(s, "t", {4, 2}, 1); }, "replication factor differs"},
      {[&](auto& s, auto&, auto&) { s.brokers = cluster_of("----").brokers; },
       "No broker has a rack"},
      {[&](auto&, auto&, auto& o) { o.goals = Goals{goal_of(kNetworkIn)}; },
       "network-in is left out"},
      {[&](auto&, auto&, auto& o) { o.goals = Goals{Goal::kDisk}; },
       "hold 100% more than those of rack a"},
  };
  for (const Row& row : rows) {
    Snapshot snapshot = cluster_of("abca");
    PlanOptions options{.goals = Goals{}};
    row.spoil(snapshot, add(snapshot, "t", {1, 2, 3}, 100), options);
    EXPECT_THAT(remarks(planned(snapshot, options)), HasSubstr(row.remark));
  }
}

TEST(Planner, RefusesWhatCannotBePlanned) {
  const auto refusal = [](std::string_view racks, const PlanOptions& options) -> std::string {
    Snapshot snapshot = cluster_of(racks);
    add(snapshot, "t", {1, 2, 3}, 100);
    snapshot.topics[0].min_isr = 2;
    try {
      return make_plan(snapshot, options).id;
    } catch (const InputError& error) {
      return error.what();
    }
  };
  EXPECT_THAT(refusal("abc--", {}), HasSubstr("brokers 4, 5"));
  EXPECT_THAT(refusal("abc", {.remove_brokers = id_set({9})}),
              HasSubstr("--remove-brokers names broker 9"));
  EXPECT_THAT(refusal("abc", {.to_brokers = id_set({9})}),
              HasSubstr("--to-brokers names broker 9"));
  EXPECT_THAT(refusal("abc", {.replication_factor = 1}),
              HasSubstr("min.insync.replicas of topic t"));
  EXPECT_THAT(refusal("abc", {.replication_factor = 4}), HasSubstr("which is 3"));
}

TEST(Planner, APartitionOfUnknownSizeMovesOnlyOffARemovedBroker) {
  Snapshot snapshot = cluster_of("aabc");
  add(snapshot, "known", {1, 3, 4}, kGiB);
  add(snapshot, "unknown", {1, 2, 3}, 0).size_bytes.reset();
  EXPECT_TRUE(planned(snapshot, {.goals = Goals{}}).entries.empty());
  const Plan plan = planned(snapshot, {.goals = Goals{}, .remove_brokers = id_set({2})});
  EXPECT_EQ(plan.entries.at(0).replicas, ids({1, 4, 3}));
}

TEST(Planner, RelievesOneFullBrokerAndMovesNothingElse) {
  Snapshot snapshot = drifted("abcabcabc", 600);
  const std::int64_t used = kLargeDisk - *snapshot.brokers[0].free_bytes;
  snapshot = with_disks(snapshot, used * 12 / 10);
  snapshot.brokers[0].free_bytes = *snapshot.brokers[0].capacity_bytes * 7 / 100;
  const Plan plan = planned(snapshot, {.from_brokers = id_set({1})});
  for (const PlanEntry& entry : plan.entries) {
    for (const BrokerId id : entry.from)
      EXPECT_TRUE(id == BrokerId{1} || has(entry.replicas, format_as(id)));
  }
  EXPECT_EQ(plan.entries.at(0).reason, "max-disk");
  EXPECT_LT(*plan.brokers[0].after.disk_bytes, used * 9 / 10);
  EXPECT_THAT(remarks(plan), HasSubstr("--from-brokers"));
}

TEST(Planner, AFifthOfTheBytesGoesToTheWorstBroker) {
  Snapshot snapshot = cluster_of("--------");
  int id = 0;
  for (const int count : {70, 70, 110, 70, 10, 10, 10, 50}) add(snapshot, "t", {++id}, kGiB, count);
  const std::int64_t budget = planned(snapshot).bytes_moved / 5;
  const Plan fifth = planned(snapshot, {.max_bytes = budget});
  EXPECT_EQ(fifth.moves, budget / kGiB);
  for (const PlanEntry& entry : fifth.entries) EXPECT_EQ(entry.from, ids({3}));
  EXPECT_THAT(after(fifth, &Load::replicas), ::testing::Each(::testing::Gt(10)));
  EXPECT_THAT(remarks(fifth), HasSubstr("--max-bytes"));
  EXPECT_EQ(planned(snapshot, {.max_moves = 10}).moves, 10);
}

// Broker 2 has a full directory with few logs, which Kafka would pick, and an empty one with many.
Snapshot lopsided_dirs(std::int64_t full_bytes) {
  Snapshot snapshot = cluster_of("--");
  for (int count = 0; count < 5; ++count)
    add(snapshot, "large", {2}, full_bytes / 5).log_dirs = {"/d1"};
  for (int count = 0; count < 20; ++count) add(snapshot, "small", {2}, 10).log_dirs = {"/d2"};
  add(snapshot, "arriving", {1}, 300);
  snapshot.brokers[1].log_dirs = {{"/d1", 1000, 1000 - full_bytes}, {"/d2", 1000, 800}};
  return snapshot;
}

TEST(Planner, NamesADirectoryWithRoomAndRelievesAFullOneFirst) {
  const PlanOptions options{.goals = Goals{}, .remove_brokers = id_set({1})};
  Plan plan = planned(lopsided_dirs(800), options);
  ASSERT_EQ(plan.entries.size(), 1U);
  EXPECT_EQ(plan.entries[0].log_dirs, std::vector<std::string>{"/d2"});

  plan = planned(lopsided_dirs(950), options);
  ASSERT_EQ(plan.entries.size(), 2U);
  EXPECT_EQ(plan.entries[0].topic, "large");
  EXPECT_EQ(plan.entries[0].reason, "max-disk");
  EXPECT_EQ(plan.entries[0].log_dirs, std::vector<std::string>{"/d2"});
}

TEST(Planner, LevelsTheDirectoriesOfABroker) {
  Snapshot snapshot = lopsided_dirs(800);
  normalize(snapshot);
  const Plan plan = planned(snapshot, {.goals = Goals{Goal::kLogDirs}});
  EXPECT_EQ(plan.bytes_moved, 320);
  EXPECT_EQ(apply_plan(snapshot, plan.entries).brokers[1].log_dirs[0].free_bytes, 520);
  EXPECT_TRUE(plan.unmet.empty());
}

TEST(PlanId, DependsOnTheChangesAlone) {
  const PlanEntry entry{"orders", 0, ids({4, 2, 3})};
  EXPECT_THAT(plan_id({entry}), ::testing::MatchesRegex("[0-9a-f]{16}"));
  EXPECT_EQ(plan_id({entry}),
            plan_id({{"orders", 0, ids({4, 2, 3}), ids({1, 2, 3}), {}, 7, "disk"}}));
  EXPECT_NE(plan_id({entry}), plan_id({{"orders", 0, ids({2, 4, 3})}}));
  EXPECT_NE(plan_id({entry}), plan_id({{"orders", 1, ids({4, 2, 3})}}));
  EXPECT_NE(plan_id({entry}), plan_id({{"orders", 0, ids({4, 2, 3}), {}, {"/a", "any", "any"}}}));
}

}  // namespace
}  // namespace weir::balancer::testing
