#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "diag/tls.h"
#include "weir/registry.h"

namespace weir {

inline constexpr Key kHttpPortKey{.name = "httpPort",
                                  .type = KeyType::kInteger,
                                  .fallback = "32311",
                                  .max = 65535,
                                  .help = "The HTTP port; 0 picks a free one."};

// The settings of the HTTP server.
[[nodiscard]] SettingsGroup http_settings();

// Throws InputError, naming `origin`, for a token that is empty or cannot travel in a header.
void check_token(std::string_view token, std::string_view origin);

// Where the server listens, and whom it answers.
class Access {
 public:
  // Throws InputError for settings that would expose the host by accident.
  explicit Access(const Properties& settings);

  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] std::uint16_t port() const { return port_; }

  // These follow their files.
  [[nodiscard]] TlsContext tls() const;
  [[nodiscard]] std::string token() const;  // For this host's calls to other hosts, too.

  [[nodiscard]] const std::string& ca_file() const { return ca_file_; }

  // What is allowed but unwise in the settings.
  [[nodiscard]] std::vector<std::string> warnings() const;

  // Throws HttpError 403 for a request that another site's page made, directly or by pointing a
  // name of its own at this machine.
  void check_origin(const Request& request) const;

  // Throws HttpError: 401 without a valid token, and 403 for a change with the read token.
  void check_bearer(const Request& request) const;

 private:
  class Secrets;

  std::string host_;
  std::uint16_t port_;
  std::shared_ptr<Secrets> secrets_;
  std::string ca_file_;
  std::vector<std::string> allowed_names_;
};

}  // namespace weir
