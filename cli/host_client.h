#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "framework/api/route.h"
#include "framework/host/json.h"

namespace weir {

// Talks to a running host over HTTP.
class HostClient {
 public:
  explicit HostClient(std::string url);

  // Any reply. Throws RetriableError, with the URL, if there is none.
  [[nodiscard]] Response send(const std::string& method, const std::string& target,
                              const std::string& body = "");

  // The JSON of a successful reply, or null if it has no body. Throws the host's refusal: as an
  // InputError where the request was at fault.
  Json ask(const std::string& method, const std::string& target, const std::string& body = "");
  [[nodiscard]] Json accept(const Response& reply) const;

 private:
  std::string url_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace weir
