#pragma once

#include <compare>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "connectors/balancer/capacity/capacity.h"

// How many brokers there are in each rack.
namespace weir::balancer::capacity {

struct RackOfBrokers {
  std::int32_t site = 0;  // From 1, or 0 for every rack of a cluster without sites.
  std::int32_t brokers = 0;
  auto operator<=>(const RackOfBrokers&) const = default;
};
using Shape = std::vector<RackOfBrokers>;

[[nodiscard]] std::int32_t brokers_in(const Shape& shape);

// What may be left at worst, without empty racks and in a fixed order.
[[nodiscard]] std::set<Shape> shapes_after(Loss loss, const Shape& shape);

// A cluster's racks, the largest first. One without racks has one with no name.
class Racks {
 public:
  explicit Racks(const std::vector<Broker>& brokers);  // One must be live.

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] const Shape& live() const { return live_; }

  // The sites for the loss of a site, and else the racks. Racks in no site make one.
  [[nodiscard]] std::size_t count_of(Loss loss) const;

  // Each rack gets a broker. The others are dealt evenly to the sites, and in those to the racks.
  [[nodiscard]] Shape dealt(std::int32_t brokers) const;

 private:
  std::vector<std::string> names_;
  Shape live_;
};

}  // namespace weir::balancer::capacity
