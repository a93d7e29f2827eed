#pragma once

#include <functional>
#include <string>
#include <vector>

#include "framework/api/http_client.h"

// What the calls to token servers and to AWS share.
namespace weir::kafka {

// Another's words for a message: one short line, with these secrets hidden in any encoding of ours.
[[nodiscard]] std::string without_secrets(std::string text,
                                          const std::vector<std::string>& secrets);

// The URL without its credentials and its query.
[[nodiscard]] std::string shown_url(const std::string& url);

[[nodiscard]] bool is_loopback_url(const std::string& url);

struct IssuerCall {
  std::string issuer;  // "the token server at URL"
  HttpCall call;
  HttpCredentials tls{};
  std::string trust_fix{};  // For a certificate that is not trusted.

  // The cause and the fix, from a reply that is no success.
  std::function<std::string(const Response&)> explain{};
};

// The body of a successful reply. Throws RetriableError if there is no reply or the issuer is
// busy, and std::runtime_error if it refuses.
[[nodiscard]] std::string ask_issuer(IssuerCall request, const std::stop_token& stop);

// A text field of a JSON object, or a number as text. Empty if there is none.
[[nodiscard]] std::string json_field(std::string_view json, const char* name);

}  // namespace weir::kafka
