#include "connectors/kafka/base/controls.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "config/text.h"
#include "connectors/kafka/admin/admin.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using nlohmann::json;

constexpr const char* kPausedKey = "system.pausedSourcePartitions";
constexpr const char* kResetsKey = "system.resetOffsets";
constexpr const char* kAcceptedKey = "system.lossAcceptedMs";

// Runs `read` on the JSON object in `text`; whatever it trips over is reported with an example.
auto read_object(std::string_view text, std::string_view field, std::string_view example,
                 auto read) {
  try {
    return read(json::parse(text).get_ref<const json::object_t&>());
  } catch (const json::exception&) {
  } catch (const std::out_of_range&) {
  }
  throw InputError(fmt::format("{} must be JSON such as {}", field, example));
}

std::int32_t partition_index(std::string_view text, std::string_view field) {
  const auto index = to_integer(text);
  if (!index || *index < 0 || *index > std::numeric_limits<std::int32_t>::max()) {
    throw InputError(fmt::format("{}: {} is not a partition number.", field, json_quote(text)));
  }
  return static_cast<std::int32_t>(*index);
}

std::string scalar_text(const json& value) {
  return value.is_number() ? value.dump() : value.get<std::string>();
}

PartitionSets read_paused(const json::object_t& object) {
  PartitionSets paused;
  for (const auto& [topic, indexes] : object) {
    for (const json& index : indexes.get_ref<const json::array_t&>()) {
      paused[topic].insert(partition_index(scalar_text(index), kPausedKey));
    }
  }
  return paused;
}

std::map<std::string, ResetOrder> read_resets(const json::object_t& object) {
  std::map<std::string, ResetOrder> resets;
  for (const auto& [partition, order] : object) {
    resets[partition] = {order.at("offset"), order.at("timeMs"), order.at("topicId")};
    if (resets[partition].offset < 0) throw std::out_of_range("offset");
  }
  return resets;
}

void store(const PartitionSets& paused, Datastream& stream) {
  json object = json::object();
  for (const auto& [topic, indexes] : paused) {
    for (const std::int32_t index : indexes) object[topic].push_back(std::to_string(index));
  }
  stream.metadata[kPausedKey] = object.dump();
}

void store(const std::map<std::string, ResetOrder>& resets, Datastream& stream) {
  json object = json::object();
  for (const auto& [partition, order] : resets) {
    object[partition] = {
        {"offset", order.offset}, {"timeMs", order.time_ms}, {"topicId", order.topic_id}};
  }
  stream.metadata[kResetsKey] = object.dump();
}

// By topic: "0,2", or "*" for all.
Properties read_selection(const Datastream& stream, std::string_view body) {
  if (stream.status != DatastreamStatus::kReady) {
    throw HttpError(405, fmt::format("datastream {} is not READY. Resume it first.", stream.name));
  }
  return read_object(body, "the body, with sourcePartitions,",
                     R"({"sourcePartitions":{"orders":"0,2","audit":"*"}})",
                     [](const json::object_t& object) {
                       Properties selection;
                       const json& topics = object.at("sourcePartitions");
                       for (const auto& [topic, list] : topics.get_ref<const json::object_t&>()) {
                         selection[topic] = trim(scalar_text(list));
                       }
                       return selection;
                     });
}

Metadata look_up(Admin& admin, const ActionSource& source, const std::string& topic,
                 std::string_view field) {
  check_topic_name(topic, field);
  if (!source.topics.selects(topic)) {
    throw InputError(fmt::format("{}: the datastream does not read topic {}.", field, topic));
  }
  Metadata metadata = admin.metadata({topic});
  if (metadata.topics.empty()) {
    throw InputError(
        fmt::format("{}: Kafka at {} has no topic {}.", field, source.cluster.address(), topic));
  }
  return metadata;
}

void pause(Datastream& stream, std::string_view body, const ActionSource& source) {
  PartitionSets paused = Controls::read(stream.metadata).paused;
  Admin admin(source.cluster);
  for (const auto& [topic, list] : read_selection(stream, body)) {
    const auto count =
        std::ssize(look_up(admin, source, topic, "sourcePartitions").topics[0].partitions);
    if (list == "*") {
      for (std::int32_t index = 0; index < count; ++index) paused[topic].insert(index);
      continue;
    }
    for (const std::string& item : split_list(list)) {
      const std::int32_t index = partition_index(item, "sourcePartitions");
      if (index < count) paused[topic].insert(index);
    }
  }
  store(paused, stream);
}

void resume(Datastream& stream, std::string_view body) {
  PartitionSets paused = Controls::read(stream.metadata).paused;
  for (const auto& [topic, list] : read_selection(stream, body)) {
    if (list == "*") {
      paused.erase(topic);
      continue;
    }
    for (const std::string& item : split_list(list)) {
      paused[topic].erase(partition_index(item, "sourcePartitions"));
    }
  }
  store(paused, stream);
}

std::pair<TopicPartition, std::int64_t> read_reset(std::string_view body) {
  return read_object(body, "the body, with partition and offset,",
                     R"({"partition":"orders-2","offset":501})", [](const json::object_t& object) {
                       const auto name = object.at("partition").get<std::string>();
                       const auto offset = to_integer(scalar_text(object.at("offset")));
                       const std::size_t dash = name.rfind('-');
                       if (dash == name.npos || !offset) throw std::out_of_range("partition");
                       const TopicPartition partition{
                           name.substr(0, dash),
                           partition_index(name.substr(dash + 1), "partition")};
                       return std::pair(partition, *offset);
                     });
}

void reset(Datastream& stream, std::string_view body, const ActionSource& source,
           const Clock& clock) {
  const auto [partition, offset] = read_reset(body);
  Admin admin(source.cluster);
  const Metadata metadata = look_up(admin, source, partition.topic, "partition");
  const auto count = std::ssize(metadata.topics[0].partitions);
  if (partition.index >= count) {
    throw InputError(fmt::format("partition: topic {} has {}, so there is no {}.", partition.topic,
                                 count_of(count, "partition"), partition.name()));
  }
  const auto first = admin.offsets(metadata, OffsetKind::kEarliest, Millis{5000});
  const auto end = admin.offsets(metadata, OffsetKind::kLatest, Millis{5000});
  if (!first.contains(partition) || !end.contains(partition)) {
    throw RetriableError(
        fmt::format("the leader of {} does not answer. Try again.", partition.name()));
  }
  if (offset < first.at(partition) || offset > end.at(partition)) {
    throw InputError(fmt::format("offset: {} is outside {}. Give one from {} to {}.", offset,
                                 partition.name(), first.at(partition), end.at(partition)));
  }
  auto resets = Controls::read(stream.metadata).resets;
  ResetOrder& order = resets[partition.name()];
  // Later than the last order even if this host's clock is behind another's.
  order = {offset, std::max(clock.epoch_ms(), order.time_ms + 1), metadata.topics[0].id};
  store(resets, stream);
}

void accept_loss(Datastream& stream, const Clock& clock) {
  const std::int64_t last = Controls::read(stream.metadata).loss_accepted_ms;
  stream.metadata[kAcceptedKey] = std::to_string(std::max(clock.epoch_ms(), last + 1));
}

}  // namespace

Controls Controls::read(const Properties& metadata) {
  const auto value = [&](const char* key) -> std::string_view {
    const auto found = metadata.find(key);
    if (found == metadata.end() || trim(found->second).empty()) return "{}";
    return found->second;
  };
  return {
      .paused = read_object(value(kPausedKey), kPausedKey, R"({"orders":["0","2"]})", read_paused),
      .resets = read_object(value(kResetsKey), kResetsKey, "{}, or as resetOffsets wrote it",
                            read_resets),
      .loss_accepted_ms = to_integer(value(kAcceptedKey)).value_or(0)};
}

bool Controls::only_change(const Datastream& before, const Datastream& after) {
  const auto rest = [](Datastream stream) {
    for (const char* key : {kPausedKey, kResetsKey, kAcceptedKey, "owner"})
      stream.metadata.erase(key);
    return stream;
  };
  return rest(before) == rest(after);
}

bool Controls::is_paused(const TopicPartition& partition) const {
  const auto found = paused.find(partition.topic);
  return found != paused.end() && found->second.contains(partition.index);
}

std::optional<ResetOrder> Controls::order(const TopicPartition& partition) const {
  const auto found = resets.find(partition.name());
  return found == resets.end() ? std::nullopt : std::optional(found->second);
}

std::vector<StreamAction> control_actions(
    const std::function<ActionSource(const Datastream&)>& source, const Clock& clock) {
  return {{"pauseSourcePartitions", "Stop reading some source partitions, until they are resumed.",
           [source](Datastream& stream, std::string_view body) {
             pause(stream, body, source(stream));
           }},
          {"resumeSourcePartitions", "Read partitions again that were paused by hand.", resume},
          {"resetOffsets", "Go on from another offset in one source partition.",
           [source, &clock](Datastream& stream, std::string_view body) {
             reset(stream, body, source(stream), clock);
           }},
          {"acceptLoss", "Accept the losses found so far, which keep the datastream unhealthy.",
           [&clock](Datastream& stream, std::string_view) { accept_loss(stream, clock); }}};
}

}  // namespace weir::kafka
