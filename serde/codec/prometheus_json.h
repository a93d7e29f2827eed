#pragma once

#include <string_view>

#include "weir/serde.h"

namespace weir::serde {

// Passes on the samples in a reply of Prometheus's /api/v1/query, without their times. The refusal
// of a query that failed is Prometheus's own message.
[[nodiscard]] Refusal parse_query_reply(std::string_view json, const SampleSink& sink);

}  // namespace weir::serde
