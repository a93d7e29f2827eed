#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <simdjson.h>

#include "connectors/balancer/model/pin.h"
#include "connectors/balancer/model/snapshot.h"

// Typed reading of JSON in one pass, without a DOM. A reader is any function of a Value&. Numbers
// may be strings or floats, keys come in any order, unknown keys are skipped and null is absent.
namespace weir::balancer::json {

using Value = simdjson::ondemand::value;

// Gathers its path while the stack unwinds, so that good input pays nothing for good messages.
struct BadValue {
  std::string cause;
  const char* at = nullptr;  // In the text, if known.
  std::string path;
};

[[noreturn]] void refuse(Value& value, std::string_view expected);
[[noreturn]] void refuse_syntax(simdjson::error_code error);
[[noreturn]] void refuse_key(const char* at, std::string_view key, std::string_view cause);

template <class T>
T checked(simdjson::simdjson_result<T>&& result) {
  if (result.error() != simdjson::SUCCESS) refuse_syntax(result.error());
  return std::move(result).value_unsafe();
}

// A copy of what the parser has just stored would stall the processor, for each key and item.
template <class T>
T& checked_in_place(simdjson::simdjson_result<T>& result) {
  if (result.error() != simdjson::SUCCESS) refuse_syntax(result.error());
  return result.value_unsafe();
}

inline const char* position_of(Value& value) { return value.raw_json_token().data(); }

[[nodiscard]] bool spells_null(Value& value);  // Refuses any other word.
inline bool is_null(Value& value) { return *position_of(value) == 'n' && spells_null(value); }

// What a number may be. `expected` completes "expected ...".
struct Range {
  std::int64_t min = 0;
  std::int64_t max = std::numeric_limits<std::int64_t>::max();
  bool rounds = false;  // A measurement may have a fraction; an id may not.
  std::string_view expected;
};

// The slow paths: floats, strings and mistakes.
[[nodiscard]] std::int64_t loose_integer(Value& value, const Range& range);
[[nodiscard]] double loose_number(Value& value, const Range& range);

[[gnu::always_inline]] inline std::int64_t integer(Value& value, const Range& range) {
  std::int64_t number = 0;
  if (value.get_int64().get(number) != simdjson::SUCCESS) return loose_integer(value, range);
  if (number < range.min || number > range.max) refuse(value, range.expected);
  return number;
}

[[gnu::always_inline]] inline double number(Value& value, const Range& range) {
  std::int64_t whole = 0;
  if (value.get_int64().get(whole) != simdjson::SUCCESS) return loose_number(value, range);
  if (whole < range.min || whole > range.max) refuse(value, range.expected);
  return static_cast<double>(whole);
}

[[nodiscard]] std::string text(Value& value);
[[nodiscard]] std::string label(Value& value);  // A text on one line, trimmed.
[[nodiscard]] std::string name(Value& value);   // A label that is not empty.
[[nodiscard]] bool boolean(Value& value);

inline std::int64_t count(Value& value) {
  static constexpr Range kRange{.expected = "a whole number from 0"};
  return integer(value, kRange);
}

inline std::int32_t index(Value& value) {
  static constexpr Range kRange{.max = std::numeric_limits<std::int32_t>::max(),
                                .expected = "a whole number from 0 to 2147483647"};
  return static_cast<std::int32_t>(integer(value, kRange));
}

inline BrokerId broker_id(Value& value) { return BrokerId{index(value)}; }

// Defined with the rest of their format.
[[nodiscard]] std::vector<Pin> pins(Value& list);

// Refuses a format that is newer than `newest`.
std::int32_t version(Value& value, std::int32_t newest);

template <class Visit>
void for_each_item(Value& value, Visit visit) {
  simdjson::ondemand::array array;
  if (value.get_array().get(array) != simdjson::SUCCESS) refuse(value, "a list");
  std::size_t position = 0;
  for (auto&& result : array) {
    try {
      visit(checked_in_place(result));
    } catch (BadValue& bad) {
      bad.path.insert(0, "[" + std::to_string(position) + "]");
      throw;
    }
    ++position;
  }
}

template <auto Read>
auto list_of(Value& value) {
  using Item = decltype(Read(value));
  std::conditional_t<std::is_same_v<Item, BrokerId>, BrokerList, std::vector<Item>> items;
  for_each_item(value, [&](Value& item) {
    if (items.empty()) items.reserve(3);  // The usual replication factor.
    items.push_back(Read(item));
  });
  return items;
}

template <class Read, std::size_t Length>
struct Field {
  const char* key;  // Of `Length` characters, with its terminator.
  bool required;
  Read read;
  bool seen = false;
  bool present = false;

  // `raw` is a key as it stands in the text, which is padded.
  [[nodiscard]] bool matches(const char* raw) const {
    return raw[Length - 1] == '"' && std::memcmp(raw, key, Length - 1) == 0;
  }

  bool take(Value& value) {
    if (std::exchange(seen, true)) refuse_key(position_of(value), key, "is given twice");
    try {
      present = !is_null(value);
      if (present) read(value);
    } catch (BadValue& bad) {
      bad.path.insert(0, std::string(".") + key);
      throw;
    }
    return true;
  }
};

// A field whose value `read` stores by itself.
template <class Read, std::size_t Length>
Field<Read, Length> field(const char (&key)[Length], Read read) {
  return {key, false, read};
}

template <auto Read, class Target, std::size_t Length>
auto field(const char (&key)[Length], Target& target) {
  return field(key, [&target](Value& value) { target = Read(value); });
}

template <class Read, std::size_t Length>
Field<Read, Length> required(Field<Read, Length> optional) {
  optional.required = true;
  return optional;
}

template <class... Fields>
void object(Value& value, Fields... fields) {
  const char* start = position_of(value);
  simdjson::ondemand::object members;
  if (value.get_object().get(members) != simdjson::SUCCESS) refuse(value, "an object");
  for (auto&& result : members) {
    simdjson::ondemand::field& member = checked_in_place(result);
    const char* raw = member.key().raw();
    if (((fields.matches(raw) && fields.take(member.value())) || ...)) continue;
    const std::string_view key = checked(member.unescaped_key());
    (void)((key == fields.key && fields.take(member.value())) || ...);
  }
  ((fields.required && !fields.present ? refuse_key(start, fields.key, "is missing") : void()),
   ...);
}

// As `object`, with one more field for each resource. `Key` is the table's column that names it.
template <std::string_view Resource::* Key, auto Read, class... Fields>
void object_with_resources(Value& value, PerResource<std::optional<double>>& figures,
                           Fields... fields) {
  const auto read_into = [](std::optional<double>& figure) {
    return [&figure](Value& found) { figure = Read(found); };
  };
  using ReadFigure = decltype(read_into(figures[0]));
  [&]<std::size_t... Row>(std::index_sequence<Row...>) {
    object(value, fields...,
           Field<ReadFigure, (kResources[Row].*Key).size() + 1>{(kResources[Row].*Key).data(),
                                                                false, read_into(figures[Row])}...);
  }(std::make_index_sequence<kResources.size()>());
}

// Hands the one object that `text` holds to `read`. Throws InputError that names `source`, the
// line, the path and the cause.
void read_document(const std::string& text, std::string_view source,
                   const std::function<void(Value&)>& read);

}  // namespace weir::balancer::json
