#pragma once

#include <map>
#include <memory>

#include "connectors/kafka/admin/log_fetcher.h"
#include "connectors/kafka/records/buffer.h"

namespace weir::kafka {

// Appends empty records to a partition, and deletes them. Calls block, and throw as an Admin's do.
class PaddingWriter {
 public:
  explicit PaddingWriter(const Cluster& cluster)
      : session_(cluster, Millis{10'000}), log_(cluster) {}

  // How many records fit in a batch, even if the broker stores it uncompressed.
  [[nodiscard]] static std::int32_t batch_records(std::int64_t max_message_bytes);

  [[nodiscard]] std::int64_t new_producer_id();

  // The first record's offset, also for a repeat of one of the last batches. Nothing if that is not
  // the producer's next sequence.
  [[nodiscard]] std::optional<std::int64_t> append(const TopicPartition& partition,
                                                   std::int64_t producer_id, std::int64_t sequence,
                                                   std::int32_t count);

  // Whether the log's records from `from` to `end` are all that producer's, with its sequence 0 at
  // `from`, or are deleted. The broker takes sequences only in order, so the last batch tells.
  [[nodiscard]] bool has_only_padding(const TopicPartition& partition, std::int64_t producer_id,
                                      std::int64_t from, std::int64_t end);

  void delete_before(const TopicPartition& partition, std::int64_t offset);

  void release() { records_.reset(); }
  void cancel() {
    session_.network().cancel();
    log_.cancel();
  }

 private:
  wire::Session session_;
  LogFetcher log_;
  std::shared_ptr<Buffer> records_;  // Compressed, and the same for each batch of that count.
  std::int32_t count_ = 0;
  std::map<TopicPartition, std::pair<std::int64_t, std::int64_t>> checked_;  // Producer and end.
};

}  // namespace weir::kafka
