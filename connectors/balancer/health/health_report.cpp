#include <fmt/format.h>
#include <fmt/ranges.h>

#include "connectors/balancer/health/finding.h"
#include "connectors/balancer/health/rules.h"
#include "connectors/balancer/reports/text_table.h"

namespace weir::balancer {
namespace {

std::string count_or_unknown(const std::optional<std::int64_t>& count) {
  return count ? with_commas(*count) : "?";
}

std::string summary_of(const ClusterHealth& health) {
  const std::string counts =
      fmt::format("{} to page for, {}, {} unknown, {}{}.", health.count(FindingLevel::kPage),
                  checking::counted(health.count(FindingLevel::kWarn), "warning"),
                  health.count(FindingLevel::kUnknown),
                  checking::counted(health.count(FindingLevel::kNote), "note"),
                  health.ignored.empty() ? "" : fmt::format(", {} ignored", health.ignored.size()));
  if (health.status() != HealthStatus::kIncomplete) return counts;
  std::vector<std::string> ids;
  for (const HealthFinding& finding : health.findings) {
    if (finding.may_hide_page) ids.push_back(finding.id());
  }
  return fmt::format("{} The check is incomplete: {} may hide something to page for.", counts,
                     fmt::join(ids, ", "));
}

}  // namespace

std::string health_report(const ClusterHealth& health, bool colour) {
  using checking::counted;
  constexpr std::array kTints{Tint::kRed, Tint::kYellow, Tint::kBold, Tint::kDim};
  const HealthCounts& counts = health.counts;
  Page page(colour);
  page.heading(fmt::format("Cluster{}{}: {} ({} down), {}, {}", health.cluster.empty() ? "" : " ",
                           health.cluster, counted(counts.brokers, "broker"), counts.brokers_down,
                           counted(counts.topics, "topic"),
                           counted(counts.partitions, "partition")));
  page.paragraph(
      "  ",
      fmt::format("{} unavailable, {} under min ISR, {} at min ISR, {} under-replicated, {} moving",
                  count_or_unknown(counts.unavailable), count_or_unknown(counts.under_min_isr),
                  count_or_unknown(counts.at_min_isr), count_or_unknown(counts.under_replicated),
                  count_or_unknown(counts.reassigning)));
  std::vector<const HealthFinding*> minor;  // A check of files has many of these.
  for (const HealthFinding& finding : health.findings) {
    if (finding.level == FindingLevel::kUnknown && !finding.may_hide_page &&
        finding.command.empty()) {
      minor.push_back(&finding);
      continue;
    }
    page.heading(fmt::format("[{}] {}", name_of(finding.level), finding.id()),
                 kTints.at(static_cast<std::size_t>(finding.level)));
    page.paragraph("  ", finding.cause + ' ' + finding.fix);
    // A table does not wrap, so the command can be pasted.
    if (!finding.command.empty()) page.table("<", {{{"  " + finding.command}}});
  }
  if (!minor.empty()) page.heading("Not judged");
  for (const HealthFinding* finding : minor) {
    page.paragraph("  - ", fmt::format("{}. {} {}", finding->id(), finding->cause, finding->fix));
  }
  const HealthStatus status = health.status();
  page.heading(summary_of(health), status == HealthStatus::kOk     ? Tint::kGreen
                                   : status == HealthStatus::kPage ? Tint::kRed
                                                                   : Tint::kYellow);
  return page.text();
}

}  // namespace weir::balancer
