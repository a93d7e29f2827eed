#pragma once

#include <string_view>

namespace weir {

[[nodiscard]] std::string_view version();

}  // namespace weir
