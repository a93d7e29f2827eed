#include "connectors/balancer/restart/batches.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "config/text.h"

namespace weir::balancer {

std::string why_not_up(BrokerId id, const StopFacts& facts) {
  const Broker* broker = facts.snapshot.find_broker(id);
  const bool voter = facts.controllers.voters.contains(id);
  if (broker != nullptr ? !broker->alive : !voter) return fmt::format("broker {} is down.", id);
  if (broker != nullptr && broker->log_dirs.empty()) {
    return fmt::format("broker {} does not answer.", id);
  }
  if (voter && !facts.controllers.caught_up.contains(id)) {
    return fmt::format("controller {} is down, or behind the active one.", id);
  }
  return "";
}

Batches::Batches(const Roll& roll, const StopFacts& facts)
    : roll_(roll), facts_(facts), judge_(facts) {
  for (const Topic& topic : facts.snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      if (!partition.reassigning()) continue;
      for (const BrokerId id : partition.replicas) {
        moving_.try_emplace(id, PartitionName{topic.name, partition.index});
      }
    }
  }
}

BrokerSet Batches::next(const BrokerSet& waiting) const {
  const Controllers& controllers = facts_.controllers;
  const auto rank = [&](const RollNode* node) {
    const bool voter = node->voter || controllers.voters.contains(node->id);
    return node->id == controllers.active ? 2 : voter ? 1 : 0;
  };
  std::vector<const RollNode*> queue;
  for (const RollNode& node : roll_.nodes) {
    if (waiting.contains(node.id)) queue.push_back(&node);
  }
  std::ranges::stable_sort(queue, {}, [&](const RollNode* node) {
    return std::pair(rank(node), std::string_view(node->rack));
  });

  const RollNode& first = *queue.front();
  BrokerSet rack;
  for (const RollNode* node : queue) {
    if (rank(node) > 0 || node->rack.empty() || node->rack != first.rack) break;
    rack.insert(node->id);
    if (std::ssize(rack) == roll_.settings.concurrency) break;
  }
  return rack.size() > 1 && obstacle(rack).why.empty() ? rack : BrokerSet{first.id};
}

std::vector<BrokerSet> Batches::all() const {
  std::vector<BrokerSet> batches;
  for (BrokerSet waiting = roll_.nodes_in(NodeState::kWaiting); !waiting.empty();) {
    for (const BrokerId id : batches.emplace_back(next(waiting))) waiting.erase(id);
  }
  return batches;
}

Obstacle Batches::obstacle(const BrokerSet& batch) const {
  BrokerSet known = judge_.nodes();  // Before Kafka 4.0, an empty broker that is down is not.
  std::erase_if(known, [&](BrokerId id) { return !batch.contains(id); });
  const StopVerdict verdict = judge_.judge(known, roll_.settings.allow_downtime);
  if (verdict.answer != StopAnswer::kYes) {
    return {fmt::format("it is not {}safe to stop {}: {}",
                        verdict.answer == StopAnswer::kNo ? "" : "known to be ",
                        name_brokers(batch), reasons(verdict)),
            is_never_safe(verdict)};
  }
  for (const RollNode& node : roll_.nodes) {
    if (!batch.contains(node.id)) continue;
    if (std::string why = why_not_up(node.id, facts_); !why.empty() && node.runs == 0) {
      return {std::move(why)};
    }
    if (const auto moving = moving_.find(node.id); moving != moving_.end()) {
      return {fmt::format("broker {} has a partition that is being reassigned, {}-{}.", node.id,
                          moving->second.topic, moving->second.index)};
    }
  }
  return {};
}

std::string why_not_recovered(const BrokerSet& nodes, const StopFacts& facts) {
  if (!facts.why_incomplete.empty()) return facts.why_incomplete;
  if (facts.controllers.kind == Controllers::Kind::kUnknown) return facts.controllers.why_unknown;
  for (const BrokerId id : nodes) {
    if (std::string why = why_not_up(id, facts); !why.empty()) return why;
  }
  std::map<BrokerId, std::pair<std::int64_t, PartitionName>> behind;
  for (const Topic& topic : facts.snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::ptrdiff_t at = 0; at < std::ssize(partition.replicas) - topic.observers; ++at) {
        const BrokerId id = partition.replicas[at];
        if (!nodes.contains(id) || std::ranges::count(partition.adding, id) > 0) continue;
        if (partition.isr && std::ranges::count(*partition.isr, id) > 0) continue;
        auto& [count, example] = behind[id];
        if (count++ == 0) example = {topic.name, partition.index};
      }
    }
  }
  if (behind.empty()) return "";
  const auto& [id, found] = *behind.begin();
  return fmt::format("broker {} is out of sync in {}, such as {}-{}.", id,
                     count_of(found.first, "partition"), found.second.topic, found.second.index);
}

}  // namespace weir::balancer
