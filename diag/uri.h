#pragma once

#include <string>
#include <string_view>

#include "weir/properties.h"

namespace weir {

// Leaves only letters, digits and -._~ as they are.
[[nodiscard]] std::string percent_encode(std::string_view text);

// Throws InputError for a percent sign that starts no escape.
[[nodiscard]] std::string percent_decode(std::string_view text);

// "a=1&b=2", decoded. The values of a repeated name are joined with commas.
[[nodiscard]] Properties parse_query(std::string_view query);

// In lower case, without its port, an address's brackets or a name's final dot.
[[nodiscard]] std::string bare_host(std::string_view authority);
[[nodiscard]] std::string host_of_url(const std::string& url);  // Empty for a bad URL.

// Both take a bare host.
[[nodiscard]] bool is_address(const std::string& host);
[[nodiscard]] bool is_loopback(const std::string& host);

}  // namespace weir
