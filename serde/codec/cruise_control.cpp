#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "config/text.h"
#include "serde/codec/serdes.h"

// The records of Cruise Control's metrics reporter, big-endian: scope, version and type (a byte
// each), time (8), broker (4), then a topic's length (4) and name and a partition (4) as far as the
// scope has them, and the value (8).
namespace weir::serde {
namespace {

enum Scope : std::uint8_t { kBroker, kTopic, kPartition };

constexpr std::size_t kShortestRecord = 23;

// Cruise Control's RawMetricType, by id.
constexpr std::array<std::string_view, 63> kTypeNames{
    "ALL_TOPIC_BYTES_IN",
    "ALL_TOPIC_BYTES_OUT",
    "TOPIC_BYTES_IN",
    "TOPIC_BYTES_OUT",
    "PARTITION_SIZE",
    "BROKER_CPU_UTIL",
    "ALL_TOPIC_REPLICATION_BYTES_IN",
    "ALL_TOPIC_REPLICATION_BYTES_OUT",
    "ALL_TOPIC_PRODUCE_REQUEST_RATE",
    "ALL_TOPIC_FETCH_REQUEST_RATE",
    "ALL_TOPIC_MESSAGES_IN_PER_SEC",
    "TOPIC_REPLICATION_BYTES_IN",
    "TOPIC_REPLICATION_BYTES_OUT",
    "TOPIC_PRODUCE_REQUEST_RATE",
    "TOPIC_FETCH_REQUEST_RATE",
    "TOPIC_MESSAGES_IN_PER_SEC",
    "BROKER_PRODUCE_REQUEST_RATE",
    "BROKER_CONSUMER_FETCH_REQUEST_RATE",
    "BROKER_FOLLOWER_FETCH_REQUEST_RATE",
    "BROKER_REQUEST_HANDLER_AVG_IDLE_PERCENT",
    "BROKER_REQUEST_QUEUE_SIZE",
    "BROKER_RESPONSE_QUEUE_SIZE",
    "BROKER_PRODUCE_REQUEST_QUEUE_TIME_MS_MAX",
    "BROKER_PRODUCE_REQUEST_QUEUE_TIME_MS_MEAN",
    "BROKER_CONSUMER_FETCH_REQUEST_QUEUE_TIME_MS_MAX",
    "BROKER_CONSUMER_FETCH_REQUEST_QUEUE_TIME_MS_MEAN",
    "BROKER_FOLLOWER_FETCH_REQUEST_QUEUE_TIME_MS_MAX",
    "BROKER_FOLLOWER_FETCH_REQUEST_QUEUE_TIME_MS_MEAN",
    "BROKER_PRODUCE_TOTAL_TIME_MS_MAX",
    "BROKER_PRODUCE_TOTAL_TIME_MS_MEAN",
    "BROKER_CONSUMER_FETCH_TOTAL_TIME_MS_MAX",
    "BROKER_CONSUMER_FETCH_TOTAL_TIME_MS_MEAN",
    "BROKER_FOLLOWER_FETCH_TOTAL_TIME_MS_MAX",
    "BROKER_FOLLOWER_FETCH_TOTAL_TIME_MS_MEAN",
    "BROKER_PRODUCE_LOCAL_TIME_MS_MAX",
    "BROKER_PRODUCE_LOCAL_TIME_MS_MEAN",
    "BROKER_CONSUMER_FETCH_LOCAL_TIME_MS_MAX",
    "BROKER_CONSUMER_FETCH_LOCAL_TIME_MS_MEAN",
    "BROKER_FOLLOWER_FETCH_LOCAL_TIME_MS_MAX",
    "BROKER_FOLLOWER_FETCH_LOCAL_TIME_MS_MEAN",
    "BROKER_LOG_FLUSH_RATE",
    "BROKER_LOG_FLUSH_TIME_MS_MAX",
    "BROKER_LOG_FLUSH_TIME_MS_MEAN",
    "BROKER_PRODUCE_REQUEST_QUEUE_TIME_MS_50TH",
    "BROKER_PRODUCE_REQUEST_QUEUE_TIME_MS_999TH",
    "BROKER_CONSUMER_FETCH_REQUEST_QUEUE_TIME_MS_50TH",
    "BROKER_CONSUMER_FETCH_REQUEST_QUEUE_TIME_MS_999TH",
    "BROKER_FOLLOWER_FETCH_REQUEST_QUEUE_TIME_MS_50TH",
    "BROKER_FOLLOWER_FETCH_REQUEST_QUEUE_TIME_MS_999TH",
    "BROKER_PRODUCE_TOTAL_TIME_MS_50TH",
    "BROKER_PRODUCE_TOTAL_TIME_MS_999TH",
    "BROKER_CONSUMER_FETCH_TOTAL_TIME_MS_50TH",
    "BROKER_CONSUMER_FETCH_TOTAL_TIME_MS_999TH",
    "BROKER_FOLLOWER_FETCH_TOTAL_TIME_MS_50TH",
    "BROKER_FOLLOWER_FETCH_TOTAL_TIME_MS_999TH",
    "BROKER_PRODUCE_LOCAL_TIME_MS_50TH",
    "BROKER_PRODUCE_LOCAL_TIME_MS_999TH",
    "BROKER_CONSUMER_FETCH_LOCAL_TIME_MS_50TH",
    "BROKER_CONSUMER_FETCH_LOCAL_TIME_MS_999TH",
    "BROKER_FOLLOWER_FETCH_LOCAL_TIME_MS_50TH",
    "BROKER_FOLLOWER_FETCH_LOCAL_TIME_MS_999TH",
    "BROKER_LOG_FLUSH_TIME_MS_50TH",
    "BROKER_LOG_FLUSH_TIME_MS_999TH",
};

Scope scope_of(std::string_view type_name) {
  if (type_name.starts_with("TOPIC_")) return kTopic;
  return type_name.starts_with("PARTITION_") ? kPartition : kBroker;
}

// The caller has checked the length.
template <typename Integer>
Integer take(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < sizeof(Integer); ++i) {
    number = number << 8 | static_cast<unsigned char>(bytes[i]);
  }
  bytes.remove_prefix(sizeof(Integer));
  return static_cast<Integer>(number);
}

template <typename Integer>
void put(Integer number, std::string& out) {
  for (std::size_t i = sizeof(Integer); i-- > 0;) out += static_cast<char>(number >> (8 * i));
}

std::string_view label_value(const Sample& sample, std::string_view name) {
  const auto label = std::ranges::find(sample.labels, name, &Label::name);
  return label == sample.labels.end() ? std::string_view{} : label->value;
}

std::optional<std::int32_t> label_id(const Sample& sample, std::string_view name) {
  const auto id = to_integer(label_value(sample, name));
  if (!id || *id < 0 || *id > std::numeric_limits<std::int32_t>::max()) return std::nullopt;
  return static_cast<std::int32_t>(*id);
}

Refusal check_kind(std::uint8_t scope, std::uint8_t version, std::uint8_t type) {
  if (scope > kPartition) return fmt::format("unknown metric class {}", scope);
  if (version != 0) return fmt::format("record version {}, but only 0 is known", version);
  if (type >= kTypeNames.size()) return fmt::format("unknown metric type {}", type);
  if (scope_of(kTypeNames[type]) == scope) return std::nullopt;
  return fmt::format("{} does not belong in metric class {}", kTypeNames[type], scope);
}

class CruiseControlSerde final : public DecodingSerde {
 public:
  // Bytes after the value are ignored, as Cruise Control does.
  Refusal decode(std::string_view bytes, std::int64_t /*record_time_ms*/,
                 const SampleSink& sink) const override {
    constexpr std::string_view kCutOff = "the Cruise Control record is cut off";
    if (bytes.size() < kShortestRecord) return Refusal(kCutOff);
    const auto scope = take<std::uint8_t>(bytes);
    const auto version = take<std::uint8_t>(bytes);
    const auto type = take<std::uint8_t>(bytes);
    if (Refusal refusal = check_kind(scope, version, type)) return refusal;
    const auto time_ms = take<std::int64_t>(bytes);
    const auto broker = take<std::int32_t>(bytes);
    std::string_view topic;
    if (scope != kBroker) {
      const std::size_t length = take<std::uint32_t>(bytes);
      if (bytes.size() < length + (scope == kPartition ? 12 : 8)) return Refusal(kCutOff);
      topic = bytes.substr(0, length);
      if (topic.empty() || !is_utf8(topic)) return "the topic's name is empty or not UTF-8";
      bytes.remove_prefix(length);
    }
    const std::int32_t partition = scope == kPartition ? take<std::int32_t>(bytes) : 0;
    if (broker < 0 || partition < 0) return "the broker or the partition is negative";
    const auto value = std::bit_cast<double>(take<std::uint64_t>(bytes));
    if (!std::isfinite(value)) return fmt::format("{} is not finite", kTypeNames[type]);

    const fmt::format_int broker_text(broker);
    const fmt::format_int partition_text(partition);
    const std::array labels{Label{"broker", {broker_text.data(), broker_text.size()}},
                            Label{"topic", topic},
                            Label{"partition", {partition_text.data(), partition_text.size()}}};
    sink({.name = kTypeNames[type],
          .labels = std::span(labels).first(scope + 1),
          .time_ms = time_ms,
          .value = value});
    return std::nullopt;
  }

  Refusal encode(const Sample& sample, std::string& out) const override {
    const auto type = std::ranges::find(kTypeNames, sample.name);
    if (type == kTypeNames.end()) {
      return fmt::format("Cruise Control has no metric type {}", sample.name);
    }
    const Scope scope = scope_of(sample.name);
    const auto broker = label_id(sample, "broker");
    const auto topic = label_value(sample, "topic");
    const auto partition = label_id(sample, "partition");
    if (!broker || (scope != kBroker && topic.empty()) || (scope == kPartition && !partition)) {
      constexpr std::array kNeeded{"broker", "broker and topic", "broker, topic and partition"};
      return fmt::format("{} needs valid labels for {}", sample.name, kNeeded[scope]);
    }
    if (!std::isfinite(sample.value)) return fmt::format("{} is not finite", sample.name);
    out += {static_cast<char>(scope), '\0', static_cast<char>(type - kTypeNames.begin())};
    put(sample.time_ms, out);
    put(*broker, out);
    if (scope != kBroker) {
      put(static_cast<std::int32_t>(topic.size()), out);
      out += topic;
    }
    if (scope == kPartition) put(*partition, out);
    put(std::bit_cast<std::uint64_t>(sample.value), out);
    return std::nullopt;
  }
};

}  // namespace

std::unique_ptr<SampleSerde> make_cruise_control_serde() {
  return std::make_unique<CruiseControlSerde>();
}

}  // namespace weir::serde
