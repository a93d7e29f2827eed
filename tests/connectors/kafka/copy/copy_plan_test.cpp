#include "connectors/kafka/plugin/copy/copy_plan.h"

#include <gmock/gmock.h>

#include "connectors/kafka/plugin/copy/copy_connector.h"

namespace weir::kafka {
namespace {

using std::nullopt;

TEST(GroupId, IsBrooklins) {
  const ConnectionString source =
      parse_connection_string("kafka://b2:9092,b1:9092/orders", "source");
  const Datastream copy{.name = "orders-copy",
                        .source = {source.canonical()},
                        .destination = {"kafka://d1:9092/orders2"}};
  const Datastream mirror{.name = "orders-mirror"};
  const Datastream renamed{.name = "other", .metadata = {{"system.taskPrefix", "orders-mirror"}}};
  EXPECT_EQ(default_group_id(copy, false, nullopt),
            "kafka://b1:9092,b2:9092/orders-to-kafka://d1:9092/orders2");
  EXPECT_EQ(default_group_id(mirror, true, nullopt), "orders-mirror");
  EXPECT_EQ(default_group_id(copy, false, "brooklin-cluster"),
            "brooklin-cluster.0d9adf8cab76b6380f01e3e679b136ac");
  for (const Datastream& stream : {mirror, renamed}) {
    EXPECT_EQ(default_group_id(stream, true, "brooklin-cluster"),
              "brooklin-cluster.6e069abe03d3974c215e5af6eb4200a0");
  }
}

TEST(CopyPlan, JudgesPartitionCounts) {
  const struct {
    const char* why;
    std::int32_t source;
    std::optional<bool> identity;
    std::optional<std::string> copied_to;
    Fit fit;
  } cases[] = {
      {"equal", 4, nullopt, nullopt, Fit::kFits},
      {"too few, never copied", 5, nullopt, nullopt, Fit::kUndecided},
      {"too many, never copied", 3, nullopt, nullopt, Fit::kUndecided},
      {"the source grew", 5, nullopt, "id", Fit::kMustGrow},
      {"the destination grew", 3, nullopt, "id", Fit::kFits},
      {"the destination was made anew", 5, nullopt, "older", Fit::kUndecided},
      {"numbers are to be kept", 5, true, nullopt, Fit::kMustGrow},
      {"by key", 5, false, "id", Fit::kFits},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(judge_fit(c.source, {.partitions = 4, .topic_id = "id"}, c.identity, c.copied_to),
              c.fit)
        << c.why;
  }
}

TEST(CopyPlan, CopiesTheTopicsOwnSettingsAndWhatDecidesSurvival) {
  const TopicConfig source{{"retention.ms", {"5", true}},
                           {"segment.ms", {"7", false}},
                           {"cleanup.policy", {"compact", false}},
                           {"max.message.bytes", {"1048588", false}},
                           {"min.insync.replicas", {"2", true}},
                           {"remote.storage.enable", {"true", true}},
                           {"message.timestamp.type", {"LogAppendTime", true}},
                           {"follower.replication.throttled.replicas", {"*", true}}};
  EXPECT_EQ(settings_to_copy(source),
            (Properties{{"retention.ms", "5"}, {"cleanup.policy", "compact"}}));
}

TEST(TopicSelector, MatchesWholeNames) {
  const TopicSelector selector(R"(foo|bar\d|_.*)", true);
  for (const char* topic : {"foo", "bar1", "_schemas"})
    EXPECT_TRUE(selector.selects(topic)) << topic;
  for (const char* topic : {"foobar", "xbar1", "bard", "__consumer_offsets"})
    EXPECT_FALSE(selector.selects(topic)) << topic;
  EXPECT_FALSE(TopicSelector("a.b", false).selects("axb"));
}

}  // namespace
}  // namespace weir::kafka
