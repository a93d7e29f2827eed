#include "connectors/kafka/protocol/requests.h"

#include <openssl/evp.h>

#include <algorithm>

#include "connectors/kafka/protocol/fields.h"

namespace weir::kafka::wire {
namespace {

// Name, key, oldest, newest, flexible from. Brokers take zstd from Produce 7 on, and give it from
// Fetch 10 on.
constexpr Api kProduce{"Produce", 0, 5, 9, 9};
constexpr Api kFetch{"Fetch", 1, 4, 13, 12};
constexpr Api kListOffsetsByTime{"ListOffsets", 2, 2, 3, 6, 7};
constexpr Api kInitProducerId{"InitProducerId", 22, 0, 2, 2};
constexpr Api kOffsetForLeaderEpoch{"OffsetForLeaderEpoch", 23, 3, 4, 4};

constexpr std::int16_t kFetchWithSessions = 7;
constexpr std::int16_t kFetchById = 13;
constexpr std::int32_t kNoReplica = -1;

// Neighbours of one topic share an entry, and the order stays.
template <typename Item>
std::vector<std::span<const Item>> runs_of_topics(const std::vector<Item>& items) {
  std::vector<std::span<const Item>> runs;
  for (std::size_t from = 0, to = 0; from < items.size(); from = to) {
    while (to < items.size() && items[to].partition.topic == items[from].partition.topic) ++to;
    runs.emplace_back(&items[from], to - from);
  }
  return runs;
}

template <typename Item, typename WriteTopic, typename WriteItem>
void write_by_topic(Writer& out, const std::vector<Item>& items, WriteTopic write_topic,
                    WriteItem write_item) {
  out.structs(runs_of_topics(items), [&](std::span<const Item> group) {
    write_topic(group.front());
    out.structs(group, [&](const Item& item) {
      out.int32(item.partition.index);
      write_item(item);
    });
  });
}

void write_topic_id(Writer& out, std::string id) {
  std::ranges::replace(id, '-', '+');
  std::ranges::replace(id, '_', '/');
  id.resize(24, '=');
  std::string bytes(18, '\0');
  EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                  reinterpret_cast<const unsigned char*>(id.data()), static_cast<int>(id.size()));
  out.raw(std::string_view(bytes).substr(0, kUuidBytes));
}

Millis read_throttle(Reader& in) { return Millis{std::max(0, in.int32())}; }

std::optional<Divergence> read_divergence(std::string_view bytes) {
  if (bytes.size() < 12) throw MalformedReply("it ends in the middle of a field");
  FieldReader in(bytes);
  const Divergence divergence{in.fixed<std::int32_t>(), in.fixed<std::int64_t>()};
  return divergence.end_offset < 0 ? std::nullopt : std::optional(divergence);
}

FetchedPartition read_fetched(Reader& in, const std::string& topic) {
  FetchedPartition found{.partition = {topic, in.int32()}, .status = read_code(in)};
  found.high_watermark = in.int64();
  found.last_stable = in.int64();
  if (found.last_stable < 0) found.last_stable = found.high_watermark;
  if (in.version() >= 5) found.log_start = in.int64();
  in.structs([&] { found.aborted.push_back({in.int64(), in.int64()}); });
  if (in.version() >= 11) found.preferred_replica = in.int32();
  found.log = in.bytes();
  in.end_struct([&](std::uint32_t tag, std::string_view bytes) {
    if (tag == 0) found.divergence = read_divergence(bytes);
  });
  return found;
}

Result<std::int64_t> read_outcome(Reader& in) {
  Result<std::int64_t> result{read_code(in), in.int64()};
  in.take(2 * sizeof(std::int64_t));  // The time and the log's start.
  if (in.version() < 8) return result;
  std::string of_record;
  in.structs([&] {
    in.int32();
    of_record = in.string();
  });
  result.status.message = in.string();
  if (!of_record.empty()) result.status.message = std::move(of_record);
  return result;
}

// At most, so that no batch is copied again as the request grows.
std::size_t copied_bytes(const std::vector<PartitionProduceData>& batches) {
  constexpr std::size_t kFieldBytes = 24;
  std::size_t bytes = kFieldBytes;
  for (const PartitionProduceData& each : batches) {
    bytes += kFieldBytes + each.partition.topic.size() + each.header.size();
    if (each.records->size() <= Writer::kCheaperToCopy) bytes += each.records->size();
  }
  return bytes;
}

}  // namespace

Request fetch(std::vector<FetchPartition> partitions, FetchLimits limits, SessionStep session) {
  Api api = kFetch;
  if (session.by_name ||
      std::ranges::any_of(partitions, &std::string::empty, &FetchPartition::topic_id)) {
    api.newest = kFetchById - 1;
  }
  return {api, [partitions = std::move(partitions), limits = std::move(limits),
                session = std::move(session)](Writer& out) {
            out.int32(kNoReplica);
            out.int32(static_cast<std::int32_t>(limits.wait.count()));
            out.int32(limits.min_bytes);
            out.int32(limits.max_bytes);
            out.boolean(limits.committed_only);
            if (out.version() >= kFetchWithSessions) {
              out.int32(session.id);
              out.int32(session.epoch);
            }
            const auto write_topic = [&](const FetchPartition& each) {
              if (out.version() < kFetchById) return out.string(each.partition.topic);
              write_topic_id(out, each.topic_id);
            };
            write_by_topic(out, partitions, write_topic, [&](const FetchPartition& each) {
              if (out.version() >= kFetchWithEpochs) out.int32(each.leader_epoch);
              out.int64(each.offset);
              if (out.version() >= 12) out.int32(each.last_epoch);
              if (out.version() >= 5) out.int64(-1);  // A follower's log start.
              out.int32(limits.partition_bytes);
            });
            if (out.version() < kFetchWithSessions) return;
            out.structs(runs_of_topics(session.forgotten), [&](const auto& run) {
              write_topic(run.front());
              out.array_size(run.size());
              for (const FetchPartition& each : run) out.int32(each.partition.index);
            });
            if (out.version() >= 11) out.string(limits.rack);
          }};
}

FetchReply read_fetch(Reader& in) {
  FetchReply reply{.throttle = read_throttle(in), .by_id = in.version() >= kFetchById};
  if (in.version() >= kFetchWithSessions) {
    reply.status = read_code(in);
    reply.session_id = in.int32();
  }
  in.structs([&] {
    const std::string topic = reply.by_id ? read_topic_id(in) : in.string();
    for (std::size_t left = in.array_size(); left > 0; --left) {
      reply.partitions.push_back(read_fetched(in, topic));
    }
  });
  return reply;
}

Request find_offsets(std::map<TopicPartition, std::int64_t> times, bool committed_only) {
  struct Query {
    TopicPartition partition;
    std::int64_t time;
  };
  std::vector<Query> partitions;
  while (!times.empty()) {
    auto entry = times.extract(times.begin());
    partitions.push_back({std::move(entry.key()), entry.mapped()});
  }
  return {kListOffsetsByTime, [partitions = std::move(partitions), committed_only](Writer& out) {
            out.int32(kNoReplica);
            out.boolean(committed_only);
            write_by_topic(
                out, partitions, [&](const Query& each) { out.string(each.partition.topic); },
                [&](const Query& each) {
                  if (out.version() >= 4) out.int32(-1);  // Of any leader epoch.
                  out.int64(each.time);
                });
          }};
}

FoundOffsets read_found_offsets(Reader& in) {
  FoundOffsets found{read_throttle(in)};
  in.structs([&] {
    const std::string topic = in.string();
    in.structs([&] {
      Result<std::int64_t>& result = found.offsets[{topic, in.int32()}];
      result.status = read_code(in);
      in.int64();  // The timestamp.
      result.value = in.int64();
      if (in.version() >= 4) in.int32();  // The leader epoch.
    });
  });
  return found;
}

Request produce(std::vector<PartitionProduceData> batches, Millis timeout,
                std::string transactional_id) {
  return {kProduce,
          [batches = std::move(batches), timeout, id = std::move(transactional_id)](Writer& out) {
            out.reserve(copied_bytes(batches));
            id.empty() ? out.null_string() : out.string(id);
            out.int16(-1);  // All in-sync replicas.
            write_timeout(out, timeout);
            write_by_topic(
                out, batches,
                [&](const PartitionProduceData& each) { out.string(each.partition.topic); },
                [&](const PartitionProduceData& each) {
                  out.array_size(each.header.size() + each.records->size());
                  out.raw(each.header);
                  out.borrow(each.records->view());
                });
          }};
}

ProduceReply read_produce(Reader& in) {
  ProduceReply reply;
  in.structs([&] {
    const std::string topic = in.string();
    in.structs([&] {
      const TopicPartition partition{topic, in.int32()};
      reply.outcomes[partition] = read_outcome(in);
    });
  });
  reply.throttle = read_throttle(in);
  return reply;
}

Request find_epoch_ends(std::vector<EpochQuery> queries) {
  return {kOffsetForLeaderEpoch, [queries = std::move(queries)](Writer& out) {
            out.int32(kNoReplica);
            write_by_topic(
                out, queries, [&](const EpochQuery& each) { out.string(each.partition.topic); },
                [&](const EpochQuery& each) {
                  out.int32(each.leader_epoch);
                  out.int32(each.epoch);
                });
          }};
}

EpochEndOffsets read_epoch_ends(Reader& in) {
  EpochEndOffsets found{read_throttle(in)};
  in.structs([&] {
    const std::string topic = in.string();
    in.structs([&] {
      const Status status = read_code(in);
      const std::int32_t index = in.int32();
      found.ends[{topic, index}] = {status, {in.int32(), in.int64()}};
    });
  });
  return found;
}

Request new_producer_id() {
  return {kInitProducerId, [](Writer& out) {
            out.null_string();  // No transaction, so no timeout for one.
            out.int32(std::numeric_limits<std::int32_t>::max());
          }};
}

Result<ProducerSequence> read_producer_id(Reader& in) {
  skip_throttle_time(in);
  return {read_code(in), {.producer_id = in.int64(), .epoch = in.int16()}};
}

}  // namespace weir::kafka::wire
