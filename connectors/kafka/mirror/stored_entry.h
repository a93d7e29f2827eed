#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

namespace weir::kafka {

// A kind of stored value that is a JSON object with a version.
struct StoredFormat {
  std::string_view noun;
  int version;

  [[nodiscard]] std::string write(nlohmann::json object) const {
    object["version"] = version;
    return object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  // Throws for a value that is damaged, or of a newer weir.
  template <typename Read>
  [[nodiscard]] auto read(std::string_view text, Read from_object) const {
    try {
      const nlohmann::json object = nlohmann::json::parse(text);
      if (const int found = object.at("version"); found > version) {
        throw std::runtime_error(fmt::format(
            "a newer weir stored the {}, in format {}. Upgrade this host", noun, found));
      }
      return from_object(object);
    } catch (const nlohmann::json::exception& error) {
      throw std::runtime_error(fmt::format("the stored {} is damaged: {}", noun, error.what()));
    }
  }
};

}  // namespace weir::kafka
