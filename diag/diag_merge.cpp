#include "diag/diag_merge.h"

#include <map>
#include <nlohmann/json.hpp>

#include "config/text.h"
#include "diag/json_splice.h"
#include "framework/host/json.h"

namespace weir {
namespace {

std::string by_host(const HostPayloads& payloads, bool as_text) {
  if (!as_text) return splice_object(payloads);
  Json texts = Json::object();
  for (const auto& [name, payload] : payloads) texts[name] = payload;
  return json_text(texts);
}

// The payloads may be large, so they are not parsed.
std::string concatenated(const HostPayloads& payloads) {
  std::vector<std::string> items;
  for (const auto& entry : payloads) {
    std::string_view text = trim(entry.second);
    if (text.starts_with('[') && text.ends_with(']')) text = trim(text.substr(1, text.size() - 2));
    if (!text.empty()) items.emplace_back(text);
  }
  return splice_array(items);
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
