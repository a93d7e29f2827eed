#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "framework/host/assignment.h"

namespace weir {

[[nodiscard]] std::string encode_assignment(const Assignment& assignment);

// Nothing for a value from a newer weir. Throws InputError for one that is damaged.
[[nodiscard]] std::optional<Assignment> decode_assignment(std::string_view text);

}  // namespace weir
