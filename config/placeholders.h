#pragma once

#include <string>
#include <string_view>

#include "weir/properties.h"

// ${NAME}, ${env:NAME}, ${file:PATH:KEY} and ${dir:PATH:FILE} in the values of a properties file.
namespace weir {

// A properties file as it is written.
[[nodiscard]] Properties read_unfilled_properties(const std::string& path);

// Throws InputError that names `source` and the key.
[[nodiscard]] Properties fill_placeholders(const Properties& written, std::string_view source);

// Notes which of the host's settings took their values from files, for current_value().
void follow_placeholders(const Properties& written, const Properties& filled);

// Whether this value of the host's setting came from a file that can be read again.
[[nodiscard]] bool is_followed(std::string_view key, std::string_view value);

// What such a value would be now. Any other is returned as it is. Throws InputError.
[[nodiscard]] std::string current_value(std::string_view key, const std::string& value);

// Whether each file that a placeholder names can be read again.
[[nodiscard]] bool can_fill_again(const Properties& written);

// False for a pipe or standard input, which give their content only once.
[[nodiscard]] bool can_read_again(const std::string& path);

}  // namespace weir
