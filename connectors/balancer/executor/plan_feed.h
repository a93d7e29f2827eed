#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "connectors/balancer/state/published_plan.h"

namespace weir::balancer {

// The last record on a plan topic for one cluster.
struct LastRecord {
  std::int64_t number = 0;  // Rises from record to record, over all clusters.
  std::int64_t sequence = 0;
  std::int64_t expires_at_ms = 0;  // 0 for a plan that asks for nothing.
  bool operator==(const LastRecord&) const = default;
};

// What a plan topic asks for one cluster.
struct NewestPlan {
  std::shared_ptr<const PublishedPlan> plan;  // Whole; null if there is none.
  bool later_parts = false;
  std::string problem;  // Why no plan may begin.
  LastRecord last;
  bool operator==(const NewestPlan&) const = default;
};

using NewestPlans = std::map<std::string, NewestPlan>;  // By cluster id.

// Follows the plans of one balancer for each cluster. The balancer need not be named while it is
// the only one with a whole plan for that cluster.
class PlanFeed {
 public:
  explicit PlanFeed(std::string balancer) : named_(std::move(balancer)) {}

  void add(const Record& record);
  [[nodiscard]] NewestPlans newest() const;

 private:
  struct ClusterPlans {
    std::map<std::string, PlanAssembler, std::less<>> balancers;
    LastRecord last;
  };

  std::string named_;
  std::map<std::string, ClusterPlans> clusters_;
  std::int64_t records_ = 0;
};

// Names a valid plan for another cluster that came after the last for `own`; empty if there is
// none.
[[nodiscard]] std::string refusal_of_others(const NewestPlans& plans, const std::string& own,
                                            std::int64_t now_ms);

}  // namespace weir::balancer
