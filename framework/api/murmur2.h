#pragma once

#include <cstdint>
#include <string_view>

namespace weir {

// The hash of Kafka's Java producer.
[[nodiscard]] inline std::uint32_t murmur2(std::string_view bytes) {
  constexpr std::uint32_t kKafkaSeed = 0x9747b28c;
  constexpr std::uint32_t kMultiplier = 0x5bd1e995;
  const auto little_endian = [](std::string_view few) {
    std::uint32_t word = 0;
    for (std::size_t i = 0; i < few.size(); ++i) {
      word |= std::uint32_t{static_cast<unsigned char>(few[i])} << (8 * i);
    }
    return word;
  };
  std::uint32_t hash = kKafkaSeed ^ static_cast<std::uint32_t>(bytes.size());
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    const std::uint32_t word = little_endian({bytes.data(), 4}) * kMultiplier;
    hash = (hash * kMultiplier) ^ ((word ^ (word >> 24)) * kMultiplier);
  }
  if (!bytes.empty()) hash = (hash ^ little_endian(bytes)) * kMultiplier;
  hash = (hash ^ (hash >> 13)) * kMultiplier;
  return hash ^ (hash >> 15);
}

// The partition that it picks for a key.
[[nodiscard]] inline std::int32_t murmur2_partition(std::string_view key, std::int32_t partitions) {
  return static_cast<std::int32_t>(murmur2(key) & 0x7fffffff) % partitions;
}

}  // namespace weir
