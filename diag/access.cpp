#include "diag/access.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>

#include "config/errors.h"
#include "config/text.h"
#include "diag/restli.h"
#include "framework/host/host.h"

namespace weir {
namespace {

constexpr Key kHostKey{
    .name = "httpHost", .fallback = "127.0.0.1", .help = "The address to listen on."};
constexpr Key kAnonymousKey{.name = "httpAllowAnonymous",
                            .type = KeyType::kBoolean,
                            .fallback = "false",
                            .help = "Allows an httpHost that other machines can reach."};
constexpr Key kAllowedHostsKey{
    .name = "httpAllowedHosts",
    .type = KeyType::kList,
    .help =
        "Names that requests may use besides addresses and localhost, or *; by default the "
        "machine's name."};

bool is_address(int family, const std::string& host) {
  in6_addr bytes{};
  return inet_pton(family, host.c_str(), &bytes) == 1;
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && is_address(AF_INET, host));
}

// Without its port, an address's brackets or a name's final dot.
std::string bare_host(std::string_view authority) {
  if (authority.starts_with('[')) return to_lower(authority.substr(1, authority.find(']') - 1));
  if (std::count(authority.begin(), authority.end(), ':') == 1) {
    authority = authority.substr(0, authority.find(':'));
  }
  if (authority.ends_with('.')) authority.remove_suffix(1);
  return to_lower(authority);
}

// To ignore these would leave a host open that its owner believes closed.
void refuse_protection(const Properties& settings) {
  for (const auto& entry : settings) {
    const std::string& key = entry.first;
    if (key == "httpToken" || key == "httpReadToken" || key.starts_with("httpTls.")) {
      throw InputError(fmt::format(
          "{}: tokens and TLS are not offered yet. Remove it, and put the host behind a proxy.",
          key));
    }
  }
}

}  // namespace

SettingsGroup http_settings() {
  return {.keys = {kHttpPortKey, kHostKey, kAnonymousKey, kAllowedHostsKey},
          .check = [](const Properties& settings) { (void)Access(settings); }};
}

Access::Access(const Properties& settings) {
  refuse_protection(settings);
  const Settings given(settings);
  const std::string typed = given.text(kHostKey);
  host_ = bare_host(typed);
  port_ = static_cast<std::uint16_t>(given.integer(kHttpPortKey));
  if (host_.empty() || std::count(typed.begin(), typed.end(), ':') == 1) {
    given.refuse(kHostKey, "it must be an address or a name. The port is httpPort");
  }
  if (!is_loopback(host_) && !given.boolean(kAnonymousKey)) {
    given.refuse(kHostKey,
                 "anyone who reaches that address could change datastreams. Set "
                 "httpAllowAnonymous=true to accept that");
  }
  allowed_names_ = {"localhost", host_};
  for (const auto& name : given.list(kAllowedHostsKey)) allowed_names_.push_back(bare_host(name));
  if (!given.given(kAllowedHostsKey)) allowed_names_.push_back(bare_host(machine_name()));
}

void Access::check(const Request& request) const {
  const std::string authority = to_lower(value_of(request.headers, "host"));
  const std::string name = bare_host(authority);
  const bool listed =
      std::any_of(allowed_names_.begin(), allowed_names_.end(),
                  [&](const auto& allowed) { return allowed == name || allowed == "*"; });
  if (!listed && !authority.empty() && !is_address(AF_INET, name) && !is_address(AF_INET6, name)) {
    throw HttpError(403, fmt::format("The Host name '{}' is not allowed. Add it to {}.", name,
                                     kAllowedHostsKey.name));
  }
  if (!request.headers.contains("origin")) return;
  const std::string origin = to_lower(value_of(request.headers, "origin"));
  if (origin != "http://" + authority && origin != "https://" + authority) {
    throw HttpError(403, "Requests from a page of another Origin are refused.");
  }
}

}  // namespace weir
