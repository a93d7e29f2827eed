#pragma once

#include "connectors/kafka/rdkafka/handles.h"
#include "weir/record.h"

namespace weir::kafka {

// Queues a copy of the record for `topic`.
[[nodiscard]] rd_kafka_resp_err_t produce(rd_kafka_t* producer, rd_kafka_topic_t* topic,
                                          const Record& record);

}  // namespace weir::kafka
