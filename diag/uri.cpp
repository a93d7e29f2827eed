#include "diag/uri.h"

#include <arpa/inet.h>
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

bool is_address(const std::string& host) {
  in6_addr bytes{};
  return inet_pton(AF_INET, host.c_str(), &bytes) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &bytes) == 1;
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" || (host.starts_with("127.") && is_address(host));
}

std::string bare_host(std::string_view authority) {
  if (authority.starts_with('[')) return to_lower(authority.substr(1, authority.find(']') - 1));
  if (std::count(authority.begin(), authority.end(), ':') == 1) {
    authority = authority.substr(0, authority.find(':'));
  }
  if (authority.ends_with('.')) authority.remove_suffix(1);
  return to_lower(authority);
}

std::string host_of_url(std::string_view url) {
  if (const std::size_t mark = url.find("://"); mark != url.npos) url.remove_prefix(mark + 3);
  url = url.substr(0, url.find_first_of("/?#"));
  return bare_host(url.substr(url.rfind('@') + 1));
}

}  // namespace weir
