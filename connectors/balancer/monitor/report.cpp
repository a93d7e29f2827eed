#include "connectors/balancer/monitor/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "connectors/balancer/state/stored_json.h"

namespace weir::balancer {
namespace {

constexpr std::array<std::string_view, 5> kMonitorStateNames{"starting", "current", "unreachable",
                                                             "stale", "stopped"};

constexpr Millis kHarmlessStall{2'000};

HealthFinding unreachable_finding(const std::string& error, const FixCommands& commands) {
  return {.rule = "cluster-unreachable",
          .level = FindingLevel::kPage,
          .cause = fmt::format("The monitor cannot read the cluster: {}{}", error,
                               error.ends_with('.') ? "" : "."),
          .fix = "See whether the brokers run, and whether weir's host can reach them and log in.",
          .command = commands.weir("check")};
}

OrderedJson with_verdict(OrderedJson row, const StopSummary& summary) {
  row["okToStop"] = name_of(summary.answer);
  row["why"] = summary.why;
  return row;
}

OrderedJson broker_rows(const MonitorReport& report) {
  std::map<BrokerId, StopSummary> brokers;
  if (report.stop) brokers = report.stop->brokers;
  for (const auto& [id, time] : report.round_trips) brokers.try_emplace(id);
  OrderedJson rows = OrderedJson::array();
  for (const auto& [id, summary] : brokers) {
    OrderedJson row{{"id", id}, {"roundTripMs", nullptr}};
    if (report.round_trips.contains(id)) row["roundTripMs"] = report.round_trips.at(id).count();
    rows.push_back(with_verdict(std::move(row), summary));
  }
  return rows;
}

}  // namespace

bool may_come_from_stalls(const CheckResult& check, const StallMeter::Stalls& stalls) {
  if (stalls.longest > kHarmlessStall) return true;
  // Short ones add up in any long check under a limit on CPU, so they void only a timeout's page.
  return stalls.total > kHarmlessStall &&
         (!check.error.empty() ||
          std::ranges::count(check.health.findings, "no-controller", &HealthFinding::rule) > 0);
}

StopResult judge_each(const StopFacts& facts) {
  const StopJudge judge(facts);
  const auto summary = [&](const BrokerSet& brokers) {
    const StopVerdict verdict = judge.judge(brokers);
    return StopSummary{verdict.answer, reasons(verdict)};
  };
  StopResult result{.taken_at_ms = facts.snapshot.taken_at_ms.value_or(0)};
  for (const BrokerId id : judge.nodes()) result.brokers[id] = summary({id});
  for (const Broker& broker : facts.snapshot.brokers) {
    if (broker.rack.empty() || result.racks.contains(broker.rack)) continue;
    result.racks[broker.rack] = summary(brokers_in_rack(facts.snapshot, broker.rack));
  }
  return result;
}

bool MonitorReport::complete() const {
  return state == MonitorState::kCurrent &&
         std::ranges::none_of(health.findings, &HealthFinding::may_hide_page);
}

MonitorReport blind_report(MonitorState state) {
  HealthFinding finding{.rule = "unknown",
                        .subject = "monitor",
                        .level = FindingLevel::kUnknown,
                        .cause = "The monitor has not checked the cluster yet.",
                        .fix = "Wait a moment. If this lasts, `weir stream list` says why.",
                        .may_hide_page = true};
  MonitorReport report;
  if (state == MonitorState::kStopped) {
    finding.cause = "The monitor is paused or stopped.";
    finding.fix = "Resume its datastream.";
  } else if (state == MonitorState::kStale) {
    finding.cause = "The monitor's last check is too old to trust.";
    finding.fix = "If this lasts, see whether weir's host is short of CPU or memory.";
    report.healthy = false;
    report.last_error = finding.cause;
  }
  report.state = state;
  report.health.findings = {std::move(finding)};
  return report;
}

MonitorReport ReportMaker::findings_of(const Observations& seen, Instant now) const {
  if (!seen.check) return blind_report(MonitorState::kStarting);
  if (now >= seen.check->fresh_until) return blind_report(MonitorState::kStale);
  MonitorReport report;
  report.valid_until = seen.check->fresh_until;
  report.health = seen.check->health;
  std::vector<HealthFinding>& findings = report.health.findings;
  if (!seen.check->error.empty()) {
    report.state = MonitorState::kUnreachable;
    findings = {unreachable_finding(seen.check->error, commands_)};
    report.healthy = false;
    report.last_error = seen.check->error;
    return report;
  }
  report.state = MonitorState::kCurrent;
  for (const SlowBroker& slow : seen.slow) {
    // One dead broker is one finding.
    const std::string down = fmt::format("broker-down:{}", slow.id);
    if (std::ranges::count(findings, down, &HealthFinding::id) > 0) continue;
    findings.push_back(slow_broker_finding(slow, commands_));
    report.since_ms[findings.back().id()] = slow.since_ms;
  }
  std::ranges::stable_sort(findings, {}, &HealthFinding::level);
  report.healthy = seen.store_error.empty();
  report.last_error = seen.store_error;
  return report;
}

MonitorReport ReportMaker::make(const Observations& seen, Instant now, std::int64_t epoch_ms) {
  MonitorReport report = findings_of(seen, now);
  for (const HealthFinding& finding : report.health.findings) {
    const std::string id = finding.id();
    const auto& known = last_since_ms_.contains(id) ? last_since_ms_ : checked_since_ms_;
    report.since_ms.emplace(id, known.contains(id) ? known.at(id) : epoch_ms);
  }
  last_since_ms_ = report.since_ms;
  if (report.state != MonitorState::kCurrent) {
    report.health.cluster = cluster_;
    return report;
  }
  checked_since_ms_ = report.since_ms;
  cluster_ = report.health.cluster;
  if (seen.stop && now < seen.stop->fresh_until) {
    report.stop = seen.stop;
    report.valid_until = std::min(report.valid_until, seen.stop->fresh_until);
  }
  if (now < seen.round_trips_fresh_until) {
    report.round_trips = seen.round_trips;
    report.valid_until = std::min(report.valid_until, seen.round_trips_fresh_until);
  }
  return report;
}

std::string to_json(const MonitorReport& report, std::string_view datastream) {
  OrderedJson json{{"datastream", datastream},
                   {"state", kMonitorStateNames.at(static_cast<std::size_t>(report.state))}};
  json.update(health_json(report.health));
  if (report.state != MonitorState::kCurrent) json["counts"] = nullptr;
  for (OrderedJson& finding : json["findings"]) {
    const auto since = report.since_ms.find(finding.at("id").get<std::string>());
    finding["sinceMs"] =
        since == report.since_ms.end() ? OrderedJson() : OrderedJson(since->second);
  }
  json["judgedAtMs"] = report.stop ? OrderedJson(report.stop->taken_at_ms) : OrderedJson();
  json["brokers"] = broker_rows(report);
  json["racks"] = OrderedJson::array();
  if (report.stop) {
    for (const auto& [rack, summary] : report.stop->racks) {
      json["racks"].push_back(with_verdict({{"rack", rack}}, summary));
    }
  }
  return json_text(json);
}

}  // namespace weir::balancer
