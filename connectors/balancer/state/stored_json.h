#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

namespace weir::balancer {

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
