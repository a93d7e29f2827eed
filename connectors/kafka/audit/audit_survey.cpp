#include "connectors/kafka/audit/audit_survey.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/kafka/failover/failover_state.h"
#include "connectors/kafka/mirror/cluster_lookups.h"
#include "connectors/kafka/mirror/topic_settings.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

constexpr Millis kEndsTimeout{10'000};

class Surveyor {
 public:
  Surveyor(const AuditedCopy& copy, AuditResult& result, const std::stop_token& stop)
      : copy_(copy), result_(result), stop_(stop) {}

  AuditSurvey run() && {
    const std::stop_callback on_stop(stop_, [this] {
      source_.cancel();
      destination_.cancel();
    });
    find_topics();
    for (const TopicMetadata& topic : survey_.source.topics) add_topic(topic);
    if (survey_.partitions.empty()) return std::move(survey_);
    read_ends();
    if (copy_.stream) read_what_the_stream_knows();
    return std::move(survey_);
  }

 private:
  void find_topics() {
    survey_.source = copy_.topics.look_up(source_);
    std::vector<SourceTopic> selected;
    std::vector<std::string> sources;
    std::vector<std::string> destinations;
    for (const TopicMetadata& topic : survey_.source.topics) {
      selected.push_back({topic.name, topic.id});
      sources.push_back(topic.name);
      destinations.push_back(copy_.destination_of(topic.name));
    }
    if (selected.empty()) return result_.not_compared.push_back(copy_.topics.none_at(copy_.source));
    result_.not_compared = copy_.topics.unmatched(selected, copy_.source).names;
    survey_.destination = destination_.admin().metadata(destinations, refused_);
    source_settings_ = source_.topic_configs(sources, deciding_settings());
    destination_settings_ = destination_.admin().topic_configs(destinations, deciding_settings());
  }

  // As a datastream does with the copies that an opposite mirror makes under a prefix.
  bool is_left_out(const TopicMetadata& topic) {
    if (!copy_.stream || copy_.topics.spells_out(topic.name) || topic.id.empty()) return false;
    if (!readers_) readers_ = destination_.readers(std::nullopt, {system_clock().now(), {}, stop_});
    const bool one_cluster = survey_.source.cluster_id == survey_.destination.cluster_id;
    const auto group = one_cluster ? std::optional(copy_.stream->spec.group_id) : std::nullopt;
    return !find_origin(topic.name, topic.id, *readers_, group).topic.empty();
  }

  // Empty if nothing is in the way.
  [[nodiscard]] std::string obstacle(const TopicMetadata& topic, const TopicMetadata& copy) const {
    if (survey_.source.cluster_id == survey_.destination.cluster_id && topic.name == copy.name) {
      return "it would be compared with itself.";
    }
    if (copy.partitions.size() < topic.partitions.size()) {
      return fmt::format("it has {}, but {} has only {}.",
                         count_of(std::ssize(topic.partitions), "partition"), copy.name,
                         copy.partitions.size());
    }
    // They tell whether a record that one side lacks may have been compacted away.
    if (!source_settings_.contains(topic.name)) {
      return missing_acl(copy_.source, "DescribeConfigs", AclResource::kTopic, topic.name);
    }
    if (!destination_settings_.contains(copy.name)) {
      return missing_acl(copy_.destination, "DescribeConfigs", AclResource::kTopic, copy.name);
    }
    return {};
  }

  void add_topic(const TopicMetadata& topic) {
    const std::string name = copy_.destination_of(topic.name);
    const auto& copies = survey_.destination.topics;
    const auto copy = std::ranges::lower_bound(copies, name, {}, &TopicMetadata::name);
    const bool exists = copy != copies.end() && copy->name == name;
    if (!exists && !refused_.contains(name)) {
      if (!is_left_out(topic)) result_.missing_topics.push_back(name);
      return;
    }
    if (const std::string cause = exists ? obstacle(topic, *copy) : refused_.at(name);
        !cause.empty()) {
      return result_.not_compared.push_back(fmt::format("topic {}: {}", topic.name, cause));
    }
    const TopicConfig& settings = source_settings_.at(topic.name);
    // What a destination compacts away unasked is missing.
    const bool compacted =
        tombstone_life(settings) || (copy_.stream && copy_.stream->may_compact &&
                                     tombstone_life(destination_settings_.at(name)));
    for (const PartitionMetadata& partition : copy->partitions) {
      survey_.partitions.push_back({.source = {topic.name, partition.index},
                                    .destination_topic = name,
                                    .destination_topic_id = copy->id,
                                    .has_source = partition.index < std::ssize(topic.partitions),
                                    .compacted = compacted,
                                    .retention = retention_time(settings)});
    }
  }

  void read_ends() {
    const Offsets copies =
        destination_.admin().offsets(survey_.destination, OffsetKind::kLastStable, kEndsTimeout);
    const Offsets written = source_.offsets(survey_.source, OffsetKind::kLatest, kEndsTimeout);
    const Offsets originals =
        source_.offsets(survey_.source, OffsetKind::kLastStable, kEndsTimeout);
    for (AuditedPartition& each : survey_.partitions) {
      const auto copy = copies.find({each.destination_topic, each.source.index});
      if (copy == copies.end() || !originals.contains(each.source)) continue;
      each.destination_end = copy->second;
      each.source_end = originals.at(each.source);
      if (!written.contains(each.source)) continue;
      result_.undecided += std::max<std::int64_t>(0, written.at(each.source) - *each.source_end);
    }
  }

  void read_what_the_stream_knows() {
    std::vector<TopicPartition> names;
    for (const AuditedPartition& each : survey_.partitions) {
      if (each.has_source) names.push_back(each.source);
    }
    const CommittedOffsets offsets = source_.committed_offsets(copy_.stream->spec.group_id, names);
    for (AuditedPartition& each : survey_.partitions) {
      const auto found = offsets.find(each.source);
      if (found == offsets.end()) continue;
      const auto metadata = decode_commit_metadata(found->second.metadata, found->second.offset);
      const auto topic = std::ranges::lower_bound(survey_.source.topics, each.source.topic, {},
                                                  &TopicMetadata::name);
      if (metadata && !ids_differ(metadata->source_topic_id, topic->id)) each.committed = *metadata;
    }
    try {
      const std::shared_ptr<PersistedMap> maps = copy_.stream->maps->content();
      maps->sync();
      survey_.maps = maps;
    } catch (const std::runtime_error& error) {
      log::debug(error.what());  // The records themselves then tell where the logs meet.
      return;
    }
    note_promotion();
  }

  // A partition that a promoted topic has gained since has only the destination's own records.
  void note_promotion() {
    const FailoverKeys keys(copy_.stream->spec.group_id, copy_.stream->name);
    const std::optional<Stored> stored = survey_.maps->get(keys.promotion);
    if (!stored) return;
    const auto ends = decode_promotion(stored->value).ends;
    for (AuditedPartition& each : survey_.partitions) {
      const auto own = ends.find(each.source);
      const auto end = own != ends.end() ? own : ends.find({each.source.topic, 0});
      if (end == ends.end() || end->second.topic_id != each.destination_topic_id) continue;
      each.promoted_at = own != ends.end() ? own->second.offset : 0;
    }
  }

  const AuditedCopy& copy_;
  AuditResult& result_;
  const std::stop_token& stop_;
  Admin source_{copy_.source};
  ClusterLookups destination_{copy_.destination};
  std::map<std::string, std::string> refused_;
  std::map<std::string, TopicConfig> source_settings_;
  std::map<std::string, TopicConfig> destination_settings_;
  std::shared_ptr<const TopicReaders> readers_;
  AuditSurvey survey_;
};

}  // namespace

AuditSurvey survey_copy(const AuditedCopy& copy, AuditResult& result, const std::stop_token& stop) {
  return Surveyor(copy, result, stop).run();
}

}  // namespace weir::kafka
