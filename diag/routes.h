#pragma once

#include <atomic>
#include <vector>

#include "diag/metric_registry.h"
#include "framework/host/catalog.h"
#include "framework/host/host.h"

// The host's own routes. The arguments must outlive them.
namespace weir {

class Peers;

inline constexpr std::string_view kDiagPath = "/diag";
inline constexpr std::string_view kHostsPath = "/hosts";

// With `peers` these two ask the other hosts and so block; without, they tell what this one knows.
[[nodiscard]] Response diag_reply(const Host& host, const Request& request, const Peers* peers);
[[nodiscard]] Response hosts_reply(const Host& host, const Request& request, const Peers* peers);

void add_hosts_route(std::vector<Route>& routes, const Host& host);

void add_datastream_routes(std::vector<Route>& routes, Host& host);

// /diag and /health.
void add_diag_routes(std::vector<Route>& routes, const Host& host);

// /metrics, /live and /ready.
void add_probe_routes(std::vector<Route>& routes, const Host& host, const MetricRegistry& metrics,
                      const std::atomic<bool>& ready);

// The console: / and /console/...
void add_console_routes(std::vector<Route>& routes, const Catalog& catalog);

}  // namespace weir
