#include "connectors/balancer/cluster/tiered_copies.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "connectors/balancer/model/find_sorted.h"

namespace weir::balancer {
namespace {

constexpr Millis kTieringTimeout{2'000};
constexpr std::string_view kSkipsUploaded = "follower.fetch.last.tiered.offset.enable";

// The receiver's setting counts, and any broker may become one.
bool all_skip_uploaded(kafka::Admin& admin, const std::vector<kafka::BrokerMetadata>& brokers) {
  const auto configs =
      admin.broker_configs(brokers, {std::string(kSkipsUploaded)}, kTieringTimeout);
  return std::ranges::all_of(configs, [](const auto& broker) {
    const auto found = broker.second.values.find(kSkipsUploaded);
    return found != broker.second.values.end() && found->second.value == "true";
  });
}

}  // namespace

std::map<kafka::TopicPartition, double> ask_copied_parts(kafka::Admin& admin,
                                                         const kafka::Metadata& whole,
                                                         const ClusterSettings& settings) {
  kafka::Metadata metadata{.brokers = whole.brokers};
  std::ranges::copy_if(whole.topics, std::back_inserter(metadata.topics), [&](const auto& topic) {
    return topic_setting(settings, topic.name, "remote.storage.enable") == "true";
  });
  if (metadata.topics.empty() || !all_skip_uploaded(admin, metadata.brokers)) return {};

  // They only rise, so this order keeps them in order.
  const auto starts = admin.offsets(metadata, kafka::OffsetKind::kEarliestLocal, kTieringTimeout);
  const auto pending = admin.offsets(metadata, kafka::OffsetKind::kPendingUpload, kTieringTimeout);
  const auto ends = admin.offsets(metadata, kafka::OffsetKind::kLatest, kTieringTimeout);
  std::map<kafka::TopicPartition, double> parts;
  for (const auto& [partition, first_pending] : pending) {
    const auto start = starts.find(partition);
    const auto end = ends.find(partition);
    // A follower asks for offset 0 first, and skips nothing if the leader still has it.
    if (start == starts.end() || end == ends.end() || start->second == 0) continue;
    if (first_pending <= start->second || first_pending > end->second) continue;
    parts[partition] = static_cast<double>(end->second - first_pending) /
                       static_cast<double>(end->second - start->second);
  }
  return parts;
}

void add_copy_bytes(const ClusterSettings& settings, Snapshot& snapshot) {
  for (const auto& [name, part] : settings.copied_parts) {
    Topic* topic = find_sorted(snapshot.topics, &Topic::name, name.topic);
    if (topic == nullptr) continue;
    Partition* partition = find_sorted(topic->partitions, &Partition::index, name.index);
    if (partition == nullptr || !partition->leader) continue;
    const auto leader = std::ranges::find(partition->replicas, *partition->leader);
    if (leader == partition->replicas.end()) continue;
    if (const auto size = partition->replica_size(leader - partition->replicas.begin())) {
      partition->copy_bytes = std::llround(part * static_cast<double>(*size));
    }
  }
}

}  // namespace weir::balancer
