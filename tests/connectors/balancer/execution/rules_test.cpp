#include "connectors/balancer/execution/execution_keys.h"
#include "tests/connectors/balancer/execution/simulated_cluster.h"
#include "weir/errors.h"

namespace weir::balancer::simulation {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Lists = std::vector<std::vector<int>>;

struct Row {
  const char* name;
  const char* racks;
  std::vector<int> from;
  std::vector<int> to;
  std::vector<int> dead;
  Lists steps;
};

TEST(ExecutionKeys, HaveTheDefaultsOfTheCode) {
  EXPECT_EQ(read_execution_settings(Settings()), ExecutionSettings{});
}

class Steps : public SimulatedCluster, public ::testing::WithParamInterface<Row> {};

TEST_P(Steps, AddOneReplicaAtATimeAndEndWithThePreferredLeader) {
  const Row& row = GetParam();
  brokers(row.racks);
  move("t", row.from, row.to);
  for (const BrokerId id : ids(row.dead)) world.set_alive(id, false);
  if (row.from.size() != row.to.size()) plan.options.replication_factor = row.to.size();
  begin();
  ASSERT_TRUE(world.finish());
  std::vector<BrokerList> steps;
  for (const auto& step : row.steps) steps.push_back(ids(step));
  EXPECT_EQ(lists_sent(), steps);
  EXPECT_EQ(at("t").leader, BrokerId{row.to.front()});
  EXPECT_EQ(world.progress.done, 1);
}

INSTANTIATE_TEST_SUITE_P(
    Executor, Steps,
    ::testing::Values(
        Row{"NoBrokerTwiceOnTheWay", "----", {1, 2, 3}, {1, 4, 2}, {}, {{1, 4, 2}}},
        Row{"LeaderThatStaysGivesWay", "---", {1, 2}, {3, 1}, {}, {{3, 1}}},
        Row{"Reorder", "---", {1, 2, 3}, {3, 1, 2}, {}, {{3, 1, 2}}},
        Row{"LeaderLeavesLast",
            "------",
            {1, 2, 3},
            {4, 5, 6},
            {},
            {{4, 3, 1}, {4, 5, 1}, {4, 5, 6}}},
        Row{"RacksKeptOnTheWay", "abcabc", {1, 2, 3}, {4, 5, 3}, {}, {{5, 3, 1}, {4, 5, 3}}},
        Row{"NoDeadReplicaStays", "-----", {1, 2, 3}, {4, 5, 3}, {1, 2}, {{4, 3}, {4, 5, 3}}},
        Row{"FactorRises", "---", {1}, {1, 2, 3}, {}, {{1, 2}, {1, 2, 3}}},
        Row{"FactorFalls", "-----", {1, 2, 3}, {4, 5}, {}, {{4, 3, 1}, {4, 5, 1}, {4, 5}}}),
    [](const auto& row) { return row.param.name; });

using Executor = SimulatedCluster;

TEST_F(Executor, RefusesWhatTheVerifierRefusesAndAnotherClustersPlan) {
  move("t", {1, 2}, {1, 3});
  const struct {
    PlanEntry entry;
    const char* cluster;
    const char* breach;
  } cases[] = {{{"t", 0, ids({3, 3})}, "", "twice"},
               {{"t", 0, ids({1, 9})}, "", "no broker 9"},
               {{"t", 0, ids({1, 2, 3})}, "", "--replication-factor 3"},
               {{"t", 0, ids({1, 3}), ids({1, 4})}, "", "planned from [1,4]"},
               {{"u", 0, ids({1, 3})}, "", "no such topic"},
               {{"t", 0, ids({1, 3})}, "prod", "is for cluster prod"}};
  for (const auto& c : cases) {
    const Prepared prepared = world.prepare({.entries = {c.entry}, .cluster = c.cluster});
    ASSERT_EQ(prepared.breaches.size(), 1) << c.breach;
    EXPECT_THAT(prepared.breaches[0].message, HasSubstr(c.breach));
  }
}

TEST_F(Executor, EstimatesTheTimeAndLeavesOutWhatIsDone) {
  move("t", {1, 2}, {1, 3}, 500 * kMiB);
  move("t", {2, 1}, {2, 3}, 500 * kMiB).write_rate = 60 * kMiB;
  move("t", {1, 2}, {1, 2});
  const Prepared prepared = world.prepare(plan);
  EXPECT_EQ(prepared.plan.entries.size(), 2);
  EXPECT_EQ(prepared.duration, 20s);
  EXPECT_THAT(prepared.warnings, ElementsAre(HasSubstr("t-1 takes 60")));
}

TEST_F(Executor, KeepsSlotsFullAndCountsDown) {
  for (int i = 0; i < 8; ++i) move("t", {1 + i % 4}, {5}, (i + 1) * 100 * kMiB);
  settings.concurrency = 3;
  begin();
  until_sent(3);
  world.run_for(20s);
  EXPECT_EQ(world.progress.moving, 3);
  EXPECT_EQ(world.progress.bytes_total, 3600 * kMiB);
  EXPECT_NEAR(static_cast<double>(world.progress.bytes_copied), 1000.0 * kMiB, 60.0 * kMiB);
  EXPECT_NEAR(static_cast<double>(world.progress.time_left_ms.value()), 52'000, 1'500);
  ASSERT_TRUE(world.finish(55s));
}

TEST_F(Executor, ThrottlesBothSidesAndRestoresWhatOthersSet) {
  move("a", {1, 2}, {2, 3}, kGiB);
  move("b", {4, 2}, {2, 3}, 4 * kGiB);
  broker(2).settings = {{std::string(kLeaderRate), "50000000"}};
  kafka.topics["a"].settings = {{std::string(kLeaderReplicas), "7:1, 0:2"}};
  kafka.topics["b"].settings = {{std::string(kFollowerReplicas), "*"}};
  begin();
  until_sent(2);
  const OwnSettings rates{{std::string(kFollowerRate), "52428800"},
                          {std::string(kLeaderRate), "52428800"}};
  for (const int id : {1, 2, 3, 4}) EXPECT_EQ(broker(id).settings, rates);
  EXPECT_THAT(broker(5).settings, IsEmpty());
  EXPECT_EQ(kafka.topics["a"].settings[std::string(kLeaderReplicas)], "7:1,0:2,0:1");
  EXPECT_EQ(kafka.topics["a"].settings[std::string(kFollowerReplicas)], "0:3");

  ASSERT_TRUE(world.run_until([&] { return world.progress.done == 1; }));
  world.run_for(5s);
  EXPECT_THAT(broker(1).settings, IsEmpty());
  EXPECT_EQ(broker(3).settings, rates) << "its other move still runs";
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(broker(2).settings, (OwnSettings{{std::string(kLeaderRate), "50000000"}}));
  EXPECT_EQ(kafka.topics["a"].settings, (OwnSettings{{std::string(kLeaderReplicas), "7:1, 0:2"}}));
  EXPECT_EQ(kafka.topics["b"].settings, (OwnSettings{{std::string(kFollowerReplicas), "*"}}));
}

TEST_F(Executor, MovesNothingThatItMayNotThrottle) {
  move("t", {1, 2}, {2, 3});
  world.faults.refuse_settings = true;
  begin();
  ASSERT_TRUE(world.finish(1min));
  EXPECT_THAT(world.reassignments, IsEmpty());
  EXPECT_THAT(notices(), ElementsAre(HasSubstr("throttle cannot be set: CLUSTER_AUTH")));
  EXPECT_THAT(world.progress.throttles_left, IsEmpty());
}

TEST_F(Executor, TheNextExecutionRestoresTheRatesOfABrokerThatWasDown) {
  move("t", {2, 1}, {2, 3});
  begin();
  until_sent();
  world.set_alive(BrokerId{1}, false);
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(world.progress.throttles_left, ids({1}));

  world.set_alive(BrokerId{1}, true);
  begin_execution(world.store(), world.prepare({.entries = {{"t", 0, ids({3, 2})}}}).plan);
  EXPECT_FALSE(world.execution().state.throttles.empty());
  world.hand_over();
  while (!world.plan_executor().step().progress.ended()) world.pass(1s);
  EXPECT_THAT(broker(1).settings, IsEmpty());
}

TEST_F(Executor, AnArrivalGoesWhereThereIsRoomAtThePeak) {
  brokers("----", 2);
  move("t", {1}, {3}, 10 * kGiB);
  move("t", {2}, {3}, 10 * kGiB);
  begin();
  world.fill_disk(BrokerId{3}, "/d1", 45 * kGiB);  // Kafka's choice, as it has no more logs.
  world.fill_disk(BrokerId{3}, "/d2", 25 * kGiB);
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t").logs.at(BrokerId{3}).dir, "/d2");
  EXPECT_THAT(notices(),
              ElementsAre(AllOf(HasSubstr("t-1 was skipped"), HasSubstr("limit of 85"))));
}

TEST_F(Executor, AnArrivalInAnyDirectoryLeavesRoomForOneThatNamesIt) {
  brokers("---", 2);
  kafka.add_partition("small", ids({3}), kMiB);
  world.fill_disk(BrokerId{3}, "/d2", kGiB);
  move("t", {1}, {3}, 30 * kGiB);
  move("t", {2}, {3}, 30 * kGiB);
  plan.entries[1].log_dirs = {"/d1"};
  begin();
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(world.progress.done, 2);
}

TEST_F(Executor, WaitsForTheSpaceThatAnEarlierEntryFrees) {
  move("t", {2}, {3}, 50 * kGiB);
  move("t", {1}, {2}, 50 * kGiB);
  begin();
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(world.progress.done, 2);
  EXPECT_THAT(notices(), IsEmpty());
}

TEST_F(Executor, MovesBetweenDirectoriesAndBack) {
  brokers("---", 2);
  move("t", {1, 2}, {1, 3});
  plan.entries[0].log_dirs = {"/d2", "/d2"};
  begin();
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t").logs.at(BrokerId{1}).dir, "/d2");
  EXPECT_EQ(at("t").logs.at(BrokerId{3}).dir, "/d2");
  EXPECT_GE(kafka.now, 40s) << "both copies are throttled";
  world.begin(world.prepare_rollback());
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t").replicas, ids({1, 2}));
  EXPECT_EQ(at("t").logs.at(BrokerId{1}).dir, "/d1");
}

TEST_F(Executor, SkipsWhatChangedAndLeavesOthersMovesAlone) {
  for (const char* topic : {"a", "b", "c", "d", "e"}) move(topic, {1, 2}, {1, 3});
  settings.concurrency = 1;
  begin();
  until_sent();
  world.delete_topic("b");
  world.delete_topic("c");
  kafka.add_partition("c", ids({1, 2}), kGiB);
  world.set_lagging(BrokerId{6}, true);
  world.other(ReplicaChange{{"d", 0}, ids({1, 6})});
  ASSERT_TRUE(world.finish());
  EXPECT_THAT(notices(), ElementsAre("b-0 was skipped: its topic was deleted",
                                     "c-0 was skipped: its topic was deleted and made again",
                                     "d-0 was skipped: another tool is moving it to [1,6]"));
  EXPECT_EQ(world.progress.done, 2);
  EXPECT_TRUE(at("d").moving());
}

TEST_F(Executor, HoldsABrokerAtMinIsrButReplacesDeadReplicasFirst) {
  move("t", {1, 2}, {1, 3});
  move("t", {4, 5}, {4, 3});
  kafka.add_partition("t", ids({1, 3}), 0);
  kafka.topics["t"].min_isr = 1;
  world.set_alive(BrokerId{5}, false);
  kafka.find({"t", 2})->write_rate = 2 * kGiB;  // So that broker 3 never catches up.
  kafka.find({"t", 2})->size = kGiB;
  world.set_lagging(BrokerId{3}, true);
  world.set_lagging(BrokerId{3}, false);
  begin();
  until_stalled();
  EXPECT_THAT(lists_sent(), ElementsAre(ids({4, 3})));
  EXPECT_THAT(world.progress.stalls,
              ElementsAre(HasSubstr("t-0 cannot start: nothing new starts "
                                    "on broker 3 while its replica of t-2")));
  world.ask({.ignore_min_isr = true});
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(world.progress.done, 2);
}

TEST_F(Executor, ADeadReplicaGoesBeforeEarlierEntries) {
  move("t", {1, 2}, {1, 3});
  move("t", {4, 5}, {4, 3});
  world.set_alive(BrokerId{5}, false);
  settings.concurrency = 1;
  begin();
  ASSERT_TRUE(world.finish());
  EXPECT_THAT(lists_sent(), ElementsAre(ids({4, 3}), ids({1, 3})));
}

TEST_F(SimulatedCluster, ABrokerThatGoesDownIsNamedAlsoIfTheMoveHadStalled) {
  move("t", {1, 2}, {3, 2});
  begin();
  until_sent();
  world.set_lagging(BrokerId{2}, true);
  until_stalled();
  world.set_alive(BrokerId{2}, false);
  world.run_for(5min);
  EXPECT_THAT(notices(),
              ElementsAre(HasSubstr("broker 2 is out of sync"), HasSubstr("broker 2 is down")));
}

struct Stall {
  const char* name;
  int dead;
  int lagging;
  std::int64_t write_rate;
  const char* cause;
};

class Stalls : public SimulatedCluster, public ::testing::WithParamInterface<Stall> {};

TEST_P(Stalls, AreNamedStartNothingNewAndCanBeCancelled) {
  const Stall& stall = GetParam();
  SimPartition& partition = move("t", {1, 2}, {2, 3});
  partition.write_rate = stall.write_rate;
  partition.grows = true;
  for (int i = 0; i < 20; ++i) move("u", {4}, {5});
  settings.concurrency = 1;
  begin();
  until_sent();
  if (stall.dead > 0) world.set_alive(BrokerId{stall.dead}, false);
  if (stall.lagging > 0) world.set_lagging(BrokerId{stall.lagging}, true);
  world.ask({.ignore_min_isr = true});
  until_stalled();
  EXPECT_THAT(world.progress.stalls,
              ElementsAre(AllOf(HasSubstr("t-0 has stalled"), HasSubstr(stall.cause))));
  const std::size_t sent = world.reassignments.size();
  world.run_for(1min);
  EXPECT_EQ(world.reassignments.size(), sent);

  world.ask({.cancel = true});
  ASSERT_TRUE(world.finish(1min));
  EXPECT_EQ(world.progress.state, RunState::kCancelled);
  EXPECT_EQ(at("t").replicas, ids({1, 2}));
}

INSTANTIATE_TEST_SUITE_P(Executor, Stalls,
                         ::testing::Values(Stall{"TargetDown", 3, 0, 0, "broker 3 is down"},
                                           Stall{"StayerDown", 2, 0, 0, "broker 2 is down"},
                                           Stall{"TargetIdle", 0, 3, 0, "broker 3 copies nothing"},
                                           Stall{"StayerLags", 0, 2, 0, "broker 2 is out of sync"},
                                           Stall{"MoreWritesThanTheWireTakes", 0, 0, 1100 * kMiB,
                                                 "written to as fast as it is copied"}),
                         [](const auto& stall) { return stall.param.name; });

TEST_F(Executor, ItsOwnNewReplicaHoldsNothingBackWhileABrokerLagsBehindTheController) {
  for (int i = 0; i < 2; ++i) move("t", {1}, {2});
  settings.concurrency = 1;
  begin();
  until_sent();
  world.faults.distort = [](Observation& seen) {
    Partition& partition = seen.snapshot.topics.at(0).partitions.at(0);
    partition.adding.clear();
    partition.removing.clear();
  };
  world.run_for(2s);
  EXPECT_THAT(notices(), IsEmpty());
}

TEST_F(Executor, AHigherThrottleAppliesToRunningMoves) {
  move("t", {1}, {2}, 2 * kGiB);
  begin();
  until_sent();
  world.ask({.throttle = 200 * kMiB});
  ASSERT_TRUE(world.finish(15s));
  EXPECT_EQ(world.progress.throttle, 200 * kMiB);
}

TEST_F(Executor, ACancelTakesAHalfDoneEntryBack) {
  move("t", {1, 2, 3}, {5, 4, 3});
  begin();
  until_sent(2);
  world.ask({.cancel = true});
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t").replicas, ids({1, 2, 3}));
  EXPECT_EQ(at("t").leader, BrokerId{1});
  EXPECT_EQ(world.progress.cancelled, 1);
}

TEST_F(Executor, ACancelWaitsWhileOnlyTheNewReplicaHasTheData) {
  move("t", {1, 2}, {2, 3});
  kafka.topics["t"].unclean = true;
  begin();
  until_sent();
  world.set_alive(BrokerId{2}, false);
  world.run_for(30s);
  world.set_alive(BrokerId{1}, false);
  world.ask({.cancel = true});
  until_stalled();
  EXPECT_THAT(world.progress.stalls, ElementsAre(HasSubstr("data would be lost")));
  world.set_alive(BrokerId{1}, true);
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t").replicas, ids({1, 2}));
  EXPECT_FALSE(kafka.lost_data);
}

TEST_F(Executor, DoesNotFightAnotherToolsCancelButRestoresTheOrder) {
  move("t", {1, 2, 3}, {4, 3, 2});
  begin();
  until_sent();
  world.other(ReplicaChange{{"t", 0}});
  EXPECT_EQ(at("t").replicas, ids({3, 2, 1}));
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t").replicas, ids({1, 2, 3}));
  EXPECT_THAT(notices(), ElementsAre(HasSubstr("another tool cancelled its move")));
}

TEST_F(Executor, ReportsALeaderThatDoesNotFollow) {
  move("t", {1, 2, 3}, {2, 1, 3});
  begin();
  world.set_lagging(BrokerId{2}, true);
  ASSERT_TRUE(world.finish());
  EXPECT_THAT(notices(), ElementsAre("t-0 has its new list, but broker 2 did not become its "
                                     "leader: it is out of sync"));
  EXPECT_EQ(world.progress.skipped, 1);
}

TEST_F(Executor, ARollbackLeavesOutWhatChangedSince) {
  move("t", {1, 2}, {3, 2});
  move("t", {2, 1}, {3, 4});
  begin();
  ASSERT_TRUE(world.finish());
  world.other(ReplicaChange{{"t", 0}, ids({2, 3})});
  const Prepared back = world.prepare_rollback();
  EXPECT_THAT(back.warnings,
              ElementsAre(HasSubstr("t-0 is not rolled back: its replicas changed")));
  world.begin(back);
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t", 0).replicas, ids({2, 3}));
  EXPECT_EQ(at("t", 1).replicas, ids({2, 1}));
}

TEST_F(Executor, DoesNothingWithoutTheLease) {
  move("t", {1}, {2});
  begin();
  world.lease_held = false;
  EXPECT_THROW((void)world.plan_executor().step(), RetriableError);
  EXPECT_EQ(world.counts.operations, 0);
}

TEST_F(Executor, CanChangeTheThrottleAndStartNothing) {
  move("t", {1}, {2});
  move("t", {1}, {2});
  settings.concurrency = 1;
  begin();
  until_sent();
  world.hand_over();
  world.plan_executor().start_nothing();
  world.ask({.throttle = 500 * kMiB});
  world.run_for(10s);
  EXPECT_EQ(world.progress.done, 1);
  EXPECT_EQ(world.progress.waiting, 1);
}

TEST_F(Executor, ASuccessorWaitsForALateRequestUnlessItWasHandedOver) {
  for (const bool handed_over : {true, false}) {
    plan.entries.clear();
    move("t", {1}, {2}, 50 * kMiB);
    begin();
    until_sent(world.reassignments.size() + 1);
    world.faults.most_downtime = 0ms;
    handed_over ? world.hand_over() : world.crash();
    EXPECT_EQ(world.finish(9s), handed_over);
    ASSERT_TRUE(world.finish());
  }
}

}  // namespace
}  // namespace weir::balancer::simulation
