#include "connectors/balancer/executor/approval.h"

#include <gmock/gmock.h>

#include <random>

#include "config/files.h"
#include "config/text.h"
#include "connectors/balancer/executor/plan_feed.h"
#include "connectors/balancer/executor/state.h"
#include "tests/support/fixture.h"

namespace weir::balancer {
namespace {

using enum PlanState;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::int64_t kCreated = 1767225600000;

std::shared_ptr<PublishedPlan> plan_of(std::int64_t sequence) {
  const Plan plan{.entries = {{.topic = "t", .replicas = {BrokerId{2}}, .from = {BrokerId{1}}}},
                  .id = "p",
                  .cluster = "c",
                  .moves = 1,
                  .bytes_moved = 900};
  return std::make_shared<PublishedPlan>(PublishedPlan{plan, {"s", sequence, kCreated}});
}

using Edit = std::function<void(ApprovalContext&)>;

ApprovalContext context_with(const std::vector<Edit>& edits) {
  ApprovalContext approval{.now_ms = kCreated + 60'000, .plan = plan_of(7)};
  for (const Edit& edit : edits) edit(approval);
  return approval;
}

Edit decided(PlanState state, std::int64_t sequence = 7, std::int64_t created = kCreated) {
  return [=](ApprovalContext& d) { d.stored = PlanDecision{sequence, created, state}; };
}

Edit run(RunState state, std::int64_t sequence = 7) {
  return [=](ApprovalContext& d) {
    d.execution = {label_for(*plan_of(sequence), kCreated + 1), state};
  };
}

Edit by_hand(RunState state, const char* plan_id, std::int64_t started = kCreated + 1) {
  return [=](ApprovalContext& d) { d.execution = {{"cli", plan_id, "c", started}, state}; };
}

void automatic(ApprovalContext& d) { d.unattended.mode = ExecutorMode::kAuto; }
void invalid_reason(ApprovalContext& d) { d.invalid_reason = "the live brokers have changed"; }
void expired(ApprovalContext& d) { d.now_ms += 86'400'000; }
void later_parts(ApprovalContext& d) { d.later_parts = true; }
void after_that(ApprovalContext& d) { d.stored->after = d.execution->label.id; }
void rollback(ApprovalContext& d) { d.execution->label.rollback = true; }
void emptied(ApprovalContext& d) {
  d.plan = std::make_shared<PublishedPlan>(PublishedPlan{{}, d.plan->publication});
}

enum class Answer { kStores, kHolds, kRefused };
using enum Answer;

Answer answer_of(decltype(approve)* action, const ApprovalContext& approval) {
  try {
    return action(approval, 7) ? kStores : kHolds;
  } catch (const Conflict&) {
    return kRefused;
  }
}

TEST(ApprovalContext, GivesAPlansStatusAndTheActionsAllowed) {
  using R = RunState;
  const struct {
    const char* what;
    std::vector<Edit> edits;
    PlanState state;
    bool runnable;
    Answer approving, rejecting;
  } cases[] = {
      {"new", {}, kAwaitingApproval, false, kStores, kStores},
      {"empty", {emptied, automatic}, kEmpty, false, kRefused, kRefused},
      {"approved", {decided(kApproved)}, kApproved, true, kHolds, kStores},
      {"the one before was", {decided(kApproved, 6)}, kAwaitingApproval, false, kStores, kStores},
      {"sequences began anew",
       {decided(kApproved, 7, 1)},
       kAwaitingApproval,
       false,
       kStores,
       kStores},
      {"a later one has a decision",
       {automatic, decided(kDone, 8)},
       kVoid,
       false,
       kRefused,
       kRefused},
      {"rejected", {automatic, decided(kRejected)}, kRejected, false, kRefused, kHolds},
      {"objection", {decided(kApproved), invalid_reason}, kVoid, false, kRefused, kStores},
      {"expired", {decided(kApproved), expired}, kVoid, false, kRefused, kStores},
      {"later parts", {automatic, later_parts}, kVoid, false, kRefused, kStores},
      {"auto", {automatic, run(R::kDone, 5)}, kApproved, true, kHolds, kStores},
      {"auto, after a rejection",
       {automatic, decided(kRejected, 6)},
       kAwaitingApproval,
       false,
       kStores,
       kStores},
      {"auto, after a cancel",
       {automatic, run(R::kCancelled, 6)},
       kAwaitingApproval,
       false,
       kStores,
       kStores},
      {"auto, after a rollback",
       {automatic, by_hand(R::kDone, "p"), rollback},
       kAwaitingApproval,
       false,
       kStores,
       kStores},
      {"approved after a cancel",
       {automatic, run(R::kCancelled, 6), decided(kApproved)},
       kApproved,
       true,
       kHolds,
       kStores},
      {"the cluster is busy",
       {decided(kApproved), by_hand(R::kRunning, "q")},
       kApproved,
       false,
       kHolds,
       kStores},
      {"claimed, not begun", {decided(kRunning)}, kRunning, true, kHolds, kRefused},
      {"the same after another",
       {decided(kRunning), run(R::kDone, 5), after_that},
       kRunning,
       true,
       kHolds,
       kRefused},
      {"claimed, then void", {decided(kRunning), invalid_reason}, kVoid, false, kRefused, kRefused},
      {"claimed, then replaced",
       {decided(kRunning), by_hand(R::kDone, "q")},
       kVoid,
       false,
       kRefused,
       kRefused},
      {"running",
       {decided(kRunning), run(R::kStalled), expired, invalid_reason},
       kRunning,
       false,
       kHolds,
       kRefused},
      {"just done", {decided(kRunning), run(R::kDone)}, kDone, false, kRefused, kRefused},
      {"done, rolled back",
       {automatic, decided(kDone), by_hand(R::kDone, "q")},
       kDone,
       false,
       kRefused,
       kRefused},
      {"cancelled", {automatic, run(R::kCancelled)}, kCancelled, false, kRefused, kRefused},
      {"run by hand", {automatic, by_hand(R::kDone, "p")}, kDone, false, kRefused, kRefused},
      {"its like was, earlier",
       {by_hand(R::kDone, "p", 1)},
       kAwaitingApproval,
       false,
       kStores,
       kStores}};
  for (const auto& c : cases) {
    SCOPED_TRACE(c.what);
    const ApprovalContext approval = context_with(c.edits);
    EXPECT_EQ(name_of(plan_status(approval).state), name_of(c.state));
    EXPECT_EQ(claim(approval).has_value(), c.runnable);
    EXPECT_EQ(answer_of(approve, approval), c.approving);
    EXPECT_EQ(answer_of(reject, approval), c.rejecting);
  }
}

TEST(ApprovalContext, NamesWhyARequestDoesNotFit) {
  const auto says = [](const char* words) { return ThrowsMessage<Conflict>(HasSubstr(words)); };
  EXPECT_THAT([] { (void)approve(context_with({}), 6); }, says("plan 7 supersedes it"));
  EXPECT_THAT([] { (void)approve(context_with({later_parts}), 8); }, says("Parts of the newest"));
  EXPECT_THAT([] { (void)reject({}, 1); }, says("none yet"));
  const auto steering = [](const Edit& edit, std::optional<std::int64_t> sequence) {
    return [=] { require_own_execution(context_with({edit}), sequence); };
  };
  EXPECT_NO_THROW(steering(run(RunState::kRunning, 6), 6)());
  EXPECT_THAT(steering(run(RunState::kRunning, 6), 7), says("not plan 7"));
  EXPECT_THAT(steering(run(RunState::kDone), {}), says("no plan is being run"));
  EXPECT_THAT(steering(by_hand(RunState::kRunning, "p"), {}), says("weir apply --cancel"));
}

// Executors that lag behind the topic or crash after a claim, beside users and `weir apply`.
TEST(ApprovalContext, NoOrderOfEventsRunsAPlanTwiceOrAfterItsRejection) {
  std::size_t runs = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    std::int64_t newest = 2;
    std::set<std::int64_t> spent;
    ApprovalContext d = context_with({automatic});
    const auto keep = [&](const std::optional<PlanDecision>& decision) {
      if (decision) d.stored = decision;
      return decision.has_value();
    };
    for (int step = 0; step < 80; ++step) {
      const std::int64_t seen = newest - static_cast<std::int64_t>(random() % 4 == 0);
      d.plan = plan_of(seen);
      const unsigned event = random() % 8;
      try {
        if (event == 0) ++newest;
        if (event == 1) keep(approve(d, seen));
        if (event == 2 && keep(reject(d, seen))) spent.insert(seen);
      } catch (const Conflict&) {
        continue;
      }
      if (event == 3) keep(conclude(d));
      if (event == 4 && d.execution) d.execution->state = RunState::kDone;
      if (event == 5 && !d.cluster_busy()) d.execution = Progress{{std::to_string(step), "q"}};
      if (event >= 6 && keep(claim(d)) && event == 7) {
        ASSERT_TRUE(spent.insert(seen).second) << "seed " << seed << ", plan " << seen;
        d.execution = Progress{label_for(*d.plan, d.now_ms)};
        ++runs;
      }
    }
  }
  EXPECT_GT(runs, 500U);
}

TEST(PlanFeed, FollowsOneBalancerAndWaitsForAllParts) {
  PlanFeed any("");
  PlanFeed named("s");
  const auto add = [&](std::string_view key, const std::string& value) {
    for (PlanFeed* feed : {&any, &named}) feed->add({.key = key, .value = value});
  };
  Plan large = plan_of(1)->plan;
  large.entries.resize(30, large.entries.front());
  const auto parts = to_json_parts(large, {"s", 1, kCreated}, 1500);
  ASSERT_EQ(parts.size(), 2U);
  add("noise", "no plan");
  add("s", parts[1]);
  EXPECT_TRUE(any.newest()["c"].later_parts);
  EXPECT_EQ(any.newest()["c"].plan, nullptr);
  add("s", parts[0]);
  for (const char* stray : {"a", "z"}) add(stray, parts[0]);
  EXPECT_EQ(any.newest()["c"].plan->plan.entries.size(), 30U);
  EXPECT_FALSE(any.newest()["c"].later_parts);
  add("other", to_json(large, Publication{"other", 5, kCreated}));
  EXPECT_EQ(any.newest()["c"].plan, nullptr);
  EXPECT_THAT(any.newest()["c"].problem, HasSubstr("executor.balancer"));
  EXPECT_EQ(named.newest()["c"].plan->publication.sequence, 1);
}

TEST(PlanFeed, KeepsOtherClustersPlansApart) {
  PlanFeed feed("");
  const auto add = [&](const char* cluster, std::int64_t sequence) {
    Plan plan = plan_of(sequence)->plan;
    plan.cluster = cluster;
    const std::string value = to_json(plan, Publication{"s", sequence, kCreated});
    feed.add({.key = "s", .value = value});
    return refusal_of_others(feed.newest(), "c", kCreated);
  };
  EXPECT_THAT(add("east", 90), HasSubstr(R"(it is for cluster "east")"));
  EXPECT_EQ(add("c", 1), "");
  EXPECT_THAT(add("", 91), HasSubstr("names no cluster"));
  EXPECT_EQ(feed.newest()["c"].plan->publication.sequence, 1);
  EXPECT_EQ(refusal_of_others(feed.newest(), "c", kCreated + 86'400'000), "");
}

TEST(StoredDecision, KeepsAHold) {
  const std::shared_ptr<PersistedMap> map = make_memory_map();
  StoredDecision stored(map, "c", "plans", "s");
  PlanDecision decision{7, kCreated, kApproved, kCreated + 60'000};
  decision.healed = BrokerSet{BrokerId{4}};
  decision.hold = Hold{"the plan before it was rejected", {BrokerId{3}}};
  decision.displaced = "earlier";
  stored.change([&](const auto&) { return decision; });
  EXPECT_EQ(map->get("ruling/c/plans/s")->value, format_fixture("ruling-with-hold-v1.json"));
  EXPECT_EQ(stored.read(), decision);
}

TEST(StoredDecision, ReadsVersionOneAndLeavesANewerOneAlone) {
  const std::shared_ptr<PersistedMap> map = make_memory_map();
  const auto store = [&](const std::string& value) {
    update(*map, "ruling/c/plans/s", [&](const auto&) { return value; });
  };
  StoredDecision stored(map, "c", "plans", "s");
  const PlanDecision decision{7, kCreated, kRunning, kCreated + 60'000, "", "earlier"};
  EXPECT_TRUE(stored.change([&](const auto&) { return decision; }));
  EXPECT_EQ(map->get("ruling/c/plans/s")->value, format_fixture("ruling-v1.json"));
  EXPECT_EQ(stored.read(), decision);

  store(R"({"version":2})");
  EXPECT_THAT([&] { stored.change([&](const auto&) { return decision; }); },
              ThrowsMessage<std::runtime_error>(HasSubstr("newer weir")));
  EXPECT_EQ(map->get("ruling/c/plans/s")->value, R"({"version":2})");
}

TEST(StoredDecision, ARejectionThatWinsTheRaceStopsTheClaim) {
  const std::shared_ptr<PersistedMap> map = make_memory_map();
  StoredDecision stored(map, "c", "plans", "s");
  ApprovalContext approval = context_with({automatic});
  EXPECT_FALSE(stored.change([&](const std::optional<PlanDecision>& current) {
    approval.stored = current;
    if (!current) stored.change([&](const auto&) { return reject(approval, 7); });
    return claim(approval);
  }));
  EXPECT_EQ(stored.read()->state, kRejected);
}

TEST(Events, KeepTheFormatOfVersionOne) {
  const ApprovalContext approval{
      .now_ms = kCreated + 70'000,
      .plan = plan_of(7),
      .execution = Progress{.label = {"e", "p", "c", kCreated + 60'000, false, "s", 7},
                            .updated_at_ms = kCreated + 70'000,
                            .throttle = 50,
                            .entries = 1,
                            .moving = 1,
                            .bytes_total = 900,
                            .bytes_copied = 500,
                            .time_left_ms = 8000}};
  EXPECT_EQ(event_json("progress", "plan 7 is running", approval, "runner"),
            format_fixture("executor-event-v1.json"));
}

}  // namespace
}  // namespace weir::balancer
