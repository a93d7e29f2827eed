#include "connectors/balancer/monitor/report.h"

#include <gmock/gmock.h>

#include "connectors/balancer/monitor/gauges.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

// The gauges that are held, as "name label...".
class HeldGauges final : public Metrics {
 public:
  std::unique_ptr<MetricHandle> open(const Metric& metric, const MetricScope& scope) override {
    std::string name(metric.name.substr(std::string_view("weir_monitor_").size()));
    for (const auto& label : scope.labels) name += ' ' + label.second;
    return std::make_unique<Handle>(values, name);
  }
  std::map<std::string, double> values;

 private:
  struct Handle final : MetricHandle {
    Handle(std::map<std::string, double>& to, std::string as) : all(to), name(std::move(as)) {}
    ~Handle() override { all.erase(name); }
    void record(double value) override { all[name] = value; }
    std::map<std::string, double>& all;
    std::string name;
  };
};

class MonitorReports : public testing::Test {
 protected:
  void checked(std::vector<HealthFinding> findings, const std::string& error = "") {
    seen.check = std::make_shared<CheckResult>(
        CheckResult{{.cluster = "c", .findings = std::move(findings)}, error, now + 2min});
  }

  MonitorReport after(Millis time) {
    now += time;
    MonitorReport report = maker.make(seen, now, now.time_since_epoch() / 1s);
    gauges.show(report);
    return report;
  }

  const HealthFinding down{.rule = "broker-down", .subject = "3"};
  Instant now{};
  Observations seen;
  ReportMaker maker{{}};
  HeldGauges held;
  MonitorGauges gauges{held, {}};
};

TEST_F(MonitorReports, NothingIsAPassBeforeTheFirstCheckOrOnceItIsStale) {
  const auto expect_blind = [&](const MonitorReport& report, MonitorState state) {
    EXPECT_EQ(report.state, state);
    EXPECT_THAT(to_json(report, "m"), HasSubstr(R"("status":"incomplete","counts":null)"));
    EXPECT_THAT(to_json(report, "m"), HasSubstr(R"("brokers":[],"racks":[])"));
    EXPECT_THAT(held.values, ElementsAre(Pair("check_complete", 0),
                                         Pair("finding unknown:monitor unknown unknown", 1)));
  };
  expect_blind(after(0s), MonitorState::kStarting);

  checked({});
  seen.stop = std::make_shared<StopResult>(StopResult{
      .brokers = {{BrokerId{1}, {StopAnswer::kYes}}, {BrokerId{2}, {StopAnswer::kUnknown}}},
      .racks = {{"a", {StopAnswer::kNo}}},
      .fresh_until = now + 1min});
  seen.round_trips = {{BrokerId{1}, 250ms}};
  seen.round_trips_fresh_until = now + 30s;
  EXPECT_EQ(after(0s).valid_until, now + 30s);
  EXPECT_THAT(held.values,
              ElementsAre(Pair("broker_ok_to_stop 1", 1), Pair("broker_round_trip_seconds 1", 0.25),
                          Pair("check_complete", 1), Pair("findings note", 0),
                          Pair("findings page", 0), Pair("findings unknown", 0),
                          Pair("findings warn", 0), Pair("rack_ok_to_stop a", 0)));

  EXPECT_EQ(after(1min).health.status(), HealthStatus::kOk);
  EXPECT_EQ(held.values.size(), 5U) << "the verdicts and the round trip are older than the check";
  expect_blind(after(1min), MonitorState::kStale);
}

TEST_F(MonitorReports, AFindingKeepsItsTimeThroughAnOutageButNotThroughItsEnd) {
  checked({down});
  EXPECT_THAT(after(10s).since_ms, ElementsAre(Pair("broker-down:3", 10)));
  checked({}, "no broker answers");
  EXPECT_THAT(after(10s).since_ms, ElementsAre(Pair("cluster-unreachable", 20)));
  const MonitorReport unreachable = after(10s);
  EXPECT_THAT(unreachable.since_ms, ElementsAre(Pair("cluster-unreachable", 20)));
  EXPECT_EQ(unreachable.health.status(), HealthStatus::kPage);
  EXPECT_EQ(unreachable.health.cluster, "c");
  checked({down});
  EXPECT_THAT(after(10s).since_ms, ElementsAre(Pair("broker-down:3", 10)));
  checked({});
  (void)after(10s);
  checked({down});
  EXPECT_THAT(after(10s).since_ms, ElementsAre(Pair("broker-down:3", 60)));
}

TEST_F(MonitorReports, SlowBrokersShowWithoutTheStateTopicUnlessTheyAreDown) {
  checked({down});
  seen.slow = {{BrokerId{2}, 7, "One.", "Two."}, {BrokerId{3}, 8, "Three."}};
  seen.store_error = "too few replicas";
  const MonitorReport report = after(10s);
  EXPECT_THAT(report.since_ms, ElementsAre(Pair("broker-down:3", 10), Pair("slow-broker:2", 7)));
  EXPECT_EQ(report.health.findings.back().cause, "Broker 2 is slow. One. Two.");
  EXPECT_FALSE(report.healthy);
  EXPECT_EQ(report.last_error, "too few replicas");
}

TEST(CheckResult, PagesForNoTimeoutOfAStarvedWeir) {
  const StallMeter::Stalls starved{.total = Millis{9'000}, .longest = Millis{700}};
  const CheckResult timed_out{.error = "no answer"};
  const CheckResult leaderless{.health = {.findings = {{.rule = "no-controller"}}}};
  const CheckResult answered{.health = {.findings = {{.rule = "broker-down"}}}};
  EXPECT_TRUE(may_come_from_stalls(timed_out, starved));
  EXPECT_TRUE(may_come_from_stalls(leaderless, starved));
  EXPECT_FALSE(may_come_from_stalls(answered, starved));
  EXPECT_TRUE(may_come_from_stalls(answered, {Millis{3'000}, Millis{3'000}}));
  EXPECT_FALSE(may_come_from_stalls(timed_out, {Millis{500}, Millis{100}}));
}

}  // namespace
}  // namespace weir::balancer
