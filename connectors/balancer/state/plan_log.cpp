#include "connectors/balancer/state/plan_log.h"

#include <algorithm>

namespace weir::balancer {

PlanLog::Recovered PlanLog::recover(const std::string& cluster, std::int64_t expired_before_ms) {
  const PlanAssembler topic = sink_.take_over(cluster);
  journal_.sync();
  const PlanJournal::Entry stored = journal_.read_plan();
  const std::int64_t promised = stored.plan ? stored.plan->publication.sequence : 0;
  const std::int64_t whole = topic.latest() ? topic.latest()->publication.sequence : 0;
  sequence_ = std::max(promised, topic.highest_sequence());
  cut_off_ = false;
  if (promised <= whole || promised < topic.highest_sequence() ||
      stored.plan->plan.cluster != cluster) {
    cut_off_ = topic.incomplete();
    return {.last = topic.latest(), .cut_off = cut_off_};
  }

  const bool of_use = !stored.plan->plan.entries.empty() &&
                      stored.plan->publication.created_at_ms >= expired_before_ms;
  if (topic.highest_sequence() == 0 && !of_use) return {};
  sink_.write(stored.parts);
  return {.last = stored.plan};
}

bool PlanLog::overtaken_by(const PlanAssembler& topic) const {
  if (topic.highest_sequence() != sequence_) return topic.highest_sequence() > sequence_;
  return topic.incomplete() && !cut_off_;
}

std::shared_ptr<const PublishedPlan> PlanLog::publish(Plan plan, Publication publication) {
  publication.datastream = datastream_;
  publication.sequence = sequence_ + 1;
  const std::vector<std::string> parts = to_json_parts(plan, publication, kMaxPartBytes);
  journal_.write_plan(parts);
  sequence_ = publication.sequence;
  cut_off_ = false;
  sink_.write(parts);
  return std::make_shared<PublishedPlan>(PublishedPlan{std::move(plan), std::move(publication)});
}

}  // namespace weir::balancer
