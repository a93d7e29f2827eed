#pragma once

#include <string>
#include <string_view>

namespace weir {

// The text as one word of a command that is printed for pasting into a shell.
[[nodiscard]] std::string shell_quote(std::string_view text);

}  // namespace weir
