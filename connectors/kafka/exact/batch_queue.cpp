#include "connectors/kafka/exact/batch_queue.h"

#include <algorithm>
#include <utility>

#include "connectors/kafka/producer/batch_limits.h"
#include "connectors/kafka/records/log_reader.h"

namespace weir::kafka {
namespace {

// Joining such batches costs less than a request for each.
constexpr std::size_t kTinyBatchBytes = 2048;

// A batch with this share of the limit goes alone.
constexpr std::int64_t kLargeFraction = 4;

std::string_view unpack(const NumberedBatch& batch, Buffer& room,
                        std::size_t limit = ReadLimits{}.expanded_bytes) {
  if (!batch.sealed) return batch.plain.view();
  const CompressedRecords& compressed = batch.compressed;
  if (compressed.codec == Codec::kNone) return compressed.bytes;
  decompress(compressed.codec, compressed.bytes, limit, room);
  return room.view();
}

void for_each_record(const NumberedBatch& batch, std::string_view plain, const auto& visit) {
  FieldReader in(plain);
  std::vector<Header> headers;
  for (std::int32_t index = 0; index < batch.compressed.count; ++index) {
    Record record;
    headers.clear();
    read_record(in, record, headers);
    record.headers = headers;
    record.timestamp_ms = wrapping_sum(batch.compressed.base_timestamp, record.timestamp_ms);
    visit(record);
  }
}

void append_to(NumberedBatch& batch, const Record& record) {
  append_record(record, record.timestamp_ms, batch.compressed, batch.plain);
}

}  // namespace

std::int64_t BatchQueue::max_bytes() const {
  if (!max_bytes_) max_bytes_ = rules_->max_bytes(topic_) - std::int64_t{kBatchHeaderBytes};
  return *max_bytes_;
}

bool BatchQueue::may_pass_on(const CompressedRecords& compressed) const {
  return compressed.codec != Codec::kNone && !rules_->level &&
         rules_->codec.value_or(compressed.codec) == compressed.codec &&
         compressed.count <= rules_->max_records && std::ssize(compressed.bytes) <= max_bytes();
}

void BatchQueue::add(const CompressedRecords& compressed, std::int64_t counted_bytes) {
  close_last();
  auto bytes = std::make_shared<Buffer>();
  bytes->append(compressed.bytes);
  NumberedBatch& batch = batches_.emplace_back(NumberedBatch{end_, counted_bytes, compressed});
  batch.compressed.bytes = bytes->view();
  batch.sealed = std::move(bytes);
  batch.passed_on = true;
  end_ = batch.end();
}

void BatchQueue::add(std::span<const Record> records, Codec codec) {
  codec = rules_->codec.value_or(codec);
  const std::int64_t most = max_bytes();
  if (!empty() && batches_.back().compressed.codec != codec) close_last();
  NumberedBatch* last = !empty() && batches_.back().open ? &batches_.back() : nullptr;
  for (const Record& record : records) {
    const std::int64_t payload = payload_size(record);
    const bool is_full =
        last != nullptr &&
        (last->compressed.count >= rules_->max_records ||
         std::cmp_greater(last->plain.size() + encoded_bound(payload, record.headers.size()),
                          most));
    if (last == nullptr || is_full) {
      const std::size_t likely_size = is_full ? last->plain.size() : 0;
      if (is_full) seal(*last);
      last = &batches_.emplace_back(NumberedBatch{end_, 0, {codec}});
      last->open = true;
      (void)last->plain.room(likely_size);
    }
    append_to(*last, record);
    last->counted_bytes += payload;
    ++end_;
  }
}

void BatchQueue::close_last() {
  if (!empty()) batches_.back().open = false;
}

void BatchQueue::seal(NumberedBatch& batch) const {
  batch.open = false;
  if (batch.sealed) return;
  Buffer plain = std::exchange(batch.plain, {});
  Buffer bytes;
  if (batch.compressed.codec == Codec::kNone && 2 * plain.size() >= plain.capacity()) {
    bytes = std::move(plain);
  } else {
    compress(batch.compressed.codec, rules_->level, plain.view(), bytes);
  }
  batch.sealed = std::make_shared<Buffer>(std::move(bytes));
  batch.compressed.bytes = batch.sealed->view();
}

// Whether that batch may be part of the next one that is sent.
bool BatchQueue::joins(std::size_t index, const Terms& terms) const {
  if (index >= batches_.size()) return false;
  const NumberedBatch& batch = batches_[index];
  const bool is_cheap = !batch.sealed || batch.size() < kTinyBatchBytes;
  const bool is_small = std::cmp_less(batch.size() * kLargeFraction, max_bytes());
  const bool same_codec = batch.compressed.codec == batches_[in_flight_].compressed.codec;
  return !batch.tried && batch.end() <= terms.limit && is_small && (is_cheap || terms.hurry) &&
         (same_codec || waiting() >= kMostKeptApart);
}

BatchQueue::Preview BatchQueue::preview(const Terms& terms) const {
  if (waiting() == 0 || batches_[in_flight_].end() > terms.limit) return {};
  std::size_t next = in_flight_ + 1;
  std::size_t bytes = kBatchHeaderBytes + batches_[in_flight_].size();
  if (joins(in_flight_, terms)) {
    constexpr std::size_t kMostCounted = 256;
    for (; next < in_flight_ + kMostCounted && std::cmp_less(bytes, max_bytes()) &&
           joins(next, terms);
         ++next) {
      bytes += batches_[next].size();
    }
  }
  return {bytes, next < batches_.size() && batches_[next].end() <= terms.limit};
}

void BatchQueue::join(const Terms& terms) {
  constexpr std::size_t kMostGrowth = 14;  // Of a record, by its new offset and timestamp.
  const NumberedBatch& first = batches_[in_flight_];
  NumberedBatch joined{first.number, 0, {first.compressed.codec}};
  Buffer room;
  std::size_t next = in_flight_;
  for (; joins(next, terms); ++next) {
    const NumberedBatch& batch = batches_[next];
    const std::int64_t count = batch.compressed.count;
    std::string_view plain;
    try {
      plain = unpack(batch, room, max_bytes());
    } catch (const BadBatch&) {
      break;  // It is too large, or is for the broker to judge.
    }
    if (joined.compressed.count + count > rules_->max_records ||
        std::cmp_greater(joined.plain.size() + plain.size() + kMostGrowth * count, max_bytes())) {
      break;
    }
    for_each_record(batch, plain, [&](const Record& record) { append_to(joined, record); });
    joined.counted_bytes += batch.counted_bytes;
    joined.compressed.codec = tighter(joined.compressed.codec, batch.compressed.codec);
  }
  if (next < in_flight_ + 2) return;
  const auto at = batches_.begin() + static_cast<std::ptrdiff_t>(in_flight_);
  *at = std::move(joined);
  batches_.erase(at + 1, batches_.begin() + static_cast<std::ptrdiff_t>(next));
}

const NumberedBatch& BatchQueue::prepare(const Terms& terms) {
  if (joins(in_flight_, terms) && joins(in_flight_ + 1, terms)) join(terms);
  for (;;) {
    NumberedBatch& batch = batches_[in_flight_];
    seal(batch);
    if (batch.compressed.count == 1 || std::cmp_less_equal(batch.size(), max_bytes())) return batch;
    split(in_flight_, batch.compressed.count / 2);
  }
}

void BatchQueue::sent() { batches_[in_flight_++].tried = true; }

void BatchQueue::split(std::size_t index, std::int64_t count) {
  const NumberedBatch& whole = batches_[index];
  NumberedBatch head{
      whole.number, whole.counted_bytes * count / whole.compressed.count, {whole.compressed.codec}};
  NumberedBatch rest{
      whole.number + count, whole.counted_bytes - head.counted_bytes, {whole.compressed.codec}};
  Buffer room;
  for_each_record(whole, unpack(whole, room), [&](const Record& record) {
    append_to(head.compressed.count < count ? head : rest, record);
  });
  head.tried = rest.tried = whole.tried;
  batches_[index] = std::move(head);
  if (rest.compressed.count == 0) return;
  batches_.insert(batches_.begin() + static_cast<std::ptrdiff_t>(index) + 1, std::move(rest));
}

void BatchQueue::cut_before(std::int64_t number) {
  const auto holder = std::ranges::upper_bound(batches_, number, {}, &NumberedBatch::end);
  if (holder == batches_.end() || holder->number >= number) return;
  split(holder - batches_.begin(), number - holder->number);
}

std::optional<std::int64_t> BatchQueue::written_to(std::int64_t number) {
  std::size_t count = 0;
  std::int64_t bytes = 0;
  std::int64_t end = written_;
  for (; end < number && count < batches_.size() && batches_[count].tried; ++count) {
    end = batches_[count].end();
    bytes += batches_[count].counted_bytes;
  }
  if (end != number) return std::nullopt;
  batches_.erase(batches_.begin(), batches_.begin() + static_cast<std::ptrdiff_t>(count));
  in_flight_ -= std::min(in_flight_, count);
  written_ = number;
  max_bytes_.reset();
  return bytes;
}

bool BatchQueue::split_oldest() {
  max_bytes_.reset();
  const NumberedBatch& batch = oldest();
  if (batch.compressed.count == 1 && !batch.passed_on) return false;
  split(0, (batch.compressed.count + 1) / 2);
  return true;
}

std::int64_t BatchQueue::first_payload_size() const {
  Buffer room;
  std::optional<std::int64_t> size;
  for_each_record(oldest(), unpack(oldest(), room), [&](const Record& record) {
    if (!size) size = payload_size(record);
  });
  return *size;
}

}  // namespace weir::kafka
