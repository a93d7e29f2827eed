#pragma once

#include <vector>

#include "connectors/kafka/client/handles.h"
#include "framework/api/record.h"

namespace weir::kafka {

// A view of a fetched message, without its headers.
[[nodiscard]] Record view_of(const rd_kafka_message_t& message, std::string_view topic);

// Appends views of the message's headers, and returns how many it has.
std::size_t append_headers(const rd_kafka_message_t& message, std::vector<Header>& headers);

// Queues a copy of the record for `topic`. Its delivery report carries `opaque`.
[[nodiscard]] rd_kafka_resp_err_t produce(rd_kafka_t* producer, rd_kafka_topic_t* topic,
                                          const Record& record, void* opaque);

}  // namespace weir::kafka
