#include "connectors/kafka/mirror/copy_plan.h"

#include <gmock/gmock.h>

#include "connectors/kafka/mirror/group_id.h"
#include "connectors/kafka/mirror/loops.h"
#include "connectors/kafka/mirror/topic_settings.h"
#include "weir/errors.h"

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
  EXPECT_EQ(topic_group_id(copy), "kafka://b1:9092,b2:9092/orders-to-kafka://d1:9092/orders2");
  EXPECT_EQ(hashed_group_id(copy, "brooklin-cluster"),
            "brooklin-cluster.0d9adf8cab76b6380f01e3e679b136ac");
  for (const Datastream& stream : {mirror, renamed}) {
    EXPECT_EQ(hashed_group_id(stream, "brooklin-cluster"),
              "brooklin-cluster.6e069abe03d3974c215e5af6eb4200a0");
  }
}

TEST(GroupId, OfAMirrorDiffersWithWhereItWrites) {
  const Datastream mirror{.name = "dr"};
  const Datastream prefixed{.name = "dr",
                            .metadata = {{"system.destination.destinationTopicPrefix", "a."}}};
  const std::set ids{
      mirror_group_id(mirror, "weir", "east"), mirror_group_id(mirror, "weir", "west"),
      mirror_group_id(mirror, "other", "east"), mirror_group_id(prefixed, "weir", "east")};
  EXPECT_THAT(ids, testing::AllOf(testing::SizeIs(4), testing::Contains("weir-dr-184e210c966a")));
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

TEST(TopicSettings, ANewTopicGetsTheSourcesOwnAndWhatDecidesSurvival) {
  const TopicConfig source{{"retention.ms", {"5", false}},
                           {"retention.bytes", {"100", false}},
                           {"flush.ms", {"7", false}},
                           {"flush.messages", {"8", true}},
                           {"min.insync.replicas", {"2", true}},
                           {"unclean.leader.election.enable", {"true", true}},
                           {"remote.storage.enable", {"true", true}},
                           {"message.timestamp.type", {"LogAppendTime", true}},
                           {"message.timestamp.after.max.ms", {"1", true}},
                           {"follower.replication.throttled.replicas", {"*", true}}};
  EXPECT_EQ(settings_to_copy(source, 2.5),
            (Properties{{"retention.ms", "5"},
                        {"retention.bytes", "250"},
                        {"flush.messages", "8"},
                        {"message.timestamp.type", "CreateTime"},
                        {"message.timestamp.before.max.ms", "9223372036854775807"}}));
}

TEST(TopicSettings, NamesThoseThatWouldLoseOrChangeRecords) {
  const Properties usual{{"cleanup.policy", "delete"},
                         {"retention.ms", "100"},
                         {"retention.bytes", "-1"},
                         {"delete.retention.ms", "10"},
                         {"min.compaction.lag.ms", "0"},
                         {"compression.type", "producer"},
                         {"message.timestamp.type", "CreateTime"}};
  const Properties compact{{"cleanup.policy", "compact"}};
  const struct {
    Properties source, destination, corrected;
  } cases[] = {
      {{}, {}, {}},
      {{}, {{"retention.ms", "-1"}}, {}},
      {{}, {{"retention.ms", "99"}}, {{"retention.ms", "100"}}},
      {{{"retention.ms", "-1"}}, {}, {{"retention.ms", "-1"}}},
      {{}, {{"retention.bytes", "5"}}, {{"retention.bytes", "-1"}}},
      {{}, compact, {{"cleanup.policy", "delete"}}},
      {compact, {}, compact},
      {compact, {{"retention.ms", "-1"}}, {}},
      {compact, {{"cleanup.policy", "compact"}, {"retention.ms", "1"}}, {}},
      {compact, {{"cleanup.policy", "compact,delete"}}, compact},
      {{{"cleanup.policy", "delete, compact"}}, {}, {}},
      {compact, overlay(compact, {{"delete.retention.ms", "9"}}), {{"delete.retention.ms", "10"}}},
      {overlay(compact, {{"min.compaction.lag.ms", "9"}}),
       compact,
       {{"min.compaction.lag.ms", "9"}}},
      {{}, {{"compression.type", "uncompressed"}}, {}},
      {{{"retention.bytes", "5"}},
       {{"retention.bytes", "5"}, {"compression.type", "uncompressed"}},
       {{"compression.type", "producer"}}},
      {{{"message.timestamp.type", "LogAppendTime"}},
       {{"message.timestamp.type", "LogAppendTime"}},
       {{"message.timestamp.type", "CreateTime"}}},
  };
  for (const auto& c : cases) {
    TopicConfig source;
    for (const auto& [key, value] : overlay(usual, c.source)) source[key].value = value;
    const Properties destination = overlay(usual, c.destination);
    EXPECT_EQ(settings_to_correct(source, destination, 1), c.corrected) << &c - cases;
    EXPECT_EQ(settings_to_correct(source, overlay(destination, c.corrected), 1), Properties{})
        << &c - cases;
    EXPECT_EQ(settings_to_correct(source, settings_to_copy(source, 3), 3), Properties{})
        << &c - cases;
  }
}

TEST(Loops, AreFoundThroughOtherDatastreamsStamps) {
  const CommitMetadata back{
      .source_topic_id = "b", .destination_topic_id = "a", .marks_origin = false};
  const CommitMetadata marked{
      .source_topic_id = "b", .destination_topic_id = "a", .marks_origin = true};
  CommitMetadata marked_late = marked;
  marked_late.has_unmarked = true;
  const CommitMetadata on{.source_topic_id = "b", .destination_topic_id = "c"};
  CommitMetadata ring = on;
  ring.onward_topic_ids = {"a"};
  const struct {
    const char* why;
    TopicReader reader;
    bool marks, unasked, returns, endless;
  } cases[] = {
      {"a chain", {"g", true, on}, false, true, false, false},
      {"both ways", {"g", true, back}, false, false, true, true},
      {"a ring", {"g", true, ring}, false, false, true, true},
      {"only this one marks", {"g", true, back}, true, false, true, true},
      {"only the other marks", {"g", true, marked}, false, false, true, true},
      {"both mark", {"g", true, marked}, true, true, false, false},
      {"unmarked history", {"g", true, marked_late}, true, true, true, false},
      {"the way back, from the beginning", {"g", false, back}, false, true, true, false},
      {"the way back, from a given start", {"g", false, back}, false, false, false, false},
      {"an earlier topic's",
       {"g", true, CommitMetadata{"old", "", "a"}},
       false,
       true,
       false,
       false},
  };
  for (const auto& c : cases) {
    const LoopVerdict verdict = judge_loop({"a", "b", c.marks, c.unasked}, {c.reader});
    EXPECT_EQ(verdict.returns.has_value(), c.returns) << c.why;
    EXPECT_EQ(verdict.endless, c.endless) << c.why;
  }
  const LoopVerdict verdict = judge_loop({"a", "b"}, {{"g", true, on}, {"new", true}});
  EXPECT_TRUE(verdict.undecided);
  EXPECT_THAT(verdict.onward_ids, testing::ElementsAre("c"));
}

TEST(Loops, OneThatIsHeldStopsOnlyThoseThatAreNotFlowing) {
  CommitMetadata held{.source_topic_id = "b", .destination_topic_id = "a", .in_loop = true};
  held.offset_map.ends[2].end = 70;
  EXPECT_TRUE(judge_loop({"a", "b"}, {{"g", true, held}}).endless);
  const LoopVerdict verdict = judge_loop({"a", "b", false, false, true}, {{"g", true, held}});
  EXPECT_FALSE(verdict.returns);
  EXPECT_THAT(verdict.returned_ends, testing::ElementsAre(std::pair(2, 70)));
}

TEST(Loops, ACopyUnderAPrefixIsKnownByItsNameAndItsId) {
  const TopicReaders readers{{"t", {{"g", false, CommitMetadata{"1", "", "2"}}}},
                             {"u", {{"g", true}}}};
  EXPECT_EQ(find_origin("a.t", "2", readers, nullopt).topic, "t");
  EXPECT_EQ(find_origin("a.t", "2", readers, "g").topic, "t");
  EXPECT_EQ(find_origin("a.t", "2", readers, "other").topic, "");
  EXPECT_EQ(find_origin("a.t", "3", readers, nullopt).topic, "");
  EXPECT_EQ(find_origin("t", "2", readers, nullopt).topic, "");
  EXPECT_TRUE(find_origin("a.u", "4", readers, nullopt).undecided);
}

TEST(GroupId, IsNamedUnlessWeirChoseIt) {
  const auto named = [](Properties metadata) {
    return names_its_group({.name = "billing", .metadata = std::move(metadata)}, true);
  };
  EXPECT_FALSE(named({{"group.id", "billing"}}));
  EXPECT_FALSE(named({{"group.id", "weir-1"}, {"system.chosenGroupId", "weir-1"}}));
  EXPECT_TRUE(named({{"group.id", "other"}}));
  EXPECT_TRUE(named({{"group.id", "billing"}, {"system.chosenGroupId", ""}}));
  EXPECT_TRUE(named({{"group.id", "billing"}, {"datastreamUUID", "1"}}));
}

TEST(TopicSelector, LooksIntoGroups) {
  const TopicSelector selector(R"(p\.(a|b)|(eu|us)-(c|d)|(x|y)+z)", true);
  const auto found = selector.unmatched({{"eu-c"}, {"p.a"}, {"us-c"}, {"xz"}}, {});
  EXPECT_THAT(found.names, testing::ElementsAre(testing::HasSubstr("topic p.b")));
  EXPECT_THAT(found.patterns, testing::ElementsAre(testing::HasSubstr("(eu|us)-d")));
}

TEST(TopicSelector, RefusesOnlyAlternativesThatCanSelectNothing) {
  for (const char* sound :
       {"a|b", "a{1,2}|b", "[a, ]+", "a ?b", "(a|b)-.*", "^(?:a|b)$", R"(a\.b|\d+)", "(?i)a|b",
        "_.*", "__?a", "[[:alpha:]]|[]|,]", R"(\Qa\E|\p{L})"}) {
    EXPECT_NO_THROW(TopicSelector(sound, true).refuse_impossible()) << sound;
  }
  for (const char* slip :
       {"a|b, c", "a,b", "a | b", "(a|b;c)", "a|__b", "a|b\u00a0", "\"a\"", "a/b"}) {
    EXPECT_THROW(TopicSelector(slip, true).refuse_impossible(), InputError) << slip;
  }
}

TEST(TopicSelector, NamesTheAlternativesThatSelectNothing) {
  const TopicSelector selector(R"(^(a|b\.c|d.*|e.*|own|f, g)$)", true, {"own", "dear"});
  EXPECT_TRUE(selector.selects("own"));
  EXPECT_FALSE(selector.selects("dear"));
  const auto found = selector.unmatched({{"a"}, {"door"}, {"own"}}, {});
  using testing::HasSubstr;
  EXPECT_THAT(found.names, testing::ElementsAre(HasSubstr("topic b.c"), HasSubstr("f, g")));
  EXPECT_THAT(found.patterns, testing::ElementsAre(HasSubstr("e.*")));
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
