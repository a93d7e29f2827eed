#include "connectors/kafka/records/log_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "connectors/kafka/records/old_formats.h"

namespace weir::kafka {
namespace {

// A run is handled while it is still in the processor's cache.
constexpr std::size_t kMaxRunRecords = 512;
constexpr std::size_t kMaxRunBytes = 256 << 10;

}  // namespace

void LogReader::open(LogSlice slice) {
  slice_ = std::move(slice);
  std::ranges::sort(slice_.aborted, std::greater{}, &AbortedTransaction::first_offset);
  aborting_.clear();
  batch_.reset();
  left_ = 0;
}

const Run* LogReader::next(const KeepsPacked& keeps_packed) {
  try {
    while (left_ > 0 || open_batch()) {
      const CompressedRecords& compressed = batch_->compressed;
      if (left_ == 0 && keeps_packed && is_whole_and_compressed() && keeps_packed(compressed)) {
        run_ = {{},
                false,
                codec_,
                compressed,
                batch_->base_offset,
                batch_->last_offset,
                compressed.max_timestamp};
        return &run_;
      }
      if (left_ == 0) {
        unread_ = FieldReader(expand(compressed));
        left_ = compressed.count;
      }
      read_run();
      if (!run_.records.empty()) return &run_;
    }
  } catch (const BadBatch& fault) {
    const std::string which = batch_ ? fmt::format("ends at offset {}", batch_->last_offset)
                                     : fmt::format("should hold offset {}", slice_.from);
    open({});
    throw BadBatch(fmt::format("the batch that {} is unreadable: {}", which, fault.what()));
  }
  open({});  // A batch that is cut off may remain, and its bytes need not.
  return nullptr;
}

bool LogReader::open_batch() {
  for (;;) {
    // Compaction may have taken a batch's last records, or all of them.
    if (batch_) slice_.from = std::max(slice_.from, batch_->last_offset + 1);
    batch_.reset();
    batch_ = take_batch(slice_.bytes);
    if (!batch_) return false;
    if (limits_.check_crcs) check_crc(*batch_);
    if (!is_committed_data(*batch_) || batch_->last_offset < slice_.from) continue;
    codec_ = codec_of(*batch_);
    if (batch_->format < 2) batch_ = modernise(*batch_, limits_.expanded_bytes, expanded_);
    if (batch_->compressed.count > 0) return true;
  }
}

bool LogReader::is_whole_and_compressed() const {
  const Batch& batch = *batch_;
  return !batch.bytes.empty() && batch.compressed.codec != Codec::kNone && !batch.broker_time &&
         batch.base_offset >= slice_.from &&
         batch.last_offset - batch.base_offset == batch.compressed.count - 1;
}

bool LogReader::is_committed_data(const Batch& batch) {
  auto& aborted = slice_.aborted;
  for (; !aborted.empty() && aborted.back().first_offset <= batch.last_offset; aborted.pop_back()) {
    aborting_.insert(aborted.back().producer_id);
  }
  if (!batch.control)
    return !batch.transactional || !aborting_.contains(batch.producer.producer_id);
  if (batch.compressed.count == 0) return false;
  Record marker;
  FieldReader in(expand(batch.compressed));
  read_record(in, marker, headers_);
  FieldReader key(marker.key.value_or(""));
  key.fixed<std::int16_t>();  // Its version.
  constexpr std::int16_t kAbort = 0;
  if (key.fixed<std::int16_t>() == kAbort) aborting_.erase(batch.producer.producer_id);
  return false;
}

std::string_view LogReader::expand(const CompressedRecords& compressed) {
  if (compressed.codec == Codec::kNone) return compressed.bytes;
  decompress(compressed.codec, compressed.bytes, limits_.expanded_bytes, expanded_);
  return expanded_.view();
}

void LogReader::read_run() {
  const Batch& batch = *batch_;
  const std::size_t unread = unread_.rest().size();
  const bool whole = !batch.bytes.empty() && left_ == batch.compressed.count &&
                     unread + sizeof(Record) * left_ <= limits_.whole_bytes;
  records_.clear();
  headers_.clear();
  header_counts_.clear();
  Record record{.topic = slice_.topic, .partition = slice_.partition};
  std::int64_t max_timestamp = std::numeric_limits<std::int64_t>::min();
  for (; left_ > 0; --left_) {
    const std::size_t read = unread - unread_.rest().size();
    if (!whole && (records_.size() == kMaxRunRecords || read >= kMaxRunBytes)) break;
    const std::size_t headers = read_record(unread_, record, headers_);
    record.offset = wrapping_sum(batch.base_offset, record.offset);
    if (record.offset > batch.last_offset) throw BadBatch("a record's offset is past its end");
    if (record.offset < slice_.from) {
      headers_.resize(headers_.size() - headers);
      continue;
    }
    slice_.from = record.offset + 1;
    record.timestamp_ms = batch.broker_time
                              ? batch.compressed.max_timestamp
                              : wrapping_sum(batch.compressed.base_timestamp, record.timestamp_ms);
    max_timestamp = std::max(max_timestamp, record.timestamp_ms);
    if (headers > 0) header_counts_.emplace_back(records_.size(), headers);
    records_.push_back(record);
  }
  if (left_ == 0 && !unread_.rest().empty()) throw BadBatch("it is longer than its records");

  // Only now do the headers stay where they are.
  std::span<const Header> rest = headers_;
  for (const auto& [index, count] : header_counts_) {
    records_[index].headers = rest.first(count);
    rest = rest.subspan(count);
  }
  run_ = {.records = records_, .broker_time = batch.broker_time, .codec = codec_};
  if (records_.empty()) return;
  run_.first_offset = records_.front().offset;
  run_.last_offset = records_.back().offset;
  run_.last_timestamp = records_.back().timestamp_ms;
  const std::int32_t count = batch.compressed.count;
  if (whole && !batch.broker_time && std::ssize(records_) == count &&
      records_.front().offset == batch.base_offset &&
      records_.back().offset == batch.base_offset + count - 1) {
    run_.compressed = batch.compressed;
    run_.compressed->max_timestamp = max_timestamp;  // Some producers leave it out.
  }
}

}  // namespace weir::kafka
