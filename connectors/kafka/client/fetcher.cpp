#include "connectors/kafka/client/fetcher.h"

#include <fmt/format.h>

#include "config/errors.h"
#include "connectors/kafka/client/messages.h"

namespace weir::kafka {
namespace {

// A run is handled while it is still in the processor's cache.
constexpr std::size_t kMaxRunRecords = 512;
constexpr std::size_t kMaxRunBytes = 256 << 10;

ClientOptions fetch_options(Millis metadata_interval) {
  // A fetched record takes about 500 bytes beside its own, so these bound the memory of a backlog.
  return {
      .defaults = {{"check.crcs", "true"},
                   {"fetch.error.backoff.ms", "200"},
                   {"fetch.max.bytes", "1048576"},
                   {"fetch.wait.max.ms", "250"},
                   {"queued.max.messages.kbytes", "8192"},
                   {"queued.min.messages", "10000"},
                   {"topic.metadata.refresh.interval.ms",
                    std::to_string(std::min<Millis>(metadata_interval, Millis{10'000}).count())}},
      .fixed = {{"auto.offset.reset", "error"},
                {"enable.auto.commit", "false"},
                {"enable.auto.offset.store", "false"},
                {"enable.partition.eof", "true"},
                {"isolation.level", "read_committed"},
                {"message.max.bytes", "1000"}}};  // Else it is a floor for fetch.max.bytes.
}

Cluster without_group(Cluster cluster) {
  std::erase_if(cluster.client,
                [](const auto& entry) { return entry.first.starts_with("group."); });
  return cluster;
}

}  // namespace

Fetcher::Fetcher(Cluster cluster, Millis metadata_interval, std::function<void()> wake)
    : wake_(std::move(wake)),
      client_(RD_KAFKA_CONSUMER, without_group(std::move(cluster)),
              fetch_options(metadata_interval)),
      queue_(rd_kafka_queue_new(client_.get())) {
  call_on_news(queue_.get(), &wake_);
}

Fetcher::~Fetcher() {
  call_on_news(queue_.get(), nullptr);
  for (const auto& [partition, topic] : started_) rd_kafka_consume_stop(topic, partition.index);
}

void Fetcher::start(const TopicPartition& partition, std::int64_t offset) {
  stop(partition);
  TopicHandle& topic = topics_[partition.topic];
  if (!topic) topic = client_.topic(partition.topic);
  if (rd_kafka_consume_start_queue(topic.get(), partition.index, offset, queue_.get()) != 0) {
    throw RetriableError(
        fmt::format("cannot read {}: {}", partition.name(),
                    client_.explain(rd_kafka_last_error(), "Read", partition.topic)));
  }
  started_[partition] = topic.get();
}

void Fetcher::stop(const TopicPartition& partition) {
  const auto found = started_.find(partition);
  if (found == started_.end()) return;
  if (ahead_ && ahead_->rkt == found->second && ahead_->partition == partition.index)
    ahead_.reset();
  rd_kafka_consume_stop(found->second, partition.index);
  started_.erase(found);
  ++taken_since_resume_;  // What it had in the queue is dropped unseen, which makes room too.
}

MessageHandle Fetcher::take() {
  if (ahead_) return std::move(ahead_);
  MessageHandle message(rd_kafka_consume_queue(queue_.get(), 0));
  if (message) ++taken_since_resume_;
  if (taken_since_resume_ >= (message ? 4096 : 1)) {
    taken_since_resume_ = 0;
    client_.resume_fetching();
  }
  return message;
}

const Fetched* Fetcher::next() {
  messages_.clear();
  while (MessageHandle message = take()) {
    if (message->rkt == nullptr) continue;
    fetched_.partition.topic = rd_kafka_topic_name(message->rkt);
    fetched_.partition.index = message->partition;
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      gather_run(std::move(message));
      return &fetched_;
    }
    if (describe_news(*message)) return &fetched_;
  }
  rd_kafka_poll(client_.get(), 0);
  return nullptr;
}

void Fetcher::gather_run(MessageHandle first) {
  records_.clear();
  headers_.clear();
  header_counts_.clear();
  const rd_kafka_topic_t* topic = first->rkt;
  rd_kafka_timestamp_type_t time_type{};
  rd_kafka_message_timestamp(first.get(), &time_type);
  fetched_.broker_time = time_type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME;
  std::size_t bytes = 0;
  for (MessageHandle message = std::move(first); message; message = take()) {
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR || message->rkt != topic ||
        message->partition != fetched_.partition.index || records_.size() == kMaxRunRecords ||
        bytes >= kMaxRunBytes) {
      ahead_ = std::move(message);
      break;
    }
    bytes += message->len;
    records_.push_back(view_of(*message, fetched_.partition.topic));
    header_counts_.push_back(append_headers(*message, headers_));
    messages_.push_back(std::move(message));
  }
  // Only now do the headers stay where they are.
  std::span<const Header> rest = headers_;
  for (std::size_t index = 0; !rest.empty(); ++index) {
    records_[index].headers = rest.first(header_counts_[index]);
    rest = rest.subspan(header_counts_[index]);
  }
  fetched_.kind = Fetched::Kind::kRecords;
  fetched_.records = records_;
}

bool Fetcher::describe_news(const rd_kafka_message_t& message) {
  fetched_.records = {};
  fetched_.end_offset = message.offset;
  if (message.err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    fetched_.cause = client_.explain(message.err, "Read", fetched_.partition.topic);
  }
  switch (message.err) {
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      fetched_.kind = Fetched::Kind::kEnd;
      return true;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
      fetched_.kind = Fetched::Kind::kOutOfRange;
      return true;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      fetched_.kind = Fetched::Kind::kNotAuthorized;
      return true;
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
      return false;  // librdkafka starts by itself once its metadata has the partition.
    default:
      fetched_.kind = Fetched::Kind::kFailure;
      return true;
  }
}

std::optional<std::int64_t> Fetcher::high_watermark(const TopicPartition& partition) const {
  std::int64_t low = -1;
  std::int64_t high = -1;
  rd_kafka_get_watermark_offsets(client_.get(), partition.topic.c_str(), partition.index, &low,
                                 &high);
  return high < 0 ? std::nullopt : std::optional(high);
}

}  // namespace weir::kafka
