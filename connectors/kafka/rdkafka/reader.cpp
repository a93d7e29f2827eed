#include "connectors/kafka/rdkafka/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "connectors/kafka/rdkafka/client.h"
#include "connectors/kafka/rdkafka/messages.h"
#include "weir/clock.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxRecordsPerPoll = 10'000;

ClientOptions reader_options(const Properties& overrides) {
  // A query for the end offset waits behind the open fetch, so that one is kept short.
  return {.defaults = {{"fetch.wait.max.ms", "100"}, {"fetch.error.backoff.ms", "100"}},
          .fixed = overlay({{"auto.offset.reset", "earliest"},
                            {"enable.auto.commit", "false"},
                            {"enable.partition.eof", "true"},
                            {"isolation.level", "read_committed"}},
                           overrides)};
}

}  // namespace

// librdkafka's simple consumer, which needs no group and so no ACL on one.
struct PartitionReader::State {
  State(const Cluster& cluster, std::string topic_name, std::int32_t index,
        const Properties& overrides)
      : name(std::move(topic_name)),
        partition(index),
        client(RD_KAFKA_CONSUMER, cluster, reader_options(overrides)),
        topic(client.topic(name)),
        queue(rd_kafka_queue_new(client.get())) {}

  [[noreturn]] void fail(rd_kafka_resp_err_t cause) const {
    const std::string message =
        fmt::format("cannot read topic {}: {}.", name, client.explain(cause, "Read", name));
    if (!is_retriable(cause)) throw std::runtime_error(message);
    throw RetriableError(message);
  }

  // The offset to reach; 0 for a partition that holds nothing.
  [[nodiscard]] std::int64_t end_offset(Millis patience) const {
    const Instant deadline = system_clock().now() + patience;
    for (;;) {
      std::int64_t low = 0;
      std::int64_t high = 0;
      const rd_kafka_resp_err_t outcome =
          rd_kafka_query_watermark_offsets(client.get(), name.c_str(), partition, &low, &high,
                                           timeout_ms(deadline - system_clock().now()));
      if (outcome == RD_KAFKA_RESP_ERR_NO_ERROR) return low == high ? 0 : high;
      if (!is_retriable(outcome) || system_clock().now() + 100ms >= deadline) fail(outcome);
      std::this_thread::sleep_for(100ms);
    }
  }

  // As late as possible: if the leader is not yet known, librdkafka looks again only after 500 ms.
  void start() {
    if (started) return;
    if (rd_kafka_consume_start_queue(topic.get(), partition, RD_KAFKA_OFFSET_BEGINNING,
                                     queue.get()) != 0) {
      fail(rd_kafka_last_error());
    }
    started = true;
  }

  void take(const rd_kafka_message_t& message, const Sink& sink) {
    if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      position = message.offset;  // Steps over transaction markers at the end.
    } else if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      error = message.err;
      return;
    } else {
      position = message.offset + 1;
      sink(view_of(message, name, headers));
    }
    error = RD_KAFKA_RESP_ERR_NO_ERROR;
  }

  std::string name;
  std::int32_t partition;
  Client client;
  TopicHandle topic;
  QueueHandle queue;
  std::vector<Header> headers;
  bool started = false;
  std::int64_t position = 0;
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;  // Since the last record.
};

PartitionReader::PartitionReader(const Cluster& cluster, std::string topic, std::int32_t partition,
                                 const Properties& overrides)
    : state_(std::make_unique<State>(cluster, std::move(topic), partition, overrides)) {}

PartitionReader::~PartitionReader() {
  if (state_->started) rd_kafka_consume_stop(state_->topic.get(), state_->partition);
}

void PartitionReader::poll(Millis timeout, const Sink& sink) {
  state_->start();
  rd_kafka_poll(state_->client.get(), 0);
  int count = 0;
  for (; count < kMaxRecordsPerPoll; ++count) {
    const MessageHandle message(
        rd_kafka_consume_queue(state_->queue.get(), count == 0 ? timeout_ms(timeout) : 0));
    if (!message) break;
    state_->take(*message, sink);
  }
  if (count > 0) state_->client.resume_fetching();
  if (!is_retriable(state_->error)) {
    state_->fail(std::exchange(state_->error, RD_KAFKA_RESP_ERR_NO_ERROR));
  }
}

void PartitionReader::wake() { rd_kafka_queue_yield(state_->queue.get()); }

void PartitionReader::read_to_end(Millis patience, const Sink& sink) {
  State& state = *state_;
  const std::int64_t end = state.end_offset(patience);
  Instant deadline = system_clock().now() + patience;
  state.error = RD_KAFKA_RESP_ERR_NO_ERROR;
  while (state.position < end) {
    const std::int64_t before = state.position;
    poll(std::min<Millis>(patience, 200ms), sink);
    const Instant now = system_clock().now();
    if (state.position != before) deadline = now + patience;

    if (now < deadline) continue;
    state.fail(state.error == RD_KAFKA_RESP_ERR_NO_ERROR ? RD_KAFKA_RESP_ERR__TIMED_OUT
                                                         : state.error);
  }
  state.client.forget_trouble();
}

}  // namespace weir::kafka
