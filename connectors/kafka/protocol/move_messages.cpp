#include "connectors/kafka/protocol/fields.h"
#include "connectors/kafka/protocol/messages.h"

namespace weir::kafka::wire {
namespace {

constexpr Api kAlterReplicaLogDirs{"AlterReplicaLogDirs", 34, 1, 2, 2};
constexpr Api kElectLeaders{"ElectLeaders", 43, 1, 2, 2};
constexpr Api kAlterReassignments{"AlterPartitionReassignments", 45, 0, 0, 0};

PartitionStatuses read_statuses(Reader& in, Status (*read_one)(Reader&)) {
  PartitionStatuses statuses;
  in.structs([&] {
    const std::string topic = in.string();
    in.structs([&] {
      const std::int32_t index = in.int32();
      statuses[{topic, index}] = read_one(in);
    });
  });
  return statuses;
}

}  // namespace

Request alter_reassignments(const ReplicaTargets& targets, Millis timeout) {
  std::map<std::string, std::map<std::int32_t, ReplicaTargets::mapped_type>> topics;
  for (const auto& [partition, replicas] : targets) {
    topics[partition.topic][partition.index] = replicas;
  }
  return {kAlterReassignments, [topics = std::move(topics), timeout](Writer& out) {
            write_timeout(out, timeout);
            out.structs(topics, [&](const auto& topic) {
              out.string(topic.first);
              out.structs(topic.second, [&](const auto& partition) {
                out.int32(partition.first);
                partition.second ? write_int32s(out, *partition.second) : out.null_array();
              });
            });
          }};
}

Result<PartitionStatuses> read_altered_reassignments(Reader& in) {
  skip_throttle_time(in);
  return {read_status(in), read_statuses(in, read_status)};
}

Request elect_preferred_leaders(PartitionsByTopic partitions, Millis timeout) {
  return {kElectLeaders, [partitions = std::move(partitions), timeout](Writer& out) {
            out.int8(0);  // Preferred, never unclean.
            write_partitions(out, partitions);
            write_timeout(out, timeout);
          }};
}

Result<PartitionStatuses> read_elections(Reader& in) {
  skip_throttle_time(in);
  return {read_code(in), read_statuses(in, read_status)};
}

Request alter_log_dirs(const std::map<TopicPartition, std::string>& directories) {
  std::map<std::string, PartitionsByTopic> by_path;
  for (const auto& [partition, path] : directories) {
    by_path[path][partition.topic].push_back(partition.index);
  }
  return {kAlterReplicaLogDirs, [by_path = std::move(by_path)](Writer& out) {
            out.structs(by_path, [&](const auto& directory) {
              out.string(directory.first);
              write_partitions(out, directory.second);
            });
          }};
}

PartitionStatuses read_altered_log_dirs(Reader& in) {
  skip_throttle_time(in);
  return read_statuses(in, read_code);
}

}  // namespace weir::kafka::wire
