#include "connectors/balancer/import/json_value.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <fmt/format.h>
#include <simdjson.h>
#include <nlohmann/json.hpp>

#include "config/text.h"
#include "connectors/balancer/import/facts.h"

namespace weir::balancer::input {

namespace dom = simdjson::dom;

struct JsonAccess {
  static dom::element element(const JsonValue& value) {
    return std::bit_cast<dom::element>(value.element_);
  }
  static JsonValue value(const JsonDocument* document, dom::element element) {
    return {document, std::bit_cast<JsonValue::Element>(element)};
  }
};

struct JsonDocument::State {
  dom::parser parser;
  dom::element root;
  std::string_view source;
  std::size_t line = 0;
};

namespace {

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

// Paths are searched for only when there is an error, so good input does not pay for them.
std::optional<std::string> path_to(const JsonValue& from, const auto& is_wanted) {
  if (is_wanted(from)) return std::string();
  if (from.is_object()) {
    for (const auto& [key, member] : from.members()) {
      if (const auto rest = path_to(member, is_wanted)) return fmt::format(".{}{}", key, *rest);
    }
  } else if (from.is_array()) {
    std::size_t position = 0;
    for (const JsonValue& item : from.items()) {
      if (const auto rest = path_to(item, is_wanted)) return fmt::format("[{}]{}", position, *rest);
      ++position;
    }
  }
  return std::nullopt;
}

dom::element element_of(const JsonValue& value) { return JsonAccess::element(value); }

}  // namespace

JsonDocument::JsonDocument(const JsonBlock& block, std::string_view source)
    : state_(std::make_unique<State>()) {
  state_->source = source;
  state_->line = block.line;
  const auto error = state_->parser.parse(block.text.data(), block.text.size()).get(state_->root);
  if (error != simdjson::SUCCESS) refuse_syntax(block, source, error);
}

JsonDocument::~JsonDocument() = default;

JsonValue JsonDocument::root() const { return JsonAccess::value(this, state_->root); }

bool JsonValue::is_null() const { return element_of(*this).is_null(); }
bool JsonValue::is_array() const { return element_of(*this).is_array(); }
bool JsonValue::is_object() const { return element_of(*this).is_object(); }

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  dom::object object;
  if (element_of(*this).get(object) != simdjson::SUCCESS) return std::nullopt;
  std::optional<JsonValue> found;
  for (auto member = object.begin(); member != object.end(); ++member) {
    if (!member.key_equals(key)) continue;
    if (found) refuse(fmt::format("\"{}\" is given twice. Keep one of them.", key));
    found = JsonAccess::value(document_, member.value());
  }
  return found && found->is_null() ? std::nullopt : found;
}

JsonValue JsonValue::at(std::string_view key) const {
  if (const auto member = find(key)) return *member;
  if (!is_object()) expected("an object");
  refuse(fmt::format("\"{}\" is missing. Give the whole output, unchanged.", key));
}

std::optional<JsonValue> JsonValue::first_of(std::string_view key) const {
  const auto list = find(key);
  dom::element first;
  if (!list || element_of(*list).at(0).get(first) != simdjson::SUCCESS) return std::nullopt;
  return JsonAccess::value(document_, first);
}

std::vector<JsonValue> JsonValue::items() const {
  dom::array array;
  if (element_of(*this).get(array) != simdjson::SUCCESS) expected("a list");
  std::vector<JsonValue> items;
  items.reserve(array.size());
  for (const dom::element item : array) items.push_back(JsonAccess::value(document_, item));
  return items;
}

std::vector<std::pair<std::string_view, JsonValue>> JsonValue::members() const {
  dom::object object;
  if (element_of(*this).get(object) != simdjson::SUCCESS) expected("an object");
  std::vector<std::pair<std::string_view, JsonValue>> members;
  members.reserve(object.size());
  for (const auto [key, member] : object) {
    members.emplace_back(key, JsonAccess::value(document_, member));
  }
  return members;
}

std::string_view JsonValue::text() const {
  std::string_view text;
  if (element_of(*this).get(text) != simdjson::SUCCESS) expected("a string");
  return text;
}

std::string_view JsonValue::topic_name() const {
  if (!is_topic_name(text())) expected("a topic name");
  return text();
}

bool JsonValue::boolean() const {
  if (bool value = false; element_of(*this).get(value) == simdjson::SUCCESS) return value;
  const std::string word = element_of(*this).is_string() ? to_lower(text()) : "";
  if (word != "true" && word != "false") expected("true or false");
  return word == "true";
}

double JsonValue::number() const {
  if (double value = 0; element_of(*this).get(value) == simdjson::SUCCESS) return value;
  const auto value = element_of(*this).is_string() ? to_number(trim(text())) : std::nullopt;
  if (!value) expected("a number");
  return *value;
}

std::int32_t JsonValue::index() const {
  const double value = number();
  if (value < 0 || value > std::numeric_limits<std::int32_t>::max() || value != std::floor(value)) {
    expected("a whole number from 0");
  }
  return static_cast<std::int32_t>(value);
}

std::int64_t JsonValue::bytes(std::int64_t max) const {
  const double value = number();
  if (value < 0 || (max < kBoundless && value > static_cast<double>(max))) {
    expected("a size in bytes");
  }
  return std::llround(std::min(value, static_cast<double>(max)));
}

void JsonValue::require_version(std::int32_t known) const {
  const auto version = find("version");
  if (!version || version->index() == known) return;
  version->refuse(fmt::format("weir reads version {} of this format, not {}. Upgrade weir.", known,
                              version->index()));
}

void JsonValue::expected(std::string_view what) const {
  const std::string found = is_object()                     ? "an object"
                            : is_array()                    ? "a list"
                            : element_of(*this).is_string() ? excerpt(text())
                                                            : simdjson::minify(element_of(*this));
  refuse(fmt::format("expected {}, found {}. Correct it, or save the output again.", what, found));
}

void JsonValue::refuse(std::string_view cause) const {
  const auto is_this = [&](const JsonValue& value) { return value.element_ == element_; };
  const std::string path = path_to(document_->root(), is_this).value_or("");
  const JsonDocument::State& state = *document_->state_;
  if (path.empty()) input::refuse(state.source, state.line, cause);
  input::refuse(fmt::format("{}, at {}", state.source, path.substr(1)), 0, cause);
}

bool is_log_record(const JsonValue& root) {
  const auto has_text = [&](std::string_view key) {
    const auto value = root.find(key);
    return value && element_of(*value).is_string();
  };
  return (has_text("message") || has_text("msg")) &&
         (has_text("level") || has_text("severity") || has_text("@timestamp"));
}

}  // namespace weir::balancer::input
