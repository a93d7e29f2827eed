#include "connectors/balancer/executor/executor_record.h"

#include <gtest/gtest.h>

#include "tests/support/fixture.h"

namespace weir::balancer {
namespace {

TEST(ExecutorRecord, TellsAFirstStartFromOneAfterALoss) {
  const std::string decision = "ruling/c/plans/s";
  const auto record = [](std::shared_ptr<PersistedMap> map, const char* name) {
    return ExecutorRecord(std::move(map), "weir", name, "k1:9092/weir-executions");
  };
  const auto lost = [&](const auto& map, const char* name, bool restored, bool events_used) {
    record(map, name).note_deployment(restored, events_used);
    return record(map, name).expects_decision(decision);
  };
  using Map = std::shared_ptr<PersistedMap>;
  EXPECT_TRUE(lost(Map(make_memory_map()), "e", true, false));
  EXPECT_TRUE(lost(Map(make_memory_map()), "e", false, true));

  const Map map = make_memory_map();
  EXPECT_FALSE(record(map, "e").expects_decision(decision)) << "an upgrade";
  EXPECT_FALSE(lost(map, "e", false, false));
  EXPECT_FALSE(lost(map, "e", false, true)) << "deleted and made again";
  EXPECT_FALSE(lost(map, "second", false, true)) << "it shares the events topic";
  record(map, "e").note_decision(decision);
  EXPECT_EQ(map->get("executor/weir/e")->value, format_fixture("executor-v1.json"));
  EXPECT_TRUE(record(map, "e").expects_decision(decision));
  EXPECT_FALSE(record(map, "e").expects_decision("ruling/c/plans/another"));
}

}  // namespace
}  // namespace weir::balancer
