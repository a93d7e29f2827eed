#pragma once

#include <cstdint>
#include <optional>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// The disk that each broker can be said to have, if all the live ones report the same volume.
[[nodiscard]] std::optional<std::int64_t> share_of_common_volume(const Snapshot& round);

}  // namespace weir::balancer
