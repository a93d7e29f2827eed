#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weir {

// A character that shows as nothing, or as a plain space that it is not. Pasting brings them in.
struct Invisible {
  char32_t code = 0;
  std::size_t at = 0;  // In bytes, as is the size.
  std::size_t size = 0;

  [[nodiscard]] std::string name() const;  // "U+00A0 (no-break space)"
};

// The first in UTF-8 text. ASCII's white space is not among them.
[[nodiscard]] std::optional<Invisible> find_invisible(std::string_view text);

// Throws InputError that names `field` and the character, if the text has one.
void refuse_invisible(std::string_view field, std::string_view text);

// JSON or properties text with each of them written as \uXXXX, so that a terminal shows it and does
// not obey it.
[[nodiscard]] std::string escape_invisible(std::string text);

}  // namespace weir
