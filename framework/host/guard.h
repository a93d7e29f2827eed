#pragma once

#include <optional>
#include <string>

namespace weir {

// The message of the exception being handled, whatever its type.
[[nodiscard]] std::string current_error();

// Calls into a plugin. Returns what it threw, so that a plugin's fault never ends the host.
template <typename Call>
[[nodiscard]] std::optional<std::string> guarded(Call&& call) {
  try {
    call();
    return std::nullopt;
  } catch (...) {
    return current_error();
  }
}

}  // namespace weir
