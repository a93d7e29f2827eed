#pragma once

#include "connectors/kafka/failover/failover_state.h"

// What a failback sets up. It reads no clock and calls nothing.
namespace weir::kafka {

// The datastream that copies the same topics the other way, between these brokers. Its group is new
// for each promotion, so it shares no maps with an earlier one of its name.
[[nodiscard]] Datastream reverse_of(const StreamDefinition& forward,
                                    const std::vector<std::string>& source_brokers,
                                    const std::vector<std::string>& destination_brokers,
                                    std::int64_t promoted_ms);

// The same records from the other side, as far as the forward source still has them: before
// `source_end`, and less the runs that end before `source_start`.
[[nodiscard]] SharedHistory inverted(const SharedHistory& history, std::int64_t source_start,
                                     std::int64_t source_end);

}  // namespace weir::kafka
