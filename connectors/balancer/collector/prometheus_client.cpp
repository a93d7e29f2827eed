#include "connectors/balancer/collector/prometheus_client.h"

#include <fmt/format.h>

#include "framework/api/http_client.h"
#include "weir/errors.h"
#include "weir/properties.h"

namespace weir::balancer {

void check_prometheus_url(const std::string& url, std::string_view field, bool may_hold_password) {
  const auto parsed = parse_http_url(url);
  if (!parsed || url.find_first_of("?#") != std::string::npos) {
    throw InputError(
        fmt::format("{} must be Prometheus's base URL, such as http://prometheus:9090.", field));
  }
  if (parsed->has_credentials && !may_hold_password) {
    throw InputError(fmt::format(
        "{} holds credentials, which would be stored and shown with the datastream. Put the URL in "
        "the host's settings, as connector.<name>.collector.prometheus.url.",
        field));
  }
}

std::string query_prometheus(const std::string& url, const std::string& query, Millis timeout,
                             const std::stop_token& stop) {
  const HttpCall call{.method = "POST",
                      .url = url.substr(0, url.find_last_not_of('/') + 1) + "/api/v1/query",
                      .form = {{"query", query}},
                      .timeout = timeout,
                      .allow_proxy = true,
                      .allow_compression = true};
  HttpOutcome outcome = HttpClient(HttpCredentials{}).send(call, stop);
  std::optional<Response>& reply = outcome.reply;
  if (reply && (reply->status == 200 || reply->body.starts_with('{')))
    return std::move(reply->body);
  const std::string cause = reply ? fmt::format("HTTP status {}", reply->status) : outcome.failure;
  throw RetriableError(fmt::format("cannot query {}: {}", masked("url", url), cause));
}

}  // namespace weir::balancer
