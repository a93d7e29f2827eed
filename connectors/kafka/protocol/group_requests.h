#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "connectors/kafka/protocol/messages.h"
#include "connectors/kafka/rdkafka/group.h"

// The requests that survey a broker's consumer groups, and the readers of their replies.
namespace weir::kafka::wire {

[[nodiscard]] Request list_groups();
[[nodiscard]] Result<std::vector<std::string>> read_consumer_groups(Reader& in);

struct GroupSurvey {
  std::vector<std::string> client_ids;
  std::set<std::string> topics;  // Those that its members subscribe to; unknown in a rebalance.
};

[[nodiscard]] Request describe_groups(std::vector<std::string> groups);
[[nodiscard]] std::map<std::string, Result<GroupSurvey>> read_group_surveys(Reader& in);

[[nodiscard]] Request fetch_group_offsets(std::string group);
[[nodiscard]] Result<CommittedOffsets> read_group_offsets(Reader& in);

[[nodiscard]] Request fetch_groups_offsets(std::vector<std::string> groups);
[[nodiscard]] std::map<std::string, Result<CommittedOffsets>> read_groups_offsets(Reader& in);

}  // namespace weir::kafka::wire
