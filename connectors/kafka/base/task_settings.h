#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "weir/context.h"
#include "weir/kafka/kafka_connector.h"
#include "weir/settings.h"

namespace weir::kafka {

struct RetryPolicy {
  bool pause_on_error = false;
  Millis pause{};
};

struct FlowLimits {
  std::int64_t bytes = 0;                   // For the whole task.
  std::optional<std::int64_t> max_records;  // For each partition, as is the minimum.
  std::int64_t min_records = 0;
};

// The settings that every connector on the base has.
struct TaskSettings {
  [[nodiscard]] static Keys keys();
  [[nodiscard]] static TaskSettings read(const Settings& settings, Context& context);

  std::string default_key_serde;
  std::string default_value_serde;
  bool hash_group_ids = false;

  Millis commit_interval{};
  Millis commit_timeout{};
  Millis poll_timeout{};
  std::int64_t retry_count = 0;
  Millis retry_sleep{};
  RetryPolicy send_errors;
  FlowLimits flow;
  Millis slow_processing{};
  Millis stuck_threshold{};
  Millis metadata_interval{};
  bool track_positions = true;
  std::optional<Millis> broker_offsets_interval;
  bool additional_metrics = true;
  bool stream_in_client_id = false;

  ConsumerFactory consumer_factory;
  Properties consumer;  // Under librdkafka's names, less the three below.
  std::string consumer_prefix;
  std::vector<std::string> consumer_brokers;
  std::string consumer_group_id;
  std::optional<OffsetReset> consumer_reset;
  std::vector<std::string> allowed_brokers;
};

inline constexpr Key kAllowedClusters{
    .name = "whiteListedClusters",
    .type = KeyType::kList,
    .help = "If set, a source may name only these brokers, and they get the login of consumer.*."};

// Of a datastream's metadata.
inline constexpr Key kMaxReadRate{.name = "maxReadRate",
                                  .type = KeyType::kRate,
                                  .min = 1000,
                                  .help =
                                      "The most that all its tasks together fetch from the source, "
                                      "as in 20MB/s. By default there is no limit."};

[[nodiscard]] std::optional<std::int64_t> max_read_rate(const Datastream& stream);

// `system.taskPrefix`, which is the stream's name unless it came from elsewhere.
[[nodiscard]] std::string task_prefix(const Datastream& stream);

// Throws InputError that names `field`.
[[nodiscard]] OffsetReset parse_offset_reset(std::string_view text, std::string_view field);

}  // namespace weir::kafka
