#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/plan.h"

namespace weir::balancer {

inline constexpr std::int32_t kPlanFormatVersion = 1;

// What a balancer adds to a plan that it publishes.
struct Publication {
  std::string datastream;
  std::int64_t sequence = 0;
  std::int64_t created_at_ms = 0;
  std::optional<std::int64_t> expires_at_ms;

  // Those of the plan's removed and demoted brokers that the balancer's settings do not name.
  BrokerSet healed;  // Down for too long.
  BrokerSet removed_by_mark;
  BrokerSet demoted_by_mark;
  DirSet dirs_by_mark;

  bool operator==(const Publication&) const = default;
};

struct PlanFile {
  Plan plan;  // Of another tool's file, only the entries: `id` is empty.
  std::optional<Publication> publication;
  std::int32_t part = 1;
  std::int32_t parts = 1;
};

struct BrokersToMark {
  BrokerSet removed;
  BrokerSet demoted;
  DirSet dirs;
};

// The marks that running a plan sets. A healed broker gets none, so that it takes load again when
// it returns, and a mark that caused the plan keeps its own lifetime.
[[nodiscard]] BrokersToMark brokers_to_mark(const Plan& plan,
                                            const std::optional<Publication>& publication);

// A whole plan, as a kafka-reassign-partitions file: an entry a line, or one line if published.
[[nodiscard]] std::string to_json(const Plan& plan,
                                  const std::optional<Publication>& publication = std::nullopt);

// The plan in parts of at most `max_bytes`, each a valid reassignment file on one line. Every part
// has the id, the options and the totals; only the first has goals, unmet, warnings and brokers.
[[nodiscard]] std::vector<std::string> to_json_parts(const Plan& plan,
                                                     const Publication& publication,
                                                     std::size_t max_bytes);

// Any reassignment file. Throws InputError that names `source`, the place and the cause.
[[nodiscard]] PlanFile parse_plan(const std::string& json, std::string_view source);

}  // namespace weir::balancer
