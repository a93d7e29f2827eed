#include "connectors/balancer/collector/collector_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "connectors/balancer/cluster/metrics_topic.h"
#include "connectors/balancer/collector/prometheus_client.h"
#include "connectors/balancer/collector/query_overlay.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kPrefix = "collector.";

constexpr Key renamed(Key key, std::string_view name) {
  key.name = name;
  return key;
}

constexpr Key kInterval{.name = "collector.intervalMs",
                        .type = KeyType::kDuration,
                        .fallback = "60000",
                        .min = 100,
                        .max = 86'400'000,
                        .help = "The time from one round to the next."};
constexpr Key kBrokerTimeout{.name = "collector.brokerTimeoutMs",
                             .type = KeyType::kDuration,
                             .fallback = "5000",
                             .min = 100,
                             .max = 600'000,
                             .help = "How long a round waits for a broker before it goes on."};
constexpr Key kKeySchema = renamed(kKeySchemaKey, "collector.keySchema");
constexpr Key kSalt = renamed(kSaltKey, "collector.salt");
constexpr Key kPrometheusUrl{.name = "collector.prometheus.url",
                             .help = "The base URL of the Prometheus that answers the queries."};
constexpr Key kPrometheusTimeout{.name = "collector.prometheus.timeoutMs",
                                 .type = KeyType::kDuration,
                                 .fallback = "10000",
                                 .min = 100,
                                 .max = 600'000,
                                 .help = "How long a round waits for a query."};
constexpr Key kQueries{.name = "collector.prometheus.query.*",
                       .help = "PromQL whose result adds to or overrides the series of that name."};
constexpr std::string_view kQueryPrefix = kQueries.name.substr(0, kQueries.name.size() - 1);
constexpr std::size_t kMostQueries = 32;  // Each runs on a thread of its own.

bool is_metric_name(std::string_view name) {
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(
             name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == ':'; });
}

void check_given(const Settings& settings, bool may_hold_password) {
  settings.check(collector_keys());
  if (const std::string url = settings.text(kPrometheusUrl); !url.empty()) {
    check_prometheus_url(url, settings.spelling(kPrometheusUrl), may_hold_password);
  }
  for (const auto& [series, query] : settings.family(kQueries)) {
    const auto refuse = [&, &name = series](std::string_view cause) {
      throw InputError(fmt::format("{}{}: {}", kQueryPrefix, name, cause));
    };
    if (!is_metric_name(series)) refuse("the key must end in a metric's name.");
    if (!may_be_queried(series)) refuse("only the collector writes this series. Remove the query.");
    if (query.empty()) refuse("the query is empty. Give PromQL, or remove the key.");
  }
}

}  // namespace

Keys collector_keys() {
  return {kInterval,      kBrokerTimeout,     kKeySchema, kSalt,
          kPrometheusUrl, kPrometheusTimeout, kQueries};
}

Properties read_collector_defaults(const Settings& connector_settings) {
  check_given(connector_settings, /*may_hold_password=*/true);
  Properties defaults;
  for (const Key& key : collector_keys()) {
    if (key.name != kQueries.name && connector_settings.given(key)) {
      defaults.emplace(key.name, connector_settings.text(key));
    }
  }
  for (const auto& [series, query] : connector_settings.family(kQueries)) {
    defaults.emplace(std::string(kQueryPrefix) + series, query);
  }
  return defaults;
}

CollectorOptions read_collector_options(const Properties& defaults, const Properties& metadata) {
  Properties own = metadata;
  std::erase_if(own, [](const auto& entry) { return !entry.first.starts_with(kPrefix); });
  const auto unknown = Settings(own).unknown(collector_keys());
  if (!unknown.empty()) throw InputError(unknown.front());
  check_given(Settings(own), /*may_hold_password=*/false);

  const Settings settings(overlay(defaults, own));
  CollectorOptions options{.interval = settings.duration(kInterval),
                           .broker_timeout = settings.duration(kBrokerTimeout),
                           .key_schema = read_key_schema(settings, kKeySchema),
                           .salt = settings.text(kSalt),
                           .prometheus_url = settings.text(kPrometheusUrl),
                           .prometheus_timeout = settings.duration(kPrometheusTimeout),
                           .queries = settings.family(kQueries)};
  if (!options.queries.empty() && options.prometheus_url.empty()) {
    throw InputError(fmt::format("{}{} has no Prometheus to ask. Set {}.", kQueryPrefix,
                                 options.queries.begin()->first, kPrometheusUrl.name));
  }
  if (options.queries.size() > kMostQueries) {
    throw InputError(fmt::format("{} has {} queries, but the limit is {}.", kQueries.name,
                                 options.queries.size(), kMostQueries));
  }
  return options;
}

}  // namespace weir::balancer
