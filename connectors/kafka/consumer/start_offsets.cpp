#include "connectors/kafka/consumer/start_offsets.h"

#include <algorithm>

#include "connectors/kafka/net/network.h"
#include "connectors/kafka/protocol/requests.h"
#include "connectors/kafka/rdkafka/client.h"

namespace weir::kafka {
namespace {

using Offsets = std::map<TopicPartition, std::int64_t>;

Offsets ask_leaders(wire::Network& network, const Metadata& metadata, const Offsets& times,
                    Millis patience) {
  std::map<std::int32_t, Offsets> shares;
  for (const TopicMetadata& topic : metadata.topics) {
    for (const PartitionMetadata& partition : topic.partitions) {
      const auto wanted = times.find({topic.name, partition.index});
      if (partition.leader && wanted != times.end()) shares[*partition.leader].insert(*wanted);
    }
  }
  std::vector<wire::Call> calls;
  for (const BrokerMetadata& broker : metadata.brokers) {
    if (auto share = shares.extract(broker.id)) {
      calls.push_back({{broker.host, broker.port}, wire::find_offsets(std::move(share.mapped()))});
    }
  }
  Offsets offsets;
  for (const auto& reply : network.exchange(calls, std::chrono::steady_clock::now() + patience)) {
    try {
      for (const auto& [name, result] : reply.read(wire::read_found_offsets).offsets) {
        if (result.status.ok()) offsets[name] = result.value;
      }
    } catch (const std::runtime_error& error) {
      log_trouble(error.what());
    }
  }
  return offsets;
}

}  // namespace

Offsets offsets_since(const Cluster& cluster, const Metadata& metadata,
                      const std::vector<TopicPartition>& partitions,
                      std::optional<std::int64_t> epoch_ms, Millis patience) {
  wire::Network network(cluster);
  Offsets times;
  for (const TopicPartition& name : partitions) times[name] = wire::kLatestTime;
  // The ends come first: they stand for partitions with no record that recent, and none is missed.
  Offsets ends = ask_leaders(network, metadata, times, patience);
  std::erase_if(ends, [](const auto& entry) { return entry.second < 0; });
  if (!epoch_ms) return ends;
  times = ends;
  for (auto& [name, time] : times) time = *epoch_ms;
  Offsets offsets = ask_leaders(network, metadata, times, patience);
  for (auto& [name, offset] : offsets) {
    if (offset < 0) offset = ends.at(name);
  }
  return offsets;
}

}  // namespace weir::kafka
