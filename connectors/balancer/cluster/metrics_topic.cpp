#include "connectors/balancer/cluster/metrics_topic.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/metrics/series.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Millis kFlushTimeout{14'000};
constexpr std::int32_t kMostPartitions = 16;

bool writes_series(const SampleSerde& serde) {
  std::string record;
  return !serde.encode({.name = "kafka_broker_up"}, record);
}

}  // namespace

serde::KeySchema read_key_schema(const Settings& settings, const Key& key) {
  return serde::KeySchema{settings.text(key).front()};
}

const SampleSerde& series_serde(Context& context, std::string_view name, std::string_view field) {
  const SampleSerde* serde = nullptr;
  try {
    serde = dynamic_cast<const SampleSerde*>(&context.serde(name.empty() ? "prometheus" : name));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", field, error.what()));
  }
  if (serde != nullptr && writes_series(*serde)) return *serde;
  throw InputError(
      fmt::format("{}: the serde {} cannot hold weir's series. Use prometheus or prometheus-json.",
                  field, name));
}

void ensure_metrics_topic(kafka::Admin& admin, const std::string& topic,
                          std::optional<std::int32_t> partitions) {
  const kafka::Metadata metadata = admin.metadata({topic});
  if (!metadata.topics.empty()) return;
  const auto brokers = static_cast<std::int32_t>(metadata.brokers.size());
  admin.create_topic(
      {.name = topic,
       .partitions = partitions.value_or(std::clamp(brokers, 1, kMostPartitions)),
       .configs = {{"cleanup.policy", "delete"},
                   {"retention.ms", "3600000"},
                   {"segment.ms", "600000"}}},
      {{"retention.ms", kafka::Leeway::kOptional}, {"segment.ms", kafka::Leeway::kOptional}});
}

SampleWriter::SampleWriter(const kafka::Cluster& cluster, std::string topic,
                           const SampleSerde& serde)
    : producer_(cluster, {{"compression.type", "lz4"}}), topic_(std::move(topic)), serde_(serde) {}

void SampleWriter::send(const Sample& sample, serde::KeyMaker& keys,
                        std::span<const Header> headers) {
  value_.clear();
  if (const Refusal refusal = serde_.encode(sample, value_)) {
    throw std::runtime_error(fmt::format("cannot encode {}: {}", sample.name, *refusal));
  }
  producer_.send({.topic = topic_,
                  .timestamp_ms = sample.time_ms,
                  .key = keys.key(sample),
                  .value = value_,
                  .headers = headers});
}

void SampleWriter::flush() { producer_.flush(kFlushTimeout); }

void publish_round(const Snapshot& snapshot, std::int64_t time_ms, const SampleSerde& serde,
                   const kafka::Cluster& cluster, const std::string& topic) {
  SampleWriter writer(cluster, topic, serde);
  serde::KeyMaker keys(serde::KeySchema::kSeries, snapshot.cluster);
  write_round(snapshot, time_ms, [&](const Sample& sample) { writer.send(sample, keys); });
  writer.flush();
}

}  // namespace weir::balancer
