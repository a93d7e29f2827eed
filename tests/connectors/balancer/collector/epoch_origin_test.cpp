#include "connectors/balancer/collector/epoch_origin.h"

#include <gtest/gtest.h>

#include "tests/support/fixture.h"

namespace weir::balancer {
namespace {

TEST(EpochOrigin, LastsAsLongAsTheStore) {
  const auto map = make_memory_map();
  EXPECT_EQ(epoch_origin(*map, "collector/weir/c", 1767225600000), 1767225600000);
  EXPECT_EQ(map->get("collector/weir/c")->value, format_fixture("collector-v1.json"));
  EXPECT_EQ(epoch_origin(*map, "collector/weir/c", 5), 1767225600000);
}

}  // namespace
}  // namespace weir::balancer
