#include "connectors/balancer/planner/knapsack.h"

#include <algorithm>

namespace weir::balancer::planning {

Cover cheapest_cover(std::vector<Item>& items, double load) {
  const auto is_cheaper = [](const Item& a, const Item& b) {
    return a.bytes / a.load < b.bytes / b.load;
  };
  Cover cover;
  auto first = items.begin();
  auto last = std::partition(first, items.end(), [](const Item& item) { return item.load > 0; });
  // Each round halves the undecided items: the cheaper half is either taken whole, or is enough.
  while (first != last && load > 0) {
    const auto middle = first + (last - first) / 2;
    std::nth_element(first, middle, last, is_cheaper);
    Item cheaper;
    for (auto item = first; item != middle; ++item) {
      cheaper.bytes += item->bytes;
      cheaper.load += item->load;
    }
    if (cheaper.load >= load) {
      last = middle;
      continue;
    }
    load -= cheaper.load;
    cover.price = middle->bytes / middle->load;
    cover.bytes += cheaper.bytes + cover.price * std::min(load, middle->load);
    load -= middle->load;
    first = middle + 1;
  }
  cover.items = first - items.begin();
  return cover;
}

}  // namespace weir::balancer::planning
