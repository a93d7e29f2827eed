#include "connectors/balancer/stream/collector/live_snapshot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "config/text.h"
#include "connectors/balancer/stream/metrics/reading.h"

namespace weir::balancer {
namespace {

constexpr Millis kBrokerPatience{5'000};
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

Topic to_topic(const kafka::TopicMetadata& metadata, const ClusterPlacement& placement,
               const ClusterSettings& settings) {
  Topic topic{.name = metadata.name};
  if (const auto count = to_integer(topic_setting(settings, topic.name, "min.insync.replicas"))) {
    topic.min_isr = static_cast<std::int32_t>(*count);
  }
  topic.unclean_election =
      topic_setting(settings, topic.name, "unclean.leader.election.enable") == "true";
  kafka::TopicPartition key{topic.name};
  for (const kafka::PartitionMetadata& found : metadata.partitions) {
    if (found.replicas.empty()) continue;  // Still being created.
    Partition& partition = topic.partitions.emplace_back(Partition{
        .index = found.index, .replicas = to_list(found.replicas), .isr = to_list(found.isr)});
    if (found.leader) partition.leader = BrokerId{*found.leader};
    key.index = found.index;
    const auto moving = placement.reassignments.find(key);
    if (moving == placement.reassignments.end()) continue;
    partition.replicas = to_list(moving->second.replicas);
    partition.adding = to_list(moving->second.adding);
    partition.removing = to_list(moving->second.removing);
  }
  return topic;
}

std::int64_t log_bytes(const kafka::LogDirReport& dir) {
  std::int64_t bytes = 0;
  for (const kafka::Log& log : dir.logs) bytes += log.size_bytes;
  return bytes;
}

// Kafka reports the volume's figures for each directory on it. Disks of one size look alike too,
// but their free space would differ as their logs do.
bool share_a_volume(const kafka::LogDirReport& one, const kafka::LogDirReport& other) {
  if (!one.usable_bytes || !other.usable_bytes || one.total_bytes != other.total_bytes) {
    return false;
  }
  constexpr std::int64_t kLeastTellingDifference = 64 << 10;
  const std::int64_t logs_differ = std::abs(log_bytes(one) - log_bytes(other));
  return logs_differ >= kLeastTellingDifference &&
         std::abs(*one.usable_bytes - *other.usable_bytes) <= logs_differ / 1000;
}

LogDir to_log_dir(const kafka::LogDirReport& dir, const std::vector<kafka::LogDirReport>& all) {
  if (!dir.error.empty()) return {.path = dir.path, .failed = true};
  const auto sharers =
      1 + std::ranges::count_if(all, [&](const auto& other) { return share_a_volume(dir, other); });
  LogDir log_dir{.path = dir.path};
  if (dir.total_bytes) log_dir.capacity_bytes = *dir.total_bytes / sharers;
  if (dir.usable_bytes) log_dir.free_bytes = *dir.usable_bytes / sharers;
  return log_dir;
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
  for (const kafka::LogDirReport& dir : disks.dirs) {
    broker.log_dirs.push_back(to_log_dir(dir, disks.dirs));
    if (dir.error.empty()) {
      add_logs(dir, broker, live.snapshot);
    } else {
      live.warnings.push_back(fmt::format("the log directory {} of broker {} has failed: {}",
                                          dir.path, broker.id, dir.error));
    }
  }
}

}  // namespace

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
  if (!names.empty()) {
    settings.topics =
        admin.topic_configs(names, {"min.insync.replicas", "unclean.leader.election.enable",
                                    "cleanup.policy", "retention.ms", "retention.bytes"});
  }
  std::erase_if(names, [&](const std::string& name) { return settings.topics.contains(name); });
  if (!names.empty()) {
    settings.warnings.push_back(fmt::format(
        "min.insync.replicas is unknown for {}, such as {}. Grant the ACL DescribeConfigs on them.",
        count_of(std::ssize(names), "topic"), names.front()));
  }
  for (const kafka::BrokerMetadata& broker : admin.fenced_brokers()) {
    if (broker.rack) settings.racks[broker.id] = *broker.rack;
  }
  return settings;
}

LiveSnapshot assemble_snapshot(const ClusterPlacement& placement, const ClusterSettings& settings,
                               const ClusterDisks& disks, std::int64_t now_ms) {
  LiveSnapshot live{.snapshot = {.cluster = placement.metadata.cluster_id, .taken_at_ms = now_ms},
                    .warnings = settings.warnings};
  Snapshot& snapshot = live.snapshot;
  for (const kafka::TopicMetadata& topic : placement.metadata.topics) {
    snapshot.topics.push_back(to_topic(topic, placement, settings));
  }
  for (const kafka::BrokerMetadata& found : placement.metadata.brokers) {
    Broker broker{.id = BrokerId{found.id}, .rack = found.rack.value_or("")};
    if (const auto own = disks.find(found.id); own != disks.end()) {
      add_disks(own->second, broker, live);
    }
    snapshot.brokers.push_back(std::move(broker));
  }
  normalize(snapshot);
  for (Broker& broker : snapshot.brokers) {
    const auto rack = settings.racks.find(format_as(broker.id));
    if (!broker.alive && rack != settings.racks.end()) broker.rack = rack->second;
  }
  return live;
}

LiveSnapshot take_live_snapshot(kafka::Admin& admin, std::int64_t now_ms) {
  const ClusterPlacement placement = ask_placement(admin);
  const ClusterDisks disks = admin.log_dirs(placement.metadata.brokers, kBrokerPatience);
  return assemble_snapshot(placement, ask_settings(admin, placement.metadata), disks, now_ms);
}

}  // namespace weir::balancer
