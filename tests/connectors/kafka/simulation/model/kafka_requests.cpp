// How a KafkaCluster's brokers answer all but the requests of a group. Each reads and writes the
// newest version that weir speaks; Fetch also has the one before.

#include <algorithm>

#include "tests/connectors/kafka/simulation/model/kafka_cluster.h"

namespace weir::kafka::simulation {
namespace {

void write_ids(wire::Writer& out, const std::set<std::int32_t>& ids) {
  out.array_size(ids.size());
  for (const std::int32_t id : ids) out.int32(id);
}

// For a request whose partitions are answered one by one, at once.
void answer_each(Exchange& exchange, wire::Reader& in,
                 const std::function<void(wire::Writer&)>& answer) {
  exchange.reply([&](wire::Writer& out) {
    out.int32(0);
    const auto copy_array = [&](const auto& copy_item) {
      const std::size_t count = in.array_size();
      out.array_size(count);
      for (std::size_t done = 0; done < count; ++done) {
        in.nested(copy_item);
        out.end_struct();
      }
    };
    copy_array([&] {
      out.string(in.string());
      copy_array([&] { answer(out); });
    });
  });
}

}  // namespace

void KafkaCluster::handle(const ExchangePtr& exchange) {
  const std::string_view api = exchange->api.name;
  if (api == "Fetch") return fetch(exchange);
  if (api == "Produce") return produce(exchange);
  if (api == "Metadata") return metadata(*exchange);
  if (api == "FindCoordinator") return find_coordinator(*exchange);
  if (api == "ListOffsets") return list_offsets(*exchange);
  if (api == "OffsetForLeaderEpoch") return find_epoch_ends(*exchange);
  if (api == "InitProducerId") {
    return exchange->reply([&](wire::Writer& out) {
      out.int32(0);
      write_error(out, Error::kNone);
      out.int64(++producer_ids_);
      out.int16(0);
    });
  }
  const bool coordinates = exchange->broker == truth_.coordinator &&
                           exchange->broker == brokers_.at(exchange->broker).view.coordinator;
  const Error own = world_.now() < group_loaded_at_ ? Error::kCoordinatorLoading : Error::kNone;
  group_.handle(exchange, coordinates ? own : Error::kNotCoordinator);
}

Error KafkaCluster::leader_error(std::int32_t id, std::int32_t index, std::int32_t epoch) const {
  const std::vector<Leadership>& known = brokers_.at(id).view.partitions;
  if (index >= std::ssize(known)) return Error::kUnknownPartition;
  if (epoch >= 0 && epoch < known[index].epoch) return Error::kFencedLeaderEpoch;
  if (epoch > known[index].epoch) return Error::kUnknownLeaderEpoch;
  return known[index].leader == id ? Error::kNone : Error::kNotLeader;
}

const PartitionLog& KafkaCluster::log_at(std::int32_t id, std::int32_t index) const {
  return *brokers_.at(id).view.partitions.at(index).log;
}

void KafkaCluster::metadata(Exchange& exchange) const {
  const View& view = brokers_.at(exchange.broker).view;
  if (view.version < truth_.version) world_.count("stale metadata");
  wire::Reader in = exchange.request();
  const bool wants_none = in.take(1) == "\1";  // An empty list, as opposed to a null one.
  exchange.reply([&](wire::Writer& out) {
    out.int32(0);
    out.structs(view.live, [&](std::int32_t id) {
      out.int32(id);
      out.string(shape_.name);
      out.int32(id);
      out.null_string();
    });
    out.string(shape_.name);
    out.int32(-1);
    if (wants_none) return out.array_size(0);
    out.single([&] {
      write_error(out, Error::kNone);
      out.string(shape_.topic);
      out.raw(kTopicId);
      out.boolean(false);
      std::int32_t index = 0;
      out.structs(view.partitions, [&](const Leadership& partition) {
        write_error(out, partition.leader < 0 ? Error::kLeaderNotAvailable : Error::kNone);
        out.int32(index++);
        out.int32(partition.leader);
        out.int32(partition.epoch);
        write_ids(out, view.live);
        write_ids(out, view.live);
        write_ids(out, {});
      });
      out.int32(0);
    });
  });
}

void KafkaCluster::find_coordinator(Exchange& exchange) const {
  const std::int32_t id = brokers_.at(exchange.broker).view.coordinator;
  exchange.reply([&](wire::Writer& out) {
    out.int32(0);
    write_error(out, id < 0 ? Error::kCoordinatorNotAvailable : Error::kNone);
    out.null_string();
    out.int32(id);
    out.string(id < 0 ? "" : shape_.name);
    out.int32(id);
  });
}

void KafkaCluster::list_offsets(Exchange& exchange) const {
  constexpr std::int64_t kEarliest = -2;
  wire::Reader in = exchange.request();
  in.take(5);  // The replica and the isolation level.
  answer_each(exchange, in, [&](wire::Writer& out) {
    const std::int32_t index = in.int32();
    const bool earliest = in.int64() == kEarliest;
    const Error error = leader_error(exchange.broker, index, -1);
    out.int32(index);
    write_error(out, error);
    out.int64(-1);
    if (error != Error::kNone) return out.int64(-1);
    const PartitionLog& own = log_at(exchange.broker, index);
    out.int64(earliest ? own.start() : own.end());
  });
}

void KafkaCluster::find_epoch_ends(Exchange& exchange) const {
  wire::Reader in = exchange.request();
  in.int32();  // The replica.
  answer_each(exchange, in, [&](wire::Writer& out) {
    const std::int32_t index = in.int32();
    const Error error = leader_error(exchange.broker, index, in.int32());
    const std::int32_t epoch = in.int32();
    PartitionLog::EpochEnd end;
    if (error == Error::kNone) end = log_at(exchange.broker, index).end_of_epoch(epoch);
    world_.trace("{}: broker {} is asked for epoch {} of partition {}: {} ends at {}, error {}",
                 shape_.name, exchange.broker, epoch, index, end.epoch, end.offset,
                 static_cast<int>(error));
    write_error(out, error);
    out.int32(index);
    out.int32(end.epoch);
    out.int64(end.offset);
  });
}

void KafkaCluster::fetch(const ExchangePtr& exchange) {
  wire::Reader in = exchange->request();
  in.int32();  // The replica.
  Millis wait{in.int32()};
  if (in.int32() == 0) wait = {};  // The least bytes, which is otherwise 1.
  const auto delayed =
      std::make_shared<DelayedFetch>(DelayedFetch{exchange, static_cast<std::size_t>(in.int32())});
  in.int8();  // The isolation level.
  const FetchSessions::Step step{in.int32(), in.int32()};
  const auto check_topic = [&] {
    if (in.version() >= 13 ? in.take(wire::kUuidBytes) != kTopicId : in.string() != shape_.topic) {
      throw RuleBroken("a Fetch names another topic");
    }
  };
  in.structs([&] {
    check_topic();
    in.structs([&] {
      FetchedItem item{in.int32(), in.int32(), in.int64(), in.int32()};
      in.int64();  // A follower's log start.
      item.max_bytes = in.int32();
      delayed->items.push_back(std::move(item));
    });
  });
  std::vector<std::int32_t> forgotten;
  in.structs([&] {
    check_topic();
    std::ranges::copy(in.int32s(), std::back_inserter(forgotten));
  });
  delayed->turn = fetch_sessions_.begin(exchange->broker, step, delayed->items, forgotten);
  if (delayed->max_bytes == 1) world_.count("shared idle fetches");
  if (complete_fetch(*delayed, false)) return;
  delayed_fetches_.push_back(delayed);
  world_.after(wait, [this, weak = std::weak_ptr(delayed)] {
    const std::shared_ptr<DelayedFetch> expired = weak.lock();
    if (expired && complete_fetch(*expired, true)) delayed_fetches_.remove(expired);
  });
}

// In the order of Kafka's Partition.readRecords.
void KafkaCluster::read_item(std::int32_t id, FetchedItem& item, std::size_t room,
                             bool first) const {
  item.error = leader_error(id, item.index, item.leader_epoch);
  if (item.error != Error::kNone) return;
  const PartitionLog& own = log_at(id, item.index);
  item.end = own.high_watermark();
  item.start = own.start();
  const PartitionLog::EpochEnd end = own.end_of_epoch(item.last_epoch);
  const bool validated = item.last_epoch >= 0;
  const bool known = item.offset >= own.start() && (!validated || end.offset >= 0);
  if (known && validated && (end.epoch < item.last_epoch || end.offset < item.offset)) {
    item.divergence = end;
    world_.count("diverging epochs");
  } else if (!known || item.offset > own.end()) {
    item.error = Error::kOffsetOutOfRange;
    world_.count("offsets out of range");
  } else {
    item.bytes = own.read(item.offset, std::min(room, item.max_bytes), first);
  }
}

bool KafkaCluster::complete_fetch(DelayedFetch& fetch, bool expired) {
  Exchange& exchange = *fetch.exchange;
  std::size_t bytes = 0;
  bool ready = expired || fetch.items.empty();
  for (FetchedItem& item : fetch.items) {
    read_item(exchange.broker, item, fetch.max_bytes - std::min(bytes, fetch.max_bytes),
              bytes == 0);
    bytes += item.bytes.size();
    if (item.error == Error::kNone && !item.divergence && item.bytes.empty()) continue;
    ready = true;
    world_.trace("{}: broker {} serves partition {} at {} after epoch {}: {} bytes, error {}{}",
                 shape_.name, exchange.broker, item.index, item.offset, item.last_epoch,
                 item.bytes.size(), static_cast<int>(item.error),
                 item.divergence ? ", diverging" : "");
  }
  if (!ready) return false;
  if (fetch.max_bytes == 1 && bytes > 0) world_.count("shared idle fetches that found records");
  fetch_sessions_.end(fetch.turn, fetch.items);
  exchange.reply([&](wire::Writer& out) {
    out.int32(0);
    write_error(out, fetch.turn.error);
    out.int32(fetch.turn.id);
    if (fetch.items.empty()) return out.array_size(0);
    out.single([&] {
      out.version() >= 13 ? out.raw(kTopicId) : out.string(shape_.topic);
      out.array_size(fetch.items.size());
      for (const FetchedItem& item : fetch.items) {
        out.int32(item.index);
        write_error(out, item.error);
        for (const std::int64_t offset : {item.end, item.end, item.start}) out.int64(offset);
        out.null_array();
        out.int32(-1);
        out.bytes(item.bytes);
        if (item.divergence) {
          out.raw({"\1\0\15", 3});  // One tagged field, number 0, of 13 bytes.
          out.int32(item.divergence->epoch);
          out.int64(item.divergence->offset);
        }
        out.end_struct();
      }
    });
  });
  return true;
}

void KafkaCluster::complete_fetches() {
  delayed_fetches_.remove_if([&](const auto& each) { return complete_fetch(*each, false); });
}

void KafkaCluster::produce(const ExchangePtr& exchange) {
  wire::Reader in = exchange->request();
  in.nullable_string();
  if (in.int16() != -1) throw RuleBroken("a Produce does not wait for all in-sync replicas");
  in.int32();  // The timeout.
  std::vector<ProducedItem> items;
  in.structs([&] {
    if (in.string() != shape_.topic) throw RuleBroken("a Produce names another topic");
    in.structs([&] {
      const std::int32_t index = in.int32();
      items.push_back(write_item(exchange->broker, index, parse_batch(in.bytes())));
    });
  });
  const Duration replication = world_.time(0ms, world_.chance(10) ? 200ms : 10ms);
  world_.after(replication, [this, exchange, items] { answer_produce(*exchange, items); });
}

KafkaCluster::ProducedItem KafkaCluster::write_item(std::int32_t id, std::int32_t index,
                                                    StoredBatch batch) {
  ProducedItem item{index, leader_error(id, index, -1), -1, batch.records};
  world_.trace("{}: broker {} is sent records {}-{} for partition {}, as {}/{}/{}", shape_.name, id,
               batch.records.front(), batch.records.back(), index, batch.producer_id,
               batch.producer_epoch, batch.sequence);
  if (item.error != Error::kNone) return item;
  if (world_.chance(produce_error_percent)) return {index, Error::kNotEnoughReplicas};
  if (batch.bytes.size() > shape_.max_batch_bytes) {
    world_.count("batches too large");
    return {index, Error::kMessageTooLarge};
  }
  item.log = brokers_.at(id).view.partitions[index].log;
  const PartitionLog::SequenceCheck check = item.log->check_sequence(batch);
  if (check.error != Error::kNone) {
    world_.count("sequences refused");
    return {index, check.error};
  }
  if (check.duplicate != nullptr) {
    world_.count("batches known by their sequence");
    return {index, Error::kNone, check.duplicate->offset, check.duplicate->records, item.log};
  }
  item.offset = item.log->append(std::move(batch)).offset;
  if (item.log == truth_.partitions[index].log) {
    checker_.arrived(index, item.records);
  } else {
    world_.count("writes to a deposed leader");
  }
  if (world_.chance(produce_error_percent)) item.error = Error::kNotEnoughReplicasAfterAppend;
  return item;
}

void KafkaCluster::answer_produce(Exchange& exchange, std::vector<ProducedItem> items) {
  for (ProducedItem& item : items) {
    // No follower fetches from a deposed leader, so it can acknowledge nothing.
    if (item.error == Error::kNone && item.log != truth_.partitions[item.index].log) {
      item.error = Error::kNotLeader;
    }
    if (item.error == Error::kNone && exchange.respond) checker_.acknowledged(item.records);
    world_.trace("{}: broker {} answers for partition {}: offset {}, error {}", shape_.name,
                 exchange.broker, item.index, item.offset, static_cast<int>(item.error));
  }
  exchange.reply([&](wire::Writer& out) {
    out.single([&] {
      out.string(shape_.topic);
      out.structs(items, [&](const ProducedItem& item) {
        out.int32(item.index);
        write_error(out, item.error);
        out.int64(item.error == Error::kNone ? item.offset : -1);
        out.int64(-1);
        out.int64(0);
        out.array_size(0);
        out.null_string();
      });
    });
    out.int32(0);
  });
}

}  // namespace weir::kafka::simulation
