#pragma once

#include <string>
#include <string_view>
#include "config/syntax.h"

// What may be shown of users' values. is_secret() and masked() are declared in properties.h.
namespace weir {

// Whether the value looks like a secret under any key: a private key, or "password=...".
[[nodiscard]] bool holds_secret(std::string_view value);

// For a key that no row declares by name, as under "cluster.*". It may be a secret's key misspelt,
// so the value is shown only where it is plainly harmless.
[[nodiscard]] std::string masked_if_in_doubt(std::string_view key, std::string_view value);

// A message with the "user:password@" of each URL in it hidden.
[[nodiscard]] std::string without_credentials(std::string_view message);

// For a log or a terminal: each control character, a line break too, written as \xNN.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace weir
