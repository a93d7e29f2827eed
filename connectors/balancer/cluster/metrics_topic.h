#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "connectors/balancer/model/snapshot.h"
#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/producer/blocking_producer.h"
#include "serde/codec/partition_key.h"
#include "weir/context.h"
#include "weir/serde.h"
#include "weir/settings.h"

// The writer's side of a metrics topic.
namespace weir::balancer {

inline constexpr Key kKeySchemaKey{
    .name = "keySchema",
    .type = KeyType::kChoice,
    .fallback = "B",
    .choices = "A,B,C,D",
    .help =
        "What a record's key holds: A the day, B the day and the series, C the day and the "
        "metric's name, D the hour."};
inline constexpr Key kSaltKey{
    .name = "salt", .help = "The tenant that starts each key; by default the cluster's id."};

[[nodiscard]] serde::KeySchema read_key_schema(const Settings& settings, const Key& key);

// The serde of that name, or the default one for an empty name. Throws InputError that names
// `field` unless it can write every series.
[[nodiscard]] const SampleSerde& series_serde(Context& context, std::string_view name,
                                              std::string_view field);

// Creates the topic with a short retention, unless it exists. By default it has a partition for
// each broker, up to 16, so that its own load is even.
void ensure_metrics_topic(kafka::Admin& admin, const std::string& topic,
                          std::optional<std::int32_t> partitions);

// Sends samples to a metrics topic, a record each. One thread at a time.
class SampleWriter {
 public:
  SampleWriter(const kafka::Cluster& cluster, std::string topic, const SampleSerde& serde);

  void send(const Sample& sample, serde::KeyMaker& keys, std::span<const Header> headers = {});

  // Returns once Kafka has every sample, or throws as BlockingProducer::flush does.
  void flush();

 private:
  kafka::BlockingProducer producer_;
  std::string topic_;
  const SampleSerde& serde_;
  std::string value_;
};

// Writes one round to an existing topic under the default key schema, and waits for Kafka to
// have it.
void publish_round(const Snapshot& snapshot, std::int64_t time_ms, const SampleSerde& serde,
                   const kafka::Cluster& cluster, const std::string& topic);

}  // namespace weir::balancer
