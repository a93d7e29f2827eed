#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "diag/access.h"
#include "weir/route.h"

namespace weir {

// Starts to wait for something and returns at once. It calls `ready` once, from any thread.
using Wait = std::function<void(std::function<void()> ready)>;

// The answer to a request, yet to be worked out.
struct Call {
  bool blocking = false;
  std::function<Response()> run;  // Never throws.
  Wait wait;                      // If set, it comes before `run`, which then does not block.
};

// Replaces a route's handler when the answer needs other hosts. No thread of the server waits.
struct DeferredReply {
  Wait wait;
  std::function<Response()> finish;
};
using FindDeferredReply = std::function<std::optional<DeferredReply>(const Route&, const Request&)>;

// Finds a request's route, and turns what the route throws into a reply. Safe from any thread.
class Router {
 public:
  // Throws InputError if two routes have the same method and path.
  Router(std::vector<Route> routes, Access access, const HostView& host,
         FindDeferredReply find_deferred = {});

  // The request's `path` still holds its query, and its parameters are not filled in.
  [[nodiscard]] Call route(Request request) const;

  [[nodiscard]] const std::vector<Route>& routes() const { return routes_; }

 private:
  [[nodiscard]] bool is_anonymous(const Request& request) const;
  [[nodiscard]] const Route& match(Request& request) const;

  std::vector<Route> routes_;
  Access access_;
  const HostView& host_;
  FindDeferredReply find_deferred_;
};

}  // namespace weir
