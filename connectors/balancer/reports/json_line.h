#pragma once

#include <nlohmann/json.hpp>

#include <string>

#include "config/invisible.h"

namespace weir::balancer {

// One line that is safe to print. Names come from files and brokers, so they may hold bad UTF-8 or
// characters that control a terminal.
[[nodiscard]] inline std::string json_line(const nlohmann::ordered_json& value) {
  return escape_invisible(value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) +
         '\n';
}

}  // namespace weir::balancer
