#include "diag/restli.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "config/masking.h"
#include "framework/host/json.h"

namespace weir {

std::string value_of(const Properties& values, std::string_view name) {
  const auto found = values.find(name);
  return found == values.end() ? "" : found->second;
}

int protocol_version(const Request& request) {
  return value_of(request.headers, "x-restli-protocol-version").starts_with('2') ? 2 : 1;
}

std::string protocol_header(const Request& request, std::string_view name) {
  return fmt::format("X-{}-{}", protocol_version(request) == 2 ? "RestLi" : "LinkedIn", name);
}

Response error_response(const Request& request, int status, std::string_view message) {
  Properties headers{{protocol_header(request, "Error-Response"), "true"}};
  if (status == 401) headers["WWW-Authenticate"] = R"(Bearer realm="weir")";
  const Json body{{"status", status},
                  {"message", without_credentials(message)},
                  {"stackTrace", ""},
                  {"exceptionClass", "com.linkedin.restli.server.RestLiServiceException"}};
  return {.status = status, .headers = std::move(headers), .body = json_text(body)};
}

}  // namespace weir
