#pragma once

#include <string>
#include <string_view>

namespace weir {

// The text as one word of a command that is printed for pasting into a shell.
[[nodiscard]] std::string shell_quote(std::string_view text);

// The same for a command's last operand, with "--" before one that would be taken for a flag.
[[nodiscard]] std::string shell_operand(std::string_view text);

}  // namespace weir
