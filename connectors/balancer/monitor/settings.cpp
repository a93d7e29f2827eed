#include "connectors/balancer/monitor/settings.h"

#include "connectors/balancer/health/check.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Key kProbeInterval{
    .name = "monitor.intervalMs",
    .type = KeyType::kDuration,
    .fallback = "5000",
    .min = 100,
    .max = 600'000,
    .help =
        "The time from one probe of the brokers to the next. The time between checks, and the "
        "time that it takes to name a slow broker, are multiples of it."};
constexpr Key kCheckTimeout{
    .name = "monitor.timeoutMs",
    .type = KeyType::kDuration,
    .fallback = "10000",
    .min = 1'000,
    .max = 600'000,
    .help = "How long each request of a check may take. A very large cluster may need more."};
constexpr Key kSlowRoundTrip{.name = "monitor.slowRoundTripMs",
                             .type = KeyType::kDuration,
                             .fallback = "100",
                             .min = 10,
                             .max = 10'000,
                             .help = "No round trip up to this makes a broker slow."};
constexpr Key kDemoteFor{
    .name = "monitor.demoteSlowBrokerFor",
    .type = KeyType::kDuration,
    .fallback = "0s",
    .max = 14 * 86'400'000,
    .help =
        "Mark a slow broker as demoted for this long, unless a broker is demoted already. With "
        "0s, none is marked."};
constexpr Key kIgnoredFindings{
    .name = "monitor.ignore", .type = KeyType::kList, .help = kIgnoreFindingsKey.help};

}  // namespace

Keys monitor_keys() {
  return {kProbeInterval, kCheckTimeout, kSlowRoundTrip, kDemoteFor, kIgnoredFindings};
}

Properties monitor_defaults(const Settings& connector_settings) {
  connector_settings.check(monitor_keys());
  (void)read_ignored_findings(connector_settings, kIgnoredFindings);
  Properties defaults;
  for (const Key& key : monitor_keys()) {
    if (connector_settings.given(key)) defaults.emplace(key.name, connector_settings.text(key));
  }
  return defaults;
}

MonitorSettings read_monitor_settings(const Properties& defaults, const Properties& metadata) {
  Properties own = metadata;
  std::erase_if(own, [](const auto& entry) { return !entry.first.starts_with("monitor."); });
  const auto unknown = Settings(own).unknown(monitor_keys());
  if (!unknown.empty()) throw InputError(unknown.front());

  const Settings settings(overlay(defaults, own));
  const Millis demote_for = settings.duration(kDemoteFor);
  return {.interval = settings.duration(kProbeInterval),
          .timeout = settings.duration(kCheckTimeout),
          .slow_round_trip = settings.duration(kSlowRoundTrip),
          .demote_for = demote_for > Millis{0} ? std::optional(demote_for) : std::nullopt,
          .ignored = read_ignored_findings(settings, kIgnoredFindings)};
}

}  // namespace weir::balancer
