#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "connectors/balancer/execution/execution.h"
#include "connectors/balancer/verify/verify.h"

// From a plan to an execution that is ready to begin. The observation must be of everything.
namespace weir::balancer {

struct Prepared {
  ExecutionPlan plan;             // To be begun only if there are no breaches.
  std::vector<Finding> breaches;  // Another cluster, a stale entry, or a broken rule.
  std::vector<std::string> warnings;
  std::int64_t copies = 0;    // Replicas to add or to move between directories.
  std::int64_t bytes = 0;     // By the sizes of now.
  std::int64_t left_out = 0;  // Of a rollback: partitions that cannot go back.
  Millis duration{};          // The busiest broker's bytes over the throttle.
};

// Verifies the plan under its own options, and leaves out entries with nothing left to do.
// Another tool's file needs no `from`, and may replace a
// broker that is down without naming it as removed. Throws InputError for a bad topic pattern.
[[nodiscard]] Prepared prepare_execution(const Observation& cluster, const Plan& plan,
                                         const ExecutionSettings& settings, std::int64_t now_ms);

// The way back to the lists and directories that `last` found. A partition that has changed since
// or cannot go back is left out, with a warning. The old lists may be worse for racks, and may
// fill a disk to 95%.
[[nodiscard]] Prepared prepare_rollback(const Observation& cluster, const Execution& last,
                                        const ExecutionSettings& settings, std::int64_t now_ms);

}  // namespace weir::balancer
