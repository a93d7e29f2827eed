#pragma once

#include <vector>

#include "weir/metrics.h"

namespace weir {

inline constexpr Metric kHealthy{
    .name = "weir_datastream_healthy",
    .dotted = "healthy",
    .help = "1 while the datastream has no fault on this host, else 0."};
inline constexpr Metric kHosts{.name = "weir_hosts",
                               .dotted = "numHosts",
                               .help = "Hosts in the cluster, as this one knows it."};
inline constexpr Metric kDatastreams{
    .name = "weir_datastreams",
    .dotted = "numDatastreams",
    .help = "Datastreams of the connector in the whole cluster, in any state."};
inline constexpr Metric kTasks{
    .name = "weir_datastream_tasks",
    .dotted = "numDatastreamTasks",
    .help = "Tasks that the connector's datastreams have, on all hosts."};
inline constexpr Metric kRestarts{.name = "weir_task_restarts_total",
                                  .kind = MetricKind::kCounter,
                                  .dotted = "numTaskRestarts",
                                  .help = "Tasks started in place of one that failed or hung."};
inline constexpr Metric kStopFailures{.name = "weir_task_stop_failures_total",
                                      .kind = MetricKind::kCounter,
                                      .dotted = "numTaskStopFailures",
                                      .help = "Tasks that did not stop within taskKillTimeoutMs."};
inline constexpr Metric kSecretExpiry{
    .name = "weir_secret_expiry_timestamp_seconds",
    .help =
        "When a certificate, token or ticket in use expires, with the labels kind and brokers."};
inline constexpr Metric kSecretLifetime{.name = "weir_secret_lifetime_seconds",
                                        .help = "How long it is valid in all."};
inline constexpr Metric kSecretFailing{
    .name = "weir_secret_renewal_failing",
    .help = "1 while it cannot be renewed, or its changed files cannot be used, else 0."};

[[nodiscard]] inline std::vector<Metric> host_metrics() {
  return {kHealthy,      kHosts,        kDatastreams,    kTasks,        kRestarts,
          kStopFailures, kSecretExpiry, kSecretLifetime, kSecretFailing};
}

}  // namespace weir
