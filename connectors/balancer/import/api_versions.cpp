// kafka-broker-api-versions, whole or only its lines with "id:".
#include <fmt/format.h>

#include "config/text.h"
#include "connectors/balancer/import/readers.h"

namespace weir::balancer::input {
namespace {

constexpr std::string_view kId = "(id:";

[[noreturn]] void wrong(const Facts& facts, std::size_t line, std::string_view cause) {
  refuse(facts.source, line,
         fmt::format("{}. Save the whole output of `kafka-broker-api-versions` again.", cause));
}

// "host:9092 (id: 1 rack: a) -> (". Log lines name brokers the same way, but amid other words.
bool is_header(std::string_view line) {
  const std::size_t id = line.find(kId);
  if (id == kNotFound || line.starts_with('#')) return false;
  const std::string_view before = trim(line.substr(0, id));
  if (before.find_first_of(" \t(") == kNotFound) return true;
  return line.ends_with(") -> (") || line.find(") -> ERROR") != kNotFound;
}

// "Produce(0): 0 to 9 [usable: 9],"
bool is_api(std::string_view line) {
  const std::size_t end = line.find("):");
  return end != kNotFound && line.substr(0, end).find(' ') == kNotFound;
}

// Whether a header could start so. A prompt or a sentence cannot.
bool starts_like_header(std::string_view line) {
  const std::size_t end = line.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-:");
  return end == kNotFound || (end > 0 && std::string_view(" (id").starts_with(line.substr(end)));
}

BrokerFact read_header(const Line& line, const Facts& facts) {
  const std::size_t open = line.text.find(kId);
  std::string_view node = line.text.substr(open + kId.size());
  // A rack is free text, brackets included.
  std::size_t close = node.find(") ->");
  if (close == kNotFound && node.ends_with(')')) close = node.size() - 1;
  const std::size_t rack_at = node.substr(0, close).find("rack:");
  if (close == kNotFound || rack_at == kNotFound) {
    wrong(facts, line.number, "the line is not \"(id: ID rack: RACK)\", so it is cut off");
  }
  node = node.substr(0, close);
  const std::string_view id = trim(node.substr(0, rack_at));
  if (!to_index(id)) wrong(facts, line.number, fmt::format("{} is not a broker id", excerpt(id)));

  std::string_view rack = node.substr(rack_at + std::string_view("rack:").size());
  const bool fenced = rack.ends_with("isFenced: true");
  rack = trim(rack.substr(0, rack.rfind("isFenced:")));
  const std::string_view address = trim(line.text.substr(0, open));
  return {
      .broker = {.id = BrokerId{*to_index(id)}, .rack = std::string(rack == "null" ? "" : rack)},
      .liveness = fenced ? LivenessEvidence::kDown : LivenessEvidence::kAlive,
      .host = host_of(address.substr(address.rfind(' ') + 1)),
      .line = line.number};
}

}  // namespace

bool read_api_versions(std::span<const Line> lines, Facts& facts) {
  bool open = false;
  bool any_closed = false;
  bool any_left_open = false;
  bool has_apis = false;  // The list of the latest broker.
  for (const Line& line : lines) {
    if (is_header(line.text)) {
      facts.brokers.push_back(read_header(line, facts));
      any_left_open |= open;
      has_apis = false;
      open = line.text.find("-> ERROR") == kNotFound;
    } else if (open && line.text == ")") {
      open = false;
      any_closed = true;
    } else if (open) {
      has_apis |= is_api(line.text);
    }
  }
  if (facts.brokers.empty()) return false;
  // A list that is left open before the end shows a filter, such as `grep id:`.
  if (open && !any_left_open && (any_closed || has_apis)) {
    wrong(facts, lines.back().number,
          fmt::format("the file ends inside the list of broker {}, so brokers may be missing",
                      facts.brokers.back().broker.id));
  }
  const Line& last = lines.back();
  if (last.ends_file && last.number != facts.brokers.back().line && !is_api(last.text) &&
      starts_like_header(last.text)) {
    wrong(facts, last.number, "the file ends inside a broker's address, so it is cut off");
  }
  facts.lists_all_brokers = true;
  return true;
}

}  // namespace weir::balancer::input
