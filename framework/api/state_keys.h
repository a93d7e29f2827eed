#pragma once

#include <string>
#include <string_view>

#include "weir/datastream.h"
#include "weir/settings.h"

// Keys that both the host and the bundled connectors read.
namespace weir {

inline constexpr Key kCreatedKey{.name = "system.creation.ms",
                                 .type = KeyType::kInteger,
                                 .fallback = "0",
                                 .help = "When it was created."};

// As stored, or empty. It tells a datastream from an earlier one of the same name.
[[nodiscard]] inline std::string creation_time(const Datastream& stream) {
  const auto found = stream.metadata.find(kCreatedKey.name);
  return found == stream.metadata.end() ? "" : found->second;
}

// Where the store has a datastream's offsets. Its tasks write them, and the host deletes them.
[[nodiscard]] inline std::string positions_key(std::string_view cluster, std::string_view stream) {
  return std::string("positions/").append(cluster).append("/").append(stream);
}

// The same for its last audit.
[[nodiscard]] inline std::string audit_key(std::string_view cluster, std::string_view stream) {
  return std::string("audits/").append(cluster).append("/").append(stream);
}

}  // namespace weir
