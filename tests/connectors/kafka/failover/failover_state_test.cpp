#include "connectors/kafka/failover/failover_state.h"

#include <gmock/gmock.h>

#include "connectors/kafka/failover/end_recorder.h"
#include "connectors/kafka/failover/mirror_maker.h"
#include "connectors/kafka/failover/reverse_stream.h"
#include "tests/support/fixture.h"

namespace weir::kafka {
namespace {

const TopicPartition kFirst{"orders", 0};
const TopicPartition kSecond{"orders", 12};

StreamDefinition east_to_west(const std::string& topics, Properties metadata = {}) {
  metadata.emplace("owner", "sre");
  return {{.name = "out",
           .connector_name = "mirror",
           .transport_name = "kafka",
           .source = {"kafka://east:9092/" + topics},
           .destination = {"kafkassl://west:9092/*"},
           .metadata = std::move(metadata)},
          "weir-out-1"};
}

template <typename Value>
void expect_format(const std::string& fixture, const Value& value,
                   Value (*decode)(std::string_view)) {
  SCOPED_TRACE(fixture);
  EXPECT_EQ(decode(format_fixture(fixture)), value);
  EXPECT_EQ(encode(value), format_fixture(fixture));
  for (const auto& [text, words] : {std::pair{R"({"version":2})", "a newer weir"},
                                    {R"({"version":1})", "damaged"},
                                    {"", "damaged"}}) {
    const auto read = [&, text = text] { (void)decode(text); };
    EXPECT_THAT(read, testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(words)));
  }
}

TEST(FailoverState, EachFormatMatchesItsFixture) {
  expect_format("copied-stream-v1.json", east_to_west("orders"), decode_definition);
  expect_format(
      "followed-group-v1.json",
      FollowedGroup{
          {{kFirst, {150, "note"}}}, {{kFirst, {40, 50}}}, GroupState::kBehind, "why", "", 9},
      decode_followed_group);
  expect_format("source-ends-v1.json", SeenEnds{{kFirst, {100, 90, 5}}, {kSecond, {0, 0, 6}}},
                decode_seen_ends);
  expect_format(
      "promotion-v1.json",
      Promotion{true, 7, {{kFirst, {"id", 88}}}, {{kFirst, {120}}, {kSecond, {30, 20, 5}}}},
      decode_promotion);
  expect_format("shared-history-v1.json", SharedHistory{{{0, 100, 10}, {10, 104, 5}}, true},
                decode_history);
  expect_format("shared-history-stranded-v1.json",
                SharedHistory{{{0, 0, 10}}, true, {{10, 15}, {20, 21}}, {{10, 12}}},
                decode_history);
}

TEST(FailoverState, NoNamesMakeOneDatastreamsKeysThoseOfAnother) {
  EXPECT_NE(FailoverKeys("a/b", "c").groups, FailoverKeys("a", "b/c").groups);
  EXPECT_FALSE(FailoverKeys("a", "b/c").groups.starts_with(FailoverKeys("a", "b").groups));
  EXPECT_TRUE(FailoverKeys("a", "b").definition.starts_with(FailoverKeys::kDefinitions));
}

TEST(SourceEnds, AnUnchangedEndKeepsItsTimeAndAFormerPartitionStaysForADay) {
  const SeenEnds stored{{kFirst, {10, 10, 1}}, {kSecond, {20, 20, 1}}};
  EXPECT_EQ(merge_ends(stored, {{kFirst, {10, 10, 50}}}, 50), stored);
  EXPECT_EQ(merge_ends(stored, {{kFirst, {11, 10, 90'000'000}}}, 90'000'000),
            (SeenEnds{{kFirst, {11, 10, 90'000'000}}}));
}

TEST(SourceEnds, TheTaskThatSawAPartitionLastCounts) {
  const auto store = make_memory_map();
  const FailoverKeys keys("g", "out");
  store_value(*store, keys.ends + "out_0",
              encode(SeenEnds{{kFirst, {9, 9, 2}}, {kSecond, {5, 5, 1}}}));
  store_value(*store, keys.ends + "out_1",
              encode(SeenEnds{{kFirst, {7, 7, 1}}, {kSecond, {6, 5, 2}}}));
  EXPECT_EQ(last_seen_ends(*store, keys), (SeenEnds{{kFirst, {9, 9, 2}}, {kSecond, {6, 5, 2}}}));
}

Datastream turned(const Datastream& stream, std::int64_t time_ms) {
  const auto brokers = [](const Endpoint& end) {
    return parse_connection_string(end.connection_string, "it").brokers;
  };
  return reverse_of({stream, "g"}, brokers(stream.destination), brokers(stream.source), time_ms);
}

TEST(ReverseStream, ItUndoesAPrefixAndTwoTurnsGiveTheFirstAgain) {
  const Datastream out =
      east_to_west("orders|audit-[^x]*", {{"system.destination.destinationTopicPrefix", "east."},
                                          {"system.resetOffsets", "{}"},
                                          {"mirror.takeOver", "offsets"},
                                          {"mirror.groups", "billing"}})
          .stream;
  const Datastream back = turned(out, 16);
  EXPECT_EQ(back.name, "out-back");
  EXPECT_EQ(back.source.connection_string, R"(kafkassl://west:9092/east\.(orders|audit-[^x]*))");
  EXPECT_EQ(back.destination.connection_string, "kafka://east:9092/*");
  EXPECT_EQ(back.metadata,
            (Properties{{"group.id", "weir-out-back-10"},
                        {"mirror.dropPrefix", "east."},
                        {"mirror.groups", "billing"},
                        {"owner", "sre"},
                        {"system.auto.offset.reset", "earliest"},
                        {"system.destination.identityPartitioningEnabled", "true"}}));
  EXPECT_EQ(CopyPlan(back, true).destination_of("east.orders"), "orders");

  const Datastream again = turned(back, 32);
  EXPECT_EQ(again.name, out.name);
  EXPECT_EQ(again.source, out.source);
  EXPECT_EQ(again.destination, out.destination);
  EXPECT_EQ(CopyPlan(again, true).destination_of("east.orders"), "east.east.orders");
}

TEST(ReverseStream, AnAnchoredPatternStillMatchesAfterThePrefix) {
  const Datastream out =
      east_to_west("^a$|^b.*", {{"system.destination.destinationTopicPrefix", "e."}}).stream;
  const CopyPlan plan(turned(out, 1), true);
  EXPECT_TRUE(plan.topics.selects("e.a") && plan.topics.selects("e.bc"));
  EXPECT_FALSE(plan.topics.selects("a") || plan.topics.selects("exa"));
}

TEST(ReverseStream, HistoryKeepsOnlyWhatTheOldSideStillHas) {
  const SharedHistory history{{{0, 50, 10}, {20, 60, 10}, {40, 70, 10}}};
  EXPECT_EQ(inverted(history, 0, 45), (SharedHistory{{{50, 0, 10}, {60, 20, 10}, {70, 40, 5}}}));
  EXPECT_EQ(inverted(history, 25, 40), (SharedHistory{{{60, 20, 10}}, true}));
}

TEST(ReverseStream, HistoryForgetsCopiesWhoseSourceOffsetsWereUsedAgain) {
  EXPECT_EQ(inverted({{{0, 0, 100}, {0, 100, 30}}, true}, 0, 30),
            (SharedHistory{{{100, 0, 30}}, true}));
  EXPECT_EQ(inverted({{{0, 0, 10}, {11, 10, 10}, {5, 20, 30}}, true}, 0, 35),
            (SharedHistory{{{0, 0, 5}, {20, 5, 30}}, true}));
}

TEST(ReverseStream, StrandedRecordsStayWithTheirSideWhileItHasThem) {
  const SharedHistory history{{}, true, {{0, 5}, {10, 15}, {20, 25}, {30, 35}}, {{7, 9}}};
  EXPECT_EQ(inverted(history, 5, 22), (SharedHistory{{}, true, {{7, 9}}, {{10, 15}, {20, 22}}}));
}

TEST(MirrorMakerOffsets, OnlyTheSourceConnectorsAreRead) {
  const auto read = [](Bytes key, Bytes value) {
    return read_mirror_maker_offset({.key = key, .value = value});
  };
  const std::string key = R"(["m",{"cluster":"east","partition":12,"topic":"orders"}])";
  EXPECT_EQ(read(key, R"({"offset":41})"), (MirrorMakerOffset{"east", kSecond, 41}));
  EXPECT_EQ(
      read(R"({"schema":null,"payload":)" + key + '}', R"({"schema":null,"payload":{"offset":0}})"),
      (MirrorMakerOffset{"east", kSecond, 0}));
  EXPECT_EQ(read(key, std::nullopt), (MirrorMakerOffset{"east", kSecond}));
  for (const char* other : {R"(["c",{"group":"g","partition":0,"topic":"orders"}])",
                            R"(["h",{"sourceClusterAlias":"east"}])", "[]", "7", "\xff", ""}) {
    EXPECT_EQ(read(other, R"({"offset":0})"), std::nullopt) << other;
  }
}

}  // namespace
}  // namespace weir::kafka
