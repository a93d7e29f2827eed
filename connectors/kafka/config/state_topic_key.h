#pragma once

#include "weir/settings.h"

namespace weir::kafka {

// The store's setting, which mirrors and commands also read.
inline constexpr Key kStateTopicKey{.name = "persisted.data.kafka.topic.name",
                                    .fallback = "__weir_state",
                                    .help = "The compacted topic that holds the state."};

}  // namespace weir::kafka
