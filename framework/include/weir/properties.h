#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace weir {

using Properties = std::map<std::string, std::string, std::less<>>;

// Reads and parses a file, then fills in ${ENV} and ${file:PATH:KEY}.
[[nodiscard]] Properties read_properties(const std::string& path);

// The entries under `prefix`, without it.
[[nodiscard]] Properties with_prefix(const Properties& all, std::string_view prefix);

// Both sets of entries; `top` wins.
[[nodiscard]] Properties overlay(Properties base, const Properties& top);

// The value as it may be shown: hidden for a secret key, and without a URL's credentials.
[[nodiscard]] std::string masked(std::string_view key, std::string_view value);

}  // namespace weir
