#include "diag/restli.h"
#include "diag/routes.h"
#include "framework/api/changing_secrets.h"
#include "framework/host/host_metrics.h"
#include "weir/errors.h"

namespace weir {
namespace {

// Secrets belong to the process and to no task, so they are asked at each scrape.
std::string secrets_text() {
  MetricRegistry registry(system_clock());
  std::vector<std::unique_ptr<MetricHandle>> gauges;
  for (const SecretStatus& secret : secret_statuses()) {
    MetricScope scope{.labels = {{"kind", secret.kind}}};
    if (!secret.cluster.empty()) scope.labels.emplace_back("brokers", secret.cluster);
    const auto set = [&](const Metric& metric, std::int64_t value) {
      gauges.emplace_back(registry.open(metric, scope))->record(static_cast<double>(value));
    };
    set(kSecretFailing, secret.failing ? 1 : 0);
    if (!secret.validity) continue;
    set(kSecretExpiry, secret.validity->until_ms / 1000);
    set(kSecretLifetime, (secret.validity->until_ms - secret.validity->from_ms) / 1000);
  }
  return registry.prometheus_text();
}

Response metrics_reply(const Request& request, const MetricRegistry& metrics) {
  const std::string format = value_of(request.parameters, "format");
  if (format == "json") return {.body = metrics.json()};
  if (!format.empty()) throw InputError("format must be json, or left out for Prometheus text.");
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = metrics.prometheus_text() + secrets_text()};
}

}  // namespace

void add_probe_routes(std::vector<Route>& routes, const Host& host, const MetricRegistry& metrics,
                      const std::atomic<bool>& ready) {
  routes.push_back({.method = "GET",
                    .path = "/metrics",
                    .help = "The host's metrics, as Prometheus text.",
                    .parameters = {{.name = "format",
                                    .type = KeyType::kChoice,
                                    .choices = "json",
                                    .help = "Gives one flat object by Brooklin's dotted names."}},
                    .sample_reply = "weir_datastreams{connector=\"mirror\"} 1\n",
                    .handle = [&metrics](const Request& request, const HostView&) {
                      return metrics_reply(request, metrics);
                    }});
  routes.push_back({.method = "GET",
                    .path = "/live",
                    .help = "200 while the process answers.",
                    .sample_reply = R"({"live": true})",
                    .anonymous = true,
                    .handle = [](const Request&, const HostView&) {
                      return Response{.body = R"({"live":true})"};
                    }});
  routes.push_back({.method = "GET",
                    .path = "/ready",
                    .help = "200 once the state is loaded; 503 before that, while stopping, and if "
                            "the state topic is deleted.",
                    .sample_reply = R"({"ready": true})",
                    .anonymous = true,
                    .handle = [&host, &ready](const Request&, const HostView&) {
                      if (!ready) throw RetriableError("The host is starting or stopping.");
                      // Anyone may ask, so it names no topic or broker.
                      if (!host.state_loss().empty())
                        throw RetriableError("The host's state topic was deleted. See its log.");
                      return Response{.body = R"({"ready":true})"};
                    }});
}

}  // namespace weir
