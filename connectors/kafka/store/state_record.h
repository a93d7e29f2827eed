#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/persisted_map.h"

// The records of the state topic. Compaction keeps the last record of a Kafka key, which would be
// the loser of a race, so every write has a Kafka key of its own:
//
//   v1/<kind>/<number>/<nonce>/<name>
namespace weir::kafka {

enum class StateKind {
  kValue,     // The record's value is the map's.
  kDeleted,   // A delete is a revision too, so that a late writer cannot bring the name back.
  kChunk,     // A piece of a large value. `number` is its position.
  kManifest,  // Makes the chunks of its nonce visible. Its value is their checksum.
};

struct StateKey {
  StateKind kind{};
  std::int64_t number = 0;  // The revision, but for a chunk.
  std::string nonce;        // Tells one write from all others.
  std::string name;
};

struct StateRecord {
  std::string key;
  std::string value;
};

// Nothing for a key that is not of this version.
[[nodiscard]] std::optional<StateKey> parse_state_key(std::string_view key);

// Whether a key that does not parse has the form of another version's.
[[nodiscard]] bool is_versioned_key(std::string_view key);

// The length and CRC-32 of a value, as a manifest states them.
[[nodiscard]] std::string checksum(std::string_view value);

// The records of one write, in order. The last one decides it.
[[nodiscard]] std::vector<StateRecord> encode_write(std::string_view name,
                                                    std::optional<std::string_view> value,
                                                    Revision revision, std::string_view nonce,
                                                    std::size_t chunk_bytes);

}  // namespace weir::kafka
