#include "connectors/balancer/alerts/alert_messages.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "connectors/balancer/state/stored_json.h"
#include "serde/codec/utc_time.h"

namespace weir::balancer {
namespace {

constexpr int kAlertsVersion = 1;
constexpr int kMissedResends = 5;

// Slack cuts a message at 40,000 characters.
constexpr std::size_t kMostSlackAlerts = 15;
constexpr std::size_t kLongestSlackText = 1'000;

bool has_same(const Alerts& alerts, const Alerts::value_type& entry) {
  const auto found = alerts.find(entry.first);
  return found != alerts.end() && found->second.severity == entry.second.severity &&
         found->second.cluster == entry.second.cluster;
}

OrderedJson postable(const Alerts::value_type& entry, std::string_view datastream,
                     std::int64_t ends_ms) {
  const auto& [id, alert] = entry;
  OrderedJson json{{"labels",
                    {{"alertname", alert.name},
                     {"severity", name_of(alert.severity)},
                     {"datastream", datastream},
                     {"id", id}}},
                   {"annotations", {{"summary", alert.summary}}},
                   {"startsAt", serde::format_utc(std::min(alert.since_ms, ends_ms))},
                   {"endsAt", serde::format_utc(ends_ms)}};
  if (!alert.cluster.empty()) json["labels"]["cluster"] = alert.cluster;
  if (!alert.fix.empty()) json["annotations"]["description"] = alert.fix;
  return json;
}

// Names of groups come from anyone who uses Kafka, and <!channel> would notify everybody.
std::string slack_text(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (out.size() >= kLongestSlackText) return out + "...";
    if (c == '&') {
      out += "&amp;";
    } else if (c == '<') {
      out += "&lt;";
    } else if (c == '>') {
      out += "&gt;";
    } else {
      out += c == '\n' || c == '\r' ? ' ' : c;
    }
  }
  return out;
}

}  // namespace

bool alerts_changed(const Alerts& told, const Alerts& firing) {
  return told.size() != firing.size() ||
         !std::ranges::all_of(firing, [&](const auto& entry) { return has_same(told, entry); });
}

std::string alertmanager_body(const Alerts& told, const Alerts& firing, std::string_view datastream,
                              std::int64_t now_ms) {
  OrderedJson list = OrderedJson::array();
  const std::int64_t expiry_ms = now_ms + kMissedResends * kResendAlertsEvery.count();
  for (const auto& entry : firing) list.push_back(postable(entry, datastream, expiry_ms));
  // Other labels are another alert to it.
  for (const auto& entry : told) {
    if (!has_same(firing, entry)) list.push_back(postable(entry, datastream, now_ms));
  }
  return json_text(list);
}

std::string slack_body(const Alerts& told, const Alerts& firing, std::string_view datastream) {
  std::vector<const Alert*> begun;
  for (const auto& [id, alert] : firing) {
    const auto before = told.find(id);
    if (before == told.end() || before->second.severity != alert.severity) begun.push_back(&alert);
  }
  std::ranges::stable_sort(begun, std::greater{}, &Alert::severity);
  std::vector<std::string> lines;
  for (const Alert* alert : begun) {
    lines.push_back(fmt::format("[{}] {}{}{}", name_of(alert->severity), slack_text(alert->summary),
                                alert->fix.empty() ? "" : "\n    ", slack_text(alert->fix)));
  }
  for (const auto& [id, alert] : told) {
    if (!alert.event && !firing.contains(id))
      lines.push_back("[resolved] " + slack_text(alert.summary));
  }
  if (lines.empty()) return {};
  if (lines.size() > kMostSlackAlerts) {
    const std::size_t more = lines.size() - kMostSlackAlerts;
    lines.resize(kMostSlackAlerts);
    lines.push_back(fmt::format("{} more have begun or ended; see weir's console.", more));
  }
  const std::string& cluster = (firing.empty() ? told : firing).begin()->second.cluster;
  const std::string text =
      fmt::format("weir datastream {}{}{}\n{}", slack_text(datastream),
                  cluster.empty() ? "" : ", cluster ", slack_text(cluster), fmt::join(lines, "\n"));
  return json_text(OrderedJson{{"text", text}, {"mrkdwn", false}, {"unfurl_links", false}});
}

std::string encode_alerts(const Alerts& alerts) {
  OrderedJson list = OrderedJson::array();
  for (const auto& [id, alert] : alerts) {
    list.push_back({{"id", id},
                    {"name", alert.name},
                    {"severity", name_of(alert.severity)},
                    {"cluster", alert.cluster},
                    {"summary", alert.summary},
                    {"event", alert.event},
                    {"sinceMs", alert.since_ms}});
  }
  return json_text(OrderedJson{{"version", kAlertsVersion}, {"alerts", std::move(list)}});
}

Alerts decode_alerts(const std::string& value, std::string_view key) {
  return read_stored(value, key, kAlertsVersion, [&](const nlohmann::json& json) {
    Alerts alerts;
    for (const nlohmann::json& each : json.at("alerts")) {
      const auto* const severity =
          std::ranges::find(kSeverityNames, each.at("severity").get<std::string>());
      if (severity == kSeverityNames.end())
        throw std::runtime_error(fmt::format("cannot read {}: it has an unknown severity.", key));
      alerts[each.at("id").get<std::string>()] = {
          .name = each.at("name"),
          .severity = static_cast<Severity>(severity - kSeverityNames.begin()),
          .cluster = each.at("cluster"),
          .summary = each.at("summary"),
          .event = each.at("event"),
          .since_ms = each.at("sinceMs")};
    }
    return alerts;
  });
}

}  // namespace weir::balancer
