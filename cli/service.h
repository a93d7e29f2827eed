#pragma once

#include <atomic>
#include <optional>

#include "cli/runtime.h"
#include "cli/shutdown.h"
#include "diag/http_server.h"
#include "diag/peer_watch.h"
#include "diag/request_forwarder.h"
#include "framework/host/host.h"

namespace weir {

// A host with its HTTP server. Its destructor stops both, or else the process.
class Service final : public EmbeddedHost {
 public:
  // Checks the native settings and makes the connectors. It opens no port and no connection.
  Service(Catalog& catalog, const Properties& settings);
  ~Service() override;

  [[nodiscard]] const Properties& effective_settings() const { return runtime_.effective_settings; }
  [[nodiscard]] const std::vector<Route>& routes() const { return router_.routes(); }
  [[nodiscard]] const Host& host() const { return host_; }

  // The steps of starting, in order. load() may be called again after a RetriableError.
  void listen();
  void load();
  void announce();

  // In place of those three, for a host that only answers call().
  void load_without_port();

  [[nodiscard]] std::string url() const override { return server_->url(); }
  Response call(std::string_view method, std::string_view target, std::string body) override;
  void wait_for_signal() override;

  // As the HTTP server would, access checks included.
  [[nodiscard]] Response answer(Request request) const;

 private:
  std::optional<ExitDeadline> deadline_;  // First, so that it covers the others' destruction.
  Runtime runtime_;
  Host host_;
  std::atomic<bool> ready_ = false;
  const Access access_;
  RequestForwarder forwarder_;
  const Router router_;
  std::optional<HttpServer> server_;
  std::optional<PeerWatch> peer_watch_;
};

}  // namespace weir
