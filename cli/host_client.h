#pragma once

#include <string>
#include <string_view>

#include "framework/api/http_client.h"
#include "framework/host/json.h"
#include "weir/settings.h"

namespace weir {

// The flags that say where a host is and how to prove oneself to it.
[[nodiscard]] Keys host_client_flags();

// Of a datastream. Throws InputError for an empty name.
[[nodiscard]] std::string path_of(std::string_view name);

// Talks to a running host over HTTP.
class HostClient {
 public:
  // From host_client_flags(), or else the environment. Throws InputError.
  explicit HostClient(const Settings& flags);

  // Any reply. Throws RetriableError, with the URL, if there is none.
  [[nodiscard]] Response send(const std::string& method, const std::string& target,
                              const std::string& body = "");

  // The JSON of a successful reply, or null if it has no body. Throws the host's refusal: as an
  // InputError where the request was at fault.
  Json ask(const std::string& method, const std::string& target, const std::string& body = "");
  [[nodiscard]] Json accept(const Response& reply) const;

 private:
  std::string url_;
  HttpClient http_;
};

}  // namespace weir
