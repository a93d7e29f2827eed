#include "connectors/balancer/stream/executor/plan_feed.h"

#include <fmt/format.h>

#include "config/text.h"

namespace weir::balancer {

void PlanFeed::add(const Record& record) {
  if (!record.key || (!named_.empty() && record.key != named_)) return;
  const std::string key(*record.key);
  const auto entry = balancers_.try_emplace(key, key).first;
  entry->second.add(record);
  if (entry->second.highest_sequence() == 0) balancers_.erase(entry);  // It was no plan.
}

NewestPlan PlanFeed::newest() const {
  if (balancers_.empty()) return {};
  const auto& [name, plans] = *balancers_.begin();
  if (balancers_.size() == 1) return {.plan = plans.latest(), .later_parts = plans.incomplete()};
  return {.problem = fmt::format("the plan topic has plans of several balancers, such as {} and "
                                 "{}. Set executor.balancer to the one to follow",
                                 json_quote(name), json_quote(balancers_.rbegin()->first))};
}

}  // namespace weir::balancer
