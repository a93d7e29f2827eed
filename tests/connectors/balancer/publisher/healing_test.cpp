// What may hold back healing, and what may not, with a balancer and an executor in auto mode.

#include <gmock/gmock.h>

#include "connectors/balancer/executor/docket.h"
#include "policy_rig.h"

namespace weir::balancer {
namespace {

using enum PlanState;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Loop {
  Balancer b{skewed(), [](PolicySettings& s) { s.heal_after = 15min; }};
  Docket docket{.automatic = true};

  Loop() { after(1); }

  void keep(const std::optional<Ruling>& ruling) {
    if (ruling) b.situation.ruling = docket.stored = ruling;
  }

  // The state of the newest plan after that many rounds.
  PlanState after(int minutes) {
    while (minutes-- > 0) {
      b.situation.execution = docket.execution;
      b.round();
      docket.now_ms = b.situation.now_ms;
      docket.plan = b.last;
      keep(conclude(docket));
    }
    return judge(docket).state;
  }

  void reject_plan() { keep(reject(docket, b.published)); }

  void begin(RunState state) {
    keep(claim(docket).value());
    docket.execution = Progress{label_for(*b.last, docket.now_ms), state, docket.now_ms};
  }

  void finish_plan() {
    begin(RunState::kDone);
    b.run_plan();
    keep(conclude(docket));
  }

  // One move of the plan is under way. Returns its entry.
  PlanEntry stall() {
    const PlanEntry entry = b.a_move();
    begin(RunState::kStalled);
    b.start_a_move();
    Execution execution{.plan = {.label = docket.execution->label}};
    execution.plan.entries = {{{entry.topic, entry.partition}, entry.from, entry.replicas}};
    execution.plan.gone_brokers = b.last->plan.options.remove_brokers;
    execution.state.moves[0] = {.at = entry.from};
    b.situation.stalled = std::make_shared<Execution>(execution);
    docket.stalled = true;
    return entry;
  }

  void end_cancel() {
    b.cluster = as_if_cancelled(b.cluster, *std::exchange(b.situation.stalled, nullptr));
    docket.execution->state = RunState::kCancelled;
    docket.stalled = false;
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
    EXPECT_THAT(judge(loop.docket).why, HasSubstr(rejected ? "rejected" : "cancelled"));
    loop.keep(approve(loop.docket, loop.b.published));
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
    loop.keep(invalidate(loop.docket, "it fails verification"));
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
  loop.keep(first_ruling(/*lost=*/true, loop.docket.now_ms));
  EXPECT_TRUE(held_for_lost_state(loop.docket));
  loop.reject_plan();
  loop.b.set_alive(1, false);
  EXPECT_EQ(loop.after(16), kAwaitingApproval);
  loop.keep(approve(loop.docket, loop.b.published));
  loop.finish_plan();
  EXPECT_EQ(loop.after(3), kApproved);
}

TEST(Healing, DisplacesAStalledRunAndStillFitsAfterTheCancel) {
  Loop loop;
  const PlanEntry moving = loop.stall();
  loop.b.set_alive(format_as(moving.from.back()), false);
  loop.after(15);
  EXPECT_EQ(loop.b.published, 1);
  EXPECT_FALSE(displace(loop.docket));

  EXPECT_EQ(loop.after(10), kApproved);
  EXPECT_EQ(loop.b.published, 2);
  loop.docket.automatic = false;
  EXPECT_FALSE(displace(loop.docket)) << "nobody approved it";
  loop.docket.automatic = true;
  loop.keep(displace(loop.docket));
  ASSERT_TRUE(making_way(loop.docket));

  loop.end_cancel();
  EXPECT_EQ(loop.b.partition_of(moving).replicas, moving.from);
  EXPECT_EQ(find_objection(*loop.b.last, loop.b.cluster, {}), "");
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
  EXPECT_TRUE(displace(loop.docket));
}

TEST(Healing, LeavesItsOwnStalledRunAlone) {
  Loop loop;
  loop.b.set_alive(1, false);
  ASSERT_EQ(loop.after(16), kApproved);
  const std::int64_t published = loop.b.published;
  loop.stall();
  EXPECT_EQ(loop.after(30), kRunning);
  EXPECT_EQ(loop.b.published, published);
  EXPECT_FALSE(displace(loop.docket));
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
    EXPECT_EQ(displace(loop.docket).has_value(), !rejected);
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

}  // namespace
}  // namespace weir::balancer
