#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/properties.h"
#include "weir/units.h"

// How settings are spelt. Plugins do not see this: they read values through `Settings`.
namespace weir {

// Java's .properties syntax, with values trimmed. Errors name `source` and the line, never a value.
[[nodiscard]] Properties parse_properties(std::string_view text, std::string_view source);

// One "KEY=VALUE". `what` names the flag or setting that it came from.
[[nodiscard]] Properties::value_type parse_assignment(std::string_view text, std::string_view what);

// Each parser throws InputError with the accepted forms; the caller adds which setting it was.
[[nodiscard]] std::int64_t parse_size(std::string_view text);  // 500GiB, 2TB
[[nodiscard]] std::int64_t parse_rate(std::string_view text);  // 50MiB/s
[[nodiscard]] Millis parse_duration(std::string_view text);    // 250ms, 10m, 14d
[[nodiscard]] double parse_fraction(std::string_view text);    // 0.05, 5%

// "max-disk" for "maxDisk".
[[nodiscard]] std::string flag_name(std::string_view key_name);

// Whether a key's name says that its value is a password, token, private key or JAAS line.
[[nodiscard]] bool is_secret(std::string_view key);

}  // namespace weir
