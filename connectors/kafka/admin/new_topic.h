#pragma once

#include <vector>

#include "connectors/kafka/admin/session.h"

namespace weir::kafka::wire {

// Asks the controller for the topic, and chooses what `topic` leaves open: the replicas for the
// whole cluster, of which `live` are up, and the settings that keep acknowledged records. It
// belongs inside Session::retry.
[[nodiscard]] Status create_durable_topic(Session& session, const NewTopic& topic,
                                          const std::vector<BrokerMetadata>& live);

}  // namespace weir::kafka::wire
