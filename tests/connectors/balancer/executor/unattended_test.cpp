#include "connectors/balancer/executor/unattended.h"

#include <gmock/gmock.h>

#include <random>

#include "connectors/balancer/executor/executor_alerts.h"
#include "connectors/balancer/executor/maintenance_window.h"
#include "connectors/balancer/executor/settings.h"
#include "tests/support/fixture.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr std::int64_t kHourMs = 3'600'000;
constexpr std::int64_t kMonday = 1767571200000;  // 2026-01-05 00:00 UTC

constexpr std::int64_t at(int day, double hour) {
  return kMonday + static_cast<std::int64_t>((day * 24 + hour) * kHourMs);
}

TEST(MaintenanceWindow, IsOpenAtTheTimesThatItNames) {
  const struct {
    const char* text;
    std::vector<std::int64_t> open, closed;
  } cases[] = {
      {"02:00-04:30 UTC", {at(0, 2), at(6, 4.49)}, {at(0, 1.99), at(3, 4.5)}},
      {"Mon-Fri 22:00-06:00 UTC", {at(0, 22), at(5, 5)}, {at(0, 5), at(5, 22), at(2, 12)}},
      {"Sun 23:00-01:00 UTC", {at(6, 23.5), at(0, 0.5)}, {at(6, 0.5), at(0, 23.5)}},
      {"Sat,Sun 2:00 - 6:00 utc", {at(5, 3), at(6, 3)}, {at(5, 12)}},
      {" friday-MON ;tues 12:00-24:00;\tUTC ",
       {at(4, 0), at(0, 23), at(1, 23.9)},
       {at(1, 0), at(2, 0)}},
      {"Mon 00:00-01:00 Asia/Tokyo", {at(6, 15)}, {at(0, 0)}},
      {"Mon 09:00-10:00 Europe/Berlin", {at(0, 8), at(26 * 7, 7)}, {at(0, 7), at(26 * 7, 8)}}};
  for (const auto& c : cases) {
    const MaintenanceWindow window(c.text);
    for (const std::int64_t time : c.open) EXPECT_TRUE(window.is_open(time)) << c.text << time;
    for (const std::int64_t time : c.closed) EXPECT_FALSE(window.is_open(time)) << c.text << time;
  }
  EXPECT_EQ(MaintenanceWindow("Tue 22:30-06:00 Europe/Berlin").next_opening(at(3, 0)),
            "Tue 22:30 Europe/Berlin");
}

TEST(MaintenanceWindow, RefusesWhatIsAmbiguous) {
  const std::pair<const char*, const char*> cases[] = {
      {"22:00-06:00", "a time zone"},
      {"Mon-Fri 22:00-06:00", "must end with a time zone"},
      {"Sat Mars/Olympus", "Mars/Olympus"},
      {"Sat localtime", "must end with a time zone"},
      {"Sat /etc/localtime", "must end with a time zone"},
      {"Mon-Fri 22:00-06:00, Sat UTC", "semicolon"},
      {"22-06 UTC", "not days followed by hours"},
      {"Sat 02:00-02:00 UTC", "ends when it begins"},
      {"Sat 02:60-03:00 UTC", "02:60 is no time of day"},
      {"Sat 02:00-24:01 UTC", "24:01 is no time of day"},
      {"Sat Sun UTC", "no day of the week"},
      {"T UTC", "no day of the week"},
      {"; UTC", "names no time"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT([&] { (void)read_executor_settings({}, {{"executor.window", text}}); },
                ThrowsMessage<InputError>(AllOf(HasSubstr("executor.window"), HasSubstr(cause))));
  }
}

// An executor with these settings, and its balancer's plans.
struct Limited {
  explicit Limited(const Properties& metadata)
      : d{.now_ms = kMonday, .unattended = read_executor_settings({}, metadata).unattended} {}

  Plan& offer(std::optional<std::int64_t> bytes, bool heals = false) {
    const PlanEntry entry{.topic = "t", .replicas = {BrokerId{2}}, .from = {BrokerId{1}}};
    auto plan = std::make_shared<PublishedPlan>(PublishedPlan{
        {.entries = {entry}, .id = "p", .cluster = "c"}, {"s", ++sequence, d.now_ms}});
    if (heals) plan->publication.healed = {BrokerId{1}};
    d.plan = plan;
    d.bytes = bytes;
    return plan->plan;
  }
  bool start() {
    const std::optional<PlanDecision> decision = claim(d);
    if (!decision) return false;
    d.stored = decision;
    d.execution = Progress{label_for(*d.plan, d.now_ms)};
    return true;
  }
  void end(RunState state = RunState::kDone) {
    d.execution->state = state;
    d.execution->updated_at_ms = d.now_ms;
    d.stored = conclude(d).value();
  }
  [[nodiscard]] std::string why() const { return plan_status(d).why; }
  [[nodiscard]] std::vector<std::string> alerts(bool inspected = true) const {
    std::vector<std::string> all;
    for (const auto& [id, alert] : executor_alerts(d, "e", inspected))
      all.push_back(alert.name + " " + std::string(name_of(alert.severity)));
    return all;
  }

  ApprovalContext d;
  std::int64_t sequence = 0;
};

TEST(HealMode, HealsWhileOtherPlansWait) {
  Limited e(Properties{{"executor.mode", "heal"}});
  e.offer(10);
  EXPECT_FALSE(e.start());
  EXPECT_THAT(e.alerts(), ElementsAre("WeirPlanAwaitsApproval warning"));
  e.d.stored = reject(e.d, 1);

  e.offer(10, true).entries.push_back(
      {"led", 0, {BrokerId{3}, BrokerId{2}}, {BrokerId{2}, BrokerId{3}}});
  EXPECT_THAT(e.alerts(), IsEmpty());
  ASSERT_TRUE(e.start());
  e.end();
  EXPECT_THAT(e.alerts(), ElementsAre("WeirRunEnded info"));
  e.d.now_ms += kHourMs;
  EXPECT_THAT(e.alerts(), IsEmpty());

  e.offer(10, true).entries.push_back({"marked", 0, {BrokerId{3}}, {BrokerId{2}}});
  EXPECT_FALSE(e.start());
  EXPECT_THAT(e.why(), HasSubstr("besides healing, it moves 1 partition"));
  EXPECT_THAT(e.alerts(), ElementsAre("WeirPlanAwaitsApproval critical"));
}

TEST(ExecutorAlerts, TellOfAStallWhileANewerPlanIsNotInspected) {
  Limited e(Properties{});
  e.offer(10);
  e.d.stored = approve(e.d, 1);
  ASSERT_TRUE(e.start());
  e.offer(10);
  e.d.execution->stalls = {"t-0 has copied nothing"};
  EXPECT_THAT(e.alerts(/*inspected=*/false), ElementsAre("WeirMoveStalled warning"));
}

TEST(Window, NoLongerBindsARunThatIsApprovedWhileItIsOpen) {
  Limited e({{"executor.mode", "auto"}, {"executor.window", "00:00-04:00 UTC"}});
  e.offer(10);
  ASSERT_TRUE(e.start());
  ApprovalContext late = e.d;
  late.execution->window_closed = true;
  EXPECT_THAT([&] { (void)approve(late, 1); }, ThrowsMessage<Conflict>(HasSubstr("has closed")));
  late = e.d;
  late.now_ms = at(0, 4);
  EXPECT_THROW((void)approve(late, 1), Conflict) << "the run may have been asked to end";

  e.d.stored = approve(e.d, 1).value();
  EXPECT_EQ(approve(e.d, 1), std::nullopt);
  e.d.now_ms = at(0, 4);
  EXPECT_FALSE(outside_its_window(e.d));
  EXPECT_EQ(plan_status(e.d).state, PlanState::kRunning);
}

TEST(Window, DefersPlansAndEndsOnlyUnaskedRuns) {
  Limited e({{"executor.mode", "auto"}, {"executor.window", "02:00-04:00 UTC"}});
  e.offer(10);
  EXPECT_FALSE(e.start());
  EXPECT_THAT(e.why(), HasSubstr("Mon 02:00 UTC"));
  EXPECT_FALSE(needs_approval(e.d));
  EXPECT_THAT(e.alerts(), IsEmpty());
  e.d.now_ms = at(0, 2);
  ASSERT_TRUE(e.start());
  EXPECT_FALSE(outside_its_window(e.d));
  e.d.now_ms = at(0, 4);
  EXPECT_TRUE(outside_its_window(e.d));
  e.d.execution->window_closed = true;
  e.end(RunState::kCancelled);

  e.d.now_ms = at(0, 5);
  e.offer(10, true);
  EXPECT_THAT(e.alerts(), ElementsAre("WeirPlanAwaitsApproval critical"));
  e.offer(10);
  e.d.now_ms = at(1, 3);
  EXPECT_TRUE(plan_status(e.d).runnable) << "no person cancelled the last run";
  e.d.stored = approve(e.d, e.sequence).value();
  e.d.now_ms = at(1, 4);
  ASSERT_TRUE(e.start());
  EXPECT_FALSE(outside_its_window(e.d));
}

TEST(Ceiling, TakesNoUnknownSizeForZeroAndCountsNoApprovedPlan) {
  Limited e({{"executor.mode", "auto"}, {"executor.maxBytesPerDay", "100B"}});
  for (const auto bytes : {std::optional<std::int64_t>(), std::optional<std::int64_t>(101)}) {
    e.offer(bytes);
    EXPECT_FALSE(e.start());
    EXPECT_TRUE(needs_approval(e.d));
  }
  e.d.stored = approve(e.d, e.sequence);
  ASSERT_TRUE(e.start());
  e.end();
  e.offer(100);
  e.d.stored = claim(e.d);  // And then a crash.
  ASSERT_TRUE(e.start());
  EXPECT_THAT(e.d.stored->unasked, ElementsAre(UnaskedRun{3, kMonday, 100}));
}

TEST(Ceiling, HoldsForAnyTwentyFourHoursAndHoldsBackNothingThatFits) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    Limited e({{"executor.mode", "auto"}, {"executor.maxBytesPerDay", "100B"}});
    std::map<std::int64_t, std::int64_t> begun;
    for (int step = 0; step < 100; ++step) {
      e.d.now_ms += static_cast<std::int64_t>(1 + random() % 8) * kHourMs;
      const auto bytes = static_cast<std::int64_t>(random() % 6 * 12);
      e.offer(bytes);
      std::int64_t total = bytes;
      for (const auto& [time, size] : begun) total += time > e.d.now_ms - 24 * kHourMs ? size : 0;
      ASSERT_EQ(e.start(), total <= 100) << "seed " << seed;
      if (total > 100) continue;
      begun[e.d.now_ms] = bytes;
      e.end();
    }
  }
}

TEST(Ceiling, GoesByTheSizesOfNow) {
  Snapshot cluster;
  Partition& now = cluster.topics.emplace_back(Topic{.name = "t"}).partitions.emplace_back();
  now.replicas = {BrokerId{1}, BrokerId{2}};
  now.log_dirs = {"/a", "/a"};
  Plan plan{.entries = {{"t", 0, {BrokerId{2}, BrokerId{1}}}}};
  EXPECT_EQ(bytes_to_copy(plan, cluster), 0);
  plan.entries[0] = {"t", 0, {BrokerId{3}, BrokerId{2}, BrokerId{1}}, {}, {"any", "/b", "/a"}, 1};
  EXPECT_EQ(bytes_to_copy(plan, cluster), std::nullopt);
  now.size_bytes = 500;
  EXPECT_EQ(bytes_to_copy(plan, cluster), 1000);
}

TEST(StoredDecision, KeepsTheUnaskedRuns) {
  const std::shared_ptr<PersistedMap> map = make_memory_map();
  StoredDecision stored(map, "c", "plans", "s");
  const PlanDecision decision{.sequence = 7,
                              .created_at_ms = kMonday,
                              .state = PlanState::kRunning,
                              .at_ms = at(0, 2),
                              .unasked = {{7, at(0, 2), 900}}};
  stored.change([&](const auto&) { return decision; });
  EXPECT_EQ(map->get("ruling/c/plans/s")->value, format_fixture("ruling-unasked-v1.json"));
  EXPECT_EQ(stored.read(), decision);
}

}  // namespace
}  // namespace weir::balancer
