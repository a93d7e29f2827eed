#include "connectors/kafka/base/task_status.h"

#include <nlohmann/json.hpp>

namespace weir::kafka {
namespace {

// Keeps Brooklin's order of fields. Its look-up is linear, so maps of partitions use plain `json`.
using Object = nlohmann::ordered_json;
using nlohmann::json;
using Tasks = std::span<const TaskView>;

Object or_null(const std::optional<std::int64_t>& value) {
  return value ? Object(*value) : Object();
}

std::string text(const Object& value) {
  return value.dump(-1, ' ', false, Object::error_handler_t::replace);
}

// Calls `visit` for each task that has said something.
void for_each_source(Tasks tasks, auto visit) {
  for (const TaskView& task : tasks) {
    const auto* status = dynamic_cast<const KafkaTaskStatus*>(task.status.get());
    if (status != nullptr) visit(task, *status->source);
  }
}

std::pair<const char*, const char*> wording(PauseReason reason) {
  switch (reason) {
    case PauseReason::kSendError:
      return {"SEND_ERROR", "Failed to produce messages from this partition"};
    case PauseReason::kInFlight:
      return {"EXCEEDED_MAX_IN_FLIGHT_MSG_THRESHOLD",
              "Number of in-flight messages for partition exceeded threshold"};
    case PauseReason::kAwaitingTopic:
      return {"TOPIC_NOT_CREATED", "Topic not created on the destination side"};
    case PauseReason::kNotAuthorized:
      return {"TOPIC_NOT_AUTHORIZED", "Topic not authorized for consume"};
    case PauseReason::kPositionLost:
      return {"POSITION_LOST", "The committed offset cannot be used"};
    case PauseReason::kRecordsReturned:
      return {"RECORDS_RETURNED", "Unread records were copied here from the destination"};
    case PauseReason::kDestinationChanged:
      break;
  }
  return {"DESTINATION_CHANGED", "The committed offset is for another destination cluster"};
}

std::string datastream_state(Tasks tasks, const HostView& /*host*/) {
  json assigned = json::array();
  json paused = json::object();
  json by_hand = json::object();
  json in_flight = json::object();
  json errors = json::object();
  for_each_source(tasks, [&](const TaskView&, const SourceStatus& source) {
    by_hand = json::object();
    for (const auto& [topic, indexes] : source.paused_by_hand) {
      for (const std::int32_t index : indexes) by_hand[topic].push_back(std::to_string(index));
    }
    for (const PartitionStatus& partition : source.partitions) {
      const std::string name = partition.name.name();
      const OffsetTracker& tracker = partition.tracker;
      assigned.push_back(name);
      if (const auto reason = tracker.auto_pause()) {
        paused[name] = {{"reason", wording(*reason).first},
                        {"description", wording(*reason).second}};
      }
      if (tracker.in_flight().records > 0) in_flight[name] = tracker.in_flight().records;
      if (!tracker.error().empty()) errors[name] = tracker.error();
    }
  });
  Object state{{"datastream", tasks.front().datastream},
               {"assignedTopicPartitions", assigned},
               {"autoPausedPartitions", paused},
               {"manualPausedPartitions", by_hand},
               {"inFlightMessageCounts", in_flight}};
  if (!errors.empty()) state["partitionErrors"] = errors;
  return text(state);
}

std::string position(Tasks tasks, const HostView& /*host*/) {
  Object entries = Object::array();
  for_each_source(tasks, [&](const TaskView& task, const SourceStatus& source) {
    if (!source.tracked) return;
    for (const auto& [name, tracker, seen, committed, lag_time] : source.partitions) {
      Object key{{"topic", name.topic},
                 {"partition", name.index},
                 {"datastreamTaskPrefix", source.task_prefix},
                 {"datastreamTaskName", task.task_name},
                 {"connectorTaskStartTime", source.started_ms}};
      Object value{
          {"brokerOffset", or_null(tracker.end())},
          {"consumerOffset", or_null(tracker.next())},
          {"assignmentTime", seen.assigned_ms},
          {"lastRecordReceivedTimestamp", or_null(seen.last_record_ms)},
          {"lastBrokerQueriedTime", or_null(seen.end_known_ms)},
          {"lastNonEmptyPollTime", or_null(seen.last_poll_ms)},
          {"lagSeconds",
           lag_time ? Object(std::chrono::duration<double>(*lag_time).count()) : Object()}};
      entries.push_back({{"key", std::move(key)}, {"value", std::move(value)}});
    }
  });
  return text(entries);
}

std::string partitions(Tasks tasks, const HostView& host) {
  Object entries = Object::array();
  for_each_source(tasks, [&](const TaskView& task, const SourceStatus& source) {
    json by_topic = json::object();
    for (const PartitionStatus& partition : source.partitions) {
      by_topic[partition.name.topic].push_back(partition.name.index);
    }
    entries.push_back({{"consumerGroupId", source.group_id},
                       {"sourceInstance", host.host_name()},
                       {"topicPartitions", by_topic},
                       {"datastreams", Object::array({task.datastream})}});
  });
  return text(entries);
}

std::string consumer_offsets(Tasks tasks, const HostView& /*host*/) {
  Object entries = Object::array();
  for_each_source(tasks, [&](const TaskView& task, const SourceStatus& source) {
    json consumed = json::object();
    json committed = json::object();
    json delays = json::object();
    for (const PartitionStatus& partition : source.partitions) {
      const std::string& topic = partition.name.topic;
      const std::string index = std::to_string(partition.name.index);
      if (partition.committed) committed[topic][index] = *partition.committed;
      if (!partition.position.last_offset) continue;
      consumed[topic][index] = *partition.position.last_offset;
      delays[topic][index] = partition.position.delay_ms;
    }
    entries.push_back({{"consumedOffsets", consumed},
                       {"committedOffsets", committed},
                       {"consumptionLagMap", delays},
                       {"consumerGroupId", source.group_id},
                       {"datastreamName", task.datastream}});
  });
  return text(entries);
}

}  // namespace

std::vector<DiagQuery> source_queries() {
  using enum DiagQuery::Merge;
  return {
      {"datastream_state", "A datastream's partitions, pauses and records in flight.", true,
       kTextByHost, datastream_state},
      {"position", "Each partition's position and the broker's end.", false, kJsonByHost, position},
      {"partitions", "Each task's group and partitions.", false, kConcatenate, partitions},
      {"consumer_offsets", "Each task's last read and committed offsets.", false, kByDatastream,
       consumer_offsets}};
}

}  // namespace weir::kafka
