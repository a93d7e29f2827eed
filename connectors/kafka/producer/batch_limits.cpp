#include "connectors/kafka/producer/batch_limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace weir::kafka {
namespace {

using wire::Code;

constexpr std::int64_t kKafkaDefaultLimit = 1'048'588;
constexpr int kLargestBatch = 1'000'000;

}  // namespace

BatchLimits::BatchLimits(Cluster cluster, SizeLimits limits)
    : cluster_(std::move(cluster)),
      limits_(std::move(limits)),
      batch_bytes_(
          std::min(kLargestBatch, number_setting(cluster_, {"batch.size"}, kLargestBatch))),
      request_bytes_(number_setting(cluster_, {"message.max.bytes"}, 100'000'000)) {}

std::int64_t BatchLimits::batch_bytes(const std::string& topic) const {
  const auto learnt = learnt_.find(topic);
  return std::min({learnt == learnt_.end() ? batch_bytes_ : learnt->second, request_bytes_,
                   limits_(topic).value_or(kKafkaDefaultLimit)});
}

void BatchLimits::learn(const std::string& topic, const wire::Status& status, std::size_t bytes) {
  if (status.code != Code::kMessageTooLarge && status.code != Code::kRecordListTooLarge) return;
  std::int64_t& limit = learnt_.try_emplace(topic, batch_bytes_).first->second;
  limit = std::min(limit, static_cast<std::int64_t>(bytes / 2));
}

std::string BatchLimits::describe(const RefusedBatch& batch, const wire::Status& status) const {
  const std::string& topic = batch.topic;
  const Code error = status.code;
  if (status.denied()) {
    std::string cause = missing_acl(cluster_, "Write", AclResource::kTopic, topic);
    cause.pop_back();
    return cause;
  }
  const bool over_segment = error == Code::kRecordListTooLarge;
  if (over_segment || error == Code::kMessageTooLarge) {
    std::optional<std::int64_t> limit = over_segment ? std::nullopt : limits_(topic);
    if (limit >= static_cast<std::int64_t>(batch.bytes)) limit.reset();  // It was lowered since.
    return fmt::format("the record has {} bytes, too large for topic {} at {}. Raise its {}{}",
                       batch.first_payload, topic, cluster_.address(),
                       over_segment ? "segment.bytes" : "max.message.bytes",
                       limit ? fmt::format(", which is {}", *limit) : "");
  }
  std::string cause = fmt::format("Kafka at {} answers: {}", cluster_.address(), status.text());
  if (error == Code::kInvalidTimestamp) {
    cause += ". Raise message.timestamp.after.max.ms or message.timestamp.before.max.ms of topic ";
    cause += topic;
  } else if (error == Code::kUnsupportedCompression) {
    cause += ". Set compression.type for the destination to a codec that it takes, such as gzip";
  } else if (error == Code::kInvalidRecord) {
    cause += fmt::format(
        ". If the record has no key, topic {} cannot take it while its cleanup.policy is compact",
        topic);
  }
  return cause;
}

std::string BatchLimits::describe_over_request(std::int64_t payload) const {
  return fmt::format(
      "the record has {} bytes, too large for the producer's limit of {}. Raise max.request.size "
      "for the destination",
      payload, request_bytes_);
}

std::string describe_trouble(const Cluster& cluster, std::string_view last_error,
                             std::string_view metadata_error) {
  std::string_view cause = last_error.empty() ? metadata_error : last_error;
  if (cause.ends_with('.')) cause.remove_suffix(1);
  if (!last_error.empty()) {
    return fmt::format("Kafka at {} last failed with: {}", cluster.address(), cause);
  }
  if (!cause.empty()) return std::string(cause);
  return fmt::format("check that Kafka at {} has a leader and enough in-sync replicas for it",
                     cluster.address());
}

bool rejects_producer(Code error) {
  return error == Code::kOutOfOrderSequence || error == Code::kUnknownProducerId ||
         error == Code::kInvalidProducerEpoch || error == Code::kInvalidProducerIdMapping ||
         error == Code::kProducerFenced;
}

Codec tighter(Codec one, Codec other) {
  constexpr std::array kLoosestFirst{Codec::kNone, Codec::kSnappy, Codec::kLz4, Codec::kGzip,
                                     Codec::kZstd};
  return *std::max(std::ranges::find(kLoosestFirst, one), std::ranges::find(kLoosestFirst, other));
}

}  // namespace weir::kafka
