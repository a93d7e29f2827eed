#include "connectors/kafka/mirror/padding_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/kafka/protocol/requests.h"
#include "connectors/kafka/records/batch.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

std::int32_t sequence_at(std::int64_t number) {
  return static_cast<std::int32_t>(number & 0x7fff'ffff);
}

}  // namespace

std::int32_t PaddingWriter::batch_records(std::int64_t max_message_bytes) {
  constexpr std::int64_t kRecordBytes = 10;
  constexpr std::int64_t kOtherBytes = 200;
  return static_cast<std::int32_t>(
      std::clamp<std::int64_t>((max_message_bytes - kOtherBytes) / kRecordBytes, 1, 100'000));
}

std::int64_t PaddingWriter::new_producer_id() {
  wire::Result<ProducerSequence> result;
  session_.retry([&] {
    result = session_.ask_any(wire::new_producer_id()).read(wire::read_producer_id);
    session_.check(result.status, {"take a producer id", "IdempotentWrite"});
  });
  return result.value.producer_id;
}

std::optional<std::int64_t> PaddingWriter::append(const TopicPartition& partition,
                                                  std::int64_t producer_id, std::int64_t sequence,
                                                  std::int32_t count) {
  if (!records_ || count != count_) {
    Buffer raw;
    // A topic that is compacted takes no record without a key.
    for (std::int32_t index = 0; index < count; ++index) write_record({.key = ""}, index, 0, raw);
    records_ = std::make_shared<Buffer>();
    compress(Codec::kZstd, std::nullopt, raw.view(), *records_);
    count_ = count;
  }
  // The broker forgets a producer by its records' timestamps, so they must be recent.
  const std::int64_t now_ms = system_clock().epoch_ms();
  const std::string header = batch_header({Codec::kZstd, count, now_ms, now_ms, records_->view()},
                                          {producer_id, 0, sequence_at(sequence)});
  std::optional<std::int64_t> offset;
  session_.retry_at_leader(partition, [&](const BrokerAddress& leader) {
    const auto request = wire::produce({{partition, header, records_}}, session_.time_left());
    for (const auto& [name, result] :
         session_.ask(leader, request).read(wire::read_produce).outcomes) {
      const wire::Code code = result.status.code;
      if (code == wire::Code::kOutOfOrderSequence || code == wire::Code::kDuplicateSequence) return;
      wire::throw_if_failed(session_.cluster(), result.status,
                            {"pad " + name.name(), "Write", AclResource::kTopic, name.topic});
      offset = result.value;
    }
  });
  return offset;
}

bool PaddingWriter::has_only_padding(const TopicPartition& partition, std::int64_t producer_id,
                                     std::int64_t from, std::int64_t end) {
  if (end <= from || checked_[partition] == std::pair(producer_id, end)) return true;
  try {
    const std::optional<LogFetcher::BatchHeader> last = log_.header_at(partition, end - 1);
    if (!last) throw RetriableError(fmt::format("cannot read {} yet.", partition.name()));
    if (last->producer.producer_id != producer_id ||
        last->producer.sequence != sequence_at(last->base_offset - from)) {
      return false;
    }
  } catch (const OffsetOutOfRange&) {
    return true;  // They are deleted.
  }
  checked_[partition] = {producer_id, end};
  return true;
}

void PaddingWriter::delete_before(const TopicPartition& partition, std::int64_t offset) {
  session_.retry_at_leader(partition, [&](const BrokerAddress& leader) {
    const wire::Status status =
        session_.ask(leader, wire::delete_records(partition, offset, session_.time_left()))
            .read(wire::read_deleted_records);
    // The leader hears of a new cleanup.policy a moment after the controller.
    if (status.code == wire::Code::kPolicyViolation) {
      throw RetriableError(
          fmt::format("cannot delete the padding of {}, while its cleanup.policy "
                      "lacks delete.",
                      partition.name()));
    }
    wire::throw_if_failed(session_.cluster(), status,
                          {"delete the padding of " + partition.name(), "Delete",
                           AclResource::kTopic, partition.topic});
  });
}

}  // namespace weir::kafka
