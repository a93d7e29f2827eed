#pragma once

#include <string_view>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/producer/record_accumulator.h"

namespace weir::kafka {

// All but `max_bytes`, which depends on the topic, and `place`.
[[nodiscard]] BatchRules batch_rules(const Cluster& cluster);

// Throws InputError, which names `prefix` and the key, for one that only librdkafka could honour.
void check_producer_settings(const Properties& client, std::string_view prefix);

}  // namespace weir::kafka
