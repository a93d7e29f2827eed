#pragma once

#include <functional>

#include "connectors/kafka/net/network_client.h"
#include "connectors/kafka/protocol/requests.h"

namespace weir::kafka {

// Asks all leaders at once for each partition's first offset at or after `time`, which may be
// wire::kEarliestTime or wire::kLatestTime. The offset is -1 if no record is that recent. A
// partition is left out if its leader does not answer within two seconds. `done` is called within
// a later poll() of the client.
void list_offsets(NetworkClient& client, const std::vector<TopicPartition>& partitions,
                  std::int64_t time, std::function<void(Offsets)> done);

}  // namespace weir::kafka
