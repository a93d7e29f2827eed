// What needs a clock under the test's control. The rest of the host is tested from outside, in
// tests/cli/host.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <semaphore>

#include "diag/metric_registry.h"
#include "framework/host/supervisor.h"
#include "tests/support/manual_clock.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

TEST(MetricRegistry, ARateCoversTheLastMinuteAndGaugesGoWithTheirHandles) {
  static constexpr Metric kRate{
      .name = "weir_a_total", .kind = MetricKind::kCounter, .dotted = "rate", .dotted_rate = true};
  static constexpr Metric kAge{
      .name = "weir_b_seconds", .dotted = "ageMs", .dotted_scale = 1000, .lowest = true};
  ManualClock clock;
  MetricRegistry metrics(clock);
  const auto counter = metrics.open(kRate, {});
  counter->record(1000);
  clock.advance(90s);
  counter->record(120);
  auto older = metrics.open(kAge, {});
  auto newer = metrics.open(kAge, {});
  older->record(5);
  EXPECT_EQ(metrics.json(), R"({"ageMs":5000,"rate":2})");
  newer->record(3);
  EXPECT_EQ(metrics.json(), R"({"ageMs":3000,"rate":2})");

  older.reset();
  newer.reset();
  clock.advance(60s);
  EXPECT_EQ(metrics.json(), R"({"rate":0})");
  EXPECT_THAT(metrics.prometheus_text(), HasSubstr("weir_a_total 1120\n"));
}

TEST(MetricRegistry, LabelsTellGaugesApart) {
  static constexpr Metric kUp{.name = "weir_up", .dotted = "up"};
  const ManualClock clock;
  MetricRegistry metrics(clock);
  auto gone = metrics.open(kUp, {.labels = {{"rack", "a"}}});
  const auto kept = metrics.open(kUp, {.labels = {{"rack", "b"}}});
  gone->record(1);
  kept->record(2);
  EXPECT_EQ(metrics.json(), R"({"up.a":1,"up.b":2})");
  gone.reset();
  const auto quoted = metrics.open(kUp, {.labels = {{"rack", "\"c"}}});
  EXPECT_THAT(metrics.prometheus_text(),
              ::testing::EndsWith("gauge\nweir_up{rack=\"b\"} 2\nweir_up{rack=\"\\\"c\"} 0\n"));
}

struct Script {
  std::atomic<bool> hang = false;
  std::atomic<int> made = 0;
  std::atomic<int> steps = 0;
  std::atomic<Instant> stepped_at{Instant{}};
  std::atomic<int> stops = 0;
};

class ScriptedTask final : public Task {
 public:
  explicit ScriptedTask(Script& script) : script_(script) { ++script.made; }
  void step(Instant now) override {
    script_.stepped_at = now;
    ++script_.steps;
    woken_.acquire();
    script_.hang.wait(true);
  }
  void wake() override { woken_.release(); }
  bool update(const Datastream&) override { return true; }
  void stop(Instant) override { ++script_.stops; }

 private:
  Script& script_;
  std::counting_semaphore<> woken_{0};
};

class Scripted final : public Connector {
 public:
  Scripted(Script& script, bool singleton) : script_(script), singleton_(singleton) {}
  bool singleton() const override { return singleton_; }
  void validate(Datastream&, const Datastream*) override {}
  std::unique_ptr<Task> make_task(const Datastream&, TaskContext&) override {
    return std::make_unique<ScriptedTask>(script_);
  }

 private:
  Script& script_;
  bool singleton_;
};

// A supervisor with one task.
struct Rig {
  explicit Rig(bool singleton)
      : connector("c", std::make_unique<Scripted>(script, singleton),
                  Settings({{"daemonThreadIntervalInSeconds", "100"},
                            {"nonGoodStateThresholdMs", "60000"},
                            {"taskKillTimeoutMs", "10000"}}),
                  metrics) {}
  ~Rig() {
    script.hang = false;
    script.hang.notify_all();
  }

  void pass(Millis later = 0s) {
    clock.advance(later);
    supervisor.assign(stream, connector, {0});
    supervisor.poll();
  }

  bool until(const std::function<bool()>& done) {
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    for (pass(); !done() && std::chrono::steady_clock::now() < deadline; pass()) {
      std::this_thread::sleep_for(2ms);
    }
    return done();
  }

  TaskReport report() const { return supervisor.reports().at(0); }

  Script script;
  ManualClock clock;
  MetricRegistry metrics{clock};
  HostedConnector connector;
  DatastreamStore store{make_memory_map(), "weir"};
  SharedStream stream = std::make_shared<Datastream>(Datastream{.name = "s"});
  DeadHosts dead;
  Supervisor supervisor{store, clock, "me", dead, 1s, [] {}};
};

TEST(Supervisor, LeavesATaskAloneThatOnlyWaitsForWork) {
  Rig rig(false);
  for (int round = 0; round < 10; ++round) {
    ASSERT_TRUE(rig.until([&] { return rig.script.stepped_at.load() == rig.clock.now(); }));
    rig.pass(30s);
    EXPECT_TRUE(rig.report().healthy);
  }
  EXPECT_EQ(rig.script.made, 1);
}

TEST(Supervisor, ReplacesAHungTaskAtTheNextCheckAfterTheKillTimeout) {
  Rig rig(false);
  rig.script.hang = true;
  ASSERT_TRUE(rig.until([&] { return rig.script.steps > 0; }));
  rig.pass(59s);
  EXPECT_TRUE(rig.report().healthy);
  rig.pass(1s);
  EXPECT_FALSE(rig.report().healthy);
  EXPECT_THAT(rig.report().error, HasSubstr("nonGoodStateThresholdMs"));

  for (const auto later : {39s, 1s, 9s}) {  // The check comes at 100 s.
    rig.pass(later);
    EXPECT_THAT(rig.metrics.json(), HasSubstr(R"("c.numTaskRestarts":0)"));
  }
  rig.pass(1s);
  EXPECT_THAT(rig.metrics.json(), HasSubstr(R"("c.numTaskRestarts":1,"c.numTaskStopFailures":1)"));
  EXPECT_TRUE(rig.until([&] { return rig.script.made == 2; }));
}

TEST(Supervisor, RunsASingletonOnlyUnderItsLease) {
  Rig rig(true);
  Lease rival(rig.store.map(), rig.clock, rig.store.lease_key("s"), "rival");
  ASSERT_TRUE(rival.maintain());
  ASSERT_TRUE(rig.until([&] { return !rig.report().healthy; }));
  EXPECT_THAT(rig.report().error, HasSubstr("rival"));
  EXPECT_EQ(rig.script.made, 0);

  rig.clock.advance(Lease::kTerm);
  ASSERT_TRUE(rig.until([&] { return rig.script.steps > 0; }));
  EXPECT_FALSE(rival.maintain());

  update(rig.store.map(), rig.store.lease_key("s"),
         [](auto&) { return R"({"version":1,"holder":"rival","epoch":3})"; });
  ASSERT_TRUE(rig.until([&] { return rig.script.stops == 1; }));
  EXPECT_THAT(rig.report().error, HasSubstr("lost its lease"));
  EXPECT_EQ(rig.script.made, 1);

  rival.release();
  ASSERT_TRUE(rig.until([&] {
    rig.clock.advance(10ms);  // Past the back-off.
    return rig.script.made == 2;
  }));
  rig.supervisor.stop("s");
  while (!rig.supervisor.tasks().empty()) {
    rig.supervisor.poll();
    std::this_thread::sleep_for(2ms);
  }
  EXPECT_TRUE(rival.maintain()) << "an orderly stop releases the lease";
}

}  // namespace
}  // namespace weir
