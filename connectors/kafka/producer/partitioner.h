#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "weir/record.h"

namespace weir::kafka {

// The partition of a key, or nothing if any will do.
using Partitioner =
    std::function<std::optional<std::int32_t>(const Bytes& key, std::int32_t partitions)>;

// By a value of the client setting `partitioner`. An empty name gives Java's.
[[nodiscard]] Partitioner partitioner_named(const std::string& name);

}  // namespace weir::kafka
