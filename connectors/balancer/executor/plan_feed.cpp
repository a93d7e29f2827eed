#include "connectors/balancer/executor/plan_feed.h"

#include <fmt/format.h>

#include <vector>

#include "connectors/balancer/executor/approval.h"

namespace weir::balancer {
namespace {

NewestPlan newest_of(const std::map<std::string, PlanAssembler, std::less<>>& balancers) {
  NewestPlan newest;
  std::vector<std::string_view> whole;
  for (const auto& [name, plans] : balancers) {
    if (plans.latest()) {
      whole.emplace_back(name);
      newest = {.plan = plans.latest(), .later_parts = plans.incomplete()};
    } else if (whole.empty()) {
      newest.later_parts |= plans.incomplete();
    }
  }
  if (whole.size() <= 1) return newest;
  return {.problem = fmt::format("the plan topic has plans of several balancers, such as {:?} and "
                                 "{:?}. Set executor.balancer to the one to follow",
                                 whole.front(), whole.back())};
}

}  // namespace

void PlanFeed::add(const Record& record) {
  if (!record.key || (!named_.empty() && record.key != named_)) return;
  std::optional<PlanPart> part = read_plan_part(record);
  if (!part) return;
  const Publication& publication = *part->file.publication;
  ClusterPlans& cluster = clusters_[part->file.plan.cluster];
  cluster.last = {.number = ++records_,
                  .sequence = publication.sequence,
                  .expires_at_ms = part->file.plan.entries.empty() ? 0 : expiry_of(publication)};
  const std::string key(*record.key);
  cluster.balancers.try_emplace(key, key).first->second.add(std::move(*part));
}

NewestPlans PlanFeed::newest() const {
  NewestPlans all;
  for (const auto& [id, cluster] : clusters_) {
    NewestPlan& newest = all[id] = newest_of(cluster.balancers);
    newest.last = cluster.last;
  }
  return all;
}

std::string refusal_of_others(const NewestPlans& plans, const std::string& own,
                              std::int64_t now_ms) {
  const auto found = plans.find(own);
  const std::int64_t own_number = found == plans.end() ? 0 : found->second.last.number;
  for (const auto& [id, other] : plans) {
    if (other.last.number <= own_number || other.last.expires_at_ms <= now_ms) continue;
    if (id.empty()) {
      return fmt::format("plan {} is refused: it names no cluster, and this executor's is {:?}",
                         other.last.sequence, own);
    }
    return fmt::format(
        "plan {} is refused: it is for cluster {:?}, and this executor's is {:?}. Keep such plans "
        "out "
        "of its topic, or set executor.cluster if it is meant to change that cluster",
        other.last.sequence, id, own);
  }
  return "";
}

}  // namespace weir::balancer
