#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace weir {

using Properties = std::map<std::string, std::string, std::less<>>;

// Java's .properties syntax, with values trimmed. Errors name `source` and the line, never a value.
[[nodiscard]] Properties parse_properties(std::string_view text, std::string_view source);

// Reads and parses a file, then fills in ${ENV} and ${file:PATH:KEY}.
[[nodiscard]] Properties read_properties(const std::string& path);

// One "KEY=VALUE". `what` names the flag or setting that it came from.
[[nodiscard]] Properties::value_type parse_assignment(std::string_view text, std::string_view what);

// The entries under `prefix`, without it.
[[nodiscard]] Properties with_prefix(const Properties& all, std::string_view prefix);

// Both sets of entries; `top` wins.
[[nodiscard]] Properties overlay(Properties base, const Properties& top);

// Whether a key's name says that its value is a password, token, private key or JAAS line.
[[nodiscard]] bool is_secret(std::string_view key);

// The value as it may be shown: hidden for a secret key, and without a URL's credentials.
[[nodiscard]] std::string masked(std::string_view key, std::string_view value);

}  // namespace weir
