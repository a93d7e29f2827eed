#include "connectors/balancer/publisher/policy.h"

#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "connectors/balancer/publisher/planning_input.h"
#include "policy_rig.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(Policy, PlansFromTheFirstRoundOnceItHasCaughtUp) {
  Balancer b(skewed());
  EXPECT_EQ(b.wait(1s), Phase::kNoMetrics);
  b.input.caught_up = false;
  EXPECT_EQ(b.round(), Phase::kCatchingUp);
  b.input.caught_up = true;
  EXPECT_EQ(b.wait(0s), Phase::kStanding);
  EXPECT_EQ(b.published, 1);
}

TEST(Policy, PlansNothingFromOldMetrics) {
  EXPECT_EQ(Balancer(level()).wait(60min), Phase::kNoMetrics);
  EXPECT_EQ(Balancer(level()).wait(61min), Phase::kStale);

  Balancer b(level());
  EXPECT_EQ(b.round(), Phase::kBalanced);
  EXPECT_EQ(b.wait(61min), Phase::kStale);
  b.input.marks = {{.broker = BrokerId{1}, .kind = MarkKind::kRemoved}};
  EXPECT_EQ(b.wait(1min), Phase::kStale);
  EXPECT_EQ(b.published, 0);
  EXPECT_EQ(b.round(), Phase::kStanding);
}

TEST(Policy, WaitsForTheTriggerRatherThanTheTolerance) {
  for (const auto& [growth, plans] : {std::pair{1.08, 0}, {1.2, 1}}) {
    Balancer b(level());
    for (Partition& partition : b.cluster.topics[0].partitions) {
      if (partition.index % 6 != 0) continue;  // Half of what brokers 1 and 2 hold.
      partition.size_bytes = static_cast<std::int64_t>(kGB * (1 + 3 * (growth - 1)));
    }
    b.rounds(3);
    EXPECT_EQ(b.published, plans) << growth;
  }
}

struct Fate {
  const char* event;
  std::function<void(Balancer&)> happen;
  Phase then;
  std::int64_t published;
};

const Fate kFates[] = {
    {"nothing", [](Balancer&) {}, Phase::kStanding, 1},
    {"a restart", [](Balancer& b) { b.restart(); }, Phase::kStanding, 1},
    {"sizes change", [](Balancer& b) { b.cluster.topics[0].partitions[0].size_bytes = 9 * kGB; },
     Phase::kStanding, 1},
    {"a move starts", [](Balancer& b) { b.start_a_move(); }, Phase::kRunning, 1},
    {"one entry is done",
     [](Balancer& b) { b.partition_of(b.a_move()).replicas = b.a_move().replicas; },
     Phase::kRunning, 1},
    {"it is run", [](Balancer& b) { b.run_plan(); }, Phase::kBalanced, 2},
    {"it is run while the host is down", [](Balancer& b) { b.run_plan(), b.restart(); },
     Phase::kBalanced, 2},
    {"another tool levels the cluster", [](Balancer& b) { b.cluster = level(); }, Phase::kBalanced,
     2},
    {"it expires", [](Balancer& b) { b.round(24h); }, Phase::kStanding, 2},
    {"it expires during a move", [](Balancer& b) { b.start_a_move(), b.round(24h); },
     Phase::kRunning, 1},
    {"a mark", [](Balancer& b) { b.input.marks = {{.broker = BrokerId{1}}}; }, Phase::kStanding, 2},
    {"a mark on no broker", [](Balancer& b) { b.input.marks = {{.broker = BrokerId{9}}}; },
     Phase::kStanding, 1},
    {"new settings", [](Balancer& b) { b.settings.options.max_disk = 0.7, b.restart(); },
     Phase::kStanding, 2},
    {"a from list is reordered",
     [](Balancer& b) { std::ranges::reverse(b.partition_of(b.a_move()).replicas); },
     Phase::kStanding, 2},
    {"its topic is made anew", [](Balancer& b) { b.cluster.topics[0].name = "u"; },
     Phase::kStanding, 2},
    {"a broker joins", [](Balancer& b) { b.cluster.brokers.push_back({.id = BrokerId{7}}); },
     Phase::kStanding, 2},
    {"the target of a move dies",
     [](Balancer& b) {
       b.start_a_move();
       b.set_alive(format_as(b.partition_of(b.a_move()).adding.front()), false);
     },
     Phase::kDegraded, 2},
};

TEST(Policy, PublishesAgainOnlyWhenThePlanIsDoneOrVoid) {
  for (const Fate& fate : kFates) {
    SCOPED_TRACE(fate.event);
    Balancer b(skewed());
    ASSERT_EQ(b.round(), Phase::kStanding);
    fate.happen(b);
    EXPECT_EQ(b.rounds(30), fate.then) << b.decision.why;
    EXPECT_EQ(b.published, fate.published);
    EXPECT_EQ(b.last->plan.entries.empty(),
              fate.then == Phase::kBalanced || fate.then == Phase::kDegraded);
  }
}

TEST(Policy, PlansAtMostOnceInTheInterval) {
  Balancer b(skewed());
  b.round();
  b.run_plan();
  EXPECT_EQ(b.round(59s), Phase::kWaiting);
  EXPECT_THAT(b.decision.why, HasSubstr("plan 1 is done"));
  EXPECT_EQ(b.wait(1s), Phase::kBalanced);
  EXPECT_EQ(b.published, 2);
  b.restart();
  b.rounds(3);
  EXPECT_EQ(b.published, 2) << "withdrawn twice";
}

TEST(Policy, SupersedesAPlanWhosePartsAreLost) {
  Balancer b(level());
  b.policy->set_published(nullptr, true);
  EXPECT_EQ(b.rounds(3), Phase::kBalanced);
  EXPECT_EQ(b.published, 1);
}

TEST(Policy, ARollingRestartCausesNoPlan) {
  for (const Snapshot& start : {level(), skewed()}) {
    Balancer b(start);
    const Phase before = b.round();
    const std::int64_t published = b.published;
    for (int id = 1; id <= 6; ++id) {
      b.set_alive(id, false);
      EXPECT_EQ(b.rounds(9), Phase::kSettling);
      b.restart();
      b.set_alive(id, true);
      EXPECT_EQ(b.rounds(9), Phase::kSettling);
    }
    EXPECT_EQ(b.rounds(20), before);
    EXPECT_EQ(b.published, published);
  }
}

TEST(Policy, HealsOnlyWhenAskedAndWhileFewBrokersAreDown) {
  const struct {
    std::optional<Millis> heal_after;
    int down;
    bool heals;
  } cases[] = {{std::nullopt, 1, false}, {30min, 1, true}, {30min, 2, true}, {30min, 3, false}};
  for (const auto& c : cases) {
    SCOPED_TRACE(testing::Message() << c.down << " down");
    Balancer b(level(), [&](PolicySettings& s) {
      s.heal_after = c.heal_after;
      s.options.goals.emplace();
    });
    b.round();
    for (int i = 0; i < c.down; ++i) b.set_alive(1 + 2 * i, false);
    b.rounds(30);
    EXPECT_EQ(b.published, 0);
    b.restart();
    b.round();
    ASSERT_EQ(b.published, c.heals ? 1 : 0);
    if (!c.heals) continue;
    EXPECT_EQ(std::ssize(b.last->plan.options.remove_brokers), c.down);
    b.run_plan();
    for (const Partition& partition : b.cluster.topics[0].partitions) {
      EXPECT_THAT(partition.replicas, testing::Not(testing::Contains(BrokerId{1})));
    }
    EXPECT_EQ(b.rounds(30), Phase::kBalanced);
    EXPECT_EQ(b.published, 2);
  }
}

TEST(Policy, NamesADeadBrokerAndBalancesNothingUntilItIsHealed) {
  Balancer b(skewed(), [](PolicySettings& s) { s.heal_after = 30min; });
  b.set_alive(1, false);
  EXPECT_EQ(b.rounds(13), Phase::kDegraded);
  EXPECT_THAT(b.decision.why, HasSubstr("broker 1 is down (for 12m 00s now) and holds 60 replicas: "
                                        "healing starts in 18m 00s"));
  EXPECT_EQ(b.published, 0);

  ASSERT_EQ(b.rounds(18), Phase::kStanding);
  EXPECT_EQ(b.last->plan.moves, 60) << "healing carries routine moves";
  b.run_plan();
  std::map<BrokerId, int> replicas;
  for (const Partition& partition : b.cluster.topics[0].partitions) {
    for (const BrokerId id : partition.replicas) ++replicas[id];
  }
  EXPECT_NEAR(replicas[BrokerId{5}], 30, 3);
  EXPECT_NEAR(replicas[BrokerId{6}], 30, 3);
  EXPECT_EQ(b.round(), Phase::kStanding);
  EXPECT_THAT(healed_by(*b.last), testing::IsEmpty());
}

TEST(Policy, SaysWhyADeadBrokerIsNotHealed) {
  const auto why = [](Snapshot cluster, std::optional<Millis> heal_after, const BrokerList& down) {
    Balancer b(std::move(cluster), [&](PolicySettings& s) { s.heal_after = heal_after; });
    for (const BrokerId id : down) b.set_alive(format_as(id), false);
    EXPECT_EQ(b.rounds(5), Phase::kDegraded);
    EXPECT_EQ(b.published, 0);
    return b.decision.why;
  };
  EXPECT_THAT(why(level(), {}, ids({1})), HasSubstr("`weir broker remove 1`"));
  EXPECT_THAT(why(level(), 1ms, ids({1, 3, 5})), HasSubstr("more than a third"));
  EXPECT_THAT(why(level(), {}, ids({1, 2})), HasSubstr("20 partitions are offline, such as t-0"));

  Snapshot lone = cluster_on(5);
  lone.topics[0].partitions[7].replicas = ids({6});
  EXPECT_THAT(why(lone, 1ms, ids({6})),
              AllOf(HasSubstr("t-7 is offline"), HasSubstr("no replica is alive")));

  Snapshot lost = level();
  lost.topics[0].partitions[0].offline = ids({1, 2});
  EXPECT_THAT(why(lost, {}, {}), HasSubstr("broker 2 has 1 replica on a failed disk"));

  Snapshot leaderless = level();
  for (Partition& partition : leaderless.topics[0].partitions) {
    partition.isr = partition.replicas;
    if (partition.index != 3) partition.leader = partition.replicas.front();
  }
  EXPECT_THAT(why(leaderless, {}, {}), HasSubstr("t-3 is offline"));
}

TEST(Policy, FollowsMarksWhileABrokerIsDown) {
  Balancer b(skewed());
  b.set_alive(1, false);
  b.input.marks = {{.broker = BrokerId{3}, .kind = MarkKind::kDemoted}};
  ASSERT_EQ(b.round(), Phase::kStanding);
  EXPECT_EQ(b.last->plan.moves, 0);
  EXPECT_THAT(b.decision.why, HasSubstr("broker 1 is down"));
}

TEST(Policy, DoesNotHealFromMetricsThatStopped) {
  Balancer b(level(), [](PolicySettings& s) { s.heal_after = 30min, s.options.goals.emplace(); });
  b.set_alive(1, false);
  b.round();
  b.wait(45min);
  EXPECT_EQ(b.published, 0);
}

// Every plan is run at once, so that no standing plan hides a repeat.
std::int64_t plans_in_noisy_rounds(Balancer& b, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> noise(0.9, 1.1);
  const std::vector<Partition> steady = b.cluster.topics[0].partitions;
  std::int64_t plans = 0;
  for (int round = 0; round < 100; ++round) {
    for (Partition& partition : b.cluster.topics[0].partitions) {
      const auto size = static_cast<double>(*steady[partition.index].size_bytes);
      partition.size_bytes = static_cast<std::int64_t>(size * noise(random));
      partition.replica_size_bytes.clear();
    }
    if (b.round() != Phase::kStanding) continue;
    ++plans;
    b.run_plan();
  }
  return plans;
}

TEST(Policy, NoiseCausesAtMostOnePlanEvenWhereTheBandIsOutOfReach) {
  Snapshot giant = skewed();
  giant.topics[0].partitions[0].size_bytes = 90 * kGB;
  Snapshot dead = level();
  dead.brokers[0].alive = false;
  const std::pair<const char*, Snapshot> clusters[] = {{"level", level()},
                                                       {"skewed", skewed()},
                                                       {"a giant partition", giant},
                                                       {"dead broker", dead}};
  unsigned seed = 0;
  for (const auto& [name, cluster] : clusters) {
    Balancer b(cluster);
    EXPECT_LE(plans_in_noisy_rounds(b, ++seed), 1) << name << ", seed " << seed;
  }
}

TEST(Policy, ReachesTheTriggerInStepsUnderABudget) {
  Balancer b(skewed(), [](PolicySettings& s) { s.options.max_moves = 2; });
  for (int i = 0; i < 100 && b.round() == Phase::kStanding; ++i) b.run_plan();
  EXPECT_EQ(b.decision.phase, Phase::kBalanced) << b.decision.why;
  EXPECT_GT(b.published, 10);
}

TEST(Policy, WaitsForDepartedLogsToBeDeleted) {
  Balancer b(skewed());
  assume_capacity(b.cluster, 1000 * kGB);
  b.round();
  const std::vector<Broker> before = b.cluster.brokers;
  b.run_plan();
  const std::vector<Broker> after = b.cluster.brokers;
  std::copy_n(before.begin(), 4, b.cluster.brokers.begin());
  EXPECT_EQ(b.round(), Phase::kWaiting);
  b.cluster.brokers = after;
  EXPECT_EQ(b.round(), Phase::kBalanced);
  EXPECT_EQ(b.published, 2);
}

TEST(Policy, WaitsForABrokerThatStoppedReportingItsDisk) {
  Balancer b(level());
  assume_capacity(b.cluster, 1000 * kGB);
  EXPECT_EQ(b.round(), Phase::kBalanced);
  b.cluster.brokers[2] = {.id = BrokerId{3}};
  EXPECT_EQ(b.rounds(9), Phase::kSettling);
  EXPECT_THAT(b.decision.why, HasSubstr("broker 3"));
  EXPECT_NE(b.round(), Phase::kSettling);
}

TEST(PlanProgress, FollowsARunThatChangesOneReplicaAtATime) {
  const Plan plan{.entries = {{.topic = "t", .replicas = ids({4, 5, 3}), .from = ids({1, 2, 3})}},
                  .cluster = "c"};
  const struct {
    BrokerList replicas;
    bool begun, done, valid;
  } cases[] = {{ids({1, 2, 3}), false, false, true},   {ids({4, 2, 3}), true, false, true},
               {ids({4, 1, 2, 3}), true, false, true}, {ids({3, 4, 5}), true, false, true},
               {ids({4, 5, 3}), true, true, true},     {ids({3, 2, 1}), false, false, false},
               {ids({6, 2, 3}), false, false, false},  {ids({1, 2, 4}), false, false, false}};
  for (const auto& c : cases) {
    Snapshot cluster = level();
    cluster.topics[0].partitions[0].replicas = c.replicas;
    const PlanProgress progress = plan_progress(plan, cluster, {});
    EXPECT_EQ(std::tuple(progress.begun, progress.done, progress.void_because.empty()),
              std::tuple(c.begun, c.done, c.valid))
        << testing::PrintToString(c.replicas);
  }
}

TEST(PlanningInput, CountsOnlyLogsOnASharedVolume) {
  auto round = std::make_shared<Snapshot>(skewed());
  for (Broker& broker : round->brokers) {
    broker.capacity_bytes = 9000 * kGB;
    broker.free_bytes = 500 * kGB + format_as(broker.id);
  }
  EXPECT_EQ(planning_input(round, {}, {.on_one_machine = false}), round);
  const auto input = planning_input(round, {}, {.on_one_machine = true});
  EXPECT_EQ(*input->brokers[0].capacity_bytes - *input->brokers[0].free_bytes, 60 * kGB);
  EXPECT_EQ(input->brokers[5].capacity_bytes, input->brokers[5].free_bytes);

  round->brokers[0].free_bytes = 100 * kGB;
  EXPECT_EQ(planning_input(round, {}, {.on_one_machine = true}), round);
}

TEST(PlanningInput, IgnoresTrafficThatIsOnlyItsOwn) {
  auto round = std::make_shared<Snapshot>(level());
  round->topics.push_back(
      {.name = "weir-metrics", .partitions = {{.replicas = ids({1}), .rates = {900}}}});
  const PlanningContext context{.own_topics = {"weir-metrics"}};
  EXPECT_FALSE(planning_input(round, {}, context)->topics[1].partitions[0].rates[kNetworkIn]);

  BalancerSettings named;
  named.policy.options.goals = {goal_of(kNetworkIn)};
  EXPECT_EQ(planning_input(round, named, context), round);

  round->topics[0].partitions[0].rates[kNetworkIn] = 1e6;
  EXPECT_EQ(planning_input(round, {}, context), round);
}

TEST(PlanningInput, IgnoresTheNoiseOfAnIdleCluster) {
  auto round = std::make_shared<Snapshot>(level());
  round->topics[0].partitions[0].rates[kNetworkIn] = 300;
  EXPECT_FALSE(planning_input(round, {}, {})->topics[0].partitions[0].rates[kNetworkIn]);
  round->topics[0].partitions[0].rates[kNetworkIn] = 30'000;
  EXPECT_EQ(planning_input(round, {}, {}), round);
}

TEST(DirMarks, CauseAPlanThatStandsOnlyWhileTheyDo) {
  Snapshot cluster = level();
  for (Broker& broker : cluster.brokers) broker.log_dirs = {{"/a"}, {"/b"}};
  for (Partition& partition : cluster.topics[0].partitions) partition.log_dirs = {"/a", "/b"};
  Balancer balancer(cluster);
  ASSERT_EQ(balancer.rounds(12), Phase::kBalanced);
  const Mark mark{.broker = BrokerId{1}, .kind = MarkKind::kDirRemoved, .dir = "/b"};
  balancer.input.marks = {mark};
  ASSERT_EQ(balancer.round(), Phase::kStanding);
  EXPECT_EQ(balancer.last->publication.dirs_by_mark, (DirSet{{BrokerId{1}, "/b"}}));
  EXPECT_TRUE(brokers_to_mark(balancer.last->plan, balancer.last->publication).dirs.empty());

  Balancer barred(cluster,
                  [](PolicySettings& settings) { settings.options.topics_exclude = {"t"}; });
  barred.input.marks = {mark};
  EXPECT_EQ(barred.rounds(12), Phase::kNoUsefulPlan);

  balancer.input.marks.clear();
  EXPECT_EQ(balancer.round(), Phase::kBalanced);
  balancer.input.marks = {mark};
  ASSERT_EQ(balancer.round(), Phase::kStanding);
  balancer.run_plan();
  EXPECT_EQ(balancer.round(), Phase::kBalanced);

  balancer.input.marks[0].dir = "/c";
  (void)balancer.rounds(2);
  balancer.run_plan();
  EXPECT_EQ(balancer.rounds(2), Phase::kBalanced);
  EXPECT_THAT(balancer.decision.why, testing::HasSubstr("no log directory \"/c\""));
}

TEST(PlanningInput, GivesADownBrokerItsLastRack) {
  auto round = std::make_shared<Snapshot>(level());
  round->brokers[0].rack = "a";
  round->brokers[1].rack = "b";
  Liveness liveness = observe({}, availability_of(*round), 0);
  round->brokers[0] = {.id = BrokerId{1}, .alive = false};
  round->brokers[1].rack.clear();
  for (const std::int64_t now_ms : {1, 2})
    liveness = observe(liveness, availability_of(*round), now_ms);
  EXPECT_EQ(liveness.racks, (Racks{{BrokerId{1}, "a"}}));
  EXPECT_EQ(planning_input(round, {}, {.last_racks = liveness.racks})->brokers[0].rack, "a");

  round->cluster = "another";
  EXPECT_THAT(observe(liveness, availability_of(*round), 3).racks, testing::IsEmpty());
}

}  // namespace
}  // namespace weir::balancer
