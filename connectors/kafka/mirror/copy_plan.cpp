#include "connectors/kafka/mirror/copy_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/kafka/config/state_topic_key.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "connectors/kafka/mirror/topic_settings.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

// Under the same names in another cluster, a balancer or an executor there would act on them.
std::set<std::string> weirs_own_topics(const Properties& host_settings) {
  std::set<std::string> names{"weir-metrics", "weir-plans", "weir-executions"};
  names.insert(Settings(host_settings).text(kStateTopicKey));
  return names;
}

}  // namespace

std::set<std::string> topics_only_by_name(const Datastream& stream,
                                          const Properties& host_settings) {
  if (!Settings(stream.metadata).text(kTopicPrefix).empty()) return {};
  return weirs_own_topics(host_settings);
}

CopyPlan::CopyPlan(const Datastream& stream, bool is_mirror)
    : mirror(is_mirror),
      topics(
          parse_connection_string(stream.source.connection_string, "source.connectionString").topic,
          mirror) {
  const Settings metadata(stream.metadata);
  if (metadata.given(kIdentityPartitioning)) identity = metadata.boolean(kIdentityPartitioning);
  copies_acls = metadata.boolean(kCopyAcls);
  identical_offsets = metadata.boolean(kIdenticalOffsets);
  if (identical_offsets && !keeps_partitions()) {
    metadata.refuse(kIdenticalOffsets,
                    fmt::format("records must keep their partitions, but {} is false",
                                kIdentityPartitioning.name));
  }
  accepted_settings = metadata.list(kAcceptedSettings);
  for (const std::string& each : accepted_settings) {
    if (each == kEverySetting || std::ranges::count(deciding_settings(), each) > 0) continue;
    if (std::ranges::count(kDurabilitySettings, each) > 0) continue;
    throw InputError(fmt::format("{}: weir holds no topic for a setting {}.{}",
                                 kAcceptedSettings.name, json_quote(each),
                                 did_you_mean(each, deciding_settings())));
  }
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
    dropped_prefix = metadata.text(kDroppedPrefix);
    check_topic_name(dropped_prefix + "t", kDroppedPrefix.name);
  } else if (stream.destination.partitions != stream.source.partitions) {
    asked_partitions = stream.destination.partitions;
  }
}

std::string CopyPlan::destination_of(const std::string& source_topic) const {
  if (!mirror) return target;
  const bool drops = source_topic.starts_with(dropped_prefix) && source_topic != dropped_prefix;
  return target + source_topic.substr(drops ? dropped_prefix.size() : 0);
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

bool CopyPlan::accepts(std::string_view setting) const {
  return std::ranges::any_of(accepted_settings, [&](const std::string& each) {
    return each == setting || each == kEverySetting;
  });
}

Fit judge_fit(std::int32_t source_partitions, const TopicState& destination,
              std::optional<bool> identity, const std::optional<std::string>& copied_to) {
  if (destination.partitions == source_partitions || identity == false) return Fit::kFits;
  // The counts agreed when this very topic was copied to, so one of the two has grown since.
  if (!identity && copied_to != destination.topic_id) return Fit::kUndecided;
  return destination.partitions < source_partitions ? Fit::kMustGrow : Fit::kFits;
}

}  // namespace weir::kafka
