#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "connectors/balancer/execution/cluster_admin.h"

// The values of throttle settings.
namespace weir::balancer::executing {

inline constexpr std::string_view kEveryReplica = "*";

// Null for a broker or topic that the observation lacks.
const OwnSettings* settings_of(const auto& all, const auto& resource) {
  const auto found = all.find(resource);
  return found == all.end() ? nullptr : &found->second;
}

[[nodiscard]] std::optional<std::string> value_of(const OwnSettings& own, std::string_view key);

// A rate that weir has worked out ends in the digits 7477. So it is known for weir's without an
// entry in the journal, and without any journal.
[[nodiscard]] std::string computed_rate(std::int64_t about, bool round_up);
[[nodiscard]] bool is_computed_rate(std::string_view value);

// "0:1, 0:2" has two. They point into the list.
[[nodiscard]] std::set<std::string_view> items_of(std::string_view list);

struct ListedReplica {
  std::int32_t partition = 0;
  BrokerId broker{};
};

// None unless the item is "partition:broker".
[[nodiscard]] std::optional<ListedReplica> parse_item(std::string_view item);

}  // namespace weir::balancer::executing
