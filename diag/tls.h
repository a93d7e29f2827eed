#pragma once

#include <memory>
#include <string>

#include "framework/api/changing_secrets.h"
#include "weir/settings.h"

struct ssl_ctx_st;

namespace weir {

// OpenSSL's settings for a server; null for plain HTTP.
using TlsContext = std::shared_ptr<ssl_ctx_st>;

[[nodiscard]] Keys tls_keys();

// From the httpTls.* settings. Throws InputError that names the setting whose file is wrong.
[[nodiscard]] TlsContext server_tls(const Settings& settings);

// What its files hold now, to tell when they change.
[[nodiscard]] std::string server_tls_content(const Settings& settings);

// httpTls.ca, checked likewise; empty if it is not set.
[[nodiscard]] std::string peer_authorities(const Settings& settings);

// Throws InputError, naming `origin`, unless the file holds certificates as PEM.
void check_authorities(const std::string& file, const std::string& origin);

[[nodiscard]] Validity validity_of(const TlsContext& context);

// Whether the server's certificate has expired or is not valid yet.
[[nodiscard]] bool out_of_date(const TlsContext& context);

}  // namespace weir
