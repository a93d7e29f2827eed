#include "connectors/balancer/monitor/finding_alerts.h"

#include <gmock/gmock.h>

#include "connectors/balancer/alerts/alert_tracker.h"

namespace weir::balancer {
namespace {

MonitorReport current_report(std::vector<HealthFinding> findings) {
  MonitorReport report;
  report.state = MonitorState::kCurrent;
  report.health.findings = std::move(findings);
  return report;
}

TEST(FindingAlerts, LeaveOutNotesAndHarmlessUnknowns) {
  using enum FindingLevel;
  std::vector<std::string> names;
  const MonitorReport report = current_report(
      {{"broker-down", "3", kPage},
       {"disk-full", "1", kWarn},
       {"not-preferred", "", kNote},
       {.rule = "unknown", .subject = "groups", .level = kUnknown, .may_hide_page = true},
       {"unknown", "racks", kUnknown}});
  for (const auto& [id, alert] : finding_alerts(report)) names.push_back(id + " " + alert.name);
  EXPECT_THAT(
      names, testing::ElementsAre("broker-down:3 WeirClusterPage", "disk-full:1 WeirClusterWarning",
                                  "unknown:groups WeirClusterUnchecked"));
}

TEST(FindingAlerts, LetARestartPassWhileEveryPartitionTakesWrites) {
  const auto fires_after = [](std::optional<std::int64_t> under_min_isr, std::int64_t ms) {
    MonitorReport report = current_report({{"broker-down", "3", FindingLevel::kPage}});
    report.health.counts = {.unavailable = 0, .under_min_isr = under_min_isr};
    AlertTracker tracker(Millis{60'000});
    for (const std::int64_t now_ms : {std::int64_t{0}, ms})
      tracker.observe(finding_alerts(report), {}, now_ms);
    return !tracker.firing().empty();
  };
  EXPECT_FALSE(fires_after(0, 59'000));
  EXPECT_TRUE(fires_after(0, 60'000));
  EXPECT_TRUE(fires_after(1, 0));
  EXPECT_TRUE(fires_after(std::nullopt, 0));
}

TEST(FindingAlerts, EndOnlyWhereTheFactsShowIt) {
  const MonitorReport report =
      current_report({{"unknown", "groups"}, {"broker-down", "3"}, {"unknown", "broker-4"}});
  for (const char* id : {"group-retention:a:b", "disk-full:3", "disk-failed:4"})
    EXPECT_TRUE(may_overlook(report, id)) << id;
  for (const char* id : {"disk-full:1", "no-leader", "cluster-unreachable", "unknown:monitor"})
    EXPECT_FALSE(may_overlook(report, id)) << id;
  EXPECT_TRUE(may_overlook(blind_report(MonitorState::kStale), "no-leader"));
}

TEST(FindingAlerts, EndAlthoughAFactIsMissingForGood) {
  MonitorReport report = current_report({{"unknown", "quorum"}, {"unknown", "groups"}});
  EXPECT_FALSE(may_overlook(report, "no-controller")) << "under ZooKeeper";
  report.health.findings[0].may_hide_page = true;
  EXPECT_TRUE(may_overlook(report, "no-controller"));

  report.since_ms["unknown:groups"] = 0;
  report.health.taken_at_ms = 3'500'000;
  report.health.ignored = {"group-retention:ignored"};
  EXPECT_TRUE(may_overlook(report, "group-retention:a"));
  EXPECT_FALSE(may_overlook(report, "group-retention:ignored"));
  report.health.taken_at_ms = 3'600'000;
  EXPECT_FALSE(may_overlook(report, "group-retention:a"));
}

}  // namespace
}  // namespace weir::balancer
