#include "connectors/kafka/plugin/copy/copy_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "config/errors.h"
#include "config/text.h"
#include "connectors/kafka/plugin/copy/stream_keys.h"

namespace weir::kafka {
namespace {

// By the start of their names. They describe the source's brokers, or would change or refuse
// records that the source has taken.
constexpr std::array kNotCopied{"min.insync.replicas",
                                "leader.replication.throttled.",
                                "follower.replication.throttled.",
                                "message.timestamp.type",
                                "message.timestamp.before.",
                                "message.timestamp.difference.",
                                "message.format.",
                                "message.downconversion.",
                                "remote.",
                                "local.retention.",
                                "confluent."};

// These decide what survives and what fits, so they are copied even where the broker sets them.
bool is_unusual(std::string_view key, std::string_view value) {
  return (key == "cleanup.policy" && value != "delete") ||
         (key == "max.message.bytes" && value != "1048588");
}

}  // namespace

CopyPlan::CopyPlan(const Datastream& stream, bool is_mirror)
    : mirror(is_mirror),
      topics(
          parse_connection_string(stream.source.connection_string, "source.connectionString").topic,
          mirror) {
  const Settings metadata(stream.metadata);
  if (metadata.given(kIdentityPartitioning)) identity = metadata.boolean(kIdentityPartitioning);
  const std::string& destination = stream.destination.connection_string;
  target = trim(std::string_view(destination).substr(destination.rfind('/') + 1));
  if (mirror != (target == kEveryTopic)) {
    throw InputError(
        mirror ? fmt::format("destination.connectionString: a mirror's destination names only a "
                             "cluster, as in kafka://host:9092/*. To rename topics, set {}.",
                             kTopicPrefix.name)
               : "destination.connectionString: name one topic, or use the mirror connector.");
  }
  if (mirror) {
    target = metadata.text(kTopicPrefix);
    check_topic_name(target + "t", kTopicPrefix.name);
  } else if (stream.destination.partitions != stream.source.partitions) {
    asked_partitions = stream.destination.partitions;
  }
}

std::string CopyPlan::destination_of(const std::string& source_topic) const {
  return mirror ? target + source_topic : target;
}

std::string CopyPlan::loop_through(const std::string& source_topic) const {
  const std::string destination = destination_of(source_topic);
  if (!topics.selects(destination)) return {};
  return fmt::format(
      "the destination is the source's own cluster, so the datastream would copy topic "
      "{} into {}, which is its own source. Name another {}",
      source_topic, destination,
      mirror ? fmt::format("cluster, or a {} that the pattern does not match", kTopicPrefix.name)
             : "cluster or topic");
}

Properties settings_to_copy(const TopicConfig& source) {
  Properties copied;
  for (const auto& [key, config] : source) {
    const std::string_view name = key;
    if (std::ranges::any_of(kNotCopied, [&](const char* start) { return name.starts_with(start); }))
      continue;
    if (config.set_on_topic || is_unusual(key, config.value)) copied[key] = config.value;
  }
  return copied;
}

std::vector<std::string> mismatches(const TopicConfig& source, const Properties& destination) {
  std::vector<std::string> found;
  for (const auto& [key, there] : destination) {
    const auto here = source.find(key);
    if (here == source.end()) continue;
    const std::string& value = here->second.value;
    if (key == "cleanup.policy" && there != value) {
      found.push_back(fmt::format("has cleanup.policy={}, but its source has {}", there, value));
    } else if (key == "max.message.bytes" && to_integer(there) < to_integer(value)) {
      found.push_back(
          fmt::format("has max.message.bytes={}, below its source's {}, so a large record "
                      "would hold its partition",
                      there, value));
    } else if (key == "message.timestamp.type" && there == "LogAppendTime") {
      found.emplace_back("has message.timestamp.type=LogAppendTime, which replaces the timestamps");
    }
  }
  return found;
}

Fit judge_fit(std::int32_t source_partitions, const TopicState& destination,
              std::optional<bool> identity, const std::optional<std::string>& copied_to) {
  if (destination.partitions == source_partitions || identity == false) return Fit::kFits;
  // The counts agreed when this very topic was copied to, so one of the two has grown since.
  if (!identity && copied_to != destination.topic_id) return Fit::kUndecided;
  return destination.partitions < source_partitions ? Fit::kMustGrow : Fit::kFits;
}

}  // namespace weir::kafka
