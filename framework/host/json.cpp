#include "framework/host/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/invisible.h"
#include "config/text.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr int kDeepest = 64;

// The parser's reason, without its own position and without the input that it quotes.
std::string_view reason(std::string_view message) {
  const std::size_t dash = message.find(" - ");
  if (dash == std::string_view::npos) return "a syntax error";
  message.remove_prefix(dash + 3);
  return message.substr(0, message.find("; last read"));
}

}  // namespace

void check_json_depth(std::string_view text, std::string_view source) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quoted && c == '\\') ++at;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if ((c == ']' || c == '}') && depth > 0) --depth;
    if ((c == '[' || c == '{') && ++depth > kDeepest) {
      throw InputError(fmt::format("{} nests JSON more than {} deep.", source, kDeepest));
    }
  }
}

Json parse_json(std::string_view text, std::string_view source) {
  if (trim(text).empty()) throw InputError(fmt::format("{} is empty; it must be JSON.", source));
  if (text.find('\0') != std::string_view::npos) {  // The parser would take it for the end.
    throw InputError(fmt::format("{} is not valid JSON: it has a zero byte.", source));
  }
  check_json_depth(text, source);
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte - 1);
    const bool comment = text.find_first_of("/#`", before.size()) == before.size();
    std::string cause(comment ? "JSON has no comments or code fences; remove it"
                              : reason(error.what()));
    if (const auto found = find_invisible(text.substr(std::min(before.size(), text.size()), 4));
        found && found->at == 0) {
      cause = fmt::format("it has the invisible character {}", found->name());
    }
    throw InputError(fmt::format("{} is not valid JSON at line {}, column {}: {}.", source,
                                 std::count(before.begin(), before.end(), '\n') + 1,
                                 before.size() - before.rfind('\n'), cause));
  } catch (const Json::out_of_range&) {
    throw InputError(fmt::format("{} is not valid JSON: a number is too large.", source));
  }
}

std::string json_text(const Json& json, int indent) {
  return escape_invisible(json.dump(indent, ' ', false, Json::error_handler_t::replace));
}

}  // namespace weir
