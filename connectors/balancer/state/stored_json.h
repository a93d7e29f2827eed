#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace weir::balancer {

// For values and replies whose keys keep the order in which the manual shows them.
using OrderedJson = nlohmann::ordered_json;

// On one line and in ASCII, so that no control character reaches a terminal. Bytes that are not
// UTF-8, which Kafka's messages may have, become U+FFFD.
[[nodiscard]] std::string json_text(const auto& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

template <typename T>
[[nodiscard]] OrderedJson or_null(const std::optional<T>& value) {
  return value ? OrderedJson(*value) : OrderedJson();
}

// Hands a stored value to `read` if its "version" is one that this weir knows. Any other value is
// an error, so that no caller goes on to overwrite it.
template <typename Read>
auto read_stored(const std::string& value, std::string_view what, int version, const Read& read) {
  try {
    const auto json = nlohmann::json::parse(value);
    if (const int found = json.at("version").get<int>(); found > version) {
      throw std::runtime_error(fmt::format(
          "cannot read {}: a newer weir stored format version {}, and this one reads up to {}. "
          "Upgrade weir.",
          what, found, version));
    }
    return read(json);
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error(
        fmt::format("cannot read {}: the stored value is damaged ({}). Check that only weir "
                    "writes to the state topic.",
                    what, error.what()));
  }
}

}  // namespace weir::balancer
