#include "connectors/kafka/records/old_formats.h"

namespace weir::kafka {
namespace {

constexpr std::size_t kAttributesAt = 17;

struct Message {
  Codec codec = Codec::kNone;
  bool broker_time = false;
  Record record;
};

Message read_message(const Batch& entry) {
  FieldReader in(entry.bytes.substr(kAttributesAt));
  const int attributes = in.fixed<std::int8_t>();
  Message message{.codec = static_cast<Codec>(attributes & 0x07),
                  .broker_time = entry.format == 1 && (attributes & 0x08) != 0};
  message.record.timestamp_ms = entry.format == 1 ? in.fixed<std::int64_t>() : -1;
  message.record.key = in.nullable(in.fixed<std::int32_t>());
  message.record.value = in.nullable(in.fixed<std::int32_t>());
  return message;
}

// A compressed message has a log of its own for a value.
Buffer unwrap(const Batch& entry, const Message& wrapper, std::size_t limit) {
  std::string value(wrapper.record.value.value_or(""));
  if (entry.format == 0 && wrapper.codec == Codec::kLz4) mend_lz4_header(value);
  Buffer log;
  decompress(wrapper.codec, value, limit, log);
  return log;
}

}  // namespace

Codec codec_of(const Batch& batch) {
  return batch.format == 2 ? batch.compressed.codec : read_message(batch).codec;
}

Batch modernise(const Batch& message, std::size_t limit, Buffer& out) {
  const Message outer = read_message(message);
  const Buffer inner = outer.codec == Codec::kNone ? Buffer() : unwrap(message, outer, limit);
  std::string_view log = outer.codec == Codec::kNone ? message.bytes : inner.view();
  Batch batch{.last_offset = message.last_offset,
              .broker_time = outer.broker_time,
              .compressed = {.max_timestamp = outer.record.timestamp_ms}};
  out.clear();
  std::int64_t last = 0;
  while (const std::optional<Batch> entry = take_batch(log)) {
    if (entry->format == 2) throw BadBatch("it holds a batch of a later format");
    const Message each = read_message(*entry);
    if (each.codec != Codec::kNone) throw BadBatch("it is compressed twice");
    last = entry->last_offset;
    write_record(each.record, last, each.record.timestamp_ms, out);
    ++batch.compressed.count;
  }
  if (!log.empty()) throw BadBatch("its last message is cut off");
  // Format 1 numbers its inner messages from anywhere, and the wrapper has the last one's offset.
  if (message.format == 1) batch.base_offset = message.last_offset - last;
  batch.compressed.bytes = out.view();
  return batch;
}

}  // namespace weir::kafka
