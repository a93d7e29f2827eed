#pragma once

#include <cstddef>
#include <vector>

namespace weir::balancer::planning {

struct Item {
  double bytes = 0;
  double load = 0;
};

struct Cover {
  double bytes = 0;
  double price = 0;       // The bytes for each unit of load of the costliest item taken.
  std::size_t items = 0;  // How many it takes, in whole or in part.
};

// The fewest bytes that carry this much load if items may be split, or all if they carry less.
// Moves the items that it takes to the front, in linear time.
Cover cheapest_cover(std::vector<Item>& items, double load);

}  // namespace weir::balancer::planning
