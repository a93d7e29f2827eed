#include "connectors/kafka/mirror/padding_plan.h"

#include <gtest/gtest.h>

#include "connectors/kafka/base/commit_metadata.h"
#include "tests/support/fixture.h"

namespace weir::kafka {
namespace {

TEST(Padding, ReadsItsFixture) {
  const std::string text = format_fixture("padding-v1.json");
  const Padding want{3, {{0, 5'000'000}, {12, 12}}, 4007, true};
  EXPECT_EQ(decode_padding(text), want);
  EXPECT_EQ(encode(want), text);
}

TEST(Padding, EndsWhereATaskWillBegin) {
  const auto commit = [](const char* topic_id) {
    return CommittedOffset{
        90, encode(CommitMetadata{.destination_topic_id = topic_id, .first = 20}, 90)};
  };
  const struct {
    const char* why;
    StartFacts source;
    std::int64_t want;
  } cases[] = {{"the log's start", {10}, 10},
               {"a start position", {10, {}, 15}, 15},
               {"one that retention has passed", {10, {}, 5}, 10},
               {"another client's commit", {10, CommittedOffset{70}, 15}, 70},
               {"a commit for this topic", {10, commit("new"), 15}, 90},
               {"a commit for a topic that is gone", {10, commit("old"), 15}, 20}};
  for (const auto& c : cases) EXPECT_EQ(first_to_copy(c.source, "new"), c.want) << c.why;
}

}  // namespace
}  // namespace weir::kafka
