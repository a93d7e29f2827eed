#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/admin/admin.h"

// What settings a copy needs to keep what its source keeps. It reads no clock and calls nothing.
namespace weir::kafka {

// The settings that decide what a topic keeps or takes.
[[nodiscard]] const std::vector<std::string>& deciding_settings();

// Those for a new destination topic. `spread` is how many source partitions fill each of its own.
[[nodiscard]] Properties settings_to_copy(const TopicConfig& source, double spread);

// The settings by which a destination would lose or change records, each with a value that mends
// it.
[[nodiscard]] Properties settings_to_correct(const TopicConfig& source,
                                             const Properties& destination, double spread);

// How long the topic keeps a tombstone, if it is compacted.
[[nodiscard]] std::optional<Millis> tombstone_life(const TopicConfig& source);

}  // namespace weir::kafka
