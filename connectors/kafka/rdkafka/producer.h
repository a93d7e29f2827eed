#pragma once

#include <memory>

#include "connectors/kafka/config/cluster.h"
#include "weir/record.h"
#include "weir/units.h"

namespace weir::kafka {

// Writes a batch of records and learns whether all of them arrived: for metrics, plans and events.
// Idempotent, with acks=all and Java's partitioner. One thread at a time. It recovers from fatal
// client errors by itself, so after an exception the next batch may succeed.
class Producer {
 public:
  // `overrides` are librdkafka settings. A `transactional.id` there allows transactions.
  explicit Producer(const Cluster& cluster, const Properties& overrides = {});
  ~Producer();

  // Copies the record and queues it, waiting while the queue is full. A failure shows in flush().
  void send(const Record& record);

  // Returns once every record since the last flush is acknowledged. Otherwise it drops what is
  // unsent and throws, RetriableError if time may heal the cause; some records may have arrived.
  void flush(Millis timeout);

  // `init_transactions` fences earlier producers of the same id. A commit flushes. Any failure
  // aborts the transaction, and `init_transactions` must then be called again.
  [[nodiscard]] bool transactions_ready() const;
  void init_transactions(Millis timeout);
  void begin_transaction();
  void commit_transaction(Millis timeout);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::kafka
