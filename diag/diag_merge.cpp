#include "diag/diag_merge.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "config/text.h"
#include "framework/host/json.h"

namespace weir {
namespace {

std::string by_host(const HostPayloads& payloads, bool as_text) {
  std::vector<std::string> entries;
  for (const auto& [name, payload] : payloads) {
    entries.push_back(json_quote(name) + ":" + (as_text ? json_quote(payload) : payload));
  }
  return fmt::format("{{{}}}", fmt::join(entries, ","));
}

// The payloads may be large, so they are not parsed.
std::string concatenated(const HostPayloads& payloads) {
  std::vector<std::string_view> items;
  for (const auto& entry : payloads) {
    std::string_view text = trim(entry.second);
    if (text.starts_with('[') && text.ends_with(']')) text = trim(text.substr(1, text.size() - 2));
    if (!text.empty()) items.push_back(text);
  }
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string by_datastream(const HostPayloads& payloads) {
  std::map<std::string, Json> merged;
  for (const Json& entry : parse_json(concatenated(payloads), "a payload")) {
    merged[entry.at("datastreamName")].update(entry, true);
  }
  Json all = Json::array();
  for (auto& entry : merged) all.push_back(std::move(entry.second));
  return json_text(all);
}

}  // namespace

std::string merge_payloads(DiagQuery::Merge merge, const HostPayloads& payloads, bool as_json) {
  using enum DiagQuery::Merge;
  if (merge == kConcatenate) return concatenated(payloads);
  if (merge == kByDatastream) return by_datastream(payloads);
  return by_host(payloads, merge == kTextByHost && !as_json);
}

}  // namespace weir
