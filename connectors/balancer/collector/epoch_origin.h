#pragma once

#include <cstdint>
#include <string>

#include "weir/persisted_map.h"

namespace weir::balancer {

// When a collector first asked this of the store. A store that has lost its lease, whose epochs
// then start again, has lost this too. Throws RetriableError.
[[nodiscard]] std::int64_t epoch_origin(PersistedMap& store, const std::string& key,
                                        std::int64_t now_ms);

}  // namespace weir::balancer
