#pragma once

#include <string>

#include "connectors/kafka/protocol/requests.h"

// The requests to a transaction coordinator, and the readers of their replies.
namespace weir::kafka::wire {

// It aborts what an earlier producer of this id left open, and fences that producer. The reply is
// for read_producer_id().
[[nodiscard]] Request init_transactions(std::string id, Millis transaction_timeout);

[[nodiscard]] Request add_to_transaction(std::string id, ProducerSequence producer,
                                         TopicPartition partition);
[[nodiscard]] Status read_added_to_transaction(Reader& in);

enum class TransactionEnd { kAbort, kCommit };
[[nodiscard]] Request end_transaction(std::string id, ProducerSequence producer,
                                      TransactionEnd end);
[[nodiscard]] Status read_ended_transaction(Reader& in);

}  // namespace weir::kafka::wire
