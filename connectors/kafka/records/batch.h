#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/records/compression.h"
#include "connectors/kafka/records/fields.h"

// Kafka's record batch, as its protocol guide describes it. What reads one throws BadBatch.
namespace weir::kafka {

inline constexpr std::size_t kBatchHeaderBytes = 61;

// A batch's records, still compressed, with all that is needed to read them or to send them.
struct CompressedRecords {
  Codec codec = Codec::kNone;
  std::int32_t count = 0;
  std::int64_t base_timestamp = 0;
  std::int64_t max_timestamp = 0;
  std::string_view bytes;
};

// The idempotent producer's id and epoch, and the batch's base sequence.
struct ProducerSequence {
  std::int64_t producer_id = -1;
  std::int16_t epoch = 0;
  std::int32_t sequence = 0;
};

// One entry of a log. In formats 0 and 1 it is a message, and only the first four are set.
struct Batch {
  std::string_view bytes;
  std::int8_t format = 2;
  std::int64_t base_offset = 0;
  std::int64_t last_offset = 0;
  std::int32_t leader_epoch = -1;
  ProducerSequence producer;
  bool broker_time = false;
  bool transactional = false;
  bool control = false;
  CompressedRecords compressed;
};

// Removes the first batch from `log`. Nothing if there is none, or the broker has cut it off.
[[nodiscard]] std::optional<Batch> take_batch(std::string_view& log);

void check_crc(const Batch& batch);

// Reads a record, whose offset and timestamp are relative to its batch. Its headers are appended to
// `headers`, and their number is returned.
std::size_t read_record(FieldReader& in, Record& record, std::vector<Header>& headers);

// Appends a record with this relative offset and timestamp.
void write_record(const Record& record, std::int64_t offset, std::int64_t timestamp, Buffer& out);

// Appends a record to a batch that is not yet compressed, and counts it in `batch`.
inline void append_record(const Record& record, std::int64_t timestamp, CompressedRecords& batch,
                          Buffer& plain) {
  if (batch.count == 0) batch.base_timestamp = batch.max_timestamp = timestamp;
  batch.max_timestamp = std::max(batch.max_timestamp, timestamp);
  write_record(record, batch.count++, wrapping_difference(timestamp, batch.base_timestamp), plain);
}

// No less than write_record() takes.
[[nodiscard]] inline std::size_t encoded_bound(std::size_t payload_bytes, std::size_t headers) {
  return payload_bytes + 36 + 10 * headers;
}

enum class BatchKind : std::uint8_t { kPlain = 0, kTransactional = 0x10 };  // As in its attributes.

// What goes before the records when they are sent. Their offsets must count up from 0.
[[nodiscard]] std::string batch_header(const CompressedRecords& compressed,
                                       const ProducerSequence& producer,
                                       BatchKind kind = BatchKind::kPlain);

}  // namespace weir::kafka
