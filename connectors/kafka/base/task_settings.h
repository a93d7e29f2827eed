#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "config/settings.h"
#include "connectors/kafka/base/source_spec.h"
#include "framework/api/context.h"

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

// What `consumerFactoryClassName` names: the last word on a consumer's librdkafka settings.
using ConsumerFactory = std::function<void(Properties& client_settings)>;

// For a plugin to call while it loads. A name that is taken is refused.
void add_consumer_factory(const std::string& name, ConsumerFactory factory);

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
  std::vector<std::string> consumer_brokers;
  std::string consumer_group_id;
  std::optional<OffsetReset> consumer_reset;
};

}  // namespace weir::kafka
