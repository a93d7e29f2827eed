#include "connectors/kafka/consumer/assignor.h"

#include <set>

namespace weir::kafka {

wire::GroupAssignment assign_partitions(
    std::string_view assignor, const std::map<std::string, std::vector<std::string>>& topics,
    const wire::Subscription& counts) {
  wire::GroupAssignment assignment;
  std::map<std::string, std::set<std::string>> subscribers;
  for (const auto& [member, own] : topics) {
    assignment[member];
    for (const std::string& topic : own) subscribers[topic].insert(member);
  }
  const std::string* last = nullptr;  // Round robin goes on from topic to topic.
  for (const auto& [topic, members] : subscribers) {
    const auto found = counts.find(topic);
    const std::int32_t count = found == counts.end() ? 0 : found->second;
    std::int32_t index = 0;
    if (assignor == "range") {
      auto left = static_cast<std::int32_t>(members.size());
      for (const std::string& member : members) {
        for (std::int32_t share = (count - index + left - 1) / left; share > 0; --share) {
          assignment[member].push_back({topic, index++});
        }
        --left;
      }
    }
    for (; index < count; ++index) {
      const auto next = last == nullptr ? members.end() : members.upper_bound(*last);
      last = &*(next == members.end() ? members.begin() : next);
      assignment[*last].push_back({topic, index});
    }
  }
  return assignment;
}

}  // namespace weir::kafka
