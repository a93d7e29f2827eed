#include "connectors/balancer/formats/json_reader.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "config/text.h"
#include "weir/errors.h"

namespace weir::balancer::json {
namespace {

std::string shown(Value& value) {
  constexpr std::size_t kLongest = 40;
  const std::string_view token = trim(value.raw_json_token());
  if (token.empty()) return "nothing";
  if (token.front() == '{') return "an object";
  if (token.front() == '[') return "a list";
  std::string start(token.substr(0, std::min(kLongest, token.find_first_of("\r\n"))));
  std::ranges::replace_if(start, [](char c) { return c < ' ' || c > '~'; }, '?');
  return start.size() < token.size() ? start + "..." : start;
}

std::string_view explain(simdjson::error_code error) {
  switch (error) {
    case simdjson::EMPTY:
      return "it is empty";
    case simdjson::UTF8_ERROR:
      return "it is not UTF-8 text. Save it as UTF-8";
    case simdjson::UNCLOSED_STRING:
      return "a string never ends. Check that the file is complete and its quotes are paired";
    case simdjson::UNESCAPED_CHARS:
      return "a string holds a line break or a tab. Check that its quotes are paired";
    case simdjson::STRING_ERROR:
      return "a string has a bad escape. Write a backslash as \\\\";
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      return "it does not end with the closing brace. Check that the file is complete, and has "
             "nothing after the JSON";
    case simdjson::TAPE_ERROR:
      return "it is not valid JSON. Look for a missing or extra comma, quote or bracket";
    default:
      return simdjson::error_message(error);
  }
}

std::string place(std::string_view text, const BadValue& bad) {
  std::string where;
  if (bad.at != nullptr && bad.at >= text.data() && bad.at <= text.data() + text.size()) {
    const std::string_view before(text.data(), bad.at);
    where = fmt::format(", line {}, column {}", std::ranges::count(before, '\n') + 1,
                        before.size() - before.rfind('\n'));
  }
  if (!bad.path.empty()) where += fmt::format(", at {}", bad.path.substr(1));
  return where;
}

void read_root(simdjson::ondemand::document& document, std::string_view text,
               const std::function<void(Value&)>& read) {
  if (!trim(text).starts_with('{')) throw BadValue{"expected a JSON object, starting with {"};
  if (!trim(text).ends_with('}')) refuse_syntax(simdjson::INCOMPLETE_ARRAY_OR_OBJECT);
  try {
    Value root = checked(document.get_value());
    read(root);
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
      throw BadValue{"more follows the end of the JSON object. Keep one object in a file"};
    }
  } catch (BadValue& bad) {
    if (bad.at == nullptr && document.current_location().get(bad.at) != simdjson::SUCCESS) {
      bad.at = text.data() + text.size();
    }
    throw;
  }
}

}  // namespace

void refuse(Value& value, std::string_view expected) {
  throw BadValue{fmt::format("expected {}, found {}", expected, shown(value)), position_of(value)};
}

void refuse_syntax(simdjson::error_code error) { throw BadValue{std::string(explain(error))}; }

void refuse_key(const char* at, std::string_view key, std::string_view cause) {
  throw BadValue{fmt::format("\"{}\" {}", key, cause), at};
}

bool spells_null(Value& value) {
  if (trim(value.raw_json_token()) != "null") refuse(value, "a JSON value");
  return true;
}

double loose_number(Value& value, const Range& range) {
  std::optional<double> number;
  if (*position_of(value) == '"') {
    number = to_number(trim(checked(value.get_string())));
  } else if (double plain = 0; value.get_double().get(plain) == simdjson::SUCCESS) {
    number = plain;
  }
  if (!number || *number < static_cast<double>(range.min) ||
      *number > static_cast<double>(range.max)) {
    refuse(value, range.expected);
  }
  return *number;
}

std::int64_t loose_integer(Value& value, const Range& range) {
  const double number = loose_number(value, range);
  const double whole = std::round(number);
  if (whole >= 0x1p63 || (whole != number && !range.rounds)) refuse(value, range.expected);
  return static_cast<std::int64_t>(whole);
}

std::string text(Value& value) {
  const char first = *position_of(value);
  if (first == '"') return std::string(checked(value.get_string()));
  // Converters from YAML turn a rack or a topic named 1 into a number.
  if (value.get_int64().error() != simdjson::SUCCESS) refuse(value, "a string");
  return std::string(trim(value.raw_json_token()));
}

std::string label(Value& value) {
  std::string result(trim(text(value)));
  if (std::ranges::any_of(result, [](unsigned char c) { return c < ' '; })) {
    refuse(value, "a name without control characters");
  }
  return result;
}

std::string name(Value& value) {
  std::string result = label(value);
  if (result.empty()) refuse(value, "a name");
  return result;
}

bool boolean(Value& value) {
  const std::string word = to_lower(*position_of(value) == '"' ? checked(value.get_string())
                                                               : trim(value.raw_json_token()));
  if (word != "true" && word != "false") refuse(value, "true or false");
  return word == "true";
}

std::int32_t version(Value& value, std::int32_t newest) {
  const std::int32_t found = index(value);
  if (found == 0) refuse(value, "a version from 1");
  if (found > newest) {
    throw BadValue{
        fmt::format("version {} is newer than this weir reads ({}). Upgrade weir", found, newest),
        position_of(value)};
  }
  return found;
}

void read_document(const std::string& text, std::string_view source,
                   const std::function<void(Value&)>& read) {
  if (text.capacity() - text.size() < simdjson::SIMDJSON_PADDING) {
    std::string padded;
    padded.reserve(text.size() + simdjson::SIMDJSON_PADDING);
    return read_document(padded.append(text), source, read);
  }
  try {
    simdjson::ondemand::parser parser;
    auto document = checked(parser.iterate(text.data(), text.size(), text.capacity()));
    read_root(document, text, read);
  } catch (const BadValue& bad) {
    throw InputError(fmt::format("{}{}: {}.", source, place(text, bad), bad.cause));
  }
}

}  // namespace weir::balancer::json
