#include "connectors/kafka/producer/transactional_writer.h"

#include <fmt/format.h>

#include <utility>

#include "connectors/kafka/admin/admin_state.h"
#include "connectors/kafka/protocol/group_requests.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

// Session::retry repeats a RetriableError, which is of no use to a writer that is fenced.
class TransactionLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace

TransactionalWriter::TransactionalWriter(const Cluster& cluster, std::string id, TopicPartition to,
                                         Codec codec, Millis timeout)
    : cluster_(cluster),
      id_(std::move(id)),
      to_(std::move(to)),
      codec_(codec),
      session_(cluster, timeout) {
  session_.retry([&] {
    // Such a cluster may still give out producer ids.
    if (wire::agree_version(wire::end_transaction("", {}, {}).api,
                            wire::offered_versions(session_)))
      return;
    throw UnsupportedRequest(
        fmt::format("Kafka at {} offers no transactions.", cluster_.address()));
  });
  const Millis limit{number_setting(cluster_, {"transaction.timeout.ms"}, 60'000)};
  try {
    ask_coordinator("start transactions", wire::init_transactions(id_, limit),
                    [&](wire::Reader& in) {
                      const auto result = wire::read_producer_id(in);
                      producer_ = result.value;
                      return result.status;
                    });
  } catch (const TransactionLost& error) {
    throw RetriableError(error.what());
  }
}

void TransactionalWriter::write(std::span<const Record> records,
                                const std::function<void()>& before_each) {
  try {
    ask_coordinator("begin a transaction", wire::add_to_transaction(id_, producer_, to_),
                    wire::read_added_to_transaction);
    try {
      for (const Record& record : records) {
        before_each();
        produce(record);
      }
    } catch (...) {
      abort();
      throw;
    }
    ask_coordinator("commit a transaction",
                    wire::end_transaction(id_, producer_, wire::TransactionEnd::kCommit),
                    wire::read_ended_transaction);
  } catch (const TransactionLost& error) {
    throw RetriableError(error.what());
  }
}

// The coordinator takes each of these requests twice as well as once.
void TransactionalWriter::ask_coordinator(const std::string& action, const wire::Request& request,
                                          const std::function<wire::Status(wire::Reader&)>& read) {
  session_.retry([&] {
    std::optional<BrokerAddress> coordinator = std::exchange(coordinator_, std::nullopt);
    if (!coordinator) {
      const auto found =
          session_.ask_any(wire::find_transaction_coordinator(id_)).read(wire::read_coordinator);
      check(found.status, action);
      coordinator = {found.value.host, found.value.port};
    }
    check(session_.ask(*coordinator, request).read(std::cref(read)), action);
    coordinator_ = std::move(coordinator);
  });
}

void TransactionalWriter::produce(const Record& record) {
  CompressedRecords batch{.codec = codec_};
  Buffer plain;
  append_record(record, record.timestamp_ms == 0 ? system_clock().epoch_ms() : record.timestamp_ms,
                batch, plain);
  const auto bytes = std::make_shared<Buffer>();
  compress(codec_, std::nullopt, plain.view(), *bytes);
  batch.bytes = bytes->view();
  const wire::PartitionProduceData data{
      to_, batch_header(batch, producer_, BatchKind::kTransactional), bytes};
  const std::string action = "write to topic " + to_.topic;
  session_.retry_at_leader(to_, [&](const BrokerAddress& leader) {
    const bool earlier = std::exchange(unanswered_, true);
    wire::ProduceReply reply =
        session_.ask(leader, wire::produce({data}, session_.time_left(), id_))
            .read(wire::read_produce);
    unanswered_ = earlier;
    const wire::Result<std::int64_t> silence{{wire::Code::kNetworkException}};
    const wire::Status& status = reply.outcomes.try_emplace(to_, silence).first->second.status;
    if (status.code == wire::Code::kDuplicateSequence) return;
    if (status.permanent() && status.code != wire::Code::kTransactionalIdDenied) {
      const BatchLimits limits(cluster_, [](std::string_view) { return std::nullopt; });
      const RefusedBatch refused{to_.topic, data.header.size() + bytes->size(),
                                 static_cast<std::int64_t>(payload_size(record))};
      throw std::runtime_error(
          fmt::format("cannot {}: {}.", action, limits.describe(refused, status)));
    }
    check(status, action);
  });
  unanswered_ = false;  // A late copy of it would be known as one.
  producer_.sequence = static_cast<std::int32_t>((producer_.sequence + 1LL) & 0x7fff'ffff);
}

// A batch that arrives after an abort would begin a transaction that the coordinator knows nothing
// of. The next writer, or the transaction's timeout, aborts under a new epoch, which shuts it out.
void TransactionalWriter::abort() noexcept {
  if (unanswered_) return;
  try {
    ask_coordinator("abort a transaction",
                    wire::end_transaction(id_, producer_, wire::TransactionEnd::kAbort),
                    wire::read_ended_transaction);
  } catch (const std::exception& error) {
    log::debug(error.what());
  }
}

void TransactionalWriter::check(const wire::Status& status, const std::string& action) const {
  if (status.code == wire::Code::kTransactionalIdDenied) {
    throw std::runtime_error(
        fmt::format("cannot {}: {}", action,
                    missing_acl(cluster_, "Write", AclResource::kTransactionalId, id_)));
  }
  if (!status.ok() && !status.retriable() && !status.permanent()) {
    throw TransactionLost(fmt::format("cannot {}: Kafka at {} answers: {}.", action,
                                      cluster_.address(), status.text()));
  }
  wire::throw_if_failed(cluster_, status, {action, "Write", AclResource::kTopic, to_.topic});
}

}  // namespace weir::kafka
