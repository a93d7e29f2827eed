#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

enum class MarkKind { kDemoted, kRemoved, kDirRemoved };

// A broker that every plan must treat as demoted or removed. It may have one mark of each kind,
// and one for each log directory that is to be emptied.
struct Mark {
  BrokerId broker{};
  MarkKind kind{};
  std::int64_t since_ms = 0;
  std::optional<std::int64_t> until_ms;  // None: for ever.
  std::string dir;                       // Of kDirRemoved.
  bool operator==(const Mark&) const = default;
};

}  // namespace weir::balancer
