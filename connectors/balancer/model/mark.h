#pragma once

#include <cstdint>
#include <optional>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

enum class MarkKind { kDemoted, kRemoved };

// A broker that every plan must treat as demoted or removed. It may have one mark of each kind.
struct Mark {
  BrokerId broker{};
  MarkKind kind{};
  std::int64_t since_ms = 0;
  std::optional<std::int64_t> until_ms;  // None: for ever.
  bool operator==(const Mark&) const = default;
};

}  // namespace weir::balancer
