#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/kafka/config/cluster.h"
#include "weir/settings.h"

namespace weir::kafka {

struct StoreSettings {
  std::string topic;
  std::int32_t partitions = 1;
  std::optional<std::int32_t> replication_factor;
  Properties topic_configs;  // What the topic must have, also where it exists already.
  Properties producer;       // Under librdkafka's names, as are the consumer's.
  Properties consumer;
  std::size_t chunk_bytes = 512 * 1024;  // Well under Kafka's default limit of 1 MiB.

  // For messages.
  std::string_view noun = "state topic";
  std::string_view after_deletion =
      "This host has the only copy, so save GET /datastream and the marks of GET "
      "/balancer/NAME/brokers before you restart it, and restore them as docs/state.md says";
};

// The `persisted.data.kafka.*` rows.
[[nodiscard]] Keys store_keys();

[[nodiscard]] StoreSettings read_store_settings(const Properties& host_settings);

// The same for a store on `cluster`. A login among them is for the host's own state alone.
[[nodiscard]] StoreSettings read_store_settings(const Properties& host_settings,
                                                const Cluster& cluster);

// Throws InputError for a bad `persisted.data.kafka.*` value. It connects to nothing.
void check_store_settings(const Properties& host_settings);

// The cluster of the connection string `location`; if that is empty, the one for the host's state.
[[nodiscard]] Cluster store_cluster(const Properties& host_settings, std::string_view location);

}  // namespace weir::kafka
