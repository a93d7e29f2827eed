#include "connectors/balancer/health/rules.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "connectors/balancer/reports/text_table.h"

namespace weir::balancer::checking {
namespace {

// By FactKind.
constexpr auto kFactNames = std::to_array<std::string_view>(
    {"topics", "isr", "topic-settings", "moves", "log-dirs", "disk-space", "disk-growth", "racks",
     "sizes", "record-sizes", "quorum", "broker-settings", "throttles", "groups", "state"});
static_assert(kFactNames.size() == static_cast<std::size_t>(FactKind::kState) + 1);

}  // namespace

HealthFinding* Check::broker_down(BrokerId id) {
  const auto found =
      std::ranges::find(findings, fmt::format("broker-down:{}", id), &HealthFinding::id);
  return found == findings.end() ? nullptr : &*found;
}

HealthFinding& Check::unknown(FactKind kind, Needed needed, std::string_view what,
                              std::string_view remedy) {
  HealthFinding finding{.rule = "unknown",
                        .subject = std::string(kFactNames.at(static_cast<std::size_t>(kind))),
                        .level = FindingLevel::kUnknown,
                        .cause = fmt::format("{}.", what),
                        .fix = std::string(remedy),
                        .may_hide_page = needed == Needed::kAlways};
  if (facts.live && remedy == kAskTheCluster) finding.fix = "This cluster does not report that.";
  if (const auto gap = facts.gaps.find(kind); gap != facts.gaps.end()) {
    const std::string& why = gap->second.why;
    finding.cause = fmt::format("{}: {}{}", what, why, why.ends_with('.') ? "" : ".");
    finding.fix = fmt::format("{}o go without, ignore {}.",
                              gap->second.failed ? "Remove that cause and check again. T" : "T",
                              finding.id());
    finding.may_hide_page |= needed == Needed::kToPage && gap->second.failed;
  }
  return findings.emplace_back(std::move(finding));
}

bool has(const BrokerList& brokers, BrokerId id) {
  return std::find(brokers.begin(), brokers.end(), id) != brokers.end();
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string some_of(const std::vector<std::string>& names, std::int64_t total) {
  const std::int64_t shown = std::min<std::int64_t>(std::ssize(names), 3);
  const std::int64_t more = std::max<std::int64_t>(total, std::ssize(names)) - shown;
  return fmt::format("{}{}", fmt::join(names.begin(), names.begin() + shown, ", "),
                     more == 0 ? "" : fmt::format(" and {} more", with_commas(more)));
}

std::string listed(const std::vector<std::string>& names, std::string_view noun) {
  return fmt::format("{} ({})", counted(std::ssize(names), noun), some_of(names));
}

std::string listed_partitions(const HealthFinding& finding) {
  return fmt::format("{} ({})", counted(finding.partition_count, "partition"),
                     some_of(finding.partitions, finding.partition_count));
}

std::string listed_brokers(const BrokerList& brokers) {
  constexpr std::size_t kShown = 8;
  const std::size_t count = brokers.size();
  return fmt::format("broker{} {}{}", count == 1 ? "" : "s",
                     fmt::join(brokers.begin(), brokers.begin() + std::min(count, kShown), ", "),
                     count > kShown ? fmt::format(" and {} more", count - kShown) : "");
}

std::vector<std::string> for_a_command(std::vector<std::string> names, std::string& fix) {
  constexpr std::size_t kMostNames = 50;
  constexpr std::string_view kRest = " The command covers only some, so check again after it.";
  if (names.size() <= kMostNames) return names;
  names.resize(kMostNames);
  if (!fix.ends_with(kRest)) fix += kRest;
  return names;
}

}  // namespace weir::balancer::checking
