#pragma once

#include <map>
#include <memory>
#include <string>

#include "connectors/balancer/stream/balancer/published_plan.h"

namespace weir::balancer {

// What a plan topic asks of an executor.
struct NewestPlan {
  std::shared_ptr<const PublishedPlan> plan;  // Whole; null if there is none.
  bool later_parts = false;
  std::string problem;  // Why no plan may begin.
  bool operator==(const NewestPlan&) const = default;
};

// Follows the plans of one balancer, which need not be named while it is alone on the topic.
class PlanFeed {
 public:
  explicit PlanFeed(std::string balancer) : named_(std::move(balancer)) {}

  void add(const Record& record);
  [[nodiscard]] NewestPlan newest() const;

 private:
  std::string named_;
  std::map<std::string, PlanAssembler, std::less<>> balancers_;
};

}  // namespace weir::balancer
