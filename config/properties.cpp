#include "weir/properties.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "config/invisible.h"
#include "config/placeholders.h"
#include "config/syntax.h"
#include "config/text.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr std::string_view kBlanks = " \t\f";

std::string_view skip_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kBlanks), text.size()));
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return skip_blanks(line);
}

bool continues(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

// Takes "\uXXXX" off the front of the text.
std::optional<char32_t> take_code_unit(std::string_view& text) {
  if (!text.starts_with("\\u") || text.size() < 6) return std::nullopt;
  std::uint16_t unit = 0;
  if (std::from_chars(text.data() + 2, text.data() + 6, unit, 16).ptr != text.data() + 6) {
    return std::nullopt;
  }
  text.remove_prefix(6);
  return unit;
}

std::optional<char32_t> take_code_point(std::string_view& text) {
  const auto high = take_code_unit(text);
  if (!high || *high < 0xD800 || *high > 0xDFFF) return high;
  const auto low = take_code_unit(text);
  if (*high > 0xDBFF || !low || *low < 0xDC00 || *low > 0xDFFF) return std::nullopt;
  return 0x10000 + ((*high - 0xD800) << 10) + (*low - 0xDC00);
}

std::string unescape(std::string_view text, std::string_view source, std::size_t line) {
  std::string out;
  while (!text.empty()) {
    if (text.starts_with("\\u")) {
      const auto code = take_code_point(text);
      if (!code) {
        throw InputError(fmt::format(
            "{}:{}: \\u must be followed by four hex digits. Write \\\\ for a backslash.", source,
            line));
      }
      append_utf8(*code, out);
    } else if (text[0] == '\\' && text.size() > 1) {
      const std::size_t control = std::string_view("tnrf").find(text[1]);
      out += control == kNotFound ? text[1] : "\t\n\r\f"[control];
      text.remove_prefix(2);
    } else {
      out += text[0];
      text.remove_prefix(1);
    }
  }
  return out;
}

std::size_t key_length(std::string_view line) {
  for (std::size_t at = 0; at < line.size(); at += line[at] == '\\' ? 2 : 1) {
    if (line[at] == '=' || line[at] == ':' || kBlanks.find(line[at]) != kNotFound) return at;
  }
  return line.size();
}

// The line is not shown, since it may hold a secret.
void check_characters(std::string_view line, std::string_view source, std::size_t number) {
  if (!is_utf8(line)) {
    throw InputError(fmt::format(
        "{}:{}: the line is not UTF-8. Save the file as UTF-8, as `iconv -f latin1 -t utf-8` does, "
        "or write the character as \\uXXXX.",
        source, number));
  }
  const auto found = find_invisible(line);
  if (!found) return;
  throw InputError(
      fmt::format("{}:{}: the line has the invisible character {}. Delete it, or write \\u{:04X} "
                  "if it is meant.",
                  source, number, found->name(), static_cast<std::uint32_t>(found->code)));
}

}  // namespace

Properties parse_properties(std::string_view text, std::string_view source) {
  Properties properties;
  for (std::size_t lines_read = 0; !text.empty();) {
    const std::size_t number = ++lines_read;
    std::string_view part = take_line(text);
    if (part.empty() || part[0] == '#' || part[0] == '!') continue;
    std::string line;
    for (; continues(part); part = take_line(text), ++lines_read) {
      check_characters(part, source, lines_read);
      line += part.substr(0, part.size() - 1);
    }
    check_characters(part, source, lines_read);
    line += part;
    if (line.empty()) continue;
    const std::string_view key = std::string_view(line).substr(0, key_length(line));
    std::string_view value = skip_blanks(std::string_view(line).substr(key.size()));
    if (value.starts_with('=') || value.starts_with(':')) value.remove_prefix(1);
    properties[unescape(key, source, number)] = trim(unescape(value, source, number));
  }
  return properties;
}

Properties read_properties(const std::string& path) {
  return fill_placeholders(read_unfilled_properties(path), path);
}

Properties::value_type parse_assignment(std::string_view text, std::string_view what) {
  const std::size_t equals = text.find('=');
  const std::string_view key = trim(text.substr(0, equals));
  if (equals == kNotFound || key.empty()) throw InputError(fmt::format("{} takes KEY=VALUE", what));
  refuse_invisible(fmt::format("the key of {}", what), key);
  return {std::string(key), std::string(trim(text.substr(equals + 1)))};
}

Properties with_prefix(const Properties& all, std::string_view prefix) {
  Properties found;
  for (auto it = all.lower_bound(prefix); it != all.end() && it->first.starts_with(prefix); ++it) {
    found.emplace_hint(found.end(), it->first.substr(prefix.size()), it->second);
  }
  return found;
}

Properties overlay(Properties base, const Properties& top) {
  for (const auto& [key, value] : top) base[key] = value;
  return base;
}

}  // namespace weir
