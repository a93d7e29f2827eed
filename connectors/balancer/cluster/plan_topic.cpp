#include "connectors/balancer/cluster/plan_topic.h"

#include <fmt/format.h>

#include <algorithm>

#include "weir/clock.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr Millis kPlanTopicTimeout = 10s;
constexpr Millis kBriefTimeout = 2s;
constexpr std::size_t kBrokersForTransactions = 3;  // With Kafka's default settings.
constexpr const char* kTransactionLog = "__transaction_state";

void refuse_unfit(kafka::Admin& admin, const kafka::TopicMetadata& topic) {
  if (topic.partitions.size() != 1) {
    throw InputError(fmt::format(
        "destination.connectionString: topic {} has {} partitions, and a plan topic must have one. "
        "Name a topic that does not exist, and weir creates it.",
        topic.name, topic.partitions.size()));
  }
  auto configs = admin.topic_configs({topic.name}, {"cleanup.policy"});
  if (configs[topic.name]["cleanup.policy"].value.find("compact") != std::string::npos) {
    throw InputError(fmt::format(
        "destination.connectionString: topic {} is compacted, which would keep only the last part "
        "of a plan. Set its cleanup.policy to delete, or name another topic.",
        topic.name));
  }
}

bool has_transaction_log(kafka::Admin& admin) {
  try {
    return !admin.metadata({kTransactionLog}).topics.empty();
  } catch (const RetriableError&) {
    throw;
  } catch (const std::runtime_error&) {
    return false;  // ACLs hide it.
  }
}

}  // namespace

void refuse_unfit_plan_topic(const PlanTopicAddress& address) {
  try {
    kafka::Admin admin(address.cluster, kBriefTimeout);
    for (const auto& topic : admin.metadata({address.topic}).topics) refuse_unfit(admin, topic);
  } catch (const InputError&) {
    throw;
  } catch (const std::runtime_error&) {
    // The check is repeated before each plan, where its failure shows in the stream's status.
  }
}

PlanTopic::PlanTopic(PlanTopicAddress address, const Lease* lease)
    : address_(std::move(address)), lease_(lease), admin_(address_.cluster) {}

void PlanTopic::prepare() {
  const bool expect_transactions = ensure_topic();
  if (administered_) start_transactions(expect_transactions ? kPlanTopicTimeout : kBriefTimeout);
}

PlanAssembler PlanTopic::take_over(const std::string& cluster) {
  transactions_.reset();
  open_transactions(ensure_topic());
  plans_.emplace(address_.datastream, cluster);
  reader_.emplace(address_.cluster, address_.topic, 0);
  reader_->read_to_end(kPlanTopicTimeout, [&](const Record& record) { plans_->add(record); });

  // Epochs start again with a new store, and readers would then drop the rightful writer.
  check_lease();
  epoch_ = std::max(plans_->highest_epoch(), lease_ != nullptr ? lease_->epoch() : 0);
  return *plans_;
}

bool PlanTopic::has_overtaken(const PlanLog& log) {
  const auto add = [&](const Record& record) { plans_->add(record); };
  const auto overtaken = [&] {
    return log.overtaken_by(*plans_) || plans_->highest_epoch() > epoch_;
  };
  reader_->poll(Millis{0}, add);
  if (!overtaken()) return false;
  reader_->read_to_end(kPlanTopicTimeout, add);  // It may be in the middle of one of our own plans.
  return overtaken();
}

// Plans shrink about tenfold, and every client reads gzip.
void PlanTopic::write(const std::vector<std::string>& parts) {
  open_transactions(ensure_topic());
  const std::string epoch = std::to_string(epoch_);
  const Header header{kEpochHeader, epoch};
  std::vector<Record> records;
  for (const std::string& part : parts) {
    records.push_back({.topic = address_.topic,
                       .partition = 0,
                       .key = address_.datastream,
                       .value = part,
                       .headers = {&header, 1}});
  }
  if (!transactions_) return write_without_transaction(records);
  try {
    transactions_->write(records, [&] { check_lease(); });
  } catch (const std::exception&) {
    transactions_.reset();
    throw;
  }
  wait_until_readable(parts.back());
}

void PlanTopic::write_without_transaction(const std::vector<Record>& records) {
  if (!producer_) producer_.emplace(address_.cluster, Properties{{"compression.type", "gzip"}});
  for (const Record& record : records) {
    check_lease();
    producer_->send(record);
    producer_->flush(kPlanTopicTimeout);
  }
}

// Kafka answers a commit before it has written the markers that show the records to readers.
void PlanTopic::wait_until_readable(const std::string& part) {
  const Instant deadline = system_clock().now() + kPlanTopicTimeout;
  for (bool readable = false; !readable;) {
    if (system_clock().now() >= deadline) {
      throw RetriableError("the plan is committed, but not yet readable in topic " +
                           address_.topic);
    }
    reader_->poll(100ms, [&](const Record& record) {
      plans_->add(record);
      readable = readable || record.value == part;
    });
  }
}

// Returns whether the cluster looks able to run transactions.
bool PlanTopic::ensure_topic() {
  if (!administered_) return false;
  try {
    const kafka::Metadata metadata = admin_.metadata({address_.topic});
    if (metadata.topics.empty()) {
      const Millis retention = std::chrono::days{30};
      const bool created =
          admin_.create_topic({.name = address_.topic,
                               .configs = {{"cleanup.policy", "delete"},
                                           {"retention.ms", std::to_string(retention.count())}}},
                              {{"retention.ms", kafka::Leeway::kOptional}});
      if (!created) throw RetriableError("topic " + address_.topic + " is being created");
    } else {
      refuse_unfit(admin_, metadata.topics.front());
    }
    return metadata.brokers.size() >= kBrokersForTransactions || has_transaction_log(admin_);
  } catch (const kafka::UnsupportedRequest&) {
    administered_ = false;  // As on librdkafka's built-in broker, whose topics are made for it.
    return false;
  }
}

void PlanTopic::open_transactions(bool expected) {
  if (transactions_) return;
  if (!expected) {
    without_transactions_ = "the cluster has no transaction log, which by default needs 3 brokers";
    return;
  }
  // A writer that lost the lease must not fence its successor, nor go on if it just has.
  check_lease();
  start_transactions(kPlanTopicTimeout);
  check_lease();
}

void PlanTopic::start_transactions(Millis timeout) {
  try {
    transactions_.emplace(address_.cluster, address_.transactional_id,
                          kafka::TopicPartition{address_.topic, 0}, kafka::Codec::kGzip, timeout);
    without_transactions_ = "";
  } catch (const std::runtime_error& error) {
    without_transactions_ = error.what();
  }
}

void PlanTopic::check_lease() const {
  if (lease_ != nullptr && !lease_->held()) {
    throw RetriableError("this host does not hold the datastream's lease, and publishes nothing");
  }
}

}  // namespace weir::balancer
