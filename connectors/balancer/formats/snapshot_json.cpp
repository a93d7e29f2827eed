#include "connectors/balancer/formats/snapshot_json.h"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "connectors/balancer/formats/cpu_json.h"
#include "connectors/balancer/formats/json_pieces.h"
#include "connectors/balancer/formats/json_reader.h"
#include "connectors/balancer/formats/json_writer.h"
#include "connectors/balancer/model/failed_disks.h"
#include "connectors/balancer/model/shared_volumes.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using json::field;
using json::list_of;
using json::required;
using json::Value;
using json::Writer;

constexpr std::int32_t kVersion = 1;
static_assert(kJsonPadding >= simdjson::SIMDJSON_PADDING);

std::int64_t read_replica_bytes(Value& value) {
  static constexpr json::Range kRange{
      .max = kMaxReplicaBytes, .rounds = true, .expected = "bytes from 0 to 1 PiB, or null"};
  return json::integer(value, kRange);
}

std::int64_t read_disk_bytes(Value& value) {
  static constexpr json::Range kRange{
      .max = kMaxDiskBytes, .rounds = true, .expected = "bytes from 0 to 8 PiB, or null"};
  return json::integer(value, kRange);
}

double read_rate(Value& value) {
  static constexpr json::Range kRange{.max = kMaxReplicaBytes,
                                      .expected = "bytes a second from 0 to 1 PiB/s, or null"};
  return json::number(value, kRange);
}

std::int64_t read_hidden_replicas(Value& value) { return json::index(value); }

std::optional<BrokerId> read_leader(Value& value) {
  static constexpr json::Range kRange{.min = -1,
                                      .max = std::numeric_limits<std::int32_t>::max(),
                                      .expected = "a broker's id, or -1 for none"};
  const auto id = static_cast<std::int32_t>(json::integer(value, kRange));
  return id < 0 ? std::nullopt : std::optional(BrokerId{id});
}

std::optional<std::int64_t> read_size_or_unknown(Value& value) {
  return json::is_null(value) ? std::nullopt : std::optional(read_replica_bytes(value));
}

std::string read_dir_or_unknown(Value& value) {
  return json::is_null(value) ? std::string() : json::label(value);
}

void check_disk(const auto& disk, Value& value) {
  if (disk.capacity_bytes && disk.free_bytes > disk.capacity_bytes) {
    json::refuse_key(json::position_of(value), "freeBytes", "is more than \"capacityBytes\"");
  }
}

LogDir read_log_dir(Value& value) {
  LogDir dir;
  json::object(value, required(field<json::name>("path", dir.path)),
               field<read_disk_bytes>("capacityBytes", dir.capacity_bytes),
               field<read_disk_bytes>("freeBytes", dir.free_bytes),
               field<json::boolean>("failed", dir.failed),
               field<json::boolean>("cordoned", dir.cordoned),
               field<json::index>("sharedBy", dir.shared_by));
  check_disk(dir, value);
  return dir;
}

Broker read_broker(Value& value) {
  Broker broker;
  json::object_with_resources<&Resource::capacity_key, read_rate>(
      value, broker.rate_capacities, required(field<json::broker_id>("id", broker.id)),
      field<json::label>("rack", broker.rack), field<json::boolean>("alive", broker.alive),
      field<read_disk_bytes>("capacityBytes", broker.capacity_bytes),
      field<read_disk_bytes>("freeBytes", broker.free_bytes),
      field<list_of<read_log_dir>>("logDirs", broker.log_dirs),
      field<json::broker_cpu>("cpu", broker.cpu),
      field<read_hidden_replicas>("hiddenReplicas", broker.hidden_replicas),
      field<read_disk_bytes>("hiddenBytes", broker.hidden_bytes));
  check_disk(broker, value);
  return broker;
}

Partition read_partition(Value& value) {
  Partition partition;
  constexpr auto kIds = list_of<json::broker_id>;
  json::object_with_resources<&Resource::rate_key, read_rate>(
      value, partition.rates, required(field<json::index>("partition", partition.index)),
      required(field<kIds>("replicas", partition.replicas)),
      field<read_replica_bytes>("sizeBytes", partition.size_bytes),
      field<read_leader>("leader", partition.leader), field<kIds>("isr", partition.isr),
      field<list_of<read_size_or_unknown>>("replicaSizeBytes", partition.replica_size_bytes),
      field<list_of<read_dir_or_unknown>>("logDirs", partition.log_dirs),
      field<kIds>("adding", partition.adding), field<kIds>("removing", partition.removing),
      field<kIds>("offline", partition.offline),
      field<read_replica_bytes>("copyBytes", partition.copy_bytes));
  return partition;
}

// `scratch` lets the topic's list be allocated once, at its final size.
Topic read_topic(Value& value, std::vector<Partition>& scratch) {
  Topic topic;
  const auto read_partitions = [&](Value& list) {
    scratch.clear();
    json::for_each_item(list, [&](Value& item) { scratch.push_back(read_partition(item)); });
    topic.partitions.assign(std::move_iterator(scratch.begin()), std::move_iterator(scratch.end()));
  };
  json::object(value, required(field<json::name>("name", topic.name)),
               field<json::index>("minIsr", topic.min_isr), field("partitions", read_partitions),
               field<json::requests>("requestsPerSec", topic.requests_per_sec),
               field<json::boolean>("uncleanElection", topic.unclean_election),
               field<json::boolean>("placementConstraints", topic.constrained),
               field<json::index>("observers", topic.observers));
  return topic;
}

// Returns whether a topic begins at `seam`.
bool read_topics(Value& list, std::vector<Topic>& topics, const char* seam = nullptr) {
  bool at_seam = false;
  std::vector<Partition> scratch;
  json::for_each_item(list, [&](Value& item) {
    at_seam |= json::position_of(item) == seam;
    topics.push_back(read_topic(item, scratch));
  });
  return at_seam;
}

// Returns whether a topic begins at `seam`.
bool read_snapshot(Value& root, Snapshot& snapshot, const char* seam = nullptr) {
  bool at_seam = false;
  bool has_lists = false;
  const auto read_brokers = [&](Value& list) {
    has_lists = true;
    snapshot.brokers = list_of<read_broker>(list);
  };
  const auto read_all_topics = [&](Value& list) {
    has_lists = true;
    at_seam = read_topics(list, snapshot.topics, seam);
  };
  json::object(root, field("version", [](Value& value) { json::version(value, kVersion); }),
               field<json::text>("cluster", snapshot.cluster),
               field<json::count>("takenAtMs", snapshot.taken_at_ms),
               field<json::cpu_fit>("cpu", snapshot.cpu), field("brokers", read_brokers),
               field("topics", read_all_topics));
  if (!has_lists) {
    json::refuse_key(
        json::position_of(root), "brokers",
        "and \"topics\" are missing, so this is no snapshot. `weir snapshot` writes one");
  }
  return at_seam;
}

std::optional<Snapshot> read_in_pieces(std::string_view text) {
  const json::Pieces pieces(text, "\"partitions\"");
  if (pieces.count() == 0) return std::nullopt;
  Snapshot snapshot;
  bool at_seam = false;
  try {
    json::read_document(pieces.frame(), {}, [&](Value& root) {
      at_seam = read_snapshot(root, snapshot, pieces.seam());
    });
  } catch (const InputError&) {
    return std::nullopt;  // Its line numbers would be those of the frame.
  }
  std::vector<std::vector<Topic>> topics(pieces.count());
  const auto read_piece = [&](std::size_t piece, Value& list) { read_topics(list, topics[piece]); };
  if (!at_seam || !pieces.read_all(read_piece)) return std::nullopt;
  for (auto& some : topics) std::ranges::move(some, std::back_inserter(snapshot.topics));
  return snapshot;
}

void write_log_dir(Writer& out, const LogDir& dir) {
  out.open('{').field("path", dir.path).known("capacityBytes", dir.capacity_bytes);
  out.known("freeBytes", dir.free_bytes).known("failed", dir.failed);
  out.known("cordoned", dir.cordoned).known("sharedBy", dir.shared_by).close('}');
}

void write_broker(Writer& out, const Broker& broker) {
  out.open('{').field("id", broker.id).known("rack", broker.rack).field("alive", broker.alive);
  out.known("capacityBytes", broker.capacity_bytes).known("freeBytes", broker.free_bytes);
  out.resources(&Resource::capacity_key, broker.rate_capacities);
  out.known("hiddenReplicas", broker.hidden_replicas).known("hiddenBytes", broker.hidden_bytes);
  if (broker.cpu != BrokerCpu{}) json::write(out.key("cpu"), broker.cpu);
  if (!broker.log_dirs.empty()) out.lines("logDirs", broker.log_dirs, write_log_dir);
  out.close('}');
}

void write_partition(Writer& out, const Snapshot& snapshot, const Partition& partition) {
  out.open('{').field("partition", partition.index).field("replicas", partition.replicas);
  out.known("leader", partition.leader).known("isr", partition.isr);
  out.known("adding", partition.adding).known("removing", partition.removing);
  out.known("offline", unshown_offline_replicas(snapshot, partition));
  out.known("sizeBytes", partition.size_bytes).known("copyBytes", partition.copy_bytes);
  out.resources(&Resource::rate_key, partition.rates);
  out.known("replicaSizeBytes", partition.replica_size_bytes);
  if (!partition.log_dirs.empty()) {
    out.key("logDirs").open('[');
    for (const std::string& dir : partition.log_dirs)
      dir.empty() ? out.raw("null") : out.value(dir);
    out.close(']');
  }
  out.close('}');
}

void write_topic(Writer& out, const Snapshot& snapshot, const Topic& topic) {
  out.open('{').field("name", topic.name).known("minIsr", topic.min_isr);
  out.known("uncleanElection", topic.unclean_election);
  out.known("requestsPerSec", topic.requests_per_sec);
  out.known("placementConstraints", topic.constrained).known("observers", topic.observers);
  out.lines("partitions", topic.partitions, [&](Writer& line, const Partition& partition) {
    write_partition(line, snapshot, partition);
  });
  out.close('}');
}

}  // namespace

Snapshot parse_snapshot(const std::string& json, std::string_view source) {
  std::optional<Snapshot> snapshot = read_in_pieces(json);
  if (!snapshot) {
    json::read_document(json, source,
                        [&](Value& root) { read_snapshot(root, snapshot.emplace()); });
  }
  try {
    normalize(*snapshot);
    split_stored_volumes(*snapshot);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", source, error.what()));
  }
  return std::move(*snapshot);
}

std::string to_json(const Snapshot& snapshot) {
  constexpr std::size_t kUsualPartitionBytes = 128;
  std::size_t partitions = 0;
  for (const Topic& topic : snapshot.topics) partitions += topic.partitions.size();

  Writer out;
  out.reserve(partitions * kUsualPartitionBytes);
  out.open('{').field("version", kVersion).known("cluster", snapshot.cluster);
  out.known("takenAtMs", snapshot.taken_at_ms);
  if (snapshot.cpu) json::write(out.line().key("cpu"), *snapshot.cpu);
  out.line().lines("brokers", snapshot.brokers, write_broker);
  out.line().lines("topics", snapshot.topics,
                   [&](Writer& line, const Topic& topic) { write_topic(line, snapshot, topic); });
  return out.close('}').finish();
}

}  // namespace weir::balancer
