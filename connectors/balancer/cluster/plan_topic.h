#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/state/plan_log.h"
#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/consumer/partition_reader.h"
#include "connectors/kafka/producer/blocking_producer.h"
#include "connectors/kafka/producer/transactional_writer.h"
#include "weir/lease.h"

namespace weir::balancer {

struct PlanTopicAddress {
  kafka::Cluster cluster;
  std::string topic;
  std::string datastream;
  std::string transactional_id;
};

// Throws InputError if the topic exists and cannot hold plans. Passes where Kafka does not answer.
void refuse_unfit_plan_topic(const PlanTopicAddress& address);

// One datastream's end of a plan topic. One thread at a time, except for cancel().
class PlanTopic final : public PlanSink {
 public:
  // Nothing is written without the lease, if there is one.
  PlanTopic(PlanTopicAddress address, const Lease* lease);

  // Creates the topic, and has Kafka create its transaction log.
  void prepare();

  [[nodiscard]] PlanAssembler take_over(const std::string& cluster) override;
  void write(const std::vector<std::string>& parts) override;

  // Reads what has arrived since take_over(), and tells whether the log must recover from it.
  [[nodiscard]] bool has_overtaken(const PlanLog& log);

  void cancel() { admin_.cancel(); }

  // Why plans go out without transactions; empty if they use them, and none until that is known.
  [[nodiscard]] const std::optional<std::string>& without_transactions() const {
    return without_transactions_;
  }

 private:
  bool ensure_topic();
  void open_transactions(bool expected);
  void start_transactions(Millis timeout);
  void write_without_transaction(const std::vector<Record>& records);
  void wait_until_readable(const std::string& part);
  void check_lease() const;

  PlanTopicAddress address_;
  const Lease* lease_;
  kafka::Admin admin_;
  bool administered_ = true;
  std::optional<kafka::TransactionalWriter> transactions_;
  std::optional<kafka::BlockingProducer> producer_;  // Where there are no transactions.
  std::optional<kafka::PartitionReader> reader_;
  std::optional<PlanAssembler> plans_;
  std::optional<std::string> without_transactions_;
  std::int64_t epoch_ = 0;
};

}  // namespace weir::balancer
