#include "connectors/balancer/import/json_fields.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <string>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "config/text.h"

namespace weir::balancer::input {
namespace {

struct BadElement {
  Element value;
  std::string cause;
};

// simdjson does not say where a syntax error is, so a slower parser looks for it.
struct ErrorFinder {
  static bool null() { return true; }
  static bool boolean(bool) { return true; }
  static bool number_integer(std::int64_t) { return true; }
  static bool number_unsigned(std::uint64_t) { return true; }
  static bool number_float(double, const std::string&) { return true; }
  static bool string(std::string&) { return true; }
  static bool binary(nlohmann::json::binary_t&) { return true; }
  static bool start_object(std::size_t) { return true; }
  static bool key(std::string&) { return true; }
  static bool end_object() { return true; }
  static bool start_array(std::size_t) { return true; }
  static bool end_array() { return true; }
  bool parse_error(std::size_t read, const std::string&, const nlohmann::json::exception&) {
    offset = read - 1;
    return false;
  }

  std::optional<std::size_t> offset;
};

[[noreturn]] void refuse_syntax(const JsonBlock& block, std::string_view source,
                                simdjson::error_code error) {
  ErrorFinder finder;
  nlohmann::json::sax_parse(block.text, &finder);
  if (!finder.offset) refuse(source, block.line, simdjson::error_message(error));
  const std::string_view before = block.text.substr(0, *finder.offset);
  const std::size_t line_start = before.rfind('\n') + 1;
  const std::size_t column = before.size() - line_start;
  constexpr std::size_t kContext = 20;
  const std::string_view near =
      block.text.substr(line_start + column - std::min(column, kContext), 2 * kContext);
  refuse(source, block.line + std::ranges::count(before, '\n'),
         fmt::format("the JSON is not valid at column {}, near {}. Look for a missing or extra "
                     "comma, quote or bracket, or save the output again.",
                     column + 1, excerpt(trim(near.substr(0, near.find('\n'))))));
}

// An element is a position in its document, but has no comparison of its own.
bool same_position(Element first, Element second) {
  using Bytes = std::array<std::byte, sizeof(Element)>;
  return std::bit_cast<Bytes>(first) == std::bit_cast<Bytes>(second);
}

// Paths are searched for only when there is an error, so good input does not pay for them.
std::optional<std::string> path_to(Element from, Element wanted) {
  if (same_position(from, wanted)) return std::string();
  if (from.is_object()) {
    for (const auto [key, value] : as_object(from)) {
      if (const auto rest = path_to(value, wanted)) return fmt::format(".{}{}", key, *rest);
    }
  } else if (from.is_array()) {
    std::size_t position = 0;
    for (const Element item : as_list(from)) {
      if (const auto rest = path_to(item, wanted)) return fmt::format("[{}]{}", position, *rest);
      ++position;
    }
  }
  return std::nullopt;
}

[[noreturn]] void refuse_type(Element value, std::string_view expected) {
  const std::string found = value.is_object()   ? "an object"
                            : value.is_array()  ? "a list"
                            : value.is_string() ? excerpt(as_text(value))
                                                : simdjson::minify(value);
  refuse_value(value, fmt::format("expected {}, found {}. Correct it, or save the output again.",
                                  expected, found));
}

template <typename Type>
Type checked_get(Element value, std::string_view expected) {
  Type result;
  if (value.get(result) != simdjson::SUCCESS) refuse_type(value, expected);
  return result;
}

}  // namespace

void read_json(const JsonBlock& block, std::string_view source,
               const std::function<void(Element root)>& read) {
  simdjson::dom::parser parser;
  Element root;
  const auto error = parser.parse(block.text.data(), block.text.size()).get(root);
  if (error != simdjson::SUCCESS) refuse_syntax(block, source, error);
  try {
    read(root);
  } catch (const BadElement& bad) {
    const std::string path = path_to(root, bad.value).value_or("");
    if (path.empty()) refuse(source, block.line, bad.cause);
    refuse(fmt::format("{}, at {}", source, path.substr(1)), 0, bad.cause);
  }
}

void refuse_value(Element value, std::string_view cause) {
  throw BadElement{value, std::string(cause)};
}

std::optional<Element> find_member(Element object, std::string_view key) {
  simdjson::dom::object members;
  if (object.get(members) != simdjson::SUCCESS) return std::nullopt;
  std::optional<Element> found;
  for (auto each = members.begin(); each != members.end(); ++each) {
    if (!each.key_equals(key)) continue;
    if (found) refuse_value(object, fmt::format("\"{}\" is given twice. Keep one of them.", key));
    found = each.value();
  }
  return found && found->is_null() ? std::nullopt : found;
}

Element member(Element object, std::string_view key) {
  if (const auto found = find_member(object, key)) return *found;
  if (!object.is_object()) refuse_type(object, "an object");
  refuse_value(object, fmt::format("\"{}\" is missing. Give the whole output, unchanged.", key));
}

std::optional<Element> first_item(Element object, std::string_view key) {
  const auto list = find_member(object, key);
  Element first;
  if (!list || list->at(0).get(first) != simdjson::SUCCESS) return std::nullopt;
  return first;
}

simdjson::dom::array as_list(Element value) {
  return checked_get<simdjson::dom::array>(value, "a list");
}

simdjson::dom::object as_object(Element value) {
  return checked_get<simdjson::dom::object>(value, "an object");
}

std::string_view as_text(Element value) { return checked_get<std::string_view>(value, "a string"); }

std::string_view as_topic_name(Element value) {
  if (!is_topic_name(as_text(value))) refuse_type(value, "a topic name");
  return as_text(value);
}

bool as_boolean(Element value) {
  if (bool plain = false; value.get(plain) == simdjson::SUCCESS) return plain;
  const std::string word = value.is_string() ? to_lower(as_text(value)) : "";
  if (word != "true" && word != "false") refuse_type(value, "true or false");
  return word == "true";
}

double as_number(Element value) {
  if (double plain = 0; value.get(plain) == simdjson::SUCCESS) return plain;
  const auto number = value.is_string() ? to_number(trim(as_text(value))) : std::nullopt;
  if (!number) refuse_type(value, "a number");
  return *number;
}

std::int32_t as_index(Element value) {
  const double number = as_number(value);
  if (number < 0 || number > std::numeric_limits<std::int32_t>::max() ||
      number != std::floor(number)) {
    refuse_type(value, "a whole number from 0");
  }
  return static_cast<std::int32_t>(number);
}

std::int64_t as_bytes(Element value, std::int64_t max) {
  const double number = as_number(value);
  if (number < 0 || (max < kUnlimitedBytes && number > static_cast<double>(max))) {
    refuse_type(value, "a size in bytes");
  }
  return std::llround(std::min(number, static_cast<double>(max)));
}

void require_version(Element root, std::int32_t known) {
  const auto version = find_member(root, "version");
  if (!version || as_index(*version) == known) return;
  refuse_value(*version, fmt::format("weir reads version {} of this format, not {}. Upgrade weir.",
                                     known, as_index(*version)));
}

bool is_log_record(Element root) {
  const auto has_text = [&](std::string_view key) {
    const auto value = find_member(root, key);
    return value && value->is_string();
  };
  return (has_text("message") || has_text("msg")) &&
         (has_text("level") || has_text("severity") || has_text("@timestamp"));
}

}  // namespace weir::balancer::input
