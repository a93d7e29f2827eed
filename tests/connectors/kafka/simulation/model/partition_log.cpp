#include "tests/connectors/kafka/simulation/model/partition_log.h"

#include <algorithm>
#include <boost/crc.hpp>
#include <ranges>

#include "connectors/kafka/records/batch.h"
#include "tests/connectors/kafka/simulation/model/world.h"

namespace weir::kafka::simulation {

StoredBatch make_batch(std::vector<RecordId> records, Codec codec, std::int64_t time_ms) {
  Buffer plain;
  std::int32_t count = 0;
  for (const RecordId id : records) {
    const std::string value = std::to_string(id);
    write_record({.value = value}, count++, 0, plain);
  }
  Buffer body;
  compress(codec, std::nullopt, plain.view(), body);
  return {batch_header({codec, count, time_ms, time_ms, body.view()}, {}).append(body.view()),
          std::move(records)};
}

StoredBatch make_marker() {
  constexpr std::size_t kChecksumAt = 17;
  constexpr std::size_t kAttributesAt = 21;
  constexpr std::int16_t kTransactionalControl = 0x30;
  Buffer plain;
  write_record({.key = std::string_view("\0\0\0\1", 4)}, 0, 0, plain);  // A commit.
  std::string bytes = batch_header({.count = 1, .bytes = plain.view()}, {}).append(plain.view());
  put_fixed(&bytes[kAttributesAt], kTransactionalControl);
  boost::crc_optimal<32, 0x1edc'6f41, ~0U, ~0U, true, true> crc32c;
  crc32c.process_bytes(&bytes[kAttributesAt], bytes.size() - kAttributesAt);
  put_fixed(&bytes[kChecksumAt], crc32c.checksum());
  return {std::move(bytes)};
}

StoredBatch parse_batch(std::string_view bytes) {
  constexpr std::size_t kProducerAt = 43;
  StoredBatch stored{std::string(bytes)};
  wire::Reader producer(bytes.substr(kProducerAt));
  stored.producer_id = producer.int64();
  stored.producer_epoch = producer.int16();
  stored.sequence = producer.int32();

  const std::optional<Batch> batch = take_batch(bytes);
  if (!batch || !bytes.empty()) throw RuleBroken("a Produce must have one batch for a partition");
  check_crc(*batch);
  const CompressedRecords& body = batch->compressed;
  Buffer plain;
  if (body.codec != Codec::kNone) decompress(body.codec, body.bytes, 1 << 20, plain);
  FieldReader in(body.codec == Codec::kNone ? body.bytes : plain.view());
  std::vector<Header> headers;
  for (std::int32_t index = 0; index < body.count; ++index) {
    Record record;
    read_record(in, record, headers);
    if (record.offset != index) throw RuleBroken("a batch's offsets do not count up from 0");
    stored.records.push_back(std::stoul(std::string(record.value.value_or(""))));
  }
  return stored;
}

void PartitionLog::begin_epoch(std::int32_t epoch) {
  std::erase_if(epoch_starts_, [&](const auto& entry) { return entry.second >= end_; });
  epoch_starts_[epoch] = end_;
  deposed_at_.reset();
}

const StoredBatch& PartitionLog::append(StoredBatch batch) {
  wire::Writer prefix;
  prefix.int64(end_);
  prefix.raw(std::string_view(batch.bytes).substr(8, 4));  // The length.
  prefix.int32(epoch_starts_.rbegin()->first);
  batch.bytes.replace(0, 16, std::move(prefix).take());
  batch.offset = end_;
  end_ = batch.end();
  return *batches_.emplace_back(std::make_shared<StoredBatch>(std::move(batch)));
}

void PartitionLog::drop_newest(std::size_t count) {
  batches_.resize(batches_.size() - std::min(count, batches_.size()));
  end_ = batches_.empty() ? start_ : batches_.back()->end();
  producers_from_ = std::min(producers_from_, end_);
}

std::vector<RecordId> PartitionLog::drop_oldest(std::size_t count) {
  std::vector<RecordId> dropped;
  for (; count > 0 && !batches_.empty(); --count) {
    const StoredBatch& oldest = *batches_.front();
    dropped.insert(dropped.end(), oldest.records.begin(), oldest.records.end());
    start_ = oldest.end();
    batches_.erase(batches_.begin());
  }
  while (epoch_starts_.size() > 1 && std::next(epoch_starts_.begin())->second <= start_) {
    epoch_starts_.erase(epoch_starts_.begin());
  }
  epoch_starts_.begin()->second = start_;
  return dropped;
}

std::vector<RecordId> PartitionLog::compact(std::size_t from_end) {
  if (from_end + 1 >= batches_.size()) return {};
  const auto batch = batches_.end() - 1 - static_cast<std::ptrdiff_t>(from_end);
  std::vector<RecordId> removed = (*batch)->records;
  batches_.erase(batch);
  return removed;
}

PartitionLog::EpochEnd PartitionLog::end_of_epoch(std::int32_t epoch) const {
  if (epoch == epoch_starts_.rbegin()->first) return {epoch, end_};
  const auto later = epoch_starts_.upper_bound(epoch);
  if (epoch < 0 || later == epoch_starts_.end()) return {};
  return {later == epoch_starts_.begin() ? epoch : std::prev(later)->first, later->second};
}

PartitionLog::SequenceCheck PartitionLog::check_sequence(const StoredBatch& batch) const {
  constexpr int kRememberedBatches = 5;
  const StoredBatch* last = nullptr;
  int seen = 0;
  for (const auto& earlier : std::views::reverse(batches_)) {
    if (earlier->offset < producers_from_) break;
    if (earlier->producer_id != batch.producer_id) continue;
    if (last == nullptr) last = earlier.get();
    if (earlier->producer_epoch != batch.producer_epoch || ++seen > kRememberedBatches) break;
    if (earlier->sequence == batch.sequence && earlier->records.size() == batch.records.size()) {
      return {.duplicate = earlier.get()};
    }
  }
  if (last == nullptr) return {};  // An unknown producer may start anywhere.
  if (batch.producer_epoch < last->producer_epoch) return {Error::kInvalidProducerEpoch};
  const std::int64_t expected =
      batch.producer_epoch > last->producer_epoch ? 0 : last->sequence + std::ssize(last->records);
  return {batch.sequence == expected ? Error::kNone : Error::kOutOfOrderSequence};
}

std::string PartitionLog::read(std::int64_t offset, std::size_t limit, bool first_whole) const {
  std::string bytes;
  if (offset >= end_) return bytes;
  auto next = std::ranges::upper_bound(batches_, offset, {}, &StoredBatch::end);
  if (first_whole) limit = std::max(limit, (*next)->bytes.size());
  for (; next != batches_.end() && bytes.size() < limit; ++next) bytes += (*next)->bytes;
  bytes.resize(std::min(limit, bytes.size()));
  return bytes;
}

}  // namespace weir::kafka::simulation
