#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "connectors/kafka/client/client.h"
#include "connectors/kafka/client/topic_partition.h"
#include "framework/api/record.h"

namespace weir::kafka {

// A run of one partition's records, or news of that partition. Valid until the next one.
struct Fetched {
  enum class Kind { kRecords, kEnd, kOutOfRange, kNotAuthorized, kFailure };

  Kind kind = Kind::kRecords;
  TopicPartition partition;
  std::span<const Record> records;
  bool broker_time = false;     // The broker set their timestamps.
  std::int64_t end_offset = 0;  // For kEnd: the last stable offset.
  std::string cause;
};

// Reads committed records, from exactly where it is told to. It belongs to no group, and offers
// only start and stop, because librdkafka's pause, resume and seek can repeat or skip records.
class Fetcher {
 public:
  static constexpr std::int64_t kEarliest = RD_KAFKA_OFFSET_BEGINNING;
  static constexpr std::int64_t kLatest = RD_KAFKA_OFFSET_END;

  // `wake` is called from another thread when there is news after next() found none.
  Fetcher(Cluster cluster, Millis metadata_interval, std::function<void()> wake);
  ~Fetcher();

  void start(const TopicPartition& partition, std::int64_t offset);
  void stop(const TopicPartition& partition);  // Drops what was fetched ahead.

  // Null if nothing has arrived.
  [[nodiscard]] const Fetched* next();

  // As of the last fetch.
  [[nodiscard]] std::optional<std::int64_t> high_watermark(const TopicPartition& partition) const;

  [[nodiscard]] Client& client() { return client_; }

 private:
  [[nodiscard]] MessageHandle take();
  void gather_run(MessageHandle first);
  [[nodiscard]] bool describe_news(const rd_kafka_message_t& message);

  std::function<void()> wake_;
  Client client_;
  std::map<std::string, TopicHandle> topics_;
  std::map<TopicPartition, rd_kafka_topic_t*> started_;
  QueueHandle queue_;
  MessageHandle ahead_;  // Taken from the queue, but part of the next run.
  std::vector<MessageHandle> messages_;
  std::vector<Record> records_;
  std::vector<Header> headers_;
  std::vector<std::size_t> header_counts_;
  Fetched fetched_;
  std::size_t taken_since_resume_ = 0;
};

}  // namespace weir::kafka
