#pragma once

#include <vector>

#include "connectors/kafka/rdkafka/handles.h"
#include "weir/record.h"

namespace weir::kafka {

// A view of a fetched message. The views of its headers replace what `headers` held.
[[nodiscard]] Record view_of(const rd_kafka_message_t& message, std::string_view topic,
                             std::vector<Header>& headers);

// Queues a copy of the record for `topic`.
[[nodiscard]] rd_kafka_resp_err_t produce(rd_kafka_t* producer, rd_kafka_topic_t* topic,
                                          const Record& record);

}  // namespace weir::kafka
