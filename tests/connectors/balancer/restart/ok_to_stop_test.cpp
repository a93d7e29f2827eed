#include "connectors/balancer/restart/ok_to_stop.h"

#include <gmock/gmock.h>

#include "connectors/balancer/restart/two_views.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Ids = std::vector<int>;

template <typename Brokers>
Brokers as(const Ids& ids) {
  Brokers brokers;
  for (const int id : ids) brokers.insert(brokers.end(), BrokerId{id});
  return brokers;
}

Partition held_by(const Ids& replicas, const Ids& isr, const Ids& adding = {},
                  const Ids& removing = {}) {
  return {.replicas = as<BrokerList>(replicas),
          .isr = as<BrokerList>(isr),
          .adding = as<BrokerList>(adding),
          .removing = as<BrokerList>(removing)};
}

// Brokers 1 to 4 in the racks a, b, c and a, and the controller 100.
StopFacts facts_of(const Partition& partition, std::optional<int> min_isr = 2) {
  StopFacts facts{.controllers = {.kind = Controllers::Kind::kKRaft,
                                  .active = BrokerId{100},
                                  .voters = {BrokerId{100}},
                                  .caught_up = {BrokerId{100}}}};
  for (int id = 1; id <= 4; ++id) {
    facts.snapshot.brokers.push_back(
        {.id = BrokerId{id}, .rack = std::string(1, "abca"[id - 1]), .log_dirs = {{"/data"}}});
  }
  facts.snapshot.topics = {{.name = "orders", .min_isr = min_isr, .partitions = {partition}}};
  return facts;
}

// The first blocker's class, or else the answer.
std::string_view outcome(const StopFacts& facts, const Ids& stop, bool allow_downtime = false) {
  const StopVerdict verdict = StopJudge(facts).judge(as<BrokerSet>(stop), allow_downtime);
  EXPECT_EQ(verdict.answer == StopAnswer::kNo, !verdict.blockers.empty());
  return verdict.blockers.empty() ? name_of(verdict.answer) : name_of(verdict.blockers[0].kind);
}

TEST(OkToStop, JudgesAPartitionByWhatStaysInSync) {
  const struct {
    const char* why;
    Partition partition;
    std::optional<int> min_isr;
    Ids stop;
    std::string_view plainly, with_downtime;
  } cases[] = {
      {"one to spare", held_by({1, 2, 3}, {1, 2, 3}), 2, {1}, "yes", "yes"},
      {"a set", held_by({1, 2, 3}, {1, 2, 3}), 2, {1, 2}, "under-min-isr", "under-min-isr"},
      {"all", held_by({1, 2, 3}, {1, 2, 3}), 2, {1, 2, 3}, "offline", "offline"},
      {"another lags", held_by({1, 2, 3}, {1, 2}), 2, {1}, "under-min-isr", "under-min-isr"},
      {"the one that lags", held_by({1, 2, 3}, {1, 2}), 2, {3}, "yes", "yes"},
      {"needed to recover", held_by({1, 2, 3}, {1}), 2, {3}, "under-min-isr", "under-min-isr"},
      {"not its broker", held_by({1, 2, 3}, {1}), 2, {4}, "yes", "yes"},
      {"one replica", held_by({1}, {1}), 1, {1}, "never-safe", "yes"},
      {"factor at the minimum", held_by({1, 2}, {1, 2}), 2, {1}, "never-safe", "yes"},
      {"factor under the minimum", held_by({1, 2}, {1, 2}), 3, {1}, "never-safe", "yes"},
      {"never safe, and lagging", held_by({1, 2}, {1}), 2, {1}, "offline", "offline"},
      {"never safe, and both", held_by({1, 2}, {1, 2}), 2, {1, 2}, "offline", "offline"},
      {"hidden minimum", held_by({1, 2, 3}, {1, 2, 3}), {}, {1}, "unknown", "unknown"},
      {"hidden minimum, last one", held_by({1, 2, 3}, {1}), {}, {1}, "offline", "offline"},
      {"a move", held_by({4, 2, 3, 1}, {1, 2, 3}, {4}, {1}), 2, {2}, "yes", "yes"},
      {"an arrival is not in sync",
       held_by({4, 2, 3, 1}, {1, 2}, {4}, {1}),
       2,
       {2},
       "under-min-isr",
       "under-min-isr"},
      {"the move's end shrinks it",
       held_by({4, 3, 1, 2}, {1, 2, 3}, {4}, {1, 2}),
       2,
       {3},
       "never-safe",
       "yes"},
      {"the move cannot end", held_by({4, 3, 1, 2}, {1, 2, 3}, {4}, {1, 2}), 2, {4}, "yes", "yes"},
  };
  for (const auto& each : cases) {
    const StopFacts facts = facts_of(each.partition, each.min_isr);
    EXPECT_EQ(outcome(facts, each.stop), each.plainly) << each.why;
    EXPECT_EQ(outcome(facts, each.stop, true), each.with_downtime) << each.why;
  }
}

TEST(OkToStop, AListedReplicaCountsOnlyOnABrokerThatIsUpAndAnswers) {
  StopFacts facts = facts_of(held_by({1, 2, 3}, {1, 2, 3}));
  facts.snapshot.brokers[2].log_dirs.clear();
  EXPECT_EQ(outcome(facts, {1}), "unknown");
  EXPECT_EQ(outcome(facts, {3}), "unknown");
  EXPECT_EQ(outcome(facts, {4}), "yes");

  facts.snapshot.brokers[2].alive = false;
  EXPECT_EQ(outcome(facts, {1}), "under-min-isr");
  const StopVerdict down = StopJudge(facts).judge({BrokerId{3}});
  EXPECT_EQ(down.answer, StopAnswer::kYes);
  EXPECT_THAT(down.down, ElementsAre(BrokerId{3}));

  facts = facts_of(held_by({1, 2, 3}, {1, 2, 3}));
  facts.snapshot.topics[0].partitions[0].offline = {BrokerId{3}};
  EXPECT_EQ(outcome(facts, {1}), "under-min-isr");
}

TEST(OkToStop, WhatIsHiddenIsNeverAYes) {
  const StopFacts sound = facts_of(held_by({1, 2, 3}, {1, 2, 3}));
  StopFacts facts = sound;
  facts.snapshot.brokers[0].hidden_replicas = 2;
  EXPECT_EQ(outcome(facts, {1}), "unknown");
  EXPECT_EQ(outcome(facts, {2}), "yes");
  EXPECT_EQ(outcome(facts, {1, 2}), "under-min-isr");

  facts = sound;
  facts.controllers = {.why_unknown = "denied."};
  EXPECT_EQ(outcome(facts, {1}), "unknown");
  EXPECT_EQ(outcome(facts, {77}), "unknown");  // It may be a controller.

  facts = sound;
  facts.why_incomplete = "denied.";
  EXPECT_EQ(outcome(facts, {4}), "unknown");
}

TEST(OkToStop, TheOtherVotersMustBeAMajority) {
  const struct {
    Ids voters, caught_up, stop;
    std::string_view want;
  } cases[] = {
      {{100}, {100}, {4}, "yes"},
      {{100}, {100}, {100}, "never-safe"},
      {{100, 101}, {100, 101}, {101}, "never-safe"},
      {{100, 101}, {100}, {100}, "quorum"},
      {{100, 101, 102}, {100, 101, 102}, {100}, "yes"},
      {{100, 101, 102}, {100, 101, 102}, {100, 101}, "quorum"},
      {{100, 101, 102}, {100, 101}, {101}, "quorum"},
      {{100, 101, 102}, {100, 101}, {102}, "yes"},
      {{100, 101, 102}, {100, 101}, {4}, "yes"},
      {{100, 3, 4}, {100, 4}, {4}, "quorum"},
      {{100, 101, 102, 3, 4}, {100, 101, 102, 3, 4}, {100, 4}, "yes"},
  };
  for (const auto& each : cases) {
    StopFacts facts = facts_of(held_by({1, 2, 3}, {1, 2, 3}));
    facts.controllers.voters = as<BrokerSet>(each.voters);
    facts.controllers.caught_up = as<BrokerSet>(each.caught_up);
    EXPECT_EQ(outcome(facts, each.stop), each.want) << &each - cases;
  }
}

TEST(OkToStop, WithZooKeeperItNeedsOnlyAnActiveController) {
  StopFacts facts = facts_of(held_by({1, 2, 3}, {1, 2, 3}));
  facts.controllers = {.kind = Controllers::Kind::kZooKeeper, .active = BrokerId{1}};
  EXPECT_EQ(outcome(facts, {1}), "yes");
  facts.controllers.active.reset();
  EXPECT_EQ(outcome(facts, {1}), "quorum");
}

TEST(OkToStop, RefusesIdsAndRacksThatDoNotExist) {
  const StopFacts facts = facts_of(held_by({1, 2, 3}, {1, 2, 3}));
  EXPECT_THAT([&] { (void)outcome(facts, {1, 9}); },
              ThrowsMessage<InputError>(HasSubstr("controller 9. It has 1, 2, 3, 4, 100.")));
  EXPECT_EQ(brokers_in_rack(facts.snapshot, "a"), as<BrokerSet>({1, 4}));
  EXPECT_THAT([&] { (void)brokers_in_rack(facts.snapshot, "d"); },
              ThrowsMessage<InputError>(HasSubstr(R"(The racks are "a", "b", "c".)")));
}

TEST(OkToStop, OneStaleViewCannotMakeItAYes) {
  const StopFacts stale = facts_of(held_by({1, 2, 3}, {1, 2, 3}));
  StopFacts lagging = facts_of(held_by({1, 2, 3}, {1, 2}));
  StopFacts new_topic = stale;
  new_topic.snapshot.topics.push_back(
      {.name = "views", .min_isr = 1, .partitions = {held_by({1, 2}, {1})}});
  StopFacts died = stale;
  died.snapshot.brokers[2].alive = false;
  for (const StopFacts* fresh : {&lagging, &new_topic, &died}) {
    StopFacts joined = stale;
    joined.snapshot = worse_of(stale.snapshot, fresh->snapshot);
    EXPECT_NE(outcome(joined, {1}), "yes");
    joined.snapshot = worse_of(fresh->snapshot, stale.snapshot);
    EXPECT_NE(outcome(joined, {1}), "yes");
  }
  EXPECT_EQ(worse_of(stale.snapshot, stale.snapshot), stale.snapshot);
}

TEST(OkToStop, CountsEachPartitionOnceAndListsTheFirst) {
  StopFacts facts = facts_of(held_by({1, 2, 3}, {1, 2, 3}));
  std::vector<Partition>& partitions = facts.snapshot.topics[0].partitions;
  const StopVerdict one = StopJudge(facts).judge(as<BrokerSet>({1, 2}));
  EXPECT_EQ(to_json(one),
            R"({"brokers":[1,2],"answer":"no","blockers":[{"class":"under-min-isr","why":)"
            R"("1 partition would be under min.insync.replicas.","count":1,"partitions":[{"topic":)"
            R"("orders","partition":0,"replicas":[1,2,3],"isr":[1,2,3],"minIsr":2}]}],)"
            R"("allowed":[],"unknowns":[],"down":[]})");

  partitions.resize(150, partitions[0]);
  const StopVerdict many = StopJudge(facts).judge(as<BrokerSet>({1, 2}));
  EXPECT_EQ(many.blockers.at(0).count, 150);
  EXPECT_EQ(many.blockers.at(0).partitions.size(), Blocker::kListed);
  EXPECT_THAT(stop_report(many), HasSubstr("and 145 more"));
}

}  // namespace
}  // namespace weir::balancer
