#include "diag/uri.h"

#include <algorithm>
#include <boost/url/encode.hpp>
#include <boost/url/ipv4_address.hpp>
#include <boost/url/ipv6_address.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "config/text.h"
#include "framework/api/http_client.h"
#include "weir/errors.h"

namespace weir {

namespace urls = boost::urls;

std::string percent_encode(std::string_view text) {
  return urls::encode(text, urls::unreserved_chars);
}

std::string percent_decode(std::string_view text) {
  const auto encoded = urls::make_pct_string_view(text);
  if (!encoded) {
    throw InputError("A % in the URL is not followed by two hex digits. Write a % as %25.");
  }
  return encoded->decode();
}

// Not urls::parse_query, which refuses characters that curl and browsers send unescaped.
Properties parse_query(std::string_view query) {
  Properties parameters;
  for (std::string pair : split_list(query, '&')) {
    std::ranges::replace(pair, '+', ' ');
    const std::size_t equals = pair.find('=');
    const std::string value = equals == kNotFound ? "" : percent_decode(pair.substr(equals + 1));
    const auto [entry, added] = parameters.emplace(percent_decode(pair.substr(0, equals)), value);
    if (!added) entry->second += "," + value;
  }
  return parameters;
}

bool is_address(const std::string& host) {
  return urls::parse_ipv4_address(host).has_value() || urls::parse_ipv6_address(host).has_value();
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" || (host.starts_with("127.") && is_address(host));
}

// Not urls::parse_authority, which in Boost 1.81 refuses a name such as 10.0.0.1.nip.io.
std::string bare_host(std::string_view authority) {
  if (authority.starts_with('[')) return to_lower(authority.substr(1, authority.find(']') - 1));
  if (std::ranges::count(authority, ':') == 1) authority = authority.substr(0, authority.find(':'));
  if (authority.ends_with('.')) authority.remove_suffix(1);
  return to_lower(authority);
}

std::string host_of_url(const std::string& url) {
  const auto parsed = parse_http_url(url);
  return parsed ? bare_host(parsed->host) : "";
}

}  // namespace weir
