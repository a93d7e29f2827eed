#pragma once

#include <algorithm>
#include <functional>

namespace weir::balancer {

// The item whose member `key` is `wanted`, or null. `items` must be sorted by that member.
auto* find_sorted(auto& items, auto key, const auto& wanted) {
  const auto found = std::ranges::lower_bound(items, wanted, std::less<>{}, key);
  return found != items.end() && (*found).*key == wanted ? &*found : nullptr;
}

}  // namespace weir::balancer
