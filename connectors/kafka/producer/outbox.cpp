#include "connectors/kafka/producer/outbox.h"

#include <algorithm>
#include <array>
#include <utility>

namespace weir::kafka {
namespace {

// A source batch with this share of the limit goes alone. Smaller ones are joined while they wait,
// since a partition moves one batch in a round trip.
constexpr std::int64_t kAloneFraction = 4;

// For the same reason, batches of different codecs are joined once this many wait.
constexpr std::size_t kMostKeptApart = 32;

Codec tighter(Codec one, Codec other) {
  constexpr std::array kLoosestFirst{Codec::kNone, Codec::kSnappy, Codec::kLz4, Codec::kGzip,
                                     Codec::kZstd};
  return *std::max(std::ranges::find(kLoosestFirst, one), std::ranges::find(kLoosestFirst, other));
}

void append(OutBatch& batch, const Record& record, std::int64_t timestamp) {
  Packed& packed = batch.packed;
  if (packed.count == 0) packed.base_timestamp = packed.max_timestamp = timestamp;
  packed.max_timestamp = std::max(packed.max_timestamp, timestamp);
  write_record(record, packed.count++, wrapping_difference(timestamp, packed.base_timestamp),
               batch.plain);
}

void append(OutBatch& batch, const Record& record, std::int64_t timestamp, const Stretch& one) {
  append(batch, record, timestamp);
  if (batch.sealed) batch.sealed.reset();
  Stretch* last = batch.stretches.empty() ? nullptr : &batch.stretches.back();
  if (last != nullptr && last->lane == one.lane && last->first + last->count == one.first) {
    ++last->count;
  } else {
    batch.stretches.push_back(one);
  }
}

std::size_t bound_of(const Record& record) {
  return encoded_bound(payload_size(record), record.headers.size());
}

}  // namespace

void Outbox::add(Lane id, std::span<const Record> records, const SourceForm& form,
                 std::int64_t now_ms) {
  const auto [entry, is_new] = lanes_.try_emplace(id);
  LaneState& lane = entry->second;
  if (is_new) lane.first = tickets_issued_;  // Above the numbers of any earlier lane of that name.
  std::int64_t number = lane.first + std::ssize(lane.tickets);
  if (records.empty() || number > lane.cut) return;
  tickets_issued_ += std::ssize(records);
  const Record& first = records.front();
  bool alike = true;
  for (const Record& record : records) {
    lane.tickets.push_back(
        {record.offset, static_cast<std::int32_t>(payload_size(record)), record.partition});
    alike &= record.partition == first.partition && record.topic.data() == first.topic.data() &&
             record.topic.size() == first.topic.size() && (record.timestamp_ms != 0 || now_ms == 0);
  }
  alike &= first.partition != kAnyPartition;

  Topic* topic = &topic_named(first.topic);
  OutQueue* queue = &queue_for(*topic, first);
  const Codec codec = rules_.codec.value_or(form.codec);
  if (form.packed != nullptr && form.packed->codec == codec && alike &&
      pass_on(*queue, *topic, *form.packed, records, {id, number, std::ssize(records)})) {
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

Outbox::Topic& Outbox::topic_named(std::string_view name) {
  auto found = topics_.find(name);
  if (found == topics_.end()) found = topics_.emplace(name, Topic{std::string(name)}).first;
  Topic& topic = found->second;
  topic.max_bytes = rules_.max_bytes(topic.name) - static_cast<std::int64_t>(kBatchHeaderBytes);
  ++topic.turn;
  return topic;
}

OutQueue& Outbox::queue_for(Topic& topic, const Record& record) {
  std::int32_t index = record.partition;
  if (topic.partitions == 0) {
    if (topic.queues.contains(kAnyPartition)) index = kAnyPartition;  // It must not overtake those.
  } else if (index == kAnyPartition) {
    const std::size_t any = topic.led.empty() ? topic.turn % topic.partitions
                                              : topic.led[topic.turn % topic.led.size()];
    index = rules_.place(record.key, topic.partitions).value_or(static_cast<std::int32_t>(any));
  }
  const auto [entry, is_new] = topic.queues.try_emplace(index);
  if (is_new) entry->second.to = {topic.name, index};
  return entry->second;
}

bool Outbox::may_join(const OutQueue& queue, const Topic& topic, std::size_t bytes,
                      Codec codec) const {
  const OutBatch& last = queue.batches.back();
  return last.open && last.packed.count < rules_.max_records &&
         std::cmp_less_equal(last.plain.size() + bytes, topic.max_bytes) &&
         (last.packed.codec == codec || queue.batches.size() >= kMostKeptApart);
}

OutBatch& Outbox::room_in(OutQueue& queue, const Topic& topic, std::size_t bytes, Codec codec) {
  if (queue.batches.empty()) {
    filled_.push_back(&queue);
    return queue.batches.emplace_back(OutBatch{.packed = {codec}});
  }
  OutBatch& last = queue.batches.back();
  if (may_join(queue, topic, bytes, codec)) {
    if (last.packed.codec != codec) last.packed.codec = tighter(last.packed.codec, codec);
    return last;
  }
  const bool was_full =
      topic.max_bytes > 0 && std::cmp_greater(2 * last.plain.size(), topic.max_bytes);
  seal(last);
  OutBatch& next = queue.batches.emplace_back(OutBatch{.packed = {codec}});
  if (was_full) (void)next.plain.room(topic.max_bytes);  // So will this one be, most likely.
  return next;
}

bool Outbox::pass_on(OutQueue& queue, const Topic& topic, const Packed& packed,
                     std::span<const Record> records, const Stretch& stretch) {
  if (rules_.level || packed.count > rules_.max_records ||
      std::ssize(packed.bytes) > topic.max_bytes || queue.to.index == kAnyPartition) {
    return false;
  }
  std::size_t plain_bytes = 0;
  for (const Record& record : records) plain_bytes += bound_of(record);
  const bool alone = std::cmp_greater_equal(plain_bytes * kAloneFraction, topic.max_bytes);
  if (queue.batches.empty()) {
    filled_.push_back(&queue);
  } else if (!alone && may_join(queue, topic, plain_bytes, packed.codec)) {
    return false;
  } else {
    seal(queue.batches.back());
  }
  auto bytes = std::make_shared<Buffer>();
  bytes->append(packed.bytes);
  OutBatch& batch = queue.batches.emplace_back();
  batch.stretches = {stretch};
  if (!alone) {
    // Both forms, with the same base for their timestamps, since more records may yet join it.
    (void)batch.plain.room(plain_bytes);
    for (const Record& record : records) {
      write_record(record, &record - records.data(),
                   wrapping_difference(record.timestamp_ms, packed.base_timestamp), batch.plain);
    }
  }
  batch.packed = packed;
  batch.packed.bytes = bytes->view();
  batch.sealed = std::move(bytes);
  batch.open = !alone;
  batch.passed_on = true;
  return true;
}

void Outbox::seal(OutBatch& batch) const {
  batch.open = false;
  Buffer plain = std::exchange(batch.plain, {});
  if (batch.sealed) return;
  Buffer bytes;
  if (batch.packed.codec == Codec::kNone && 2 * plain.size() >= plain.capacity()) {
    bytes = std::move(plain);
  } else {
    compress(batch.packed.codec, rules_.level, plain.view(), bytes);
  }
  batch.sealed = std::make_shared<Buffer>(std::move(bytes));
  batch.packed.bytes = batch.sealed->view();
  batch.passed_on = false;
}

const OutBatch& Outbox::seal_first(OutQueue& queue) {
  seal(queue.batches.front());
  queue.tried = true;
  return queue.batches.front();
}

void Outbox::set_partitions(const std::string& name, std::int32_t count,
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
  for (const OutBatch& batch : std::exchange(unplaced->second.batches, {})) {
    for_live_records(batch, [&](Record record, const Stretch& one, const Ticket& ticket) {
      record.partition = ticket.partition;
      append(room_in(queue_for(topic, record), topic, bound_of(record), batch.packed.codec), record,
             record.timestamp_ms, one);
    });
  }
}

// A topic that is made anew may have fewer partitions, and the others will never have a leader.
void Outbox::recall_placed(const OutQueue& queue) {
  for (const OutBatch& batch : queue.batches) {
    for (const Stretch& stretch : batch.stretches) {
      if (live_count(stretch) == 0) continue;
      const LaneState& lane = lanes_.at(stretch.lane);
      if (lane.tickets[stretch.first - lane.first].partition == kAnyPartition) cut_at(stretch, {});
    }
  }
}

// A refusal takes the end of a lane, so it takes the end of a stretch.
std::int64_t Outbox::live_count(const Stretch& stretch) const {
  const auto lane = lanes_.find(stretch.lane);
  if (lane == lanes_.end() || stretch.first < lane->second.first) return 0;
  return std::clamp<std::int64_t>(lane->second.cut - stretch.first, 0, stretch.count);
}

void Outbox::for_live_records(const OutBatch& batch, const Visit& visit) const {
  Buffer expanded;
  if (!batch.open) {
    decompress(batch.packed.codec, batch.packed.bytes, std::numeric_limits<std::size_t>::max(),
               expanded);
  }
  FieldReader in(batch.open ? batch.plain.view() : expanded.view());
  std::vector<Header> headers;
  for (const Stretch& stretch : batch.stretches) {
    const std::int64_t live = live_count(stretch);
    for (std::int64_t index = 0; index < stretch.count; ++index) {
      Record record;
      headers.clear();
      read_record(in, record, headers);
      if (index >= live) continue;
      record.headers = headers;
      record.timestamp_ms = wrapping_sum(batch.packed.base_timestamp, record.timestamp_ms);
      const LaneState& lane = lanes_.at(stretch.lane);
      const std::int64_t number = stretch.first + index;
      visit(record, {stretch.lane, number, 1}, lane.tickets[number - lane.first]);
    }
  }
}

void Outbox::rewrite(OutQueue& queue, std::list<OutBatch>::iterator batch,
                     std::int32_t max_records) {
  if (batch == queue.batches.begin() && queue.tried) renumber(queue);
  const bool any_live = std::ranges::any_of(
      batch->stretches, [&](const Stretch& stretch) { return live_count(stretch) > 0; });
  std::list<OutBatch> pieces;
  if (any_live) {
    for_live_records(*batch, [&](const Record& record, const Stretch& one, const Ticket&) {
      if (pieces.empty() || pieces.back().packed.count == max_records) {
        pieces.emplace_back().packed.codec = batch->packed.codec;
      }
      append(pieces.back(), record, record.timestamp_ms, one);
    });
  }
  for (OutBatch& piece : pieces) seal(piece);
  queue.batches.splice(queue.batches.erase(batch), pieces);
}

void Outbox::prune(OutQueue& queue) {
  for (auto next = queue.batches.begin(); next != queue.batches.end();) {
    const auto batch = next++;
    if (std::ranges::all_of(batch->stretches,
                            [&](const Stretch& each) { return live_count(each) == each.count; })) {
      continue;
    }
    if (batch == queue.batches.begin() && queue.under_way_to) {
      has_dead_ = true;  // Its outcome comes first.
    } else {
      rewrite(queue, batch, batch->packed.count);
    }
  }
}

const std::vector<OutQueue*>& Outbox::filled() {
  // One that was emptied and filled again is there twice.
  std::ranges::sort(filled_);
  filled_.erase(std::unique(filled_.begin(), filled_.end()), filled_.end());
  if (std::exchange(has_dead_, false)) {
    for (OutQueue* queue : filled_) prune(*queue);
  }
  std::erase_if(filled_, [](const OutQueue* queue) { return queue->batches.empty(); });
  return filled_;
}

void Outbox::add_receipts(const OutQueue& queue, std::int64_t offset,
                          std::vector<Receipt>& out) const {
  for (const Stretch& stretch : queue.batches.front().stretches) {
    if (const std::int64_t live = live_count(stretch); live > 0) {
      const LaneState& lane = lanes_.at(stretch.lane);
      const auto first = lane.tickets.begin() + (stretch.first - lane.first);
      out.push_back(
          {stretch.lane, queue.to.index, offset, live, first->offset, first[live - 1].offset + 1});
    }
    offset += stretch.count;
  }
}

void Outbox::delivered(OutQueue& queue) {
  const OutBatch& batch = queue.batches.front();
  for (const Stretch& stretch : batch.stretches) {
    const std::int64_t live = live_count(stretch);
    if (live == 0) continue;
    LaneState& lane = lanes_.at(stretch.lane);
    std::for_each_n(lane.tickets.begin() + (stretch.first - lane.first), live,
                    [](Ticket& ticket) { ticket.delivered = true; });
    lane.has_news = has_news_ = true;
  }
  // Sequence numbers go on from 0 after the largest.
  const std::int64_t next = std::int64_t{queue.numbering.sequence} + batch.packed.count;
  queue.numbering.sequence = static_cast<std::int32_t>(next & 0x7fff'ffff);
  queue.tried = false;
  queue.batches.pop_front();
}

// Under a numbering that it has seen, a broker would take other records for a repeat, and drop
// them.
void Outbox::renumber(OutQueue& queue) {
  if (queue.numbering.epoch < kLastEpoch) ++queue.numbering.epoch;
  queue.numbering.sequence = 0;
  queue.tried = false;
}

bool Outbox::split(OutQueue& queue) {
  const OutBatch& batch = queue.batches.front();
  if (batch.packed.count == 1 && !batch.passed_on) return false;
  rewrite(queue, queue.batches.begin(), (batch.packed.count + 1) / 2);
  return true;
}

void Outbox::refuse(OutQueue& queue, const SendFailure& failure) {
  for (const Stretch& stretch : queue.batches.front().stretches) cut_at(stretch, failure);
}

void Outbox::cut_at(const Stretch& stretch, const SendFailure& failure) {
  if (live_count(stretch) == 0) return;
  LaneState& lane = lanes_.at(stretch.lane);
  lane.cut = stretch.first;
  lane.failure = failure;
  lane.has_news = has_news_ = has_dead_ = true;
}

std::int64_t Outbox::first_payload_size(const OutQueue& queue) {
  const Stretch& stretch = queue.batches.front().stretches.front();
  if (live_count(stretch) == 0) return 0;
  const LaneState& lane = lanes_.at(stretch.lane);
  return lane.tickets[stretch.first - lane.first].bytes;
}

void Outbox::close(Lane lane) { has_dead_ |= lanes_.erase(lane) > 0; }

std::vector<LaneProgress> Outbox::progress() {
  std::vector<LaneProgress> news;
  if (!std::exchange(has_news_, false)) return news;
  for (auto& [id, lane] : lanes_) {
    if (!std::exchange(lane.has_news, false)) continue;
    LaneProgress& progress = news.emplace_back(LaneProgress{.lane = id});
    for (; !lane.tickets.empty() && lane.tickets.front().delivered; lane.tickets.pop_front()) {
      ++progress.records;
      progress.bytes += lane.tickets.front().bytes;
    }
    lane.first += progress.records;
    if (!lane.tickets.empty()) progress.oldest_pending = lane.tickets.front().offset;
    // Only when all before the culprit has arrived, so that it is the one that the lane stops at.
    if (lane.first == lane.cut) progress.failure = lane.failure;
  }
  for (const LaneProgress& progress : news) {
    if (progress.failure) close(progress.lane);
  }
  return news;
}

}  // namespace weir::kafka
