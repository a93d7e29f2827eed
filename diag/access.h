#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "framework/api/registry.h"

namespace weir {

inline constexpr Key kHttpPortKey{.name = "httpPort",
                                  .type = KeyType::kInteger,
                                  .fallback = "32311",
                                  .max = 65535,
                                  .help = "The HTTP port; 0 picks a free one."};

// The settings of the HTTP server.
[[nodiscard]] SettingsGroup http_settings();

// Where the server listens, and whom it answers.
class Access {
 public:
  // Throws InputError for settings that would expose the host by accident.
  explicit Access(const Properties& settings);

  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] std::uint16_t port() const { return port_; }

  // Throws HttpError 403 for a request that another site's page made, directly or by pointing a
  // name of its own at this machine.
  void check(const Request& request) const;

 private:
  std::string host_;
  std::uint16_t port_;
  std::vector<std::string> allowed_names_;
};

}  // namespace weir
