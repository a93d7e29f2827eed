#pragma once

#include <functional>
#include <string>
#include <vector>

#include "diag/access.h"
#include "framework/api/http_client.h"
#include "framework/host/host.h"
#include "weir/registry.h"

namespace weir {

// On a request from another host: the instance that it is meant for, which answers by itself.
inline constexpr std::string_view kInstanceHeader = "x-weir-instance";

[[nodiscard]] SettingsGroup peer_settings();

// Where other hosts reach the one that listens at `listening_url`.
[[nodiscard]] std::string advertised_url(const Properties& settings, std::string listening_url);

// Calls to the other hosts of the cluster. They block, for a bounded time. Safe from any thread.
class Peers {
 public:
  Peers(const Host& host, const Access& access)
      : host_(host), access_(access), client_({.ca_file = access.ca_file()}) {}

  // The host's reply as it is. Throws RetriableError, naming the host, if it gives none of its own.
  [[nodiscard]] Response forward(const Assignment& assignment, const Member& to,
                                 const Request& request) const;

  // Puts a GET to all other hosts at once, or to those with `connector`, and has `take` read each
  // successful reply. Returns, by instance, why a host gave none or `take` refused it.
  using Take = std::function<void(const Member& from, const std::string& body)>;
  [[nodiscard]] Properties ask_all(const Assignment& assignment, const std::string& connector,
                                   const Request& request, const Take& take) const;

 private:
  const Host& host_;
  const Access& access_;
  HttpClient client_;
};

}  // namespace weir
