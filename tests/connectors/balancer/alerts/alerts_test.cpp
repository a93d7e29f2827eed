#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "connectors/balancer/alerts/alert_messages.h"
#include "connectors/balancer/alerts/alert_settings.h"
#include "connectors/balancer/alerts/alert_tracker.h"
#include "tests/support/fixture.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;
using enum Severity;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

constexpr std::int64_t kStart = 1767225600000;

Alerts one(Severity severity, std::string summary = "broker 4 is down") {
  return {{"broker-down/4", {"WeirFinding", severity, "c", std::move(summary), "", false, kStart}}};
}

// A letter for each 20 s: the first of a severity, '.' for none and '?' for unknown.
std::string fired_for(std::string_view seen, const Alerts& restored = {}) {
  AlertTracker tracker(1min);
  tracker.restore(restored, kStart);
  std::string fired;
  for (std::int64_t now_ms = kStart; const char c : seen) {
    const Alerts standing = c == 'w' ? one(kWarning) : c == 'c' ? one(kCritical) : Alerts{};
    tracker.observe(standing, [&](std::string_view) { return c == '?'; }, now_ms);
    const Alerts firing = tracker.firing();
    fired += firing.empty() ? '.' : name_of(firing.begin()->second.severity)[0];
    now_ms += 20'000;
  }
  return fired;
}

TEST(AlertTracker, PagesAtOnceAndWaitsOutWhatComesAndGoes) {
  EXPECT_EQ(fired_for("c...."), "ccc..");
  EXPECT_EQ(fired_for("c.c..c..."), "cccccccc.");
  EXPECT_EQ(fired_for("www.www."), "........");
  EXPECT_EQ(fired_for("wwwww..."), "...wwww.");
  EXPECT_EQ(fired_for("wcwcwww"), ".cccccw");
  EXPECT_EQ(fired_for("c?????..."), "cccccccc.");
  EXPECT_EQ(fired_for("ww...", one(kWarning)), "wwww.");
}

TEST(AlertTracker, KeepsAnEventThatWasSeenOnce) {
  AlertTracker tracker(0ms);
  tracker.observe({{"end", {.severity = kInfo, .event = true}}}, {}, kStart);
  tracker.observe({}, {}, kStart + 60'000);
  const Alerts told = tracker.firing();
  EXPECT_EQ(told.size(), 1U);
  tracker.observe({}, {}, kStart + 3'600'000);
  EXPECT_TRUE(tracker.firing().empty());
  EXPECT_EQ(slack_body(told, {}, "m"), "");
}

TEST(AlertmanagerBody, EndsTheLabelsThatNoLongerFire) {
  const auto body =
      nlohmann::json::parse(alertmanager_body(one(kWarning), one(kCritical), "m", kStart + 60'000));
  ASSERT_EQ(body.size(), 2U);
  EXPECT_EQ(body[0]["labels"].dump(),
            R"({"alertname":"WeirFinding","cluster":"c","datastream":"m","id":"broker-down/4",)"
            R"("severity":"critical"})");
  EXPECT_EQ(body[0]["startsAt"], "2026-01-01T00:00:00Z");
  EXPECT_EQ(body[0]["endsAt"], "2026-01-01T00:06:00Z");
  EXPECT_EQ(body[1]["labels"]["severity"], "warning");
  EXPECT_EQ(body[1]["endsAt"], "2026-01-01T00:01:00Z");
}

std::string said(const Alerts& told, const Alerts& firing) {
  return nlohmann::json::parse(slack_body(told, firing, "m")).at("text");
}

TEST(SlackBody, SaysOnlyWhatChangedAndKeepsTextAsText) {
  EXPECT_EQ(said({}, one(kWarning, "group <!channel> &\n[critical] \xff")),
            "weir datastream m, cluster c\n"
            "[warning] group &lt;!channel&gt; &amp; [critical] \xEF\xBF\xBD");
  EXPECT_EQ(slack_body(one(kWarning), one(kWarning, "other words"), "m"), "");
  EXPECT_THAT(said(one(kWarning), one(kCritical)),
              AllOf(HasSubstr("[critical]"), Not(HasSubstr("resolved"))));
  EXPECT_THAT(said(one(kWarning), {}), HasSubstr("[resolved] broker 4 is down"));
}

TEST(SlackBody, PutsTheWorstFirstAndFitsOneMessage) {
  Alerts many = one(kCritical);
  for (int i = 0; i < 500; ++i)
    many["a" + std::to_string(i)] = {.summary = std::string(9000, '<'),
                                     .fix = std::string(9000, 'x')};
  const std::string text = said({}, many);
  EXPECT_THAT(text, AllOf(HasSubstr("broker 4 is down"), HasSubstr("486 more")));
  EXPECT_LT(text.size(), 40'000U);
}

TEST(StoredAlerts, KeepVersionOne) {
  EXPECT_EQ(encode_alerts(one(kCritical)), format_fixture("alerts-v1.json"));
  EXPECT_EQ(decode_alerts(format_fixture("alerts-v1.json"), "k"), one(kCritical));
}

TEST(AlertSettings, FindTheRouteAndShowNoSecret) {
  EXPECT_THAT(
      read_alert_settings(
          {{"alerts.alertmanager", "http://a:9093/, https://b/am/#/alerts,http://c/api/v2/alerts"}})
          .alertmanagers,
      ElementsAre("http://a:9093/api/v2/alerts", "https://b/am/api/v2/alerts",
                  "http://c/api/v2/alerts"));
  EXPECT_THAT([] { (void)read_alert_settings({{"alerts.slack.webhook", "example/T0/B0/XYZ"}}); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("https://"), Not(HasSubstr("XYZ")))));
}

}  // namespace
}  // namespace weir::balancer
