#include "diag/router.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "config/text.h"
#include "diag/restli.h"
#include "diag/uri.h"
#include "framework/host/configured_plugins.h"
#include "framework/host/guard.h"
#include "framework/host/json.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir {
namespace {

// The values of the pattern's {placeholders}, if the path has its shape.
std::optional<Properties> bind(std::string_view pattern, const std::vector<std::string>& segments) {
  const std::vector<std::string> expected = split_list(pattern, '/');
  if (expected.size() != segments.size()) return std::nullopt;
  Properties bound;
  for (std::size_t at = 0; at < expected.size(); ++at) {
    if (expected[at].starts_with('{')) {
      bound[expected[at].substr(1, expected[at].size() - 2)] = percent_decode(segments[at]);
    } else if (expected[at] != segments[at]) {
      return std::nullopt;
    }
  }
  return bound;
}

Response reply_to_exception(const Request& request) {
  try {
    throw;
  } catch (const HttpError& error) {
    return error_response(request, error.status(), error.what());
  } catch (const InputError& error) {
    return error_response(request, 400, error.what());
  } catch (const RetriableError& error) {
    return error_response(request, 503, error.what());
  } catch (...) {
    const std::string message = current_error();
    log::error(fmt::format("{} {} failed: {}", request.method, request.path, message));
    return error_response(request, 500, message);
  }
}

Response with_protocol_version(const Request& request, Response response) {
  response.headers["X-RestLi-Protocol-Version"] = fmt::format("{}.0.0", protocol_version(request));
  return response;
}

}  // namespace

Router::Router(std::vector<Route> routes, Access access, const HostView& host,
               FindDeferredReply find_deferred)
    : routes_(std::move(routes)),
      access_(std::move(access)),
      host_(host),
      find_deferred_(std::move(find_deferred)) {
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const Route& route : routes_) {
    if (seen.emplace(route.method, route.path).second) continue;
    throw InputError(
        fmt::format("a plugin registers {} {}, which is the host's own route. Move it.",
                    route.method, route.path));
  }
}

// Of the routes that fit, the first decides, as in match().
bool Router::is_anonymous(const Request& request) const {
  const auto segments = split_list(request.path.substr(0, request.path.find('?')), '/');
  const auto found = std::ranges::find_if(routes_, [&](const Route& route) {
    return route.method == request.method && bind(route.path, segments);
  });
  return found != routes_.end() && found->anonymous;
}

const Route& Router::match(Request& request) const {
  if (const std::size_t mark = request.path.find('?'); mark != std::string::npos) {
    request.parameters = parse_query(std::string_view(request.path).substr(mark + 1));
    request.path.resize(mark);
  }
  const std::vector<std::string> segments = split_list(request.path, '/');
  std::set<std::string_view> methods;
  std::set<std::string> paths;
  for (const Route& route : routes_) {
    paths.emplace(route.path);
    const auto bound = bind(route.path, segments);
    if (!bound) continue;
    methods.insert(route.method);
    if (route.method != request.method) continue;
    request.parameters = overlay(std::move(request.parameters), *bound);
    return route;
  }
  if (methods.empty()) {
    throw HttpError(404, no_such("route", request.path, {paths.begin(), paths.end()}));
  }
  throw InputError(fmt::format("{} does not take {}. Use {}.", request.path, request.method,
                               fmt::join(methods, " or ")));
}

Call Router::route(Request request) const {
  try {
    access_.check_origin(request);
    // Before the match, whose refusals would tell a caller without a token which routes there are.
    if (!is_anonymous(request)) access_.check_bearer(request);
    request.headers.erase("authorization");
    const Route& route = match(request);
    check_json_depth(request.body, "The body");
    DeferredReply deferred =
        find_deferred_ ? find_deferred_(route, request).value_or(DeferredReply{}) : DeferredReply{};
    return {.blocking = route.blocking && !deferred.wait,
            .run =
                [this, &route, finish = std::move(deferred.finish), matched = std::move(request)] {
                  try {
                    return with_protocol_version(matched,
                                                 finish ? finish() : route.handle(matched, host_));
                  } catch (...) {
                    return with_protocol_version(matched, reply_to_exception(matched));
                  }
                },
            .wait = std::move(deferred.wait)};
  } catch (...) {
    return {.run = [refusal = with_protocol_version(request, reply_to_exception(request))] {
      return refusal;
    }};
  }
}

}  // namespace weir
