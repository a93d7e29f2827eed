#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/model/plan.h"

namespace weir::balancer {

struct Finding {
  std::optional<std::size_t> entry;  // Its position in the plan, from 0.
  std::string partition;             // "orders-3"; empty for a finding about a broker.
  int rule = 0;                      // 1 to 7; 0 for an entry that does not fit the cluster.
  std::string message;
  bool by_kafkas_choice = false;  // It does not arise where the runner chooses directories.
};

inline constexpr int kPinRule = 7;

struct Verdict {
  std::vector<Finding> breaches;  // What the entries bring in.
  std::vector<Finding> warnings;  // What was broken before and stays so.
  [[nodiscard]] bool safe() const { return breaches.empty(); }
};

// Replays the entries in order on a normalized snapshot and checks each against the rules.
// It shares no logic with the planner, so that one mistake cannot pass both.
// Throws InputError for a bad topic pattern.
[[nodiscard]] Verdict verify_plan(const Snapshot& snapshot, const std::vector<PlanEntry>& entries,
                                  const PlanOptions& options);

// The breaches alone, which spares a pass over the whole cluster.
[[nodiscard]] std::vector<Finding> find_breaches(const Snapshot& snapshot,
                                                 const std::vector<PlanEntry>& entries,
                                                 const PlanOptions& options);

// One line: "entry 4 (orders-3), rule 2 (receivers): broker 7 is down". It counts entries from 1.
[[nodiscard]] std::string describe(const Finding& finding);

}  // namespace weir::balancer
