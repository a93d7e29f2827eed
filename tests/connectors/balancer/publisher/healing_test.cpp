// What may hold back healing, and what may not, with a balancer and an executor in auto mode.

#include <gmock/gmock.h>

#include "connectors/balancer/executor/approval.h"
#include "policy_rig.h"

namespace weir::balancer {
namespace {

using enum PlanState;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Loop {
  Balancer b{skewed(), [](PolicySettings& s) { s.heal_after = 15min; }};
  ApprovalContext approval{.unattended = {ExecutorMode::kAuto}};

  Loop() { after(1); }

  void keep(const std::optional<PlanDecision>& decision) {
    if (decision) b.input.decision = approval.stored = decision;
  }

  // The state of the newest plan after that many rounds.
  PlanState after(int minutes) {
    while (minutes-- > 0) {
      b.input.execution = approval.execution;
      b.round();
      approval.now_ms = b.input.now_ms;
      approval.plan = b.last;
      keep(conclude(approval));
    }
    return plan_status(approval).state;
  }

  void reject_plan() { keep(reject(approval, b.published)); }

  void begin(RunState state) {
    keep(claim(approval).value());
    approval.execution = Progress{label_for(*b.last, approval.now_ms), state, approval.now_ms};
  }

  void finish_plan() {
    begin(RunState::kDone);
    b.run_plan();
    keep(conclude(approval));
  }

  // One move of the plan is under way. Returns its entry.
  PlanEntry stall() {
    const PlanEntry entry = b.a_move();
    begin(RunState::kStalled);
    b.start_a_move();
    Execution execution{.plan = {.label = approval.execution->label}};
    execution.plan.entries = {{{entry.topic, entry.partition}, entry.from, entry.replicas}};
    execution.plan.gone_brokers = b.last->plan.options.remove_brokers;
    execution.state.moves[0] = {.at = entry.from};
    b.input.stalled = std::make_shared<Execution>(execution);
    approval.stalled = true;
    return entry;
  }

  void end_cancel() {
    b.cluster = as_if_cancelled(b.cluster, *std::exchange(b.input.stalled, nullptr));
    approval.execution->state = RunState::kCancelled;
    approval.stalled = false;
  }
};

TEST(Healing, DoesNotWaitAfterARoutinePlanWasStoppedButTheNextRoutinePlanDoes) {
  for (const bool rejected : {true, false}) {
    Loop loop;
    if (rejected) loop.reject_plan();
    if (!rejected) loop.begin(RunState::kCancelled);
    EXPECT_EQ(loop.after(3), kAwaitingApproval);
    loop.b.set_alive(1, false);
    ASSERT_EQ(loop.after(16), kApproved);
    EXPECT_THAT(healed_by(*loop.b.last), ElementsAre(BrokerId{1}));
    loop.finish_plan();

    EXPECT_EQ(loop.after(3), kAwaitingApproval);
    EXPECT_THAT(plan_status(loop.approval).why, HasSubstr(rejected ? "rejected" : "cancelled"));
    loop.keep(approve(loop.approval, loop.b.published));
    loop.finish_plan();
    loop.b.set_alive(1, true);
    EXPECT_EQ(loop.after(12), kApproved);
  }
}

TEST(Healing, ThatWasStoppedWaitsUntilAnotherFailure) {
  for (const bool rejected : {true, false}) {
    Loop loop;
    loop.b.set_alive(1, false);
    ASSERT_EQ(loop.after(16), kApproved);
    if (rejected) loop.reject_plan();
    if (!rejected) loop.begin(RunState::kCancelled);
    EXPECT_EQ(loop.after(3), kAwaitingApproval);
    loop.keep(invalidate(loop.approval, "it fails verification"));
    EXPECT_EQ(loop.after(3), kAwaitingApproval);

    Loop second = loop;
    second.b.set_alive(3, false);
    EXPECT_EQ(second.after(16), kApproved);

    loop.b.set_alive(1, true);
    EXPECT_EQ(loop.after(12), kAwaitingApproval);
    loop.b.set_alive(1, false);
    EXPECT_EQ(loop.after(16), kApproved);
  }
}

TEST(Healing, WaitsLikeAnyPlanOnceTheStateIsLost) {
  Loop loop;
  loop.keep(first_decision(/*lost=*/true, loop.approval.now_ms));
  EXPECT_TRUE(held_for_lost_state(loop.approval));
  loop.reject_plan();
  loop.b.set_alive(1, false);
  EXPECT_EQ(loop.after(16), kAwaitingApproval);
  loop.keep(approve(loop.approval, loop.b.published));
  loop.finish_plan();
  EXPECT_EQ(loop.after(3), kApproved);
}

TEST(Healing, DisplacesAStalledRunAndStillFitsAfterTheCancel) {
  Loop loop;
  const PlanEntry moving = loop.stall();
  loop.b.set_alive(format_as(moving.from.back()), false);
  loop.after(15);
  EXPECT_EQ(loop.b.published, 1);
  EXPECT_FALSE(displace(loop.approval));

  EXPECT_EQ(loop.after(10), kApproved);
  EXPECT_EQ(loop.b.published, 2);
  loop.approval.unattended.mode = ExecutorMode::kManual;
  EXPECT_FALSE(displace(loop.approval)) << "nobody approved it";
  loop.approval.unattended.mode = ExecutorMode::kAuto;
  loop.keep(displace(loop.approval));
  ASSERT_TRUE(cancelling_stalled_run(loop.approval));

  loop.end_cancel();
  EXPECT_EQ(loop.b.partition_of(moving).replicas, moving.from);
  EXPECT_EQ(why_invalid(*loop.b.last, loop.b.cluster, {}), "");
  loop.finish_plan();
  EXPECT_EQ(loop.after(3), kApproved) << "its own cancel counts as a person's";
  EXPECT_THAT(healed_by(*loop.b.last), IsEmpty());
}

TEST(Healing, CancelsARunWhoseDeadTargetHoldsNothingElse) {
  Loop loop;
  const PlanEntry moving = loop.stall();
  loop.b.set_alive(format_as(loop.b.partition_of(moving).adding.front()), false);
  EXPECT_EQ(loop.after(25), kEmpty);
  EXPECT_EQ(loop.b.published, 2);
  EXPECT_TRUE(displace(loop.approval));
}

TEST(Healing, LeavesItsOwnStalledRunAlone) {
  Loop loop;
  loop.b.set_alive(1, false);
  ASSERT_EQ(loop.after(16), kApproved);
  const std::int64_t published = loop.b.published;
  loop.stall();
  EXPECT_EQ(loop.after(30), kRunning);
  EXPECT_EQ(loop.b.published, published);
  EXPECT_FALSE(displace(loop.approval));
}

TEST(Healing, OfAFailedDiskWaitsForNeitherARejectionNorAStalledRun) {
  for (const bool rejected : {true, false}) {
    Loop loop;
    if (rejected) loop.reject_plan();
    if (!rejected) loop.stall();
    for (Partition& partition : loop.b.cluster.topics[0].partitions) {
      if (partition.index % 12 == 0 && !partition.reassigning()) partition.offline = ids({1});
    }
    ASSERT_EQ(loop.after(5), kApproved) << loop.b.decision.why;
    EXPECT_EQ(loop.b.published, 2);
    EXPECT_THAT(loop.b.decision.why, HasSubstr("on a failed disk"));
    EXPECT_THAT(healed_by(*loop.b.last), ElementsAre(BrokerId{1}));
    EXPECT_EQ(displace(loop.approval).has_value(), !rejected);
  }
}

TEST(StallWatch, CountsARunThatNobodyDrivesAsStalled) {
  StallWatch watch;
  Progress run{.label = {.id = "cli"}, .updated_at_ms = 5};
  EXPECT_FALSE(watch.stalled(run, 1'000'000));
  run.updated_at_ms = 6;
  EXPECT_FALSE(watch.stalled(run, 1'070'000));
  EXPECT_TRUE(watch.stalled(run, 1'130'000));
  run.state = RunState::kDone;
  EXPECT_FALSE(watch.stalled(run, 1'200'000));
}

TEST(Healing, DoesNotWaitForEverForARollThatNobodyRuns) {
  for (const RollState state : {RollState::kRunning, RollState::kStopped}) {
    Balancer b{level(), [](PolicySettings& s) { s.heal_after = 15min; }};
    b.round();
    b.input.roll = Roll{.updated_at_ms = b.input.now_ms,
                        .settings = {.timeout = 24h},
                        .nodes = {{}},
                        .state = state};
    b.set_alive(6, false);
    EXPECT_EQ(b.rounds(6), Phase::kDegraded);
    EXPECT_EQ(b.rounds(22), Phase::kDegraded);
    EXPECT_EQ(b.published, 0);
    b.rounds(4);
    ASSERT_EQ(b.published, 1);
    EXPECT_THAT(b.last->publication.healed, ElementsAre(BrokerId{6}));
  }
}

TEST(Healing, WaitsForARollToEnd) {
  Balancer b{level(), [](PolicySettings& s) { s.heal_after = 15min; }};
  b.round();
  Roll& roll = b.input.roll.emplace(
      Roll{.updated_at_ms = b.input.now_ms, .settings = {.timeout = 30min}, .nodes = {{}}});
  b.set_alive(6, false);
  for (int beats = 0; beats < 40; ++beats) {
    roll.updated_at_ms = b.input.now_ms;
    EXPECT_EQ(b.rounds(1), Phase::kWaiting);
  }
  EXPECT_THAT(b.decision.why, HasSubstr("a rolling restart has not ended"));
  EXPECT_EQ(b.rounds(10), Phase::kDegraded);  // Its runner is gone.
  roll.state = RollState::kCancelled;
  EXPECT_EQ(b.wait(1s), Phase::kWaiting);
  EXPECT_EQ(b.published, 0);
  b.round();
  ASSERT_EQ(b.published, 1);
  EXPECT_THAT(b.last->publication.healed, ElementsAre(BrokerId{6}));
}

}  // namespace
}  // namespace weir::balancer
