#include "connectors/balancer/state/plan_progress.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::balancer {
namespace {

enum class Step { kPending, kMoving, kBetweenMoves, kDone, kChanged };

bool has(const BrokerList& brokers, BrokerId id) { return std::ranges::count(brokers, id) > 0; }

bool alive(const Snapshot& snapshot, BrokerId id) {
  const Broker* broker = snapshot.find_broker(id);
  return broker != nullptr && broker->alive;
}

bool in_wanted_dirs(const PlanEntry& entry, const Partition& partition) {
  if (entry.log_dirs.size() != partition.log_dirs.size()) return true;
  for (std::size_t i = 0; i < entry.log_dirs.size(); ++i) {
    // An arrival that lands in another directory has still arrived.
    const bool stays = has(entry.from, entry.replicas[i]);
    const bool named = entry.log_dirs[i] != "any" && !partition.log_dirs[i].empty();
    if (stays && named && entry.log_dirs[i] != partition.log_dirs[i]) return false;
  }
  return true;
}

// Whether a run that changes one replica at a time can pass through this list.
bool on_the_way(const PlanEntry& entry, const BrokerList& replicas) {
  const auto involved = [&](BrokerId id) { return has(entry.from, id) || has(entry.replicas, id); };
  const auto kept = [&](BrokerId id) { return !has(entry.replicas, id) || has(replicas, id); };
  return std::ranges::all_of(replicas, involved) && std::ranges::all_of(entry.from, kept);
}

Step step_of(const PlanEntry& entry, const Partition* partition, const Snapshot& snapshot) {
  if (partition == nullptr) return Step::kChanged;
  const BrokerList& replicas = partition->replicas;
  if (!on_the_way(entry, replicas)) return Step::kChanged;
  if (partition->reassigning()) {
    // Kafka waits for ever for a target that is down, and that must not hold back a repair.
    const bool can_finish = std::ranges::all_of(
        replicas, [&](BrokerId id) { return has(partition->removing, id) || alive(snapshot, id); });
    return can_finish ? Step::kMoving : Step::kBetweenMoves;
  }
  if (replicas == entry.replicas && in_wanted_dirs(entry, *partition)) return Step::kDone;
  if (replicas == entry.from) return Step::kPending;
  const bool only_reordered =
      replicas != entry.replicas && std::ranges::is_permutation(replicas, entry.from);
  return only_reordered ? Step::kChanged : Step::kBetweenMoves;
}

bool same_live_brokers(const Plan& plan, const Snapshot& snapshot) {
  if (plan.brokers.empty()) return true;  // Thousands of brokers do not fit into a record.
  const auto still_alive = [&](const BrokerLoads& b) { return !b.alive || alive(snapshot, b.id); };
  return std::ranges::all_of(plan.brokers, still_alive) &&
         std::ranges::count(plan.brokers, true, &BrokerLoads::alive) ==
             std::ranges::count(snapshot.brokers, true, &Broker::alive);
}

std::string changed_premise(const Plan& plan, const Snapshot& snapshot,
                            const PlanOptions& options) {
  if (plan.cluster != snapshot.cluster) return "it was made for another cluster";
  if (!same_live_brokers(plan, snapshot)) return "the live brokers have changed";

  // A dead broker leaves the metrics with its last replica, which changes no mark.
  PlanOptions then = plan.options;
  const auto gone = [&](BrokerId id) { return snapshot.find_broker(id) == nullptr; };
  std::erase_if(then.remove_brokers, gone);
  std::erase_if(then.demote_brokers, gone);
  if (then.remove_brokers != options.remove_brokers ||
      then.demote_brokers != options.demote_brokers) {
    return "the removed or demoted brokers have changed";
  }
  if (then.pins != options.pins) return "the pins have changed";
  if (then.remove_dirs != options.remove_dirs) return "the removed log directories have changed";
  if (!options.goals) then.goals.reset();
  if (then.stated == StatedFacts{}) then.stated = options.stated;  // Older plans do not record it.
  return then == options ? "" : "the balancer's settings have changed";
}

}  // namespace

PlanProgress plan_progress(const Plan& plan, const Snapshot& snapshot, const PlanOptions& options) {
  PlanProgress progress{.void_because = changed_premise(plan, snapshot, options)};
  for (const PlanEntry& entry : plan.entries) {
    const Partition* partition = snapshot.find_partition(entry.topic, entry.partition);
    const Step step = step_of(entry, partition, snapshot);
    if (step == Step::kChanged && progress.void_because.empty()) {
      progress.void_because =
          fmt::format("{}-{} was {}", entry.topic, entry.partition,
                      partition != nullptr ? "reassigned otherwise" : "deleted");
    }
    progress.entries_done += step == Step::kDone ? 1 : 0;
    progress.begun |= step != Step::kPending && step != Step::kChanged;
    progress.moving |= step == Step::kMoving;
  }
  progress.done = progress.entries_done == std::ssize(plan.entries);
  return progress;
}

bool space_still_held(const Plan& plan, const Snapshot& snapshot) {
  return std::ranges::any_of(plan.brokers, [&](const BrokerLoads& loads) {
    const Broker* broker = snapshot.find_broker(loads.id);
    if (broker == nullptr || !broker->capacity_bytes || !broker->free_bytes) return false;
    if (!loads.before.disk_bytes || !loads.after.disk_bytes) return false;
    const std::int64_t given = *loads.before.disk_bytes - *loads.after.disk_bytes;
    const std::int64_t used = *broker->capacity_bytes - *broker->free_bytes;
    return given > 0 && used > *loads.after.disk_bytes + given / 2;
  });
}

}  // namespace weir::balancer
