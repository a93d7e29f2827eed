#include "connectors/kafka/connect/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "config/masking.h"
#include "config/text.h"

namespace weir::kafka::connect {
namespace {

std::string_view name_of(Outcome outcome) {
  constexpr std::array kNames{"ok", "warning", "unknown", "failed"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

std::string_view conclusion(const Steps& steps) {
  const Outcome outcome = worst(steps);
  if (outcome == Outcome::kOk) return "weir can work with this cluster.";
  if (outcome == Outcome::kWarning) return "weir can work with this cluster, but see the warnings.";
  if (outcome == Outcome::kUnknown)
    return "weir connects, but cannot tell whether it has every ACL.";
  const bool connects =
      std::ranges::any_of(steps, [](const Step& each) { return each.name == "acls"; }) &&
      std::ranges::none_of(steps, [](const Step& each) {
        return each.name == "broker" && each.outcome == Outcome::kFailed;
      });
  return connects ? "weir connects, but cannot do all these jobs. --for names those that you need."
                  : "weir cannot work with this cluster.";
}

}  // namespace

Outcome worst(const Steps& steps) {
  Outcome outcome = Outcome::kOk;
  for (const Step& step : steps) outcome = std::max(outcome, step.outcome);
  return outcome;
}

std::string report_text(const Steps& steps) {
  std::string text;
  for (const Step& step : steps) {
    text +=
        fmt::format("{:8} {:9} {}\n", name_of(step.outcome), step.name, printable(step.subject));
    for (const std::string& detail : step.details) {
      text += fmt::format("{:8} {}\n", "", printable(without_credentials(detail)));
    }
  }
  return fmt::format("{}\n{}\n", text, conclusion(steps));
}

std::string report_json(const Steps& steps) {
  std::vector<std::string> rows;
  for (const Step& step : steps) {
    std::vector<std::string> details;
    for (const std::string& each : step.details) {
      details.push_back(json_quote(without_credentials(each)));
    }
    rows.push_back(fmt::format(
        R"(    {{"step": "{}", "subject": {}, "outcome": "{}", "details": [{}]}})", step.name,
        json_quote(step.subject), name_of(step.outcome), fmt::join(details, ", ")));
  }
  return fmt::format("{{\n  \"outcome\": \"{}\",\n  \"steps\": [\n{}\n  ]\n}}\n",
                     name_of(worst(steps)), fmt::join(rows, ",\n"));
}

}  // namespace weir::kafka::connect
