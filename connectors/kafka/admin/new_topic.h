#pragma once

#include <vector>

#include "connectors/kafka/admin/refused_settings.h"
#include "connectors/kafka/admin/session.h"

namespace weir::kafka::wire {

// What the cluster took of the settings that it refused. A mirror's topics mostly have the same.
using SettingsMemory = std::map<std::pair<Properties, TopicLeeway>, SettingsChoice>;

// Asks the controller for the topic, and chooses what `topic` leaves open: the replicas for the
// whole cluster, of which `live` are up, and the settings that keep acknowledged records. It
// belongs inside Session::retry.
[[nodiscard]] Status create_durable_topic(Session& session, const NewTopic& topic,
                                          const TopicLeeway& leeway,
                                          const std::vector<BrokerMetadata>& live,
                                          SettingsMemory& memory);

}  // namespace weir::kafka::wire
