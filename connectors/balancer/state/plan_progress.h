#pragma once

#include <cstdint>
#include <string>

#include "connectors/balancer/model/plan.h"

namespace weir::balancer {

// What has become of a plan, as far as the cluster shows it.
struct PlanProgress {
  std::int64_t entries_done = 0;
  bool begun = false;
  bool moving = false;  // Kafka is copying a replica for it, and can finish.
  bool done = false;
  std::string void_because;  // Empty while the plan is valid.
};

// `options` are those that a new plan would be made with, marks included. It holds no memory, so a
// restart gives the same answer, and a plan stands again once its brokers are all back.
[[nodiscard]] PlanProgress plan_progress(const Plan& plan, const Snapshot& snapshot,
                                         const PlanOptions& options);

// Whether a broker that gave replicas away still shows their bytes as used. Kafka deletes a
// departed log only after a delay, and a plan made before then would move those bytes twice.
[[nodiscard]] bool space_still_held(const Plan& plan, const Snapshot& snapshot);

}  // namespace weir::balancer
