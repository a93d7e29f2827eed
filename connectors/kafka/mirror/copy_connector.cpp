#include "connectors/kafka/mirror/copy_connector.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/syntax.h"
#include "config/text.h"
#include "connectors/kafka/mirror/copy_handler.h"
#include "connectors/kafka/mirror/group_id.h"
#include "connectors/kafka/mirror/reader_survey.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

using nlohmann::json;
using StartOffsets = std::map<std::int32_t, std::int64_t>;

constexpr std::string_view kSourceField = "source.connectionString";
constexpr Millis kLookUpTimeout{8000};
constexpr std::size_t kMaxRememberedTopics = 1000;

ConnectionString source_of(const Datastream& stream) {
  return parse_connection_string(stream.source.connection_string, kSourceField);
}

StartOffsets read_offsets(const Settings& metadata, const Key& key) {
  StartOffsets offsets;
  const std::string text = metadata.text(key);
  if (text.empty()) return offsets;
  const json object = json::parse(text, nullptr, false);
  const auto refuse = [&] {
    metadata.refuse(key, R"(it must map partitions to offsets, as in {"0":23,"1":15})");
  };
  if (!object.is_object()) refuse();
  for (const auto& [partition, value] : object.get_ref<const json::object_t&>()) {
    const std::int64_t index = to_integer(partition).value_or(-1);
    const std::string digits = value.is_string()   ? value.get<std::string>()
                               : value.is_number() ? value.dump()
                                                   : "";
    const std::int64_t offset = to_integer(digits).value_or(-1);
    if (index < 0 || index > std::numeric_limits<std::int32_t>::max() || offset < 0) refuse();
    offsets[static_cast<std::int32_t>(index)] = offset;
  }
  return offsets;
}

// As "topic=id,topic=id".
Properties read_topic_ids(const Settings& metadata) {
  Properties ids;
  for (const std::string& item : split_list(metadata.text(kSourceTopicIds))) {
    ids.insert(parse_assignment(item, kSourceTopicIds.name));
  }
  return ids;
}

void remember_topic_ids(Datastream& stream, const Metadata& source) {
  std::vector<std::string> items;
  for (const TopicMetadata& topic : source.topics) {
    if (!topic.id.empty() && items.size() < kMaxRememberedTopics)
      items.push_back(topic.name + '=' + topic.id);
  }
  if (!items.empty()) set_metadata(stream, kSourceTopicIds, fmt::to_string(fmt::join(items, ",")));
}

// As "topic=count,topic=count". Only a whole list tells which topics came later.
void remember_partition_counts(Datastream& stream, const Metadata& source) {
  if (source.topics.size() > kMaxRememberedTopics) return;
  std::vector<std::string> items;
  for (const TopicMetadata& topic : source.topics) {
    items.push_back(fmt::format("{}={}", topic.name, topic.partitions.size()));
  }
  set_metadata(stream, kSourcePartitionCounts, fmt::to_string(fmt::join(items, ",")));
}

std::optional<std::map<std::string, std::int32_t>> read_partition_counts(const Datastream& stream) {
  const auto found = stream.metadata.find(kSourcePartitionCounts.name);
  if (found == stream.metadata.end()) return std::nullopt;
  std::map<std::string, std::int32_t> counts;
  for (const std::string& item : split_list(found->second)) {
    const auto [topic, count] = parse_assignment(item, kSourcePartitionCounts.name);
    counts[topic] = static_cast<std::int32_t>(to_integer(count).value_or(0));
  }
  return counts;
}

// "From the end" means the end of now, not of whenever a task comes to start.
void remember_ends(Datastream& stream, Admin& admin, const Metadata& source) {
  json ends = json::object();
  try {
    for (const auto& [partition, end] :
         admin.offsets(source, OffsetKind::kLastStable, Millis{5000})) {
      ends[std::to_string(partition.index)] = end;
    }
  } catch (const UnsupportedRequest&) {
    return;
  }
  if (ends.size() == source.topics.front().partitions.size())
    set_metadata(stream, kSourceEndOffsets, ends.dump());
}

void check_partitions(Datastream& stream, std::int32_t count) {
  if (stream.source.partitions.value_or(count) != count) {
    throw InputError(
        fmt::format("source.partitions is {}, but the topic has {}. Correct it or leave it out.",
                    *stream.source.partitions, count));
  }
  stream.source.partitions = count;
  const Settings metadata(stream.metadata);
  const StartOffsets starts = read_offsets(metadata, kStartPosition);
  if (!metadata.text(kStartPosition).empty() &&
      (std::ssize(starts) != count || starts.rbegin()->first != count - 1)) {
    metadata.refuse(
        kStartPosition,
        fmt::format("it must give an offset for each of partitions 0 to {}", count - 1));
  }
}

// Asking for another count than the source's settles how records are placed.
void settle_partitions(Datastream& stream) {
  std::optional<std::int32_t>& partitions = stream.destination.partitions;
  if (!partitions) partitions = stream.source.partitions;
  if (partitions < 1) throw InputError("destination.partitions must be at least 1.");
  if (partitions == stream.source.partitions) return;
  stream.metadata.emplace(kIdentityPartitioning.name,
                          partitions > stream.source.partitions ? "true" : "false");
}

}  // namespace

Keys CopyConnector::keys(bool mirror) {
  return KafkaConnector::keys() + (mirror ? Keys{kOriginHeader} : Keys{});
}

CopyConnector::CopyConnector(Context& context, const std::string& name, const Settings& settings,
                             bool mirror)
    : BundledConnector(context, name, settings),
      context_(context),
      mirror_(mirror),
      mark_origin_(mirror && settings.boolean(kOriginHeader)) {}

// Another plugin's transport or serde may block.
bool CopyConnector::cooperative(const Datastream& stream) const {
  const std::array serdes{stream.source.key_serde, stream.source.payload_serde,
                          stream.destination.key_serde, stream.destination.payload_serde};
  return is_kafka_transport(context_.transport(stream.transport_name)) &&
         std::ranges::all_of(serdes, [&](const std::string& name) {
           return name.empty() || context_.serde(name).cooperative();
         });
}

void CopyConnector::validate(Datastream& stream, const Datastream* stored) {
  if (!mirror_) stream.source.connection_string = source_of(stream).canonical();
  KafkaConnector::validate(stream, stored);
  complete_destination(stream, stored);
  (void)CopyPlan(stream, mirror_);
  (void)marks_origin(stream);

  // An update that changes neither end needs no cluster, so it works during an outage.
  const bool same_source =
      stored != nullptr && stored->source.connection_string == stream.source.connection_string;
  if (same_source && !mirror_ && stored->source.partitions) {
    stream.source.partitions.reset();  // The topic may have grown since.
    check_partitions(stream, *stored->source.partitions);
  }
  const auto changes = [&](const Key& key) {
    return Settings(stored->metadata).text(key) != Settings(stream.metadata).text(key);
  };
  bool source_answers = false;
  if (!same_source || changes(kTopicPrefix) || (mirror_ && changes(kOffsetReset))) {
    const std::optional<Metadata> found = survey_source(stream);
    source_answers = found.has_value();
    refuse_loops(stream, found);
  }
  if (!mirror_) settle_partitions(stream);
  if (CopyPlan(stream, mirror_).identical_offsets) {
    const Settings metadata(stream.metadata);
    if (source(stream).start_at_end) {
      metadata.refuse(
          kIdenticalOffsets,
          fmt::format("the first offsets must be known beforehand, so set {} to earliest",
                      kOffsetReset.name));
    }
    if (!is_kafka_transport(context_.transport(stream.transport_name))) {
      metadata.refuse(kIdenticalOffsets, "the destination must be Kafka");
    }
  }

  if (stored == nullptr) stream.metadata.emplace(kChosenGroupId.name, "");
  if (!Settings(stream.metadata).text(kGroupId).empty()) return;
  if (task_settings().hash_group_ids) {
    return set_metadata(stream, kGroupId, hashed_group_id(stream, context_.cluster_name()));
  }
  std::string group =
      mirror_ ? mirror_group_id(stream, context_.cluster_name(), destination_identity(stream))
              : topic_group_id(stream);
  if (mirror_ && source_answers && prefers_own_name(stream, group)) group = stream.name;
  set_metadata(stream, kGroupId, group);
  set_metadata(stream, kChosenGroupId, group);
}

// It does if ACLs allow it only that group, or if that has weir's offsets for its very topics.
bool CopyConnector::prefers_own_name(const Datastream& stream, const std::string& other) const {
  constexpr Millis kGroupTimeout{2000};
  const CopyPlan plan(stream, mirror_);
  try {
    ReaderSurvey groups(source_cluster(stream), kGroupTimeout);
    if (groups.denies(other)) return !groups.denies(stream.name);
    std::vector<std::string> names;
    std::set<std::string> ids;
    for (const auto& [topic, metadata] : groups.commits_of(stream.name)) {
      names.push_back(plan.destination_of(topic));
      ids.insert(metadata.destination_topic_id);
    }
    return !names.empty() &&
           std::ranges::any_of(
               context_.transport(stream.transport_name).destination(stream)->find(names),
               [&](const auto& found) { return ids.contains(found.second.topic_id); });
  } catch (const std::runtime_error& error) {
    log::debug(error.what());  // A cluster that has never had a group has no coordinator yet.
    return false;
  }
}

// Two sites may well know their own clusters by the same address.
std::string CopyConnector::destination_identity(const Datastream& stream) const {
  std::string id;
  try {
    id = context_.transport(stream.transport_name).destination(stream)->cluster_id();
  } catch (const std::runtime_error& error) {
    log::warning(
        fmt::format("datastream {} will wait for its destination: {}", stream.name, error.what()));
  }
  return id.empty() ? stream.destination.connection_string : id;
}

void CopyConnector::complete_destination(Datastream& stream, const Datastream* stored) const {
  Endpoint& destination = stream.destination;
  if (stored != nullptr) {
    if (destination.connection_string.empty())
      destination.connection_string = stored->destination.connection_string;
    if (!destination.partitions) destination.partitions = stored->destination.partitions;
  } else if (!destination.connection_string.empty() && !mirror_) {
    stream.metadata.emplace(kUserManaged.name, "true");
  }
  if (mirror_) set_metadata(stream, kConnectorManaged, "true");
  context_.transport(stream.transport_name).complete_destination(stream);

  const auto settle = [&](std::string& serde, const std::string& fallback, const char* field) {
    if (serde.empty()) serde = fallback;
    try {
      if (!serde.empty()) (void)context_.serde(serde);
    } catch (const InputError& error) {
      throw InputError(fmt::format("destination.{}: {}", field, error.what()));
    }
  };
  settle(destination.key_serde, task_settings().default_key_serde, "keySerDe");
  settle(destination.payload_serde, task_settings().default_value_serde, "payloadSerDe");
  if (!destination.envelope_serde.empty() || !stream.source.envelope_serde.empty()) {
    throw InputError(
        fmt::format("{}.envelopeSerDe: records are copied without an envelope. Leave it out.",
                    destination.envelope_serde.empty() ? "source" : "destination"));
  }
}

std::optional<Metadata> CopyConnector::survey_source(Datastream& stream) const {
  const Cluster cluster = source_cluster(stream);
  const CopyPlan plan(stream, mirror_);
  Admin admin(cluster, kLookUpTimeout);
  for (const Key& key : {kSourceTopicIds, kSourcePartitionCounts, kSourceEndOffsets})
    stream.metadata.erase(std::string(key.name));
  Metadata found;
  try {
    found = plan.topics.look_up(admin);
    if (!mirror_ && !found.topics.empty()) remember_ends(stream, admin, found);
  } catch (const std::runtime_error& error) {
    if (!mirror_) throw InputError(fmt::format("{}: {}", kSourceField, error.what()));
    log::warning(
        fmt::format("datastream {} will wait for its source: {}", stream.name, error.what()));
    return std::nullopt;
  }
  remember_topic_ids(stream, found);
  remember_partition_counts(stream, found);
  if (mirror_) return found;
  if (found.topics.empty()) {
    throw InputError(
        fmt::format("{}: Kafka at {} has no topic {}. Check the name, or make the topic first.",
                    kSourceField, cluster.address(), source_of(stream).topic));
  }
  check_partitions(stream, static_cast<std::int32_t>(found.topics.front().partitions.size()));
  return found;
}

void CopyConnector::refuse_loops(const Datastream& stream,
                                 const std::optional<Metadata>& source) const {
  if (!source || source->cluster_id.empty()) return;
  const CopyPlan plan(stream, mirror_);
  std::string loop;
  for (const TopicMetadata& topic : source->topics) {
    if (loop.empty()) loop = plan.loop_through(topic.name);
  }
  if (loop.empty() && mirror_ && plan.target.empty()) {
    loop = fmt::format(
        "the destination is the source's own cluster, so each topic would be copied "
        "into itself. Name another cluster, or set {}",
        kTopicPrefix.name);
  }
  if (loop.empty()) return;
  try {
    if (context_.transport(stream.transport_name).destination(stream)->cluster_id() !=
        source->cluster_id)
      return;
  } catch (const std::runtime_error& error) {
    log::warning(
        fmt::format("datastream {} will wait for its destination: {}", stream.name, error.what()));
    return;  // The task checks again before it sends anything.
  }
  throw InputError(fmt::format("destination.connectionString: {}. Both have the cluster id {}.",
                               loop, source->cluster_id));
}

void CopyConnector::prepare(const Datastream& stream) {
  if (mirror_) return;
  const Cluster cluster = source_cluster(stream);
  const CopyPlan plan(stream, mirror_);
  Admin admin(cluster);
  std::vector<WantedTopic> wanted;
  for (const TopicMetadata& topic : plan.topics.look_up(admin).topics) {
    wanted.push_back({{topic.name, topic.id, static_cast<std::int32_t>(topic.partitions.size())}});
  }
  // What a person must mend is left for the task to report, where /diag shows it.
  TopicProvisioner(stream.name, plan, cluster, source(stream),
                   context_.transport(stream.transport_name).destination(stream), context_.clock(),
                   std::nullopt)
      .check(wanted, context_.clock().now(), {}, [](const WantedTopic&, const Readiness&) {});
}

SourceSpec CopyConnector::source(const Datastream& stream) const {
  const Settings metadata(stream.metadata);
  const std::string& configured_group = task_settings().consumer_group_id;
  const std::string group = configured_group.empty() ? metadata.text(kGroupId) : configured_group;
  SourceSpec spec{.group_id = group,
                  .group_is_named = !configured_group.empty() || names_its_group(stream, mirror_),
                  .topic_is_pattern = mirror_,
                  .only_by_name = topics_only_by_name(stream, context_.settings()),
                  .start_offsets = read_offsets(metadata, kStartPosition),
                  .topic_ids = read_topic_ids(metadata),
                  .partition_counts = read_partition_counts(stream)};
  if (mirror_) spec.task_class = "KafkaMirrorMakerConnectorTask";

  std::optional<OffsetReset> reset = task_settings().consumer_reset;
  // Where MirrorMaker 2 has stored no offset, it may have copied nothing.
  if (!metadata.text(kTakeOver).empty() && (!reset || reset == OffsetReset::kLatest)) {
    reset = OffsetReset::kEarliest;
  }
  if (const std::string own = metadata.text(kOffsetReset); !own.empty()) {
    const OffsetReset parsed = parse_offset_reset(own, kOffsetReset.name);
    if (spec.start_offsets.empty()) reset = parsed;
  }
  spec.reset = reset.value_or(OffsetReset::kEarliest);
  const bool from_end = reset ? reset == OffsetReset::kLatest : !mirror_;
  if (from_end && spec.start_offsets.empty()) {
    spec.start_offsets = read_offsets(metadata, kSourceEndOffsets);
    spec.start_at_end = spec.start_offsets.empty();
  }
  return spec;
}

bool CopyConnector::marks_origin(const Datastream& stream) const {
  const Settings metadata(stream.metadata);
  std::vector<std::string> known;
  for (const Key& key : copying_metadata_keys(true)) {
    if (key.name.starts_with("mirror.")) known.emplace_back(key.name);
  }
  for (const auto& [key, value] : stream.metadata) {
    if (!key.starts_with("mirror.") || std::ranges::count(known, key) > 0) continue;
    const std::string hint = did_you_mean(key, known);
    throw InputError(
        fmt::format("metadata: there is no key {}.{}", json_quote(key),
                    hint.empty() ? fmt::format(" Use one of {}.", fmt::join(known, ", ")) : hint));
  }
  return metadata.given(kOriginHeader) ? metadata.boolean(kOriginHeader) : mark_origin_;
}

std::unique_ptr<RecordHandler> CopyConnector::make_handler(const Datastream& stream,
                                                           TaskContext& /*task*/,
                                                           std::function<void()> wake) {
  const SourceSpec spec = source(stream);
  const bool start_is_given = spec.start_at_end || !spec.start_offsets.empty() ||
                              !Settings(stream.metadata).text(kOffsetReset).empty();
  const CopyOptions options{source_cluster(stream),
                            task_settings().metadata_interval,
                            {spec.group_id, marks_origin(stream), !start_is_given},
                            spec};
  return std::make_unique<CopyHandler>(context_, stream, CopyPlan(stream, mirror_), options,
                                       std::move(wake));
}

}  // namespace weir::kafka
