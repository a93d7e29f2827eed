#include "cli/service.h"

#include <sys/resource.h>

#include "diag/routes.h"
#include "weir/log.h"

namespace weir {
namespace {

// Longer than tasks get to stop, and shorter than the 30 s that Kubernetes grants.
constexpr Millis kExitWithin{24'000};

std::vector<Route> all_routes(const Catalog& catalog, Host& host, const MetricRegistry& metrics,
                              const std::atomic<bool>& ready) {
  std::vector<Route> routes;
  add_datastream_routes(routes, host);
  add_diag_routes(routes, host);
  add_hosts_route(routes, host);
  add_probe_routes(routes, host, metrics, ready);
  add_console_routes(routes, catalog);
  routes.insert(routes.end(), catalog.routes().begin(), catalog.routes().end());
  return routes;
}

// At the usual limit of 1,024, HTTP clients could take the descriptors that tasks need.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Service::Service(Catalog& catalog, const Properties& settings)
    : runtime_(catalog, settings),
      host_(runtime_.context, [this](const std::string& name) { runtime_.metrics.forget(name); }),
      access_(settings),
      forwarder_(host_, access_),
      router_(all_routes(catalog, host_, runtime_.metrics, ready_), access_, host_,
              std::bind_front(&RequestForwarder::find, &forwarder_)) {
  for (const std::string& warning : access_.warnings()) log::warning(warning);
}

Service::~Service() {
  deadline_.emplace(kExitWithin);
  ready_ = false;
  host_.stop();
  forwarder_.close();
}

void Service::listen() {
  raise_descriptor_limit();
  server_.emplace(access_, router_);
}

void Service::load() {
  host_.start(advertised_url(runtime_.context.settings(), url()));
  peer_watch_.emplace(
      host_.self(), [this] { return host_.cluster().assignment; },
      std::bind_front(&Host::note_death, &host_));
}

void Service::load_without_port() {
  host_.start("");
  ready_ = true;
}

void Service::announce() {
  ready_ = true;
  log::info("listening on " + url());
}

Response Service::call(std::string_view method, std::string_view target, std::string body) {
  return answer({.method = std::string(method),
                 .path = std::string(target),
                 .headers = {{"authorization", "Bearer " + access_.token()}},
                 .body = std::move(body)});
}

Response Service::answer(Request request) const {
  const Call call = router_.route(std::move(request));
  if (call.wait) {
    const auto ready = std::make_shared<std::promise<void>>();
    call.wait([ready] { ready->set_value(); });
    ready->get_future().wait();
  }
  return call.run();
}

void Service::wait_for_signal() {
  catch_signals();
  while (!await_signal(std::chrono::hours(1))) {
  }
  log::info("stopping");
}

}  // namespace weir
