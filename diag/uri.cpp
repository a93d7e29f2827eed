#include "diag/uri.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "config/text.h"

namespace weir {

std::string percent_encode(std::string_view text) {
  std::string out;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = std::isalnum(byte) != 0 || c == '-' || c == '.' || c == '_' || c == '~';
    out += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return out;
}

std::string percent_decode(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escape = text.size() >= 3 && text[0] == '%' &&
                        std::from_chars(&text[1], text.data() + 3, byte, 16).ptr == text.data() + 3;
    out += escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return out;
}

Properties parse_query(std::string_view query) {
  Properties parameters;
  for (std::string pair : split_list(query, '&')) {
    std::replace(pair.begin(), pair.end(), '+', ' ');
    const std::size_t equals = pair.find('=');
    const std::string value =
        equals == std::string::npos ? "" : percent_decode(pair.substr(equals + 1));
    const auto [entry, fresh] = parameters.emplace(percent_decode(pair.substr(0, equals)), value);
    if (!fresh) entry->second += "," + value;
  }
  return parameters;
}

}  // namespace weir
