// The balancer's side of running a plan, and that it agrees with an executor on which are void.

#include <gmock/gmock.h>

#include "connectors/balancer/executor/approval.h"
#include "policy_rig.h"

namespace weir::balancer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void snoozes(PolicySettings& settings) { settings.snooze = 10min; }

void rule(Balancer& b, PlanState state) {
  b.input.decision = make_decision(b.last->publication, state, b.input.now_ms);
}

void execute(Balancer& b, RunState state) {
  b.input.execution = {
      .label = label_for(*b.last, b.input.now_ms), .state = state, .updated_at_ms = b.input.now_ms};
}

void execute_by_hand(Balancer& b, RunState state) {
  execute(b, state);
  b.input.execution->label = {
      .id = "cli", .plan_id = b.last->plan.id, .started_at_ms = b.input.now_ms};
}

TEST(ClosedLoop, APlanThatEndedUnfinishedIsReplacedOnlyAfterTheSnooze) {
  const std::pair<const char*, std::function<void(Balancer&)>> endings[] = {
      {"was rejected", [](Balancer& b) { rule(b, PlanState::kRejected); }},
      {"is void", [](Balancer& b) { rule(b, PlanState::kVoid); }},
      {"was cancelled", [](Balancer& b) { execute(b, RunState::kCancelled); }},
      {"was cancelled", [](Balancer& b) { execute_by_hand(b, RunState::kCancelled); }},
      {"has been run", [](Balancer& b) {
         b.partition_of(b.a_move()).replicas = b.a_move().replicas;
         execute(b, RunState::kDone);
       }}};
  for (const auto& [words, end] : endings) {
    SCOPED_TRACE(words);
    Balancer b(skewed(), snoozes);
    b.round();
    end(b);
    b.rounds(4);
    b.restart();
    EXPECT_EQ(b.rounds(5), Phase::kWaiting);
    EXPECT_THAT(b.decision.why, AllOf(HasSubstr(words), HasSubstr("snoozeMs")));
    EXPECT_EQ(b.published, 1);
    EXPECT_EQ(b.rounds(30), Phase::kStanding);
    EXPECT_EQ(b.published, 2);
  }
}

TEST(ClosedLoop, TheSnoozeHoldsBackNeitherAMarkNorAWithdrawal) {
  for (const bool marked : {true, false}) {
    Balancer b(skewed(), snoozes);
    b.round();
    rule(b, PlanState::kRejected);
    if (marked) b.input.marks = {{.broker = BrokerId{1}}};
    if (!marked) b.cluster = level();
    EXPECT_EQ(b.round(), marked ? Phase::kStanding : Phase::kBalanced);
    EXPECT_EQ(b.published, 2);
  }
}

TEST(ClosedLoop, AnApprovedOrClaimedPlanStands) {
  for (const PlanState state : {PlanState::kApproved, PlanState::kRunning}) {
    Balancer b(skewed());
    b.round();
    rule(b, state);
    EXPECT_EQ(b.rounds(30), Phase::kStanding);
    EXPECT_EQ(b.published, 1);
  }
}

TEST(ClosedLoop, NothingIsPublishedDuringAnExecutionAndOneEmptyPlanAfterIt) {
  for (const auto& run : {execute, execute_by_hand}) {
    Balancer b(skewed(), snoozes);
    b.round();
    run(b, RunState::kRunning);
    const Snapshot after = apply_plan(b.cluster, b.last->plan.entries);
    std::ranges::reverse(b.partition_of(b.a_move()).replicas);  // Otherwise this makes it void.
    EXPECT_EQ(b.round(25h), Phase::kRunning);
    b.restart();
    EXPECT_EQ(b.rounds(3), Phase::kRunning);

    b.input.execution->state = RunState::kDone;  // By a clock that is a day behind.
    EXPECT_EQ(b.wait(2min), Phase::kWaiting) << "it judged a round from the middle of the run";
    EXPECT_EQ(b.published, 1);
    b.cluster = after;
    EXPECT_EQ(b.rounds(30), Phase::kBalanced);
    EXPECT_EQ(b.published, 2);
    EXPECT_THAT(b.last->plan.entries, IsEmpty());
  }
}

TEST(ClosedLoop, SomeoneElsesExecutionHoldsBackTheFirstPlanUntilItEnds) {
  Balancer b(skewed());
  b.input.execution = Progress{.label = {.id = "cli", .plan_id = "other"}};
  EXPECT_EQ(b.rounds(3), Phase::kRunning);
  b.input.execution->state = RunState::kDone;
  b.input.execution->updated_at_ms = b.input.now_ms + Millis{24h}.count();
  EXPECT_EQ(b.rounds(2), Phase::kStanding) << "it waited for a clock that is ahead";
}

TEST(ClosedLoop, RunningAPlanMarksOnlyTheBrokersOfItsSettings) {
  Balancer b(level(), [](PolicySettings& s) {
    s.heal_after = 1ms;
    s.options.goals.emplace();
    s.options.remove_brokers = {BrokerId{2}};
  });
  b.set_alive(4, false);
  b.input.execution = Progress{};  // Until the broker has been down for long enough.
  b.round();
  b.input.execution.reset();
  b.input.marks = {{BrokerId{6}, MarkKind::kRemoved}, {BrokerId{1}, MarkKind::kDemoted}};
  ASSERT_EQ(b.round(), Phase::kStanding);
  EXPECT_THAT(b.last->plan.options.remove_brokers,
              ElementsAre(BrokerId{2}, BrokerId{4}, BrokerId{6}));
  const auto [removed, demoted, dirs] = brokers_to_mark(b.last->plan, b.last->publication);
  EXPECT_THAT(removed, ElementsAre(BrokerId{2}));
  EXPECT_THAT(demoted, IsEmpty());
  EXPECT_EQ(why_invalid(*b.last, b.cluster, b.input.marks), "");
}

TEST(ClosedLoop, AnExecutorFindsVoidWhatTheBalancerReplaces) {
  const struct {
    const char* invalid_reason;
    std::function<void(Balancer&)> happen;
  } cases[] = {
      {"", [](Balancer&) {}},
      {"", [](Balancer& b) { b.cluster.topics[0].partitions[0].size_bytes = 9 * kGB; }},
      {"", [](Balancer& b) { b.input.marks.push_back({.broker = BrokerId{9}}); }},
      {"", [](Balancer& b) { b.input.marks.push_back({.broker = BrokerId{3}}); }},
      {"demoted brokers", [](Balancer& b) { b.input.marks.push_back({BrokerId{2}}); }},
      {"demoted brokers", [](Balancer& b) { b.input.marks.clear(); }},
      {"live brokers", [](Balancer& b) { b.set_alive(6, false); }},
      {"deleted", [](Balancer& b) { b.cluster.topics[0].name = "u"; }},
      {"already", [](Balancer& b) { b.run_plan(); }},
      {"otherwise", [](Balancer& b) { std::ranges::reverse(b.partition_of(b.a_move()).replicas); }},
      {"planTtlMs", [](Balancer& b) { b.input.now_ms += Millis{2h}.count(); }}};
  for (const auto& [invalid_reason, happen] : cases) {
    SCOPED_TRACE(invalid_reason);
    Balancer b(skewed(), [](PolicySettings& s) {
      s.plan_ttl = 2h;
      s.options.demote_brokers = {BrokerId{3}};
    });
    b.input.marks = {{.broker = BrokerId{1}}};
    b.round();
    ApprovalContext approval{.plan = b.last};
    happen(b);
    b.rounds(30);
    approval.now_ms = b.input.now_ms;
    approval.invalid_reason = why_invalid(*approval.plan, b.cluster, b.input.marks);
    const bool stands = std::string_view(invalid_reason).empty();
    EXPECT_EQ(plan_status(approval).state,
              stands ? PlanState::kAwaitingApproval : PlanState::kVoid);
    EXPECT_THAT(plan_status(approval).why, HasSubstr(invalid_reason));
    EXPECT_EQ(b.published, stands ? 1 : 2);
  }
}

TEST(ClosedLoop, ANewPinVoidsThePlanAndOneThatCannotBeKeptIsNeverBalanced) {
  Balancer b(skewed());
  ASSERT_EQ(b.round(), Phase::kStanding);
  const BrokerList allowed = ids({1, 2, 3});
  b.input.pins = {{.topic = "t", .brokers = {allowed.begin(), allowed.end()}}};
  EXPECT_EQ(why_invalid(*b.last, b.cluster, {}, b.input.pins), "the pins have changed");
  ASSERT_EQ(b.round(), Phase::kStanding);
  EXPECT_EQ(b.published, 2);
  EXPECT_EQ(why_invalid(*b.last, b.cluster, {}, b.input.pins), "");
  b.run_plan();
  EXPECT_EQ(b.rounds(5), Phase::kBalanced);
  for (const Partition& partition : b.cluster.topics[0].partitions) {
    EXPECT_THAT(partition.replicas, testing::IsSubsetOf(allowed));
  }

  b.input.pins[0].leader_racks = {"nowhere"};
  EXPECT_EQ(b.rounds(5), Phase::kNoUsefulPlan);
  EXPECT_THAT(b.decision.why, testing::HasSubstr("leader-pin: 120 partitions"));
}

}  // namespace
}  // namespace weir::balancer
