#pragma once

#include <functional>
#include <memory>

#include "connectors/kafka/net/cluster_client.h"
#include "connectors/kafka/net/wakeup.h"
#include "connectors/kafka/producer/batch_sender.h"

namespace weir::kafka {

// Writes records, in order within each partition, and learns whether all of them arrived. It is
// weir's own producer, for a thread that may wait. One thread at a time.
class BlockingProducer {
 public:
  // `overrides` are client settings.
  BlockingProducer(const Cluster& cluster, const Properties& overrides);

  // Copies the record, and waits while the queue is full. A failure shows in flush().
  void send(const Record& record);

  // Returns whether flush() would return at once.
  [[nodiscard]] bool await_delivery(Millis timeout);

  // Returns once every record since the last flush is acknowledged. Otherwise it drops what is
  // unsent and throws, RetriableError if time may heal the cause; some records may have arrived.
  void flush(Millis timeout);

 private:
  void take_progress();
  [[nodiscard]] bool await(Millis timeout, const std::function<bool()>& is_enough);

  const Cluster cluster_;
  const std::shared_ptr<ClusterClient> shared_;
  const std::int64_t queue_bytes_;
  Wakeup wakeup_;
  std::unique_ptr<BatchSender> sender_;
  std::int64_t unacknowledged_ = 0;
  std::int64_t unacknowledged_bytes_ = 0;
  std::int64_t gathered_bytes_ = 0;  // Since the sender last had its turn.
  std::optional<SendFailure> failure_;
  std::string topic_;  // Of the last record.
};

}  // namespace weir::kafka
