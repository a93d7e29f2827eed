#include "connectors/kafka/records/batch.h"

#include <fmt/format.h>
#include <isa-l/crc.h>
#include <zlib.h>

#include <bit>

namespace weir::kafka {
namespace {

constexpr std::size_t kPrefixBytes = 12;  // The offset and the length.
constexpr std::size_t kOldCheckedFrom = 16;
constexpr std::size_t kCheckedFrom = 21;
constexpr std::int64_t kMaxOffset = std::int64_t{1} << 62;

constexpr int kCodecBits = 0x07;
constexpr int kBrokerTimeBit = 0x08;
constexpr int kTransactionalBit = 0x10;
constexpr int kControlBit = 0x20;

std::uint32_t crc32c(std::string_view bytes, std::uint32_t so_far = 0) {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~so_far);
}

void read_header(FieldReader& in, Batch& batch) {
  in.fixed<std::uint32_t>();  // The checksum.
  const int attributes = in.fixed<std::int16_t>();
  batch.broker_time = (attributes & kBrokerTimeBit) != 0;
  batch.transactional = (attributes & kTransactionalBit) != 0;
  batch.control = (attributes & kControlBit) != 0;
  batch.last_offset += in.fixed<std::int32_t>();
  CompressedRecords& compressed = batch.compressed;
  compressed.codec = static_cast<Codec>(attributes & kCodecBits);
  compressed.base_timestamp = in.fixed<std::int64_t>();
  compressed.max_timestamp = in.fixed<std::int64_t>();
  batch.producer = {in.fixed<std::int64_t>(), in.fixed<std::int16_t>(), in.fixed<std::int32_t>()};
  compressed.count = in.fixed<std::int32_t>();
  compressed.bytes = in.rest();
  if (compressed.count < 0) throw BadBatch("its count of records is negative");
}

std::uint64_t zigzag(std::int64_t value) {
  return static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63);
}

std::size_t varint_size(std::int64_t value) { return (std::bit_width(zigzag(value) | 1) + 6) / 7; }

char* put_varint(char* out, std::int64_t value) {
  std::uint64_t rest = zigzag(value);
  for (; rest >= 0x80; rest >>= 7) *out++ = static_cast<char>(rest | 0x80);
  *out++ = static_cast<char>(rest);
  return out;
}

std::size_t field_size(const Bytes& bytes) {
  return bytes ? varint_size(std::ssize(*bytes)) + bytes->size() : 1;
}

char* put_field(char* out, const Bytes& bytes) {
  if (!bytes) return put_varint(out, -1);
  return std::copy_n(bytes->data(), bytes->size(), put_varint(out, std::ssize(*bytes)));
}

}  // namespace

std::optional<Batch> take_batch(std::string_view& log) {
  if (log.size() < kPrefixBytes) return std::nullopt;
  FieldReader prefix(log);
  const auto offset = prefix.fixed<std::int64_t>();
  const auto length = prefix.fixed<std::int32_t>();
  if (length > std::ssize(prefix.rest())) return std::nullopt;
  FieldReader in(prefix.take(length));
  if (offset < 0 || offset > kMaxOffset) throw BadBatch("its offset is impossible");
  Batch batch{.bytes = log.substr(0, kPrefixBytes + length)};
  batch.base_offset = batch.last_offset = offset;
  const auto epoch = in.fixed<std::int32_t>();
  batch.format = in.fixed<std::int8_t>();
  if (batch.format == 2) {
    batch.leader_epoch = epoch;
    read_header(in, batch);
  } else if (batch.format != 0 && batch.format != 1) {
    throw BadBatch(fmt::format("its format, number {}, is unknown", int{batch.format}));
  }
  log = prefix.rest();
  return batch;
}

void check_crc(const Batch& batch) {
  const std::size_t from = batch.format == 2 ? kCheckedFrom : kOldCheckedFrom;
  const std::string_view checked = batch.bytes.substr(from);
  const std::uint64_t actual =
      batch.format == 2
          ? crc32c(checked)
          : crc32_z(0, reinterpret_cast<const Bytef*>(checked.data()), checked.size());
  if (actual != FieldReader(batch.bytes.substr(from - 4)).fixed<std::uint32_t>()) {
    throw BadBatch("its checksum is wrong");
  }
}

std::size_t read_record(FieldReader& in, Record& record, std::vector<Header>& headers) {
  FieldReader body(in.take(in.varint()));
  body.take(1);  // Attributes, of which there are none.
  record.timestamp_ms = body.varint();
  record.offset = body.varint();
  record.key = body.nullable(body.varint());
  record.value = body.nullable(body.varint());
  const auto count = static_cast<std::size_t>(body.varint());
  for (std::size_t left = count; left > 0; --left) {
    const std::string_view name = body.take(body.varint());
    headers.push_back({name, body.nullable(body.varint())});
  }
  if (!body.rest().empty()) throw BadBatch("a record is longer than its fields");
  return count;
}

void write_record(const Record& record, std::int64_t offset, std::int64_t timestamp, Buffer& out) {
  std::size_t size = 1 + varint_size(timestamp) + varint_size(offset) + field_size(record.key) +
                     field_size(record.value) + varint_size(std::ssize(record.headers));
  for (const Header& header : record.headers) {
    size += field_size(header.name) + field_size(header.value);
  }
  const std::size_t total = varint_size(static_cast<std::int64_t>(size)) + size;
  char* at = put_varint(out.room(total).data(), static_cast<std::int64_t>(size));
  *at++ = 0;
  at = put_varint(put_varint(at, timestamp), offset);
  at = put_field(put_field(at, record.key), record.value);
  at = put_varint(at, std::ssize(record.headers));
  for (const Header& header : record.headers) {
    at = put_field(put_field(at, header.name), header.value);
  }
  out.grow(total);
}

std::string batch_header(const CompressedRecords& compressed, const ProducerSequence& producer,
                         BatchKind kind) {
  std::string header(kBatchHeaderBytes, '\0');
  const std::size_t length = kBatchHeaderBytes - kPrefixBytes + compressed.bytes.size();
  char* at = put_fixed(header.data(), std::int64_t{0});
  at = put_fixed(at, static_cast<std::int32_t>(length));
  at = put_fixed(at, std::int32_t{-1});  // The leader's epoch.
  char* checksum = put_fixed(at, std::int8_t{2});
  at = put_fixed(checksum + 4, static_cast<std::int16_t>(static_cast<int>(compressed.codec) |
                                                         static_cast<int>(kind)));
  at = put_fixed(at, compressed.count - 1);
  at = put_fixed(put_fixed(at, compressed.base_timestamp), compressed.max_timestamp);
  at = put_fixed(put_fixed(at, producer.producer_id), producer.epoch);
  put_fixed(put_fixed(at, producer.sequence), compressed.count);
  put_fixed(checksum,
            crc32c(compressed.bytes, crc32c(std::string_view(header).substr(kCheckedFrom))));
  return header;
}

}  // namespace weir::kafka
