#include "connectors/balancer/planner/indexes.h"

#include <gmock/gmock.h>

#include <type_traits>

namespace weir::balancer::planning {
namespace {

template <typename Vector, typename Key>
constexpr bool kTakes = requires(Vector vector, Key key) { vector[key]; };

static_assert(kTakes<ByBroker<double>, BrokerIndex>);
static_assert(!kTakes<ByBroker<double>, PartitionIndex>);
static_assert(!kTakes<ByBroker<double>, int>);
static_assert(!kTakes<std::vector<double>, BrokerIndex>);
static_assert(!std::is_constructible_v<BrokerIndex, RackIndex>);
static_assert(!std::equality_comparable_with<BrokerIndex, SlotIndex>);
static_assert(sizeof(BrokerIndex) == 4 && std::is_trivially_copyable_v<BrokerIndex>);

TEST(Indexes, RangesLeaveOutTheirLimit) {
  const BySlot<int> values{10, 11, 12, 13};
  std::vector<int> seen;
  for (const SlotIndex slot : values.indexes()) seen.push_back(values[slot]);
  EXPECT_THAT(seen, ::testing::ElementsAre(10, 11, 12, 13));
  const std::span<const int> middle = values.slice({SlotIndex(1), SlotIndex(3)});
  EXPECT_THAT(std::vector(middle.begin(), middle.end()), ::testing::ElementsAre(11, 12));
}

}  // namespace
}  // namespace weir::balancer::planning
