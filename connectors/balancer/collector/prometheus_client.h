#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "weir/units.h"

namespace weir::balancer {

// Throws InputError that names `field` unless this is an http or https URL without a query.
void check_prometheus_url(const std::string& url, std::string_view field, bool may_hold_password);

// The body of the reply to an instant query, which may be Prometheus's JSON for a refusal. Throws
// RetriableError, without the URL's credentials, if there is no such reply.
[[nodiscard]] std::string query_prometheus(const std::string& url, const std::string& query,
                                           Millis timeout, const std::stop_token& stop);

}  // namespace weir::balancer
