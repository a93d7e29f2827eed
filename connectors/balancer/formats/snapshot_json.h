#pragma once

#include <string>
#include <string_view>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// Spare capacity after the text that saves the parser a copy.
inline constexpr std::size_t kJsonPadding = 64;

// weir's own snapshot, normalized. Throws InputError that names `source`, the place and the cause.
[[nodiscard]] Snapshot parse_snapshot(const std::string& json, std::string_view source);

[[nodiscard]] std::string to_json(const Snapshot& snapshot);

}  // namespace weir::balancer
