#include "connectors/kafka/producer/record_accumulator.h"

#include <algorithm>
#include <utility>

#include "connectors/kafka/producer/batch_limits.h"

namespace weir::kafka {
namespace {

// A source batch with this share of the limit goes alone. Smaller ones are joined while they wait,
// since a partition moves one batch in a round trip.
constexpr std::int64_t kAloneFraction = 4;

void append(ProducerBatch& batch, const Record& record, std::int64_t timestamp,
            const RecordRange& one) {
  append_record(record, timestamp, batch.compressed, batch.plain);
  if (batch.sealed) batch.sealed.reset();
  RecordRange* last = batch.ranges.empty() ? nullptr : &batch.ranges.back();
  if (last != nullptr && last->lane == one.lane && last->first + last->count == one.first) {
    ++last->count;
  } else {
    batch.ranges.push_back(one);
  }
}

std::size_t bound_of(const Record& record) {
  return encoded_bound(payload_size(record), record.headers.size());
}

}  // namespace

void RecordAccumulator::add(Lane id, std::span<const Record> records, const SourceForm& form,
                            std::int64_t now_ms) {
  const auto [entry, is_new] = lanes_.try_emplace(id);
  LaneState& lane = entry->second;
  if (is_new) lane.first = records_added_;  // Above the numbers of any earlier lane of that name.
  std::int64_t number = lane.first + std::ssize(lane.pending_records);
  if (records.empty() || number > lane.cut) return;
  records_added_ += std::ssize(records);
  const Record& first = records.front();
  bool alike = true;
  for (const Record& record : records) {
    lane.pending_records.push_back(
        {record.offset, static_cast<std::int32_t>(payload_size(record)), record.partition});
    alike &= record.partition == first.partition && record.topic.data() == first.topic.data() &&
             record.topic.size() == first.topic.size() && (record.timestamp_ms != 0 || now_ms == 0);
  }
  alike &= first.partition != kAnyPartition;

  Topic* topic = &topic_named(first.topic);
  PartitionQueue* queue = &queue_for(*topic, first);
  const Codec codec = rules_.codec.value_or(form.codec);
  if (form.compressed != nullptr && form.compressed->codec == codec && alike &&
      pass_on(*queue, *topic, *form.compressed, records, {id, number, std::ssize(records)})) {
    return;
  }
  for (const Record& record : records) {
    if (!alike && &record != &first) {
      if (record.topic != topic->name) topic = &topic_named(record.topic);
      queue = &queue_for(*topic, record);
    }
    append(room_in(*queue, *topic, bound_of(record), codec), record,
           record.timestamp_ms == 0 ? now_ms : record.timestamp_ms, {id, number++, 1});
  }
}

RecordAccumulator::Topic& RecordAccumulator::topic_named(std::string_view name) {
  auto found = topics_.find(name);
  if (found == topics_.end()) found = topics_.emplace(name, Topic{std::string(name)}).first;
  Topic& topic = found->second;
  topic.max_bytes = rules_.max_bytes(topic.name) - static_cast<std::int64_t>(kBatchHeaderBytes);
  ++topic.turn;
  return topic;
}

PartitionQueue& RecordAccumulator::queue_for(Topic& topic, const Record& record) {
  std::int32_t index = record.partition;
  if (topic.partitions == 0) {
    if (topic.queues.contains(kAnyPartition)) index = kAnyPartition;  // It must not overtake those.
  } else if (index == kAnyPartition) {
    const std::size_t any = topic.led.empty() ? topic.turn % topic.partitions
                                              : topic.led[topic.turn % topic.led.size()];
    index = rules_.place(record.key, topic.partitions).value_or(static_cast<std::int32_t>(any));
  }
  const auto [entry, is_new] = topic.queues.try_emplace(index);
  if (is_new) entry->second = {.to = {topic.name, index}, .number = queues_made_++};
  return entry->second;
}

bool RecordAccumulator::may_join(const PartitionQueue& queue, const Topic& topic, std::size_t bytes,
                                 Codec codec) const {
  const ProducerBatch& last = queue.batches.back();
  return last.open && last.compressed.count < rules_.max_records &&
         std::cmp_less_equal(last.plain.size() + bytes, topic.max_bytes) &&
         (last.compressed.codec == codec || queue.batches.size() >= kMostKeptApart);
}

ProducerBatch& RecordAccumulator::room_in(PartitionQueue& queue, const Topic& topic,
                                          std::size_t bytes, Codec codec) {
  if (queue.batches.empty()) {
    filled_.push_back(&queue);
    return queue.batches.emplace_back(ProducerBatch{.compressed = {codec}});
  }
  ProducerBatch& last = queue.batches.back();
  if (may_join(queue, topic, bytes, codec)) {
    if (last.compressed.codec != codec)
      last.compressed.codec = tighter(last.compressed.codec, codec);
    return last;
  }
  const bool was_full =
      topic.max_bytes > 0 && std::cmp_greater(2 * last.plain.size(), topic.max_bytes);
  seal(last);
  ProducerBatch& next = queue.batches.emplace_back(ProducerBatch{.compressed = {codec}});
  if (was_full) (void)next.plain.room(topic.max_bytes);  // So will this one be, most likely.
  return next;
}

bool RecordAccumulator::pass_on(PartitionQueue& queue, const Topic& topic,
                                const CompressedRecords& compressed,
                                std::span<const Record> records, const RecordRange& range) {
  if (rules_.level || compressed.count > rules_.max_records ||
      std::ssize(compressed.bytes) > topic.max_bytes || queue.to.index == kAnyPartition) {
    return false;
  }
  std::size_t plain_bytes = 0;
  for (const Record& record : records) plain_bytes += bound_of(record);
  const bool alone = std::cmp_greater_equal(plain_bytes * kAloneFraction, topic.max_bytes);
  if (queue.batches.empty()) {
    filled_.push_back(&queue);
  } else if (!alone && may_join(queue, topic, plain_bytes, compressed.codec)) {
    return false;
  } else {
    seal(queue.batches.back());
  }
  auto bytes = std::make_shared<Buffer>();
  bytes->append(compressed.bytes);
  ProducerBatch& batch = queue.batches.emplace_back();
  batch.ranges = {range};
  if (!alone) {
    // Both forms, with the same base for their timestamps, since more records may yet join it.
    (void)batch.plain.room(plain_bytes);
    for (const Record& record : records) {
      write_record(record, &record - records.data(),
                   wrapping_difference(record.timestamp_ms, compressed.base_timestamp),
                   batch.plain);
    }
  }
  batch.compressed = compressed;
  batch.compressed.bytes = bytes->view();
  batch.sealed = std::move(bytes);
  batch.open = !alone;
  batch.passed_on = true;
  return true;
}

void RecordAccumulator::seal(ProducerBatch& batch) const {
  batch.open = false;
  Buffer plain = std::exchange(batch.plain, {});
  if (batch.sealed) return;
  Buffer bytes;
  if (batch.compressed.codec == Codec::kNone && 2 * plain.size() >= plain.capacity()) {
    bytes = std::move(plain);
  } else {
    compress(batch.compressed.codec, rules_.level, plain.view(), bytes);
  }
  batch.sealed = std::make_shared<Buffer>(std::move(bytes));
  batch.compressed.bytes = batch.sealed->view();
  batch.passed_on = false;
}

const ProducerBatch& RecordAccumulator::seal_first(PartitionQueue& queue) {
  seal(queue.batches.front());
  queue.tried = true;
  return queue.batches.front();
}

void RecordAccumulator::set_partitions(const std::string& name, std::int32_t count,
                                       std::vector<std::int32_t> led) {
  if (count == 0) return;
  Topic& topic = topic_named(name);
  topic.partitions = count;
  topic.led = std::move(led);
  for (auto gone = topic.queues.lower_bound(count); gone != topic.queues.end(); ++gone) {
    recall_placed(gone->second);
  }
  const auto unplaced = topic.queues.find(kAnyPartition);
  if (unplaced == topic.queues.end()) return;
  for (const ProducerBatch& batch : std::exchange(unplaced->second.batches, {})) {
    for_live_records(
        batch, [&](Record record, const RecordRange& one, const PendingRecord& pending) {
          record.partition = pending.partition;
          append(room_in(queue_for(topic, record), topic, bound_of(record), batch.compressed.codec),
                 record, record.timestamp_ms, one);
        });
  }
}

// A topic that is made anew may have fewer partitions, and the others will never have a leader.
void RecordAccumulator::recall_placed(const PartitionQueue& queue) {
  for (const ProducerBatch& batch : queue.batches) {
    for (const RecordRange& range : batch.ranges) {
      if (live_count(range) == 0) continue;
      const LaneState& lane = lanes_.at(range.lane);
      if (lane.pending_records[range.first - lane.first].partition == kAnyPartition)
        cut_at(range, {});
    }
  }
}

// A refusal takes the end of a lane, so it takes the end of a range.
std::int64_t RecordAccumulator::live_count(const RecordRange& range) const {
  const auto lane = lanes_.find(range.lane);
  if (lane == lanes_.end() || range.first < lane->second.first) return 0;
  return std::clamp<std::int64_t>(lane->second.cut - range.first, 0, range.count);
}

void RecordAccumulator::for_live_records(const ProducerBatch& batch, const Visit& visit) const {
  Buffer expanded;
  if (!batch.open) {
    decompress(batch.compressed.codec, batch.compressed.bytes,
               std::numeric_limits<std::size_t>::max(), expanded);
  }
  FieldReader in(batch.open ? batch.plain.view() : expanded.view());
  std::vector<Header> headers;
  for (const RecordRange& range : batch.ranges) {
    const std::int64_t live = live_count(range);
    for (std::int64_t index = 0; index < range.count; ++index) {
      Record record;
      headers.clear();
      read_record(in, record, headers);
      if (index >= live) continue;
      record.headers = headers;
      record.timestamp_ms = wrapping_sum(batch.compressed.base_timestamp, record.timestamp_ms);
      const LaneState& lane = lanes_.at(range.lane);
      const std::int64_t number = range.first + index;
      visit(record, {range.lane, number, 1}, lane.pending_records[number - lane.first]);
    }
  }
}

void RecordAccumulator::rewrite(PartitionQueue& queue, std::list<ProducerBatch>::iterator batch,
                                std::int32_t max_records) {
  if (batch == queue.batches.begin() && queue.tried) bump_epoch(queue);
  const bool any_live = std::ranges::any_of(
      batch->ranges, [&](const RecordRange& range) { return live_count(range) > 0; });
  std::list<ProducerBatch> pieces;
  if (any_live) {
    for_live_records(*batch,
                     [&](const Record& record, const RecordRange& one, const PendingRecord&) {
                       if (pieces.empty() || pieces.back().compressed.count == max_records) {
                         pieces.emplace_back().compressed.codec = batch->compressed.codec;
                       }
                       append(pieces.back(), record, record.timestamp_ms, one);
                     });
  }
  for (ProducerBatch& piece : pieces) seal(piece);
  queue.batches.splice(queue.batches.erase(batch), pieces);
}

void RecordAccumulator::prune(PartitionQueue& queue) {
  for (auto next = queue.batches.begin(); next != queue.batches.end();) {
    const auto batch = next++;
    if (std::ranges::all_of(batch->ranges, [&](const RecordRange& each) {
          return live_count(each) == each.count;
        })) {
      continue;
    }
    if (batch == queue.batches.begin() && queue.in_flight_to) {
      needs_pruning_ = true;  // Its outcome comes first.
    } else {
      rewrite(queue, batch, batch->compressed.count);
    }
  }
}

const std::vector<PartitionQueue*>& RecordAccumulator::filled() {
  // One that was emptied and filled again is there twice.
  std::ranges::sort(filled_, {}, &PartitionQueue::number);
  filled_.erase(std::unique(filled_.begin(), filled_.end()), filled_.end());
  if (std::exchange(needs_pruning_, false)) {
    for (PartitionQueue* queue : filled_) prune(*queue);
  }
  std::erase_if(filled_, [](const PartitionQueue* queue) { return queue->batches.empty(); });
  return filled_;
}

void RecordAccumulator::add_receipts(const PartitionQueue& queue, std::int64_t offset,
                                     std::int32_t epoch, std::vector<Receipt>& out) const {
  for (const RecordRange& range : queue.batches.front().ranges) {
    if (const std::int64_t live = live_count(range); live > 0) {
      const LaneState& lane = lanes_.at(range.lane);
      const auto first = lane.pending_records.begin() + (range.first - lane.first);
      out.push_back({range.lane, queue.to.index, offset, live, first->offset,
                     first[live - 1].offset + 1, epoch});
    }
    offset += range.count;
  }
}

void RecordAccumulator::delivered(PartitionQueue& queue) {
  const ProducerBatch& batch = queue.batches.front();
  for (const RecordRange& range : batch.ranges) {
    const std::int64_t live = live_count(range);
    if (live == 0) continue;
    LaneState& lane = lanes_.at(range.lane);
    std::for_each_n(lane.pending_records.begin() + (range.first - lane.first), live,
                    [](PendingRecord& pending) { pending.delivered = true; });
    lane.has_progress = has_progress_ = true;
  }
  // Sequence numbers go on from 0 after the largest.
  const std::int64_t next = std::int64_t{queue.producer.sequence} + batch.compressed.count;
  queue.producer.sequence = static_cast<std::int32_t>(next & 0x7fff'ffff);
  queue.tried = false;
  queue.batches.pop_front();
}

// Under a sequence that it has seen, a broker would take other records for a repeat, and drop
// them.
void RecordAccumulator::bump_epoch(PartitionQueue& queue) {
  if (queue.producer.epoch < kLastEpoch) ++queue.producer.epoch;
  queue.producer.sequence = 0;
  queue.tried = false;
}

bool RecordAccumulator::split(PartitionQueue& queue) {
  const ProducerBatch& batch = queue.batches.front();
  if (batch.compressed.count == 1 && !batch.passed_on) return false;
  rewrite(queue, queue.batches.begin(), (batch.compressed.count + 1) / 2);
  return true;
}

void RecordAccumulator::refuse(PartitionQueue& queue, const SendFailure& failure) {
  for (const RecordRange& range : queue.batches.front().ranges) cut_at(range, failure);
}

void RecordAccumulator::cut_at(const RecordRange& range, const SendFailure& failure) {
  if (live_count(range) == 0) return;
  LaneState& lane = lanes_.at(range.lane);
  lane.cut = range.first;
  lane.failure = failure;
  lane.has_progress = has_progress_ = needs_pruning_ = true;
}

std::int64_t RecordAccumulator::first_payload_size(const PartitionQueue& queue) {
  const RecordRange& range = queue.batches.front().ranges.front();
  if (live_count(range) == 0) return 0;
  const LaneState& lane = lanes_.at(range.lane);
  return lane.pending_records[range.first - lane.first].bytes;
}

void RecordAccumulator::close(Lane lane) { needs_pruning_ |= lanes_.erase(lane) > 0; }

std::vector<LaneProgress> RecordAccumulator::progress() {
  std::vector<LaneProgress> update;
  if (!std::exchange(has_progress_, false)) return update;
  for (auto& [id, lane] : lanes_) {
    if (!std::exchange(lane.has_progress, false)) continue;
    LaneProgress& progress = update.emplace_back(LaneProgress{.lane = id});
    for (; !lane.pending_records.empty() && lane.pending_records.front().delivered;
         lane.pending_records.pop_front()) {
      ++progress.records;
      progress.bytes += lane.pending_records.front().bytes;
    }
    lane.first += progress.records;
    if (!lane.pending_records.empty())
      progress.oldest_pending = lane.pending_records.front().offset;
    // Only when all before the culprit has arrived, so that it is the one that the lane stops at.
    if (lane.first == lane.cut) progress.failure = lane.failure;
  }
  for (const LaneProgress& progress : update) {
    if (progress.failure) close(progress.lane);
  }
  return update;
}

}  // namespace weir::kafka
