#include "connectors/balancer/monitor/finding_alerts.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::balancer {
namespace {

// A fact that is missing for longer, as for an ACL, would keep an alert from ever ending.
constexpr Millis kLongestGap = std::chrono::hours{1};

struct NeededFacts {
  std::string_view rule;
  std::string_view unknown;  // The subject of the finding that says that they are missing.
};

// Beyond the cluster's metadata, without which there is no current report.
constexpr auto kNeededFacts = std::to_array<NeededFacts>({{"disk-failed", "log-dirs"},
                                                          {"disk-full", "log-dirs"},
                                                          {"disk-full", "disk-space"},
                                                          {"disk-filling", "log-dirs"},
                                                          {"disk-filling", "disk-growth"},
                                                          {"no-controller", "quorum"},
                                                          {"quorum-degraded", "quorum"},
                                                          {"settings-differ", "broker-settings"},
                                                          {"min-isr-too-high", "topic-settings"},
                                                          {"no-spare-replica", "topic-settings"},
                                                          {"min-isr-one", "topic-settings"},
                                                          {"unclean-election", "topic-settings"},
                                                          {"throttles-left", "throttles"},
                                                          {"move-stuck", "moves"},
                                                          {"run-stalled", "state"},
                                                          {"run-interrupted", "state"},
                                                          {"roll-stopped", "state"},
                                                          {"group-retention", "groups"}});

bool lacks_for_now(const MonitorReport& report, std::string_view facts) {
  const std::string id = fmt::format("unknown:{}", facts);
  const auto& findings = report.health.findings;
  const auto gap = std::ranges::find(findings, id, &HealthFinding::id);
  // Under ZooKeeper the quorum is unknown whenever the controller answers.
  if (gap == findings.end() || (facts == "quorum" && !gap->may_hide_page)) return false;
  const auto since = report.since_ms.find(id);
  return since == report.since_ms.end() ||
         report.health.taken_at_ms.value_or(0) - since->second < kLongestGap.count();
}

}  // namespace

Alerts finding_alerts(const MonitorReport& report) {
  Alerts alerts;
  const HealthCounts& counts = report.health.counts;
  const bool takes_writes = counts.unavailable == 0 && counts.under_min_isr == 0;
  for (const HealthFinding& finding : report.health.findings) {
    const bool pages = finding.level == FindingLevel::kPage;
    const bool unknown = finding.level == FindingLevel::kUnknown;
    if (!pages && finding.level != FindingLevel::kWarn && !finding.may_hide_page) continue;
    alerts[finding.id()] = {
        .name = unknown ? "WeirClusterUnchecked"
                : pages ? "WeirClusterPage"
                        : "WeirClusterWarning",
        .severity = pages ? Severity::kCritical : Severity::kWarning,
        .cluster = report.health.cluster,
        .summary = finding.cause,
        .fix = finding.command.empty()
                   ? finding.fix
                   : fmt::format("{} Command: {}", finding.fix, finding.command),
        // It may only be restarting.
        .may_pass = finding.rule == "broker-down" && takes_writes};
  }
  return alerts;
}

bool may_overlook(const MonitorReport& report, std::string_view id) {
  const auto has = [&](std::string_view rule, std::string_view subject) {
    return std::ranges::any_of(report.health.findings, [&](const HealthFinding& finding) {
      return finding.rule == rule && finding.subject == subject;
    });
  };
  if (report.state != MonitorState::kCurrent) return id != "unknown:monitor";
  if (std::ranges::count(report.health.ignored, id) > 0) return false;
  const std::size_t colon = std::min(id.find(':'), id.size());
  const std::string_view rule = id.substr(0, colon);
  const std::string_view subject = id.substr(std::min(colon + 1, id.size()));
  // A broker that is down or silent shows nothing of its disks.
  if (rule.starts_with("disk-") &&
      (has("broker-down", subject) || has("unknown", fmt::format("broker-{}", subject)))) {
    return true;
  }
  return std::ranges::any_of(kNeededFacts, [&](const NeededFacts& needed) {
    return needed.rule == rule && lacks_for_now(report, needed.unknown);
  });
}

}  // namespace weir::balancer
