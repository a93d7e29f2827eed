#include "connectors/balancer/commands/verdict_report.h"

#include <fmt/format.h>

#include <map>

#include "connectors/balancer/reports/text_table.h"
#include "connectors/balancer/state/stored_json.h"

namespace weir::balancer {
namespace {

constexpr int kShownOfEachRule = 10;

void add_findings(Page& page, std::string_view title, Tint tint,
                  const std::vector<Finding>& findings) {
  if (findings.empty()) return;
  std::map<int, int> counts;
  std::vector<Row> rows;
  for (const Finding& finding : findings) {
    if (++counts[finding.rule] <= kShownOfEachRule) rows.push_back({{describe(finding)}});
  }
  if (const auto more = std::ssize(findings) - std::ssize(rows); more > 0) {
    rows.push_back({{fmt::format("… {} more; --json lists all", with_commas(more)), Tint::kDim}});
  }
  page.heading(title, tint);
  page.table("<", rows);
}

OrderedJson findings_json(const std::vector<Finding>& findings) {
  OrderedJson list = OrderedJson::array();
  for (const Finding& finding : findings) {
    OrderedJson& item = list.emplace_back();
    if (finding.entry) item["entry"] = *finding.entry + 1;
    if (!finding.partition.empty()) item["partition"] = finding.partition;
    if (finding.rule != 0) item["rule"] = finding.rule;
    item["message"] = finding.message;
  }
  return list;
}

}  // namespace

std::string verdict_report(const Verdict& verdict, std::size_t entries, bool colour) {
  Page page(colour);
  add_findings(page, "Warnings", Tint::kYellow, verdict.warnings);
  add_findings(page, "Breaches", Tint::kRed, verdict.breaches);
  const std::string listed = fmt::format("{} {}", with_commas(static_cast<std::int64_t>(entries)),
                                         entries == 1 ? "entry" : "entries");
  if (verdict.safe()) {
    page.heading(fmt::format("Safe: no breach in {}.", listed), Tint::kGreen);
  } else {
    const auto count = std::ssize(verdict.breaches);
    page.heading(fmt::format("Not safe: {} {} in {}.", with_commas(count),
                             count == 1 ? "breach" : "breaches", listed),
                 Tint::kRed);
  }
  return page.text();
}

std::string to_json(const Verdict& verdict, std::size_t entries) {
  const OrderedJson out{{"safe", verdict.safe()},
                        {"entries", entries},
                        {"breaches", findings_json(verdict.breaches)},
                        {"warnings", findings_json(verdict.warnings)}};
  return json_text(out) + '\n';
}

}  // namespace weir::balancer
