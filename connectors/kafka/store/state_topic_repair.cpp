#include "connectors/kafka/store/state_topic_repair.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

constexpr std::size_t kReplicas = 3;
constexpr const char* kMinIsr = "min.insync.replicas";
constexpr Millis kBetweenSteps{5'000};
constexpr Millis kPostponement{30'000};

// A topic that a person made, or whose replicas one lowered, has other settings.
bool was_made_small(TopicConfig configs) {
  for (const auto& [key, value] : state_topic_defaults()) {
    if (!configs[key].set_on_topic || configs[key].value != value) return false;
  }
  return !configs[kMinIsr].set_on_topic || configs[kMinIsr].value == "1";
}

// A broker that holds nothing may have been emptied to be shut down.
std::vector<BrokerMetadata> brokers_in_use(const Metadata& cluster) {
  std::set<std::int32_t> used;
  for (const TopicMetadata& topic : cluster.topics) {
    for (const PartitionMetadata& partition : topic.partitions) {
      used.insert(partition.replicas.begin(), partition.replicas.end());
    }
  }
  std::vector<BrokerMetadata> brokers = cluster.brokers;
  std::erase_if(brokers, [&](const BrokerMetadata& broker) { return !used.contains(broker.id); });
  return brokers;
}

// Each new replica goes to the rack that has the fewest.
std::vector<std::int32_t> with_added_replicas(std::vector<std::int32_t> replicas,
                                              std::vector<BrokerMetadata> free) {
  std::map<std::optional<std::string>, int> in_rack;
  const auto take = [&](std::int32_t id) {
    const auto broker = std::ranges::find(free, id, &BrokerMetadata::id);
    if (broker == free.end()) return;
    ++in_rack[broker->rack];
    free.erase(broker);
  };
  std::ranges::for_each(replicas, take);
  while (replicas.size() < kReplicas && !free.empty()) {
    replicas.push_back(std::ranges::min_element(free, {}, [&](const auto& each) {
                         return in_rack[each.rack];
                       })->id);
    take(replicas.back());
  }
  return replicas;
}

}  // namespace

Properties state_topic_defaults() {
  // Kafka compacts only closed segments, and every process reads the open one. Each renewal of a
  // lease adds a record, and each step of a large execution a large one.
  return {
      {"segment.ms", "3600000"}, {"segment.bytes", "33554432"}, {"delete.retention.ms", "3600000"}};
}

void StateTopicRepair::advance(Admin& admin, const Metadata& metadata) {
  const Instant now = system_clock().now();
  if (done_ || now < next_step_ || metadata.brokers.size() < kReplicas) return;
  next_step_ = now + kBetweenSteps;
  try {
    step(admin, metadata);
  } catch (const RetriableError&) {
    throw;
  } catch (const std::runtime_error& error) {
    done_ = true;
    warn_once(error.what());
  }
}

void StateTopicRepair::step(Admin& admin, const Metadata& metadata) {
  const std::vector<PartitionMetadata>& partitions = metadata.topics.front().partitions;
  TopicConfig configs = admin.topic_configs({settings_.topic})[settings_.topic];
  if (!was_made_small(configs) || settings_.topic_configs.contains(kMinIsr)) {
    done_ = true;
    return;
  }
  if (std::ranges::all_of(partitions,
                          [](const auto& each) { return each.isr.size() >= kReplicas; })) {
    // A move lists its old and new replicas together.
    if (!admin.reassignments().empty()) return;
    if (configs[kMinIsr].value == "1") {
      admin.set_topic_configs(settings_.topic, {{kMinIsr, "2"}});
      log::info(fmt::format("the state topic {} now has {}=2", settings_.topic, kMinIsr));
    }
    done_ = true;
  } else if (std::ranges::all_of(partitions, [](const auto& each) {
               return each.isr.size() == each.replicas.size();
             })) {
    add_replicas(admin, metadata);
  }
}

void StateTopicRepair::add_replicas(Admin& admin, const Metadata& metadata) {
  const auto postpone = [&](std::string_view cause) {
    next_step_ += kPostponement;
    warn_once(cause);
  };
  const auto marks = state_.get("marks/" + metadata.cluster_id);
  if (marks && marks->value.find(R"("removed")") != std::string::npos) {
    return postpone("a broker is marked as removed");
  }
  if (!admin.reassignments().empty()) return;
  const std::vector<BrokerMetadata> brokers = brokers_in_use(admin.metadata());
  ReplicaTargets targets;
  for (const PartitionMetadata& partition : metadata.topics.front().partitions) {
    if (partition.replicas.size() >= kReplicas) continue;
    const std::vector<std::int32_t> replicas = with_added_replicas(partition.replicas, brokers);
    if (replicas.size() < kReplicas) return postpone("fewer than three live brokers hold replicas");
    targets[{settings_.topic, partition.index}] = replicas;
  }
  const auto failed = admin.reassign(targets);
  if (failed.empty()) {
    log::info(fmt::format("giving the state topic {} three replicas", settings_.topic));
  } else if (failed.begin()->second.kind == ChangeFailure::Kind::kFinal) {
    throw std::runtime_error(failed.begin()->second.reason);
  }
}

void StateTopicRepair::warn_once(std::string_view cause) {
  if (std::exchange(warned_, true)) return;
  log::warning(fmt::format(
      "the state topic {} should have three replicas and {}=2, and weir has not changed it: {}",
      settings_.topic, kMinIsr, cause));
}

}  // namespace weir::kafka
