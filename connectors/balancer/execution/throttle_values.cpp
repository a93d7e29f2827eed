#include "connectors/balancer/execution/throttle_values.h"

#include <charconv>

#include <algorithm>

namespace weir::balancer::executing {
namespace {

constexpr std::int64_t kComputedEnding = 7477;
constexpr std::int64_t kComputedApart = 10'000;

}  // namespace

std::string computed_rate(std::int64_t about, bool round_up) {
  const std::int64_t above = std::max<std::int64_t>(about - kComputedEnding, 0);
  const std::int64_t steps = (above + (round_up ? kComputedApart - 1 : 0)) / kComputedApart;
  return std::to_string(steps * kComputedApart + kComputedEnding);
}

bool is_computed_rate(std::string_view value) {
  return value.ends_with(std::to_string(kComputedEnding));
}

std::optional<std::string> value_of(const OwnSettings& own, std::string_view key) {
  const auto found = own.find(key);
  return found == own.end() ? std::nullopt : std::optional(found->second);
}

std::set<std::string_view> items_of(std::string_view list) {
  std::set<std::string_view> items;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    list.remove_prefix(std::min(list.size(), item.size() + 1));
    const std::size_t first = item.find_first_not_of(' ');
    if (first == std::string_view::npos) continue;
    items.insert(item.substr(first, item.find_last_not_of(' ') - first + 1));
  }
  return items;
}

std::optional<ListedReplica> parse_item(std::string_view item) {
  const char* end = item.data() + item.size();
  std::int32_t partition = 0;
  std::int32_t broker = 0;
  const auto first = std::from_chars(item.data(), end, partition);
  if (first.ec != std::errc{} || first.ptr == end || *first.ptr != ':') return std::nullopt;
  const auto second = std::from_chars(first.ptr + 1, end, broker);
  if (second.ec != std::errc{} || second.ptr != end) return std::nullopt;
  return ListedReplica{partition, BrokerId{broker}};
}

}  // namespace weir::balancer::executing
