#include "connectors/kafka/audit/kafka_cursor.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/kafka/protocol/requests.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr std::int32_t kAuditFetchBytes = 4 << 20;

}  // namespace

KafkaCursor::KafkaCursor(wire::Session& session, const Metadata& metadata, TopicPartition partition,
                         Options options)
    : session_(session), partition_(std::move(partition)), options_(std::move(options)) {
  check_topic(metadata);
}

void KafkaCursor::check_topic(const Metadata& metadata) {
  const auto topic =
      std::ranges::lower_bound(metadata.topics, partition_.topic, {}, &TopicMetadata::name);
  if (topic == metadata.topics.end() || topic->name != partition_.topic ||
      ids_differ(topic->id, topic_id_) || partition_.index >= std::ssize(topic->partitions)) {
    throw std::runtime_error(fmt::format("topic {} was deleted on {} during the audit.",
                                         partition_.topic, session_.cluster().address()));
  }
  topic_id_ = topic->id;
}

void KafkaCursor::ask_leader(const std::function<void(const BrokerAddress&)>& ask) {
  session_.retry_at_leader(partition_, ask, std::bind_front(&KafkaCursor::check_topic, this));
}

void KafkaCursor::check(const wire::Status& status) {
  wire::throw_if_failed(
      session_.cluster(), status,
      {"read " + partition_.name(), "Read", AclResource::kTopic, partition_.topic});
}

std::int64_t KafkaCursor::offset_at(std::int64_t time) {
  wire::Result<std::int64_t> found;
  ask_leader([&](const BrokerAddress& leader) {
    auto reply = session_.ask(leader, wire::find_offsets({{partition_, time}}))
                     .read(wire::read_found_offsets);
    if (!reply.offsets.contains(partition_)) throw wire::MalformedReply("it lacks the partition");
    found = reply.offsets.at(partition_);
    check(found.status);
  });
  return found.value;
}

std::int64_t KafkaCursor::present_end() { return offset_at(wire::kLatestTime); }

void KafkaCursor::seek(std::int64_t offset) {
  if (!run_.empty() && offset >= run_.front().offset && offset <= run_.back().offset) {
    at_ = std::ranges::lower_bound(run_, offset, {}, &Fingerprint::offset) - run_.begin();
    return;
  }
  run_.clear();
  at_ = 0;
  if (offset < slice_.from || offset >= fetched_to_) {
    slice_ = {.from = offset};
    fetched_to_ = offset;
  }
  LogSlice rest = slice_;
  rest.from = offset;
  reader_.open(std::move(rest));
}

const Fingerprint* KafkaCursor::peek(std::int64_t end) {
  while (at_ == run_.size()) {
    if (const Run* run = reader_.next()) {
      take(*run);
    } else if (fetched_to_ < end) {
      fetch();
    } else {
      return nullptr;
    }
  }
  return run_[at_].offset < end ? &run_[at_] : nullptr;
}

void KafkaCursor::take(const Run& run) {
  run_.clear();
  at_ = 0;
  for (const Record& record : run.records) {
    const bool stranded = options_.is_stranded && options_.is_stranded(record.offset);
    if (!stranded && (!options_.leaves_out || !options_.leaves_out(record))) {
      run_.push_back(fingerprint_of(record, options_.rules));
    } else if (record.offset >= counted_to_) {
      ++(stranded ? stranded_ : left_out_);
      counted_to_ = record.offset + 1;
    }
  }
}

void KafkaCursor::fetch() {
  const std::int64_t from = fetched_to_;
  slice_ = {.topic = partition_.topic, .partition = partition_.index, .from = from};
  Millis throttle{};
  ask_leader([&](const BrokerAddress& leader) {
    slice_.bytes = {};
    reply_.reset();
    reply_ = std::make_unique<wire::Reply>(session_.ask(
        leader, wire::fetch({{.partition = partition_, .topic_id = topic_id_, .offset = from}},
                            {.max_bytes = kAuditFetchBytes, .partition_bytes = kAuditFetchBytes})));
    wire::FetchReply reply = reply_->read(wire::read_fetch);
    check(reply.status);
    throttle = reply.throttle;
    for (wire::FetchedPartition& found : reply.partitions) {
      if (found.status.code == wire::Code::kOffsetOutOfRange) {
        throw OffsetOutOfRange(fmt::format("{} on {} no longer has offset {}.", partition_.name(),
                                           session_.cluster().address(), from));
      }
      check(found.status);
      slice_.bytes = found.log;
      slice_.aborted = std::move(found.aborted);
    }
    std::string_view rest = slice_.bytes;
    while (const std::optional<Batch> batch = take_batch(rest)) {
      fetched_to_ = std::max(fetched_to_, batch->last_offset + 1);
    }
    if (fetched_to_ == from && throttle == Millis{0}) {
      throw RetriableError(fmt::format("Kafka at {} gives nothing for offset {} of {}.",
                                       session_.cluster().address(), from, partition_.name()));
    }
  });
  if (options_.bytes_read != nullptr) *options_.bytes_read += std::ssize(slice_.bytes);
  reader_.open(slice_);
  if (throttle > Millis{0}) session_.network().pause(throttle);
}

}  // namespace weir::kafka
