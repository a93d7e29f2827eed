#pragma once

#include <functional>
#include <optional>
#include <stdexcept>

#include "connectors/kafka/admin/session.h"
#include "connectors/kafka/protocol/requests.h"

namespace weir::kafka {

// The log does not have an offset that was to be read.
class OffsetOutOfRange : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Reads parts of a cluster's partitions, one fetch at a time. Its calls block, and throw as an
// Admin's do. One thread at a time.
class LogFetcher {
 public:
  explicit LogFetcher(const Cluster& cluster, Millis timeout = Millis{10'000})
      : session_(cluster, timeout) {}

  void cancel() { session_.network().cancel(); }  // From any thread.

  struct BatchHeader {
    ProducerSequence producer;
    std::int64_t base_offset = 0;
    std::int64_t last_offset = 0;
  };

  // Of the batch that holds this offset, or else the next one. Nothing at the end.
  [[nodiscard]] std::optional<BatchHeader> header_at(const TopicPartition& partition,
                                                     std::int64_t offset);

  // Hands over the committed records in [from, to) while `sink` returns true. Returns the offset
  // from which to go on, which is before `to` also if a transaction is open there.
  using Sink = std::function<bool(const Record&)>;
  std::int64_t read(const TopicPartition& partition, std::int64_t from, std::int64_t to,
                    const Sink& sink);

  // The offset of the first committed record in [from, to).
  [[nodiscard]] std::optional<std::int64_t> first_record(const TopicPartition& partition,
                                                         std::int64_t from, std::int64_t to);

 private:
  // Its bytes last until the next call.
  [[nodiscard]] wire::FetchedPartition fetch(const TopicPartition& partition, std::int64_t offset,
                                             const wire::FetchLimits& limits);

  wire::Session session_;
  wire::Reply reply_;
};

}  // namespace weir::kafka
