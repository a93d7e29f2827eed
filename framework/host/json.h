#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace weir {

using Json = nlohmann::json;

// Throws InputError, naming `source`, for text that nests deeper than any reader should follow.
void check_json_depth(std::string_view text, std::string_view source);

// Throws InputError with `source`, the line and the column. It quotes nothing, since the text may
// hold a secret.
[[nodiscard]] Json parse_json(std::string_view text, std::string_view source);

// Compact unless `indent` is given. Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string json_text(const Json& json, int indent = -1);

}  // namespace weir
