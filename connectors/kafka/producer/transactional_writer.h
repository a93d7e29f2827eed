#pragma once

#include <functional>
#include <span>
#include <string>

#include "connectors/kafka/admin/session.h"
#include "connectors/kafka/producer/batch_limits.h"
#include "connectors/kafka/protocol/transaction_requests.h"

namespace weir::kafka {

// Writes to one partition in transactions. Its calls block, each request for `timeout` at most, and
// throw RetriableError if time or a new writer may help. One thread at a time.
class TransactionalWriter {
 public:
  // Fences every earlier writer with this id, and aborts what that one left open. Throws
  // UnsupportedRequest if the cluster has no transactions.
  TransactionalWriter(const Cluster& cluster, std::string id, TopicPartition to, Codec codec,
                      Millis timeout);

  // Readers of committed records get all of these or none. `before_each` may throw to give up.
  // After any exception the writer is spent, and a new one must take its place.
  void write(std::span<const Record> records, const std::function<void()>& before_each);

 private:
  void ask_coordinator(const std::string& action, const wire::Request& request,
                       const std::function<wire::Status(wire::Reader&)>& read);
  void produce(const Record& record);
  void abort() noexcept;
  void check(const wire::Status& status, const std::string& action) const;

  const Cluster cluster_;
  const std::string id_;
  const TopicPartition to_;
  const Codec codec_;
  wire::Session session_;
  std::optional<BrokerAddress> coordinator_;
  ProducerSequence producer_;
  bool unanswered_ = false;  // A batch may still be on its way.
};

}  // namespace weir::kafka
