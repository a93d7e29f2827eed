#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// For each topic of the snapshot, whether `include` (all, if empty) takes it and `exclude` does
// not. An item that is exactly a topic's name means that topic alone; any other is an RE2 pattern
// over the whole name. Throws InputError for a bad pattern.
[[nodiscard]] std::vector<bool> select_topics(const Snapshot& snapshot,
                                              const std::vector<std::string>& include,
                                              const std::vector<std::string>& exclude);

}  // namespace weir::balancer
