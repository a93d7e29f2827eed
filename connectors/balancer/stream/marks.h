#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/plan_options.h"
#include "framework/api/persisted_map.h"

namespace weir::balancer {

enum class MarkKind { kDemoted, kRemoved };

// A broker that every plan must treat as demoted or removed.
struct Mark {
  BrokerId broker{};
  MarkKind kind{};
  std::int64_t since_ms = 0;
  std::optional<std::int64_t> until_ms;  // None: for ever.
  bool operator==(const Mark&) const = default;
};

// The unexpired marks of a Kafka cluster, by broker. Throws if they cannot be read.
[[nodiscard]] std::vector<Mark> read_marks(const PersistedMap& map, std::string_view cluster_id,
                                           std::int64_t now_ms);

// Adds the marks on brokers that the snapshot has to the options.
void honour_marks(const std::vector<Mark>& marks, const Snapshot& snapshot, PlanOptions& options);

// One line for a report: the mark, its age and the command that clears it.
[[nodiscard]] std::string describe(const Mark& mark, std::int64_t now_ms);

}  // namespace weir::balancer
