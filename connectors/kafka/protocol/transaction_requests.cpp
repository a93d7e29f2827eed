#include "connectors/kafka/protocol/transaction_requests.h"

#include "connectors/kafka/protocol/fields.h"

namespace weir::kafka::wire {
namespace {

// Name, key, oldest, newest, flexible from. Later versions are for brokers, or give a new epoch
// with each transaction (KIP-890).
constexpr Api kAddPartitionsToTxn{"AddPartitionsToTxn", 24, 0, 3, 3};
constexpr Api kEndTxn{"EndTxn", 26, 0, 3, 3};

void write_transaction(Writer& out, const std::string& id, const ProducerSequence& producer) {
  out.string(id);
  out.int64(producer.producer_id);
  out.int16(producer.epoch);
}

}  // namespace

Request init_transactions(std::string id, Millis transaction_timeout) {
  return {new_producer_id().api, [id = std::move(id), transaction_timeout](Writer& out) {
            out.string(id);
            write_timeout(out, transaction_timeout);
          }};
}

Request add_to_transaction(std::string id, ProducerSequence producer, TopicPartition partition) {
  return {kAddPartitionsToTxn,
          [id = std::move(id), producer, partition = std::move(partition)](Writer& out) {
            write_transaction(out, id, producer);
            write_partitions(out, by_topic({partition}));
          }};
}

Status read_added_to_transaction(Reader& in) {
  skip_throttle_time(in);
  enter_only_result(in);
  in.string();  // The topic.
  enter_only_result(in);
  in.int32();  // The partition.
  return read_code(in);
}

Request end_transaction(std::string id, ProducerSequence producer, TransactionEnd end) {
  return {kEndTxn, [id = std::move(id), producer, end](Writer& out) {
            write_transaction(out, id, producer);
            out.boolean(end == TransactionEnd::kCommit);
          }};
}

Status read_ended_transaction(Reader& in) {
  skip_throttle_time(in);
  return read_code(in);
}

}  // namespace weir::kafka::wire
