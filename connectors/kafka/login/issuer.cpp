#include "connectors/kafka/login/issuer.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/masking.h"
#include "config/text.h"
#include "connectors/kafka/config/oauth_settings.h"
#include "connectors/kafka/protocol/codec.h"
#include "weir/errors.h"

namespace weir::kafka {

std::string without_secrets(std::string text, const std::vector<std::string>& secrets) {
  constexpr std::string_view kHidden = "[hidden]";
  constexpr std::size_t kLongest = 300;
  for (const std::string& secret : secrets) {
    if (secret.empty()) continue;
    for (const std::string& form : {secret, url_encoded(secret), wire::to_base64(secret)}) {
      for (auto at = text.find(form); at != kNotFound; at = text.find(form, at + kHidden.size())) {
        text.replace(at, form.size(), kHidden);
      }
    }
  }
  text.resize(std::min({text.find_first_of("\r\n"), text.size(), kLongest}));
  std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
  while (text.ends_with('.') || text.ends_with(' ')) text.pop_back();
  return text;
}

std::string shown_url(const std::string& url) {
  return without_credentials(url.substr(0, url.find_first_of("?#")));
}

bool is_loopback_url(const std::string& url) {
  const std::string host = to_lower(parse_http_url(url).value_or(HttpUrl()).host);
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &address) == 1);
}

std::string ask_issuer(IssuerCall request, const std::stop_token& stop) {
  constexpr Millis kTimeout{10'000};
  constexpr std::size_t kLargestReply = std::size_t{1} << 20;
  HttpCall& call = request.call;
  call.timeout = std::min(call.timeout, kTimeout);
  // A proxy would read what goes to an http:// URL, and a metadata service is this machine's own.
  call.allow_proxy = to_lower(call.url).starts_with("https:") && !is_loopback_url(call.url);
  HttpOutcome outcome = HttpClient(std::move(request.tls)).send(call, stop);
  if (outcome.fault == HttpOutcome::Fault::kNoAnswer) {
    throw RetriableError(fmt::format("cannot reach {}: {}", request.issuer, outcome.failure));
  }
  if (!outcome.reply) {
    const bool untrusted = outcome.fault == HttpOutcome::Fault::kUntrusted;
    throw std::runtime_error(fmt::format("cannot use {}: {}{}", request.issuer, outcome.failure,
                                         untrusted ? request.trust_fix : ""));
  }
  Response& reply = *outcome.reply;
  if (reply.body.size() > kLargestReply) {
    throw std::runtime_error(fmt::format("{} answers with over 1 MiB", request.issuer));
  }
  if (reply.status / 100 == 2) return std::move(reply.body);
  const std::string answer = fmt::format("{} answers with status {}", request.issuer, reply.status);
  if (reply.status >= 500 || reply.status == 408 || reply.status == 429) {
    throw RetriableError(answer);
  }
  throw std::runtime_error(answer + (request.explain ? request.explain(reply) : ""));
}

std::string json_field(std::string_view json, const char* name) {
  const auto top_level = [](int depth, auto /*event*/, auto& /*value*/) { return depth <= 1; };
  const auto object = nlohmann::json::parse(json, top_level, false);
  const auto found = object.find(name);
  if (found == object.end()) return "";
  if (found->is_number()) return found->dump();
  return found->is_string() ? found->get<std::string>() : "";
}

}  // namespace weir::kafka
