#include "connectors/kafka/producer/partitioner.h"

#include <zlib.h>

#include "framework/api/murmur2.h"

namespace weir::kafka {
namespace {

std::int32_t crc32_partition(std::string_view key, std::int32_t partitions) {
  const auto hash = crc32_z(0, reinterpret_cast<const Bytef*>(key.data()), key.size());
  return static_cast<std::int32_t>(hash % static_cast<std::uint32_t>(partitions));
}

// Sarama's, which drops the sign of the hash.
std::int32_t fnv1a_partition(std::string_view key, std::int32_t partitions) {
  std::uint32_t hash = 0x811c9dc5;
  for (const char byte : key) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x01000193;
  if (static_cast<std::int32_t>(hash) < 0) hash = 0 - hash;
  return static_cast<std::int32_t>(hash % static_cast<std::uint32_t>(partitions));
}

}  // namespace

Partitioner partitioner_named(const std::string& name) {
  const bool crc = name.starts_with("consistent");
  const auto place = crc                         ? crc32_partition
                     : name.starts_with("fnv1a") ? fnv1a_partition
                                                 : murmur2_partition;
  return
      [place, crc, always = name == "random", keyless = name.empty() || name.ends_with("random")](
          const Bytes& key, std::int32_t partitions) -> std::optional<std::int32_t> {
        if (always || (keyless && (!key || (crc && key->empty())))) return std::nullopt;
        return place(key.value_or(""), partitions);
      };
}

}  // namespace weir::kafka
