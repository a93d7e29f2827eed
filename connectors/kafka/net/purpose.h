#pragma once

#include <string>
#include <string_view>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/protocol/status.h"

namespace weir::kafka::wire {

// What a request is for, in the words of its errors.
struct Purpose {
  std::string action;          // "create topic orders"
  std::string_view operation;  // With the next two, the ACL that it needs.
  AclResource resource = AclResource::kCluster;
  std::string name;
};

// Throws unless all is well: RetriableError if time may help, and the missing ACL if denied.
void throw_if_failed(const Cluster& cluster, const Status& status, const Purpose& purpose);

// Whether a Metadata reply's error for a topic only means that there is none.
[[nodiscard]] inline bool is_absent(const Status& status) {
  return status.code == Code::kUnknownTopic || status.code == Code::kInvalidTopic;
}

// For a ConsumerGroupDescribe. It does not throw for a group or a broker of the classic protocol.
void check_consumer_group(const Cluster& cluster, const Status& status, const Purpose& purpose);

}  // namespace weir::kafka::wire
