#pragma once

#include <string_view>

namespace weir {

// Asks on the terminal. Throws InputError, which names --yes, if there is none.
[[nodiscard]] bool confirm(std::string_view question);

}  // namespace weir
