#include "connectors/kafka/failover/group_rules.h"

#include <gmock/gmock.h>

#include <random>

namespace weir::kafka {
namespace {

using enum GroupState;

const TopicPartition kOrders{"orders", 0};
const TopicPartition kCopied{"east.orders", 0};

// The copy has source offsets 100 to 199, from 0 on.
Placement shifted(const TopicPartition& source, std::int64_t offset) {
  if (source != kOrders) return {.behind = true, .reason = "no map"};
  if (offset < 100) return {.reason = "too early"};
  return {kCopied, std::min<std::int64_t>(offset, 200) - 100, offset > 200};
}

GroupView having(std::optional<std::int64_t> offset) {
  return offset ? GroupView{.offsets = {{kCopied, {*offset, "m"}}}} : GroupView{};
}

TEST(GroupRules, OnlyWhatWeirWroteIsOverwritten) {
  struct Row {
    const char* what;
    std::int64_t source;
    std::vector<std::int64_t> written;
    GroupView there;
    GroupState state;
    std::optional<std::int64_t> commit;
    bool faulty = false;
  };
  for (const Row& row : std::vector<Row>{
           {"new", 150, {}, {}, kCurrent, 50},
           {"unchanged", 150, {50}, having(50), kCurrent, {}},
           {"moved on", 160, {50}, having(50), kCurrent, 60},
           {"rewound", 110, {50}, having(50), kCurrent, 10},
           {"expired there", 150, {50}, {}, kCurrent, 50},
           {"after a crash before the commit", 170, {50, 60}, having(50), kCurrent, 70},
           {"ahead of the copy", 250, {50}, having(50), kBehind, 100},
           {"moved there", 160, {50}, having(55), kLeftAlone, {}},
           {"there before weir", 160, {}, having(3), kLeftAlone, {}},
           {"active there", 160, {50}, {.active = true}, kActive, {}},
           {"unreadable there", 160, {50}, {.error = "denied"}, kLeftAlone, {}, true},
           {"untranslatable", 99, {}, {}, kLeftAlone, {}, true},
       }) {
    SCOPED_TRACE(row.what);
    const GroupDecision decision = decide_group(
        {{{kOrders, {row.source, "m"}}}, {{kOrders, row.written}}}, row.there, shifted);
    EXPECT_EQ(decision.group.state, row.state);
    EXPECT_EQ(decision.faulty, row.faulty);
    ASSERT_EQ(decision.differs, row.commit.has_value());
    if (row.commit) {
      EXPECT_EQ(decision.offsets, (CommittedOffsets{{kCopied, {*row.commit, "m"}}}));
      EXPECT_THAT(decision.group.written.at(kOrders), testing::Contains(*row.commit));
    }
  }
}

TEST(GroupRules, AnActiveGroupLacksItsPlaceUnlessItHasThatOrAnOffsetOfItsOwn) {
  const auto unplaced = [](std::optional<std::int64_t> offset) {
    GroupView there = having(offset);
    there.active = true;
    return decide_group({{{kOrders, {160}}}, {{kOrders, {50, 60}}}}, there, shifted).unplaced;
  };
  EXPECT_EQ(unplaced(std::nullopt), kCopied);
  EXPECT_EQ(unplaced(50), kCopied);
  EXPECT_EQ(unplaced(60), std::nullopt);
  EXPECT_EQ(unplaced(75), std::nullopt);
}

TEST(GroupRules, APartitionWithoutAMapDoesNotHoldUpTheOthers) {
  const GroupDecision decision =
      decide_group({{{{"audit", 0}, {5}}, {kOrders, {150}}}}, {}, shifted);
  EXPECT_EQ(decision.group.state, kBehind);
  EXPECT_EQ(decision.group.reason, "no map");
  EXPECT_EQ(decision.offsets, (CommittedOffsets{{kCopied, {50}}}));
}

TEST(GroupRules, ARefusedCommitShowsUntilTheDestinationHasTheOffsets) {
  const FollowedGroup group{.source = {{kOrders, {150, "m"}}}, .refusal = "denied"};
  const GroupDecision again = decide_group(group, {}, shifted);
  EXPECT_TRUE(again.faulty && again.differs);
  EXPECT_EQ(again.group.reason, "denied");
  EXPECT_EQ(decide_group(again.group, having(50), shifted).group.state, kCurrent);
}

TEST(GroupRules, InSeededHistoriesLostCommitsNeverLookLikeAnotherClients) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    FollowedGroup group;
    std::optional<std::int64_t> there;
    for (int round = 0; round < 60; ++round) {
      group.source[kOrders] = {static_cast<std::int64_t>(100 + random() % 100), "m"};
      const GroupDecision decision = decide_group(group, having(there), shifted);
      ASSERT_EQ(decision.group.state, kCurrent);
      ASSERT_LE(decision.group.written.at(kOrders).size(), 8U);
      if (random() % 5 == 0) continue;  // It ends before it has stored anything.
      group = decision.group;
      if (random() % (2 + seed % 20) == 0) there = decision.offsets.at(kCopied).offset;
    }
    const GroupDecision moved = decide_group(group, having(1000), shifted);
    EXPECT_EQ(moved.group.state, kLeftAlone);
    EXPECT_TRUE(moved.offsets.empty());
  }
}

}  // namespace
}  // namespace weir::kafka
