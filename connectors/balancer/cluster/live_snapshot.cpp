#include "connectors/balancer/cluster/live_snapshot.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/cluster/tiered_copies.h"
#include "connectors/balancer/metrics/reading.h"
#include "connectors/balancer/model/placement_constraints.h"
#include "connectors/balancer/model/shared_volumes.h"

namespace weir::balancer {
namespace {

constexpr Millis kLogDirsTimeout{5'000};
constexpr std::string_view kMetadataLog = "__cluster_metadata";

std::map<kafka::TopicPartition, kafka::Reassignment> ask_reassignments(kafka::Admin& admin) {
  try {
    return admin.reassignments();
  } catch (const kafka::UnsupportedRequest&) {
    return {};  // A cluster that cannot list them cannot start them either.
  }
}

BrokerList to_list(const std::vector<std::int32_t>& ids) {
  BrokerList list;
  list.reserve(ids.size());
  for (const std::int32_t id : ids) list.push_back(BrokerId{id});
  return list;
}

// Metadata goes on calling a broker's replicas offline for a while after it has started, so that
// counts only where the broker does not itself say that all its directories work.
BrokerList offline_replicas(const kafka::PartitionMetadata& partition, const ClusterDisks& disks) {
  BrokerList offline;
  for (const std::int32_t id : partition.offline) {
    const auto own = disks.find(id);
    const auto works = [](const kafka::LogDirReport& dir) { return dir.error.empty(); };
    const bool sound = own != disks.end() && !own->second.dirs.empty() &&
                       std::ranges::all_of(own->second.dirs, works);
    if (!sound) offline.push_back(BrokerId{id});
  }
  return offline;
}

Topic to_topic(const kafka::TopicMetadata& metadata, const ClusterPlacement& placement,
               const ClusterSettings& settings, const ClusterDisks& disks) {
  Topic topic{.name = metadata.name};
  if (const auto count = to_integer(topic_setting(settings, topic.name, "min.insync.replicas"))) {
    topic.min_isr = static_cast<std::int32_t>(*count);
  }
  topic.unclean_election =
      topic_setting(settings, topic.name, "unclean.leader.election.enable") == "true";
  set_placement_constraints(topic_setting(settings, topic.name, kConstraintsSetting), topic);
  kafka::TopicPartition key{topic.name};
  for (const kafka::PartitionMetadata& found : metadata.partitions) {
    if (found.replicas.empty()) continue;  // Still being created.
    Partition& partition = topic.partitions.emplace_back(Partition{
        .index = found.index, .replicas = to_list(found.replicas), .isr = to_list(found.isr)});
    if (found.leader) partition.leader = BrokerId{*found.leader};
    partition.offline = offline_replicas(found, disks);
    key.index = found.index;
    const auto moving = placement.reassignments.find(key);
    if (moving == placement.reassignments.end()) continue;
    partition.replicas = to_list(moving->second.replicas);
    partition.adding = to_list(moving->second.adding);
    partition.removing = to_list(moving->second.removing);
  }
  return topic;
}

double log_bytes(const kafka::LogDirReport& dir) {
  double bytes = 0;
  for (const kafka::Log& log : dir.logs) bytes += static_cast<double>(log.size_bytes);
  return bytes;
}

void add_logs(const kafka::LogDirReport& dir, Broker& broker, Snapshot& snapshot) {
  const Topic* topic = nullptr;
  for (const kafka::Log& log : dir.logs) {
    if (log.future || log.partition.topic == kMetadataLog) continue;
    if (topic == nullptr || topic->name != log.partition.topic) {
      topic = snapshot.find_topic(log.partition.topic);
    }
    if (topic == nullptr) {
      ++broker.hidden_replicas;
      broker.hidden_bytes += log.size_bytes;
    } else if (const Partition* partition = topic->find_partition(log.partition.index)) {
      apply_reading({.series = Series::kReplicaSize,
                     .value = static_cast<double>(log.size_bytes),
                     .broker = format_as(broker.id),
                     .dir = dir.path},
                    const_cast<Partition&>(*partition));
    }
  }
}

void add_disks(const kafka::BrokerLogDirs& disks, Broker& broker, LiveSnapshot& live) {
  if (!disks.error.empty()) {
    live.warnings.push_back(
        fmt::format("broker {} did not report its log directories: {}", broker.id, disks.error));
  }
  std::vector<double> held;
  for (const kafka::LogDirReport& dir : disks.dirs) {
    if (dir.path.starts_with("remote://")) continue;  // Redpanda's tiered storage.
    held.push_back(log_bytes(dir));
    if (dir.error.empty()) {
      broker.log_dirs.push_back({dir.path, dir.total_bytes, dir.usable_bytes});
      broker.log_dirs.back().cordoned = dir.cordoned;
      add_logs(dir, broker, live.snapshot);
    } else {
      broker.log_dirs.push_back({.path = dir.path, .failed = true});
      live.warnings.push_back(fmt::format("the log directory {} of broker {} has failed: {}",
                                          dir.path, broker.id, dir.error));
    }
  }
  split_reported_volumes(broker.log_dirs, held);
}

}  // namespace

std::vector<std::string> topic_setting_keys() {
  return {"min.insync.replicas",
          "unclean.leader.election.enable",
          std::string(kConstraintsSetting),
          "cleanup.policy",
          "retention.ms",
          "retention.bytes",
          "remote.storage.enable",
          "confluent.tier.enable",
          "redpanda.remote.write"};
}

std::string_view topic_setting(const ClusterSettings& settings, const std::string& topic,
                               std::string_view key) {
  const auto config = settings.topics.find(topic);
  if (config == settings.topics.end()) return {};
  const auto entry = config->second.find(key);
  return entry == config->second.end() ? std::string_view{} : entry->second.value;
}

// Metadata shows a moving partition with its old and new replicas and no mark. Asking on both
// sides of it also catches a move that starts or ends in between.
ClusterPlacement ask_placement(kafka::Admin& admin) {
  auto earlier = ask_reassignments(admin);
  ClusterPlacement placement{.metadata = admin.metadata(),
                             .reassignments = ask_reassignments(admin)};
  placement.reassignments.merge(earlier);
  return placement;
}

ClusterSettings ask_settings(kafka::Admin& admin, const kafka::Metadata& metadata) {
  std::vector<std::string> names;
  for (const kafka::TopicMetadata& topic : metadata.topics) names.push_back(topic.name);
  ClusterSettings settings;
  if (!names.empty()) settings.topics = admin.topic_configs(names, topic_setting_keys());
  std::erase_if(names, [&](const std::string& name) { return settings.topics.contains(name); });
  if (!names.empty()) {
    settings.warnings.push_back(fmt::format(
        "min.insync.replicas is unknown for {}, such as {}. Grant the ACL DescribeConfigs on them.",
        count_of(std::ssize(names), "topic"), names.front()));
  }
  for (const kafka::BrokerMetadata& broker : admin.fenced_brokers()) {
    if (broker.rack) settings.racks[broker.id] = *broker.rack;
  }
  settings.copied_parts = ask_copied_parts(admin, metadata, settings);
  return settings;
}

LiveSnapshot assemble_snapshot(const ClusterPlacement& placement, const ClusterSettings& settings,
                               const ClusterDisks& disks, std::int64_t now_ms) {
  LiveSnapshot live{.snapshot = {.cluster = placement.metadata.cluster_id, .taken_at_ms = now_ms},
                    .warnings = settings.warnings};
  Snapshot& snapshot = live.snapshot;
  for (const kafka::TopicMetadata& topic : placement.metadata.topics) {
    snapshot.topics.push_back(to_topic(topic, placement, settings, disks));
  }
  for (const kafka::BrokerMetadata& found : placement.metadata.brokers) {
    Broker broker{.id = BrokerId{found.id}, .rack = found.rack.value_or("")};
    if (const auto own = disks.find(found.id); own != disks.end()) {
      add_disks(own->second, broker, live);
    }
    snapshot.brokers.push_back(std::move(broker));
  }
  normalize(snapshot);
  add_copy_bytes(settings, snapshot);
  for (Broker& broker : snapshot.brokers) {
    const auto rack = settings.racks.find(format_as(broker.id));
    if (!broker.alive && rack != settings.racks.end()) broker.rack = rack->second;
  }
  return live;
}

LiveSnapshot take_live_snapshot(kafka::Admin& admin, std::int64_t now_ms) {
  const ClusterPlacement placement = ask_placement(admin);
  const ClusterDisks disks = admin.log_dirs(placement.metadata.brokers, kLogDirsTimeout);
  return assemble_snapshot(placement, ask_settings(admin, placement.metadata), disks, now_ms);
}

}  // namespace weir::balancer
