#include "connectors/balancer/health/finding.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace weir::balancer {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kNamedPartitions = 100;

Json or_null(const std::optional<std::int64_t>& value) { return value ? Json(*value) : Json(); }
Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace

void HealthFinding::add_partition(const std::string& topic, std::int32_t index) {
  ++partition_count;
  if (topics.empty() || topics.back() != topic) topics.push_back(topic);
  if (partitions.size() < kNamedPartitions)
    partitions.push_back(fmt::format("{}-{}", topic, index));
}

std::int64_t ClusterHealth::count(FindingLevel level) const {
  return std::ranges::count(findings, level, &HealthFinding::level);
}

HealthStatus ClusterHealth::status() const {
  if (count(FindingLevel::kPage) > 0) return HealthStatus::kPage;
  if (std::ranges::any_of(findings, &HealthFinding::may_hide_page))
    return HealthStatus::kIncomplete;
  return count(FindingLevel::kWarn) > 0 ? HealthStatus::kWarn : HealthStatus::kOk;
}

Json finding_json(const HealthFinding& finding) {
  Json brokers = Json::array();
  for (const BrokerId id : finding.brokers) brokers.push_back(format_as(id));
  Json json{{"id", finding.id()},
            {"rule", finding.rule},
            {"subject", or_null(finding.subject)},
            {"level", name_of(finding.level)},
            {"cause", finding.cause},
            {"fix", finding.fix},
            {"command", or_null(finding.command)},
            {"brokers", std::move(brokers)},
            {"topics", finding.topics},
            {"partitionCount", finding.partition_count},
            {"partitions", finding.partitions}};
  if (finding.level == FindingLevel::kUnknown) json["mayHidePage"] = finding.may_hide_page;
  return json;
}

Json health_json(const ClusterHealth& health) {
  const HealthCounts& counts = health.counts;
  Json findings = Json::array();
  for (const HealthFinding& finding : health.findings) findings.push_back(finding_json(finding));
  return {{"cluster", or_null(health.cluster)},
          {"takenAtMs", or_null(health.taken_at_ms)},
          {"status", name_of(health.status())},
          {"counts",
           {{"brokers", counts.brokers},
            {"brokersDown", counts.brokers_down},
            {"topics", counts.topics},
            {"partitions", counts.partitions},
            {"replicas", counts.replicas},
            {"unavailable", or_null(counts.unavailable)},
            {"underMinIsr", or_null(counts.under_min_isr)},
            {"atMinIsr", or_null(counts.at_min_isr)},
            {"underReplicated", or_null(counts.under_replicated)},
            {"reassigning", or_null(counts.reassigning)}}},
          {"findings", std::move(findings)},
          {"ignored", health.ignored}};
}

}  // namespace weir::balancer
