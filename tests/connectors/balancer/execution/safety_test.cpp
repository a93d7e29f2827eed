// What a run must not do to a cluster, whatever happens meanwhile.
#include <fstream>

#include "connectors/balancer/execution/intent.h"
#include "connectors/balancer/execution/lost_throttles.h"
#include "tests/connectors/balancer/execution/simulated_cluster.h"

namespace weir::balancer::simulation {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Op = SettingChange::Op;

class Minimum : public SimulatedCluster {
 protected:
  void cancel_once_in_sync(int arrival) {
    ASSERT_TRUE(world.run_until([&] { return has(at("t").isr, BrokerId{arrival}); }));
    world.ask({.cancel = true});
  }
  void start(const std::vector<int>& from, const std::vector<int>& to, int min_isr) {
    move("t", from, to);
    kafka.topics["t"].min_isr = min_isr;
    begin();
    until_sent();
  }
};

TEST_F(Minimum, ACancelKeepsTheArrivalThatWritesNeed) {
  start({1, 2}, {3, 2}, 2);
  world.set_alive(BrokerId{2}, false);
  cancel_once_in_sync(3);
  ASSERT_TRUE(world.finish(1min));
  EXPECT_EQ(at("t").replicas, ids({1, 3}));
  EXPECT_EQ(world.progress.state, RunState::kCancelled);
  EXPECT_THAT(notices(), ElementsAre("t-0 was left at [1,3]: going back to [1,2] would have taken "
                                     "it under min.insync.replicas"));

  world.set_alive(BrokerId{2}, true);
  ASSERT_TRUE(world.run_until([&] { return world.progress.throttles_left.empty(); }));
  world.begin(world.prepare_rollback());
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t").replicas, ids({1, 2}));
}

TEST_F(Minimum, ACancelDropsAnArrivalThatWritesCanSpare) {
  start({1, 2, 4}, {3, 2, 4}, 2);
  world.set_alive(BrokerId{2}, false);
  cancel_once_in_sync(3);
  ASSERT_TRUE(world.finish(1min));
  EXPECT_EQ(at("t").replicas, ids({1, 2, 4}));
}

TEST_F(Minimum, ACancelWaitsForALaggingReplicaRatherThanLeaveThePartitionShort) {
  start({1, 2, 4}, {3, 2, 4}, 2);
  world.set_alive(BrokerId{2}, false);
  world.set_lagging(BrokerId{4}, true);
  cancel_once_in_sync(3);
  until_stalled();
  EXPECT_THAT(world.progress.stalls, ElementsAre(HasSubstr("under min.insync.replicas")));
  world.set_lagging(BrokerId{4}, false);
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t").replicas, ids({1, 2, 4}));
}

TEST_F(Minimum, AMoveThatEndsJustBeforeItsNewTargetComesStaysDone) {
  start({1, 2}, {3, 2}, 2);
  world.set_alive(BrokerId{2}, false);
  ASSERT_TRUE(world.run_until([&] { return has(at("t").isr, BrokerId{3}); }));
  world.run_for(10s);  // Broker 3 leaves the follower throttle, which is a request too.
  world.ask({.cancel = true});
  world.faults.most_downtime = 0ms;
  for (int seen = 0; world.reassignments.size() < 2 && seen < 100; ++seen) {
    world.faults.crash_at = world.counts.operations + 2;  // The request after the next write.
    world.step();
  }
  ASSERT_EQ(lists_sent().back(), ids({1, 3}));
  ASSERT_TRUE(at("t").moving()) << "the request is held up";
  world.faults = {};
  world.set_alive(BrokerId{2}, true);
  world.pass(1s);
  ASSERT_EQ(at("t").replicas, ids({3, 2}));
  kafka.apply(world.reassignments.back(), Actor::kWeir);
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t").replicas, ids({3, 2}));
}

TEST_F(Minimum, OneThatIsUnknownIsNotTakenToBeOne) {
  move("t", {1, 2, 3}, {1});
  plan.options.replication_factor = 1;
  Observation seen = kafka.observe({.everything = true}, false);
  seen.snapshot.topics.at(0).min_isr.reset();
  EXPECT_THAT(prepare_execution(seen, plan, settings, 0).breaches,
              ElementsAre(Field(&Finding::message, HasSubstr("min.insync.replicas is unknown"))));

  begin();
  world.faults.distort = [](Observation& now) { now.snapshot.topics.at(0).min_isr.reset(); };
  until_stalled();
  EXPECT_THAT(world.reassignments, IsEmpty());
}

using Cancel = SimulatedCluster;

TEST_F(Cancel, OfAnAbandonedRunWaitsOnlyForTheRatesOfABrokerThatIsDown) {
  move("t", {1, 2}, {4, 3});
  move("t", {1, 2, 3}, {1, 4, 3});
  move("t", {4, 1, 2}, {4, 3, 2});
  settings.throttle = 10 << 10;
  begin();
  until_sent(3);
  world.faults.most_downtime = 0ms;
  world.crash();
  world.set_alive(BrokerId{3}, false);
  world.ask({.cancel = true, .leave_running = true});
  ASSERT_TRUE(world.finish(world.timing.restore_timeout + 2s));
  EXPECT_EQ(world.progress.cancelled, 3);
  EXPECT_EQ(world.progress.throttles_left, ids({3}));
}

TEST_F(Cancel, LetsACopyBetweenDirectoriesFinishAndStartsNoOther) {
  brokers("--", 2);
  move("t", {1}, {1});
  move("u", {1}, {1});
  plan.entries[0].log_dirs = {"/d2"};
  plan.entries[1].log_dirs = {"/d1"};
  settings.concurrency = 1;
  begin();
  ASSERT_TRUE(world.run_until([&] { return !at("t").future_logs.empty(); }));
  world.ask({.cancel = true});
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("t").logs.at(BrokerId{1}).dir, "/d2");
  EXPECT_EQ(at("u").logs.at(BrokerId{1}).dir, "/d2");
  EXPECT_THAT(notices(), ElementsAre(HasSubstr("t-0 first finishes its copy to /d2")));
}

using Marks = SimulatedCluster;

TEST_F(Marks, ARemovedBrokerGetsNoMoreReplicas) {
  move("a", {1, 2}, {1, 3});
  move("b", {1, 2}, {1, 3});
  move("c", {1, 2}, {1, 4});
  settings.concurrency = 1;
  begin();
  until_sent();
  world.mark(BrokerId{3}, MarkKind::kRemoved);
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("a").replicas, ids({1, 2}));
  EXPECT_EQ(at("b").replicas, ids({1, 2}));
  EXPECT_EQ(at("c").replicas, ids({1, 4}));
  EXPECT_THAT(notices(), AllOf(Contains("a-0 was skipped: broker 3 is marked as removed"),
                               Contains("b-0 was skipped: broker 3 is marked as removed")));
}

TEST_F(Marks, ANewPinStopsWhatWouldBreakIt) {
  brokers("aabbcc");
  move("pinned", {1, 3}, {1, 4});
  move("pinned", {1, 3}, {2, 3});
  move("led", {1, 3}, {3, 1});
  move("other", {1, 3}, {1, 4});
  begin();
  world.pin({.topic = "pinned", .brokers = testing::id_set({1, 2, 3})});
  world.pin({.topic = "led", .leader_racks = {"a"}});
  ASSERT_TRUE(world.finish());
  EXPECT_THAT(lists_sent(), ::testing::UnorderedElementsAre(ids({2, 3}), ids({1, 4})));
  EXPECT_THAT(notices(), Contains("pinned-0 was skipped: 'pinned' is pinned to brokers 1, 2, 3"));
  EXPECT_EQ(world.progress.skipped, 2);
}

TEST_F(Marks, ADemotedBrokerGetsReplicasButNoLeadership) {
  move("a", {1, 2}, {3, 2});
  move("b", {1, 2}, {1, 3});
  move("c", {1, 3}, {3, 1});
  begin();
  world.mark(BrokerId{3}, MarkKind::kDemoted);
  ASSERT_TRUE(world.finish());
  EXPECT_THAT(lists_sent(), ElementsAre(ids({1, 3})));
  EXPECT_EQ(world.progress.skipped, 2);
}

TEST_F(Marks, ADemotedBrokerStillReplacesAnOfflineReplica) {
  move("t", {2, 1}, {3, 1});
  world.set_alive(BrokerId{2}, false);
  world.pass(1min);
  begin();
  until_sent();
  world.mark(BrokerId{3}, MarkKind::kDemoted);
  ASSERT_TRUE(world.finish());
  EXPECT_THAT(at("t").isr, ::testing::UnorderedElementsAreArray(ids({1, 3})));
}

TEST_F(Marks, AnOfflineReplicaIsReplacedWithoutPuttingAMarkedBrokerFirst) {
  move("arrives", {2, 1}, {3, 1});
  move("stays", {2, 3}, {3, 4});
  world.set_alive(BrokerId{2}, false);
  world.pass(1min);
  begin();
  world.mark(BrokerId{3}, MarkKind::kDemoted);
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("arrives").replicas, ids({1, 3}));
  EXPECT_EQ(at("stays").replicas, ids({4, 3}));
  EXPECT_THAT(notices(), Contains("arrives-0 was left at [1,3]: broker 3 is marked as demoted"));
}

TEST_F(Marks, AHalfDoneEntryStopsWhereItIs) {
  move("t", {1, 2, 3}, {1, 4, 5});
  begin();
  until_sent(2);
  world.mark(BrokerId{5}, MarkKind::kRemoved);
  ASSERT_TRUE(world.finish());
  EXPECT_THAT(notices(), ElementsAre("t-0 was left at [1,4,3]: broker 5 is marked as removed"));
}

TEST_F(Marks, OnlyThoseThatThePlanKnewAreLetPassWhateverTheClocks) {
  move("a", {1}, {2});
  move("b", {1}, {3});
  mark_brokers(world.store(), "simulated", {BrokerId{2}}, MarkKind::kRemoved, std::nullopt, 5);
  Prepared prepared = world.prepare(plan);
  prepared.plan.known_marks = read_marks(world.store(), "simulated", 5);
  world.begin(prepared);
  mark_brokers(world.store(), "simulated", {BrokerId{3}}, MarkKind::kRemoved, std::nullopt, 4);
  ASSERT_TRUE(world.run_until([&] { return world.progress.ended(); }));
  EXPECT_THAT(lists_sent(), ElementsAre(ids({2})));
}

class Throttle : public SimulatedCluster {
 protected:
  void remove_lists() {
    for (const auto key : kTopicThrottleKeys) world.other({std::nullopt, "t", key, Op::kDelete});
  }
  [[nodiscard]] executing::View view() {
    seen_ = kafka.observe(
        {true, {}, {"t", "u"}, {BrokerId{1}, BrokerId{2}, BrokerId{3}, BrokerId{4}, BrokerId{5}}},
        false);
    return executing::View(seen_);
  }
  // The journal goes, and a new execution of nothing begins.
  void lose_the_state() {
    world.hand_over();
    for (const auto& [key, stored] : world.store().scan("")) {
      (void)world.store().put(key, std::nullopt, stored.revision);
    }
    world.pass(1s);
    const LostThrottles lost = executing::find_lost_throttles(view().observation);
    begin_execution(world.store(), world.prepare({}).plan, lost);
  }
  // The checker still watches the lost execution's moves and throttles.
  Progress run_on(int steps = 5) {
    for (int step = 0; step < steps; ++step, world.pass(1s)) (void)world.plan_executor().step();
    EXPECT_TRUE(world.execution().progress.ended());
    return world.execution().progress;
  }

 private:
  Observation seen_;
};

TEST_F(Throttle, ListsThatAreRemovedOnceArePutBackAndTheRunGoesOn) {
  for (int i = 0; i < 2; ++i) move("t", {1}, {2}, 4 * kGiB);
  settings.concurrency = 1;
  begin();
  until_sent();
  world.run_for(2s);
  remove_lists();
  world.run_for(1s);
  EXPECT_TRUE(kafka.quota({"t", 0}, BrokerId{2}, false));
  ASSERT_TRUE(world.finish(170s));
  EXPECT_THAT(notices(), ElementsAre(HasSubstr("replicas of topic t during a move")));
}

TEST_F(Throttle, NothingBeginsWhileListsAreRemovedAgainAndAgain) {
  for (const Millis period : {Millis{2s}, Millis{2min}}) {
    plan.entries.clear();
    move("t", {1}, {2}, 10 * kGiB);
    move("t", {1}, {2}, kMiB);
    settings.concurrency = 1;
    begin();
    const std::size_t sent = world.reassignments.size() + 1;
    until_sent(sent);
    world.run_for(2s);
    for (const Millis end = kafka.now + 20min; kafka.now < end; world.run_for(period)) {
      remove_lists();
    }
    EXPECT_EQ(world.reassignments.size(), sent);
    EXPECT_EQ(world.progress.done, 1);
    EXPECT_THAT(world.progress.stalls, ElementsAre(HasSubstr("someone keeps removing")));
    ASSERT_TRUE(world.finish(40s + 2 * period));
    EXPECT_EQ(world.progress.done, 2);
  }
}

TEST_F(Throttle, AListThatAnOldBrokerBeganWithACommaIsWrittenAgain) {
  move("t", {1}, {2});
  begin();
  until_sent();
  std::string& list = kafka.topics["t"].settings[std::string(kFollowerReplicas)];
  list = ",0:2";
  world.run_for(2s);
  EXPECT_EQ(kafka.topics["t"].settings[std::string(kFollowerReplicas)], "0:2");
}

TEST_F(Throttle, ThoseOfALostRunGoOnceItsMovesHaveEndedAndOthersStay) {
  move("t", {1, 2}, {3, 2}, 10 * kGiB);
  kafka.add_partition("u", ids({4, 5}), 0);
  const OwnSettings their_list{{std::string(kLeaderReplicas), "7:1"}};
  const OwnSettings their_rates{{std::string(kLeaderRate), "9"}, {std::string(kFollowerRate), "9"}};
  kafka.topics["t"].settings = kafka.topics["u"].settings = their_list;
  broker(4).settings = their_rates;
  begin();
  until_sent();
  lose_the_state();
  EXPECT_EQ(run_on().throttles_left, ids({1, 2, 3}));
  EXPECT_TRUE(kafka.quota({"t", 0}, BrokerId{3}, false)) << "its move still runs";

  world.pass(5min);
  EXPECT_THAT(run_on().throttles_left, IsEmpty());
  EXPECT_FALSE(at("t").moving());
  for (const int id : {1, 2, 3}) EXPECT_THAT(broker(id).settings, IsEmpty());
  EXPECT_EQ(broker(4).settings, their_rates);
  EXPECT_EQ(kafka.topics["t"].settings, their_list);
  EXPECT_EQ(kafka.topics["u"].settings, their_list);
}

TEST_F(Throttle, RatesThatAWholeTopicReliesOnAreNoLostRuns) {
  move("t", {1, 2}, {3, 2}, 10 * kGiB);
  kafka.add_partition("u", ids({4, 5}), 0);
  kafka.topics["u"].settings = {{std::string(kLeaderReplicas), "*"}};
  begin();
  until_sent();
  lose_the_state();
  EXPECT_THAT(world.execution().state.lost.rates, IsEmpty());
  EXPECT_EQ(world.execution().state.lost.items.size(), 2);
}

TEST_F(Throttle, ACopyThatIsLeftForHealingStaysThrottledUntilItEnds) {
  brokers("--", 2);
  move("t", {1}, {1}, 10 * kGiB);
  plan.entries[0].log_dirs = {"/d2"};
  const OwnSettings own{{std::string(kLogDirRate), "7"}};
  broker(1).settings = own;
  begin();
  world.pass(1s);
  (void)world.run_until([&] { return world.progress.bytes_copied > 0; });
  world.ask({.cancel = true, .leave_running = true});
  EXPECT_EQ(run_on(30).throttles_left, ids({1}));
  EXPECT_EQ(at("t").logs.at(BrokerId{1}).dir, "/d1");
  EXPECT_NE(broker(1).settings, own);

  world.pass(10min);
  EXPECT_THAT(run_on().throttles_left, IsEmpty());
  EXPECT_EQ(at("t").logs.at(BrokerId{1}).dir, "/d2");
  EXPECT_EQ(broker(1).settings, own);
}

TEST_F(Throttle, ThoseOfALostRunOnABrokerThatIsDownAreRemembered) {
  move("t", {2, 1}, {2, 3});
  begin();
  until_sent();
  world.pass(1min);
  world.set_alive(BrokerId{1}, false);
  lose_the_state();
  EXPECT_EQ(run_on().throttles_left, ids({1}));
  world.set_alive(BrokerId{1}, true);
  EXPECT_THAT(run_on().throttles_left, IsEmpty());
  EXPECT_THAT(broker(1).settings, IsEmpty());
}

using Intent = SimulatedCluster;

TEST_F(Intent, APinToOneRackIsCarriedOutByASuccessorAndWhatBreaksItIsUnmet) {
  brokers("abcaabb");
  move("pay", {1, 2, 3}, {1, 4, 5});
  plan.options.pins = {{.topic = "pay.*", .racks = {"a"}}, {.topic = "led", .leader_racks = {"a"}}};
  begin();
  world.hand_over();
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(at("pay").replicas, ids({1, 4, 5}));

  kafka.add_partition("payments", ids({1, 6}), 0);
  kafka.add_partition("led", ids({7, 1}), 0);
  const Snapshot now = kafka.observe({.everything = true}, false).snapshot;
  ExecutionPlan run = world.execution().plan;
  const auto says = [](const std::string& why) { return ::testing::Field(&UnmetIntent::why, why); };
  const auto holds = says("broker 6 holds 1 replica (payments-0) against a pin");
  EXPECT_THAT(
      unmet_intent(run, now),
      ElementsAre(holds,
                  says("broker 7 is the preferred leader of 1 partition (led-0) against a pin")));
  run.demote_brokers = {BrokerId{1}};
  EXPECT_THAT(unmet_intent(run, now),
              ElementsAre(::testing::Field(&UnmetIntent::broker, BrokerId{1}), holds));
}

TEST_F(Intent, IsUnmetByWhatABrokerStillHoldsOrLeads) {
  move("t", {1, 2}, {3, 2});
  move("t", {4, 2}, {2, 4});
  plan.options.demote_brokers = {BrokerId{4}};
  plan.options.remove_brokers = {BrokerId{5}};
  begin();
  ASSERT_TRUE(world.finish());
  Snapshot now;
  const auto unmet = [&] {
    std::vector<std::string> sentences;
    for (auto& item : unmet_intent(world.execution().plan, now)) sentences.push_back(item.why);
    return sentences;
  };
  now = kafka.observe({.everything = true}, false).snapshot;
  EXPECT_THAT(unmet(), IsEmpty());
  now.brokers.at(4).hidden_replicas = 2;
  EXPECT_THAT(unmet(), ElementsAre(HasSubstr("broker 5 still holds 2 replicas of topics that")));

  kafka.add_partition("new", ids({4, 1, 5}), 0);
  now = kafka.observe({.everything = true}, false).snapshot;
  EXPECT_THAT(unmet(), ElementsAre("broker 1 still holds 1 replica (new-0)",
                                   "broker 4 still leads 1 partition (new-0)",
                                   "broker 5 still holds 1 replica (new-0)"));
  at("new").leader = BrokerId{1};
  now = kafka.observe({.everything = true}, false).snapshot;
  EXPECT_THAT(unmet(), Contains(HasSubstr("broker 4 is still the preferred leader of 1")));
}

using Facts = SimulatedCluster;

TEST_F(Facts, HoldForEveryExecutorOfAnExecution) {
  move("t", {1}, {3});
  move("t", {2}, {3});
  plan.options.stated.capacity_bytes = 3 * kGiB;
  settings.concurrency = 1;
  begin();
  until_sent();
  world.hand_over();
  kafka.add_partition("filler", ids({3}), kGiB);
  ASSERT_TRUE(world.run_until([&] { return world.progress.ended(); }));
  EXPECT_THAT(notices(), ElementsAre(AllOf(HasSubstr("t-1 was skipped"), HasSubstr("limit"))));
}

using Upgrade = SimulatedCluster;

// The fixture is the state that version 0.1.0 stored at Ctrl-C, with its ids replaced.
TEST_F(Upgrade, APausedRunOfTheFirstReleaseGoesOn) {
  brokers("---", 2);
  move("orders", {1, 2}, {3, 2}, kMiB);
  move("orders", {2, 1}, {2, 3}, kMiB);
  settings = {.throttle = 1024, .concurrency = 1};
  begin();
  until_sent();
  world.hand_over();
  for (const auto& [key, stored] : world.store().scan("")) {
    (void)world.store().put(key, std::nullopt, stored.revision);
  }
  std::ifstream file(WEIR_FIXTURES "/formats/execution-paused-v1.tsv");
  for (std::string key, value; std::getline(file, key, '\t') && std::getline(file, value);) {
    (void)world.store().put(key, value, kAbsent);
  }
  ASSERT_EQ(world.execution().plan.known_marks, std::nullopt);
  world.ask({.throttle = kMiB});
  ASSERT_TRUE(world.finish());
  EXPECT_THAT(lists_sent(), ElementsAre(ids({3, 2}), ids({2, 3})));
  EXPECT_EQ(world.progress.done, 2);
  EXPECT_THAT(notices(), IsEmpty());
}

}  // namespace
}  // namespace weir::balancer::simulation
