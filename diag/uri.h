#pragma once

#include <string>
#include <string_view>

#include "config/properties.h"

namespace weir {

// Leaves only letters, digits and -._~ as they are.
[[nodiscard]] std::string percent_encode(std::string_view text);

// A percent sign that starts no escape stands for itself.
[[nodiscard]] std::string percent_decode(std::string_view text);

// "a=1&b=2", decoded. The values of a repeated name are joined with commas.
[[nodiscard]] Properties parse_query(std::string_view query);

}  // namespace weir
