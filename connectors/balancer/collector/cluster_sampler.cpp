#include "connectors/balancer/collector/cluster_sampler.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "connectors/balancer/collector/prometheus_client.h"
#include "connectors/balancer/model/topic_filter.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using Replies = std::map<std::string, std::future<std::string>>;

Replies start_queries(const CollectorOptions& options, const std::stop_token& stop) {
  Replies replies;
  for (const auto& [series, query] : options.queries) {
    replies[series] = std::async(std::launch::async, query_prometheus, options.prometheus_url,
                                 query, options.prometheus_timeout, stop);
  }
  return replies;
}

// A query that fails leaves the round as Kafka gave it.
void add_replies(Replies& replies, Measurement& measurement) {
  for (auto& [series, reply] : replies) {
    Refusal refusal;
    try {
      refusal = overlay_query(series, reply.get(), measurement.snapshot, measurement.extras);
    } catch (const RetriableError& error) {
      refusal = error.what();
    }
    if (!refusal) continue;
    measurement.warnings.push_back(
        fmt::format("collector.prometheus.query.{}: {}", series, *refusal));
  }
}

// Apache Kafka's tiered storage, and that of others, whose brokers do not tell a local start.
enum class Tiering { kUnknown, kNone, kKafka, kOther };

Tiering tiering_of(const ClusterSettings& settings, const std::string& topic) {
  const auto is_on = [&](std::string_view key) {
    return topic_setting(settings, topic, key) == "true";
  };
  if (!settings.topics.contains(topic)) return Tiering::kUnknown;
  if (is_on("confluent.tier.enable") || is_on("redpanda.remote.write")) return Tiering::kOther;
  return is_on("remote.storage.enable") ? Tiering::kKafka : Tiering::kNone;
}

bool expires(const ClusterSettings& settings, const std::string& topic) {
  if (tiering_of(settings, topic) != Tiering::kNone) return true;  // By its local retention.
  const auto setting = [&](std::string_view key) { return topic_setting(settings, topic, key); };
  return setting("cleanup.policy") != "compact" &&
         (setting("retention.ms") != "-1" || setting("retention.bytes") != "-1");
}

std::optional<std::int64_t> leader_size(const Partition& partition) {
  if (!partition.leader) return std::nullopt;
  const auto position = static_cast<std::size_t>(
      std::ranges::find(partition.replicas, *partition.leader) - partition.replicas.begin());
  const auto& sizes = partition.replica_size_bytes;
  return position < sizes.size() ? sizes[position] : std::nullopt;
}

}  // namespace

ClusterSampler::ClusterSampler(const kafka::Cluster& cluster, std::string topic_pattern,
                               const Clock& clock)
    : brokers_(cluster),
      any_broker_(cluster),
      topic_pattern_(std::move(topic_pattern)),
      clock_(clock) {}

Measurement ClusterSampler::measure(const CollectorOptions& options, const std::stop_token& stop) {
  const std::stop_callback cancel(stop, [this] {
    brokers_.cancel();
    any_broker_.cancel();
  });
  // Readers trust that nothing in a round is older than its time, as after an execution's end.
  const std::int64_t now_ms = clock_.epoch_ms();
  ClusterPlacement placement = ask_placement(any_broker_);
  keep_chosen_topics(placement.metadata);
  const kafka::Metadata& metadata = placement.metadata;

  Replies replies = start_queries(options, stop);
  auto asked_settings =
      std::async(std::launch::async, [&] { return ask_settings(any_broker_, metadata); });
  const ClusterDisks disks = brokers_.log_dirs(metadata.brokers, options.broker_timeout);
  LogEnds logs = ask_log_ends(metadata, disks, options.broker_timeout);
  const ClusterSettings settings = asked_settings.get();
  logs.local_starts = ask_local_starts(metadata, settings, logs.starts, options.broker_timeout);

  LiveSnapshot live = assemble_snapshot(placement, settings, disks, now_ms);
  Measurement measurement{.snapshot = std::move(live.snapshot),
                          .warnings = std::move(live.warnings),
                          .silent_brokers = std::ranges::count_if(disks, [](const auto& broker) {
                            return !broker.second.error.empty();
                          })};
  add_traffic(metadata, settings, logs, measurement.snapshot);
  add_racks(measurement.snapshot);
  add_replies(replies, measurement);
  return measurement;
}

void ClusterSampler::keep_chosen_topics(kafka::Metadata& metadata) const {
  Snapshot names;
  for (const auto& topic : metadata.topics) names.topics.push_back({.name = topic.name});
  const std::vector<bool> chosen = select_topics(names, {topic_pattern_}, {});
  std::vector<kafka::TopicMetadata> kept;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i]) kept.push_back(std::move(metadata.topics[i]));
  }
  metadata.topics = std::move(kept);
}

// A broker that has just been silent is not waited for again.
ClusterSampler::LogEnds ClusterSampler::ask_log_ends(kafka::Metadata metadata,
                                                     const ClusterDisks& disks, Millis timeout) {
  for (kafka::TopicMetadata& topic : metadata.topics) {
    std::erase_if(topic.partitions, [&](const kafka::PartitionMetadata& partition) {
      const auto leader = partition.leader ? disks.find(*partition.leader) : disks.end();
      return leader == disks.end() || !leader->second.error.empty();
    });
  }
  LogEnds logs{.at = clock_.now()};
  logs.ends = brokers_.offsets(metadata, kafka::OffsetKind::kLatest, timeout);
  logs.starts = brokers_.offsets(metadata, kafka::OffsetKind::kEarliest, timeout);
  return logs;
}

ClusterSampler::Offsets ClusterSampler::ask_local_starts(kafka::Metadata metadata,
                                                         const ClusterSettings& settings,
                                                         const Offsets& starts, Millis timeout) {
  std::erase_if(metadata.topics, [&](const kafka::TopicMetadata& topic) {
    const Tiering tiering = tiering_of(settings, topic.name);
    return tiering != Tiering::kKafka && tiering != Tiering::kUnknown;
  });
  for (kafka::TopicMetadata& topic : metadata.topics) {
    std::erase_if(topic.partitions, [&](const kafka::PartitionMetadata& partition) {
      return !starts.contains({topic.name, partition.index});
    });
  }
  return brokers_.offsets(metadata, kafka::OffsetKind::kEarliestLocal, timeout);
}

void ClusterSampler::add_traffic(const kafka::Metadata& metadata, const ClusterSettings& settings,
                                 const LogEnds& logs, Snapshot& snapshot) {
  std::map<std::string, TopicMeters> earlier = std::exchange(meters_, {});
  for (std::size_t t = 0; t < snapshot.topics.size(); ++t) {
    Topic& topic = snapshot.topics[t];
    const std::string& topic_id = metadata.topics[t].id;  // Both are by name.
    TopicMeters& meters = meters_[topic.name] = std::move(earlier[topic.name]);
    if (meters.topic_id != topic_id) meters = {.topic_id = topic_id};
    meters.partitions.resize(topic.partitions.size());
    const bool topic_expires = expires(settings, topic.name);
    const Tiering tiering = tiering_of(settings, topic.name);
    kafka::TopicPartition key{topic.name};
    for (std::size_t p = 0; p < topic.partitions.size(); ++p) {
      Partition& partition = topic.partitions[p];
      key.index = partition.index;
      const auto start = logs.starts.find(key);
      const auto end = logs.ends.find(key);
      const auto size = leader_size(partition);
      if (start == logs.starts.end() || end == logs.ends.end() || !size) continue;
      std::optional<std::int64_t> first_local = start->second;
      if (const auto local = logs.local_starts.find(key); local != logs.local_starts.end()) {
        first_local = local->second;
      } else if (tiering == Tiering::kKafka || tiering == Tiering::kOther) {
        first_local.reset();
      }
      partition.rates[kNetworkIn] = meters.partitions[p].observe({.at = logs.at,
                                                                  .leader = *partition.leader,
                                                                  .start_offset = first_local,
                                                                  .end_offset = end->second,
                                                                  .size_bytes = *size,
                                                                  .expires = topic_expires});
    }
  }
}

void ClusterSampler::add_racks(Snapshot& snapshot) {
  std::map<BrokerId, std::string> earlier = std::exchange(racks_, {});
  for (Broker& broker : snapshot.brokers) {
    if (!broker.alive && broker.rack.empty()) broker.rack = earlier[broker.id];
    racks_[broker.id] = broker.rack;
  }
}

}  // namespace weir::balancer
