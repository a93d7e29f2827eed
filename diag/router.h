#pragma once

#include <functional>
#include <vector>

#include "diag/access.h"
#include "framework/api/route.h"

namespace weir {

// The answer to a request, yet to be worked out.
struct Call {
  bool blocking = false;
  std::function<Response()> run;  // Never throws.
};

// Finds a request's route, and turns what the route throws into a reply. Safe from any thread.
class Router {
 public:
  // Throws InputError if two routes have the same method and path.
  Router(std::vector<Route> routes, Access access, const HostView& host);

  // The request's `path` still holds its query, and its parameters are not filled in.
  [[nodiscard]] Call route(Request request) const;

 private:
  [[nodiscard]] const Route& match(Request& request) const;

  std::vector<Route> routes_;
  Access access_;
  const HostView& host_;
};

}  // namespace weir
