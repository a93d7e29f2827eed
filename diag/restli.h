#pragma once

#include <string>
#include <string_view>

#include "weir/route.h"

// The wire conventions of Rest.li, which Brooklin's clients expect.
namespace weir {

// A header or parameter; empty if it is absent.
[[nodiscard]] std::string value_of(const Properties& values, std::string_view name);

// 1 or 2. Requests that name no version speak 1.
[[nodiscard]] int protocol_version(const Request& request);

// "X-LinkedIn-Id" or "X-RestLi-Id" for "Id", by the request's protocol.
[[nodiscard]] std::string protocol_header(const Request& request, std::string_view name);

[[nodiscard]] Response error_response(const Request& request, int status, std::string_view message);

}  // namespace weir
