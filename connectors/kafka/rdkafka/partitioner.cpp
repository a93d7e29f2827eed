#include "connectors/kafka/rdkafka/partitioner.h"

#include <librdkafka/rdkafka.h>

namespace weir::kafka {

// librdkafka's hashes, which look at the key alone.
Partitioner partitioner_named(const std::string& name) {
  const bool crc = name.starts_with("consistent");
  const auto hash = crc                         ? rd_kafka_msg_partitioner_consistent
                    : name.starts_with("fnv1a") ? rd_kafka_msg_partitioner_fnv1a
                                                : rd_kafka_msg_partitioner_murmur2;
  return [hash, crc, always = name == "random", keyless = name.empty() || name.ends_with("random")](
             const Bytes& key, std::int32_t partitions) -> std::optional<std::int32_t> {
    if (always || (keyless && (!key || (crc && key->empty())))) return std::nullopt;
    const std::string_view bytes = key.value_or("");
    return hash(nullptr, bytes.data(), bytes.size(), partitions, nullptr, nullptr);
  };
}

}  // namespace weir::kafka
