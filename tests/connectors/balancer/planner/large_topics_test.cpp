#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "connectors/balancer/planner/planner.h"
#include "connectors/balancer/planner/spare_elections.h"
#include "connectors/balancer/reports/plan_report.h"
#include "connectors/balancer/verify/verify.h"
#include "tests/connectors/balancer/planner/clusters.h"
#include "tests/connectors/balancer/planner/oracle.h"

namespace weir::balancer::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

const std::vector<Goal> kBrokerGoals{Goal::kDisk, Goal::kReplicas, Goal::kLeaders,
                                     goal_of(kNetworkIn), goal_of(kNetworkOut)};

// By broker, for a cluster whose ids count from 1.
std::vector<int> topic_counts(const Snapshot& snapshot, std::string_view topic, bool of_leaders) {
  std::vector<int> counts(snapshot.brokers.size());
  for (const Partition& partition : snapshot.find_topic(topic)->partitions) {
    for (const BrokerId id : partition.replicas)
      counts.at(format_as(id) - 1) += !of_leaders || id == partition.replicas.front();
  }
  return counts;
}

// The topics of which some broker has more than any had before, and more than the even count.
std::vector<std::string> more_piled(const Snapshot& before, const Snapshot& after, int brokers) {
  std::vector<std::string> topics;
  for (const Topic& topic : before.topics) {
    for (const bool of_leaders : {false, true}) {
      const auto total = std::ssize(topic.partitions) * (of_leaders ? 1 : 3);
      const auto limit =
          std::max<std::int64_t>((total + brokers - 1) / brokers,
                                 std::ranges::max(topic_counts(before, topic.name, of_leaders)));
      if (topic.name != "small" &&
          std::ranges::max(topic_counts(after, topic.name, of_leaders)) > limit)
        topics.push_back(topic.name);
    }
  }
  return topics;
}

// As Kafka places a topic on the first `brokers`, where the racks go a, b, c, a, b, c.
void add_in_turn(Snapshot& snapshot, SeededRandom& rng, const std::string& topic, int brokers,
                 int count, std::int64_t size) {
  const int first = rng.between(0, brokers - 1);
  const int days = rng.between(1, 7);
  for (int at = first; at < first + count; ++at) {
    const int shift = 3 * (at / brokers);
    Partition& partition =
        add(snapshot, topic,
            {1 + at % brokers, 1 + (at + 1 + shift) % brokers, 1 + (at + 2 + shift) % brokers},
            size * rng.between(80, 120) / 100);
    partition.rates[kNetworkIn] = static_cast<double>(*partition.size_bytes) / (86'400.0 * days);
    partition.rates[kNetworkOut] = 2 * *partition.rates[kNetworkIn];
  }
}

// A few topics have nearly all the data, and some were made before the last three brokers joined.
Snapshot grown_cluster(std::uint64_t seed, std::string_view racks) {
  SeededRandom rng(seed);
  Snapshot snapshot = cluster_of(racks);
  const int brokers = static_cast<int>(racks.size());
  for (const char* topic : {"clicks", "logs", "orders", "stock"}) {
    add_in_turn(snapshot, rng, topic, brokers - 3 * rng.between(0, 1), 12 * rng.between(1, 3),
                rng.between(10, 60) * kGiB);
  }
  add_in_turn(snapshot, rng, "__consumer_offsets", brokers - 3, 50, 1 << 20);
  add_in_turn(snapshot, rng, "small", brokers - 3, 40, 1 << 20);
  return with_disks(snapshot, 10'000 * kGiB);
}

Snapshot safe_result(const Snapshot& snapshot, const Plan& plan, const PlanOptions& options = {}) {
  for (const Finding& breach : find_breaches(snapshot, plan.entries, options))
    ADD_FAILURE() << describe(breach);
  return apply_plan(snapshot, plan.entries);
}

TEST(LargeTopics, AGrownClusterComesIntoBandAndNoTopicIsMorePiled) {
  std::int64_t moved = 0;
  std::int64_t bound = 0;
  int piled_without_the_goal = 0;
  for (std::uint64_t seed = 1; seed <= 6; ++seed) {
    SCOPED_TRACE(seed);
    const std::string_view racks = seed % 2 == 0 ? "abcabc" : "abcabcabc";
    const int brokers = static_cast<int>(racks.size());
    const Snapshot snapshot = grown_cluster(seed, racks);
    const Plan plan = make_plan(snapshot, {});
    const Snapshot result = safe_result(snapshot, plan);
    EXPECT_THAT(more_piled(snapshot, result, brokers), IsEmpty());
    for (const Goal goal : kBrokerGoals) EXPECT_THAT(out_of_band(result, {}, goal), IsEmpty());
    EXPECT_LE(std::ranges::max(topic_counts(result, "__consumer_offsets", true)), 50 / brokers + 2);
    EXPECT_THAT(make_plan(result, {}).entries, IsEmpty());
    moved += plan.bytes_moved;
    bound += plan.bytes_lower_bound.value_or(0);
    const Plan careless = make_plan(snapshot, {.goals = kBrokerGoals});
    piled_without_the_goal +=
        !more_piled(snapshot, safe_result(snapshot, careless), brokers).empty();
  }
  EXPECT_LE(100 * moved, 105 * bound);
  EXPECT_GT(piled_without_the_goal, 3) << "these clusters would not show a fault";
}

TEST(LargeTopics, NeitherARemovalNorABudgetPilesUpATopic) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    SCOPED_TRACE(seed);
    const Snapshot snapshot = grown_cluster(seed, "abcabcabc");
    const PlanOptions removal{.remove_brokers = id_set({1, 2, 3})};
    EXPECT_THAT(
        more_piled(snapshot, safe_result(snapshot, make_plan(snapshot, removal), removal), 6),
        IsEmpty());
    const Plan part = make_plan(snapshot, {.max_moves = 7 * static_cast<std::int64_t>(seed)});
    EXPECT_GT(part.moves, 0);
    EXPECT_THAT(more_piled(snapshot, safe_result(snapshot, part), 9), IsEmpty());
  }
}

// Every broker has its share of everything, but broker 1 leads all of one topic.
Snapshot one_leader_for_each_topic() {
  Snapshot snapshot = cluster_of("abc");
  add(snapshot, "clicks", {1, 2, 3}, kGiB, 6);
  add(snapshot, "logs", {2, 3, 1}, kGiB, 6);
  add(snapshot, "orders", {3, 1, 2}, kGiB, 6);
  return with_disks(snapshot, 100 * kGiB);
}

TEST(LargeTopics, LeadersAreSpreadForNothingAndTheReportShowsIt) {
  const Snapshot snapshot = one_leader_for_each_topic();
  const Plan plan = make_plan(snapshot, {});
  EXPECT_EQ(plan.moves, 0);
  EXPECT_EQ(plan.leader_changes, 12);
  EXPECT_THAT(plan.entries, Each(Field(&PlanEntry::reason, "large-topics")));
  for (const char* topic : {"clicks", "logs", "orders"})
    EXPECT_THAT(topic_counts(safe_result(snapshot, plan), topic, true), ElementsAre(2, 2, 2));
  EXPECT_THAT(plan_report(plan, false), ContainsRegex("clicks +6 → 6 +6 +6 → 2 +2\n"));
  EXPECT_THAT(make_plan(snapshot, {.goals = kBrokerGoals}).entries, IsEmpty());
}

TEST(LargeTopics, LimitsOnWhereReplicasGoLeaveLeadersFree) {
  Snapshot snapshot = cluster_of("----");
  add(snapshot, "orders", {1, 2, 3}, kGiB, 19);
  snapshot = with_disks(snapshot, 100 * kGiB);
  const PlanOptions recipe{.to_brokers = id_set({4})};
  const Plan plan = make_plan(snapshot, recipe);
  EXPECT_THAT(topic_counts(safe_result(snapshot, plan, recipe), "orders", true),
              ::testing::UnorderedElementsAre(5, 5, 5, 4));
  EXPECT_EQ(plan.bytes_moved, make_plan(snapshot, {}).bytes_moved);
}

TEST(LargeTopics, ADemotionCopiesNothingForATopicThatIsOnFewBrokers) {
  Snapshot snapshot = cluster_of("------");
  add(snapshot, "orders", {1, 2, 3}, kGiB, 4);
  add(snapshot, "orders", {2, 3, 1}, kGiB, 4);
  add(snapshot, "orders", {3, 1, 2}, kGiB, 4);
  snapshot = with_disks(snapshot, 100 * kGiB);
  const PlanOptions demotion{.goals = {{Goal::kLargeTopics}}, .demote_brokers = id_set({1})};
  const Plan plan = make_plan(snapshot, demotion);
  EXPECT_EQ(plan.moves, 0);
  EXPECT_THAT(plan.unmet, IsEmpty());
  EXPECT_THAT(topic_counts(safe_result(snapshot, plan, demotion), "orders", true),
              ElementsAre(0, 6, 6, 0, 0, 0));
}

TEST(LargeTopics, ARingOfNeedlessElectionsIsTakenBackAlthoughNoneCanBeAlone) {
  Snapshot snapshot = cluster_of("-----");
  for (int broker = 1; broker <= 5; ++broker)
    add(snapshot, "orders", {broker, broker % 5 + 1}, kGiB);
  const planning::Problem problem = planning::make_problem(with_disks(snapshot, 100 * kGiB), {});
  planning::SearchState state(problem, problem.start, planning::status_of(problem, problem.start));
  for (const planning::PartitionIndex partition : problem.partitions.indexes()) {
    state.apply({.partition = partition,
                 .leader = problem.start.brokers_of(problem.partitions[partition]).back()});
  }
  ASSERT_EQ(planning::changed_partitions(problem, state.layout()).size(), 5U);
  planning::take_back_elections(state,
                                {.required = planning::MeasureSet().set(planning::kLeaders)});
  EXPECT_THAT(planning::changed_partitions(problem, state.layout()), IsEmpty());
}

TEST(LargeTopics, ATopicAtItsLimitsIsLevelledByExchanges) {
  Snapshot snapshot = cluster_of("--");
  add(snapshot, "orders", {1}, 3 * kGiB, 4);
  add(snapshot, "orders", {2}, kGiB, 4);
  snapshot = with_disks(snapshot, 100 * kGiB);
  const Plan plan = make_plan(snapshot, {.goals = {{Goal::kLargeTopics, Goal::kDisk}}});
  EXPECT_THAT(plan.unmet, IsEmpty());
  EXPECT_THAT(topic_counts(safe_result(snapshot, plan), "orders", false), ElementsAre(4, 4));
  EXPECT_EQ(plan.bytes_moved, 8 * kGiB);
}

TEST(Annealing, OneLargePartitionIsExchangedForSeveralAlthoughEachStepIsWorse) {
  Snapshot snapshot = cluster_of("--");
  add(snapshot, "large", {1}, 70 * kGiB);
  add(snapshot, "small", {2}, 20 * kGiB, 2);
  add(snapshot, "small", {2}, 10 * kGiB);
  snapshot = with_disks(snapshot, 1000 * kGiB);
  *snapshot.brokers[1].capacity_bytes += 1000 * kGiB;
  *snapshot.brokers[1].free_bytes += (1000 - 26) * kGiB;
  const Plan plan = make_plan(snapshot, {.goals = {{Goal::kDisk}}, .tolerance = 0.2});
  EXPECT_THAT(plan.unmet, IsEmpty());
  EXPECT_EQ(plan.bytes_moved, 110 * kGiB);
}

TEST(LargeTopics, AFullDiskIsRelievedEvenIfThatPilesUpATopic) {
  for (const std::int64_t other_gib : {50, 90}) {  // With the second, it stays too full.
    Snapshot snapshot = cluster_of("--");
    add(snapshot, "orders", {1}, 10 * kGiB, 4);
    add(snapshot, "orders", {2}, 10 * kGiB, 4);
    snapshot = with_disks(snapshot, 100 * kGiB);
    *snapshot.brokers[0].free_bytes -= other_gib * kGiB;
    const Plan plan = make_plan(snapshot, {});
    EXPECT_LE(plan.brokers[0].after.disk_bytes, std::max<std::int64_t>(85, other_gib) * kGiB);
    const auto unmet = std::ranges::find(plan.unmet, "large-topics", &Unmet::goal);
    ASSERT_NE(unmet, plan.unmet.end());
    EXPECT_THAT(unmet->why, HasSubstr("of topic orders, where 4 would be even"));
  }
}

TEST(LargeTopics, AGoalThatOnlyPilingMeetsSaysWhyAndMayBePutFirst) {
  Snapshot snapshot = cluster_of("--");
  add(snapshot, "few", {1}, 40 * kGiB);
  add(snapshot, "many", {1}, 10 * kGiB, 3);
  add(snapshot, "many", {2}, 10 * kGiB, 3);
  snapshot = with_disks(snapshot, 1000 * kGiB);
  const Plan plan = make_plan(snapshot, {.goals = {{Goal::kLargeTopics, Goal::kDisk}}});
  EXPECT_THAT(plan.entries, IsEmpty());
  ASSERT_THAT(plan.unmet, ElementsAre(Field(&Unmet::goal, "disk")));
  EXPECT_THAT(plan.unmet[0].why, HasSubstr("Partition few-0 is 80% of a broker's share"));
  EXPECT_THAT(plan.unmet[0].hint, HasSubstr("put disk earlier in --goals"));
  const Plan piling = make_plan(snapshot, {.goals = {{Goal::kDisk, Goal::kLargeTopics}}});
  EXPECT_THAT(piling.unmet, ElementsAre(Field(&Unmet::goal, "large-topics")));
  EXPECT_EQ(piling.bytes_moved, 20 * kGiB);
}

TEST(LargeTopics, ALargeClusterKeepsItsTopicsSpreadToo) {
  SeededRandom rng(3);
  Snapshot snapshot = cluster_of("abcabcabcabcabcabcabcabcabcabc");
  for (int topic = 0; topic < 60; ++topic)
    add_in_turn(snapshot, rng, fmt::format("t{}", topic), topic % 4 == 0 ? 24 : 30, 360, kGiB);
  snapshot = with_disks(snapshot, 10'000 * kGiB);
  const Plan plan = make_plan(snapshot, {});
  EXPECT_THAT(plan.unmet, IsEmpty());
  EXPECT_THAT(more_piled(snapshot, safe_result(snapshot, plan), 30), IsEmpty());

  // No band of bytes can be met without a tolerance, and the plan must not claim so.
  const Plan exact = make_plan(snapshot, {.tolerance = 0});
  for (const GoalOutcome& goal : exact.goals) {
    const bool counted = goal.goal != Goal::kDisk && !resource_of(goal.goal);
    EXPECT_EQ(goal.after.out_of_band == 0, counted) << name_of(goal.goal);
    EXPECT_LE(goal.after.worst, 0.0101) << name_of(goal.goal);
  }
}

}  // namespace
}  // namespace weir::balancer::testing
