#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "connectors/balancer/planner/planner.h"
#include "connectors/balancer/verify/verify.h"
#include "tests/connectors/balancer/planner/pinned_clusters.h"

namespace weir::balancer::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// A plan that the verifier passes and that leaves nothing for a second one, with its result.
struct Pinned {
  Pinned(Snapshot start, const PlanOptions& options) {
    start = with_disks(std::move(start), 10'000 * kGiB);
    plan = make_plan(start, options);
    for (const Finding& breach : find_breaches(start, plan.entries, options)) {
      ADD_FAILURE() << describe(breach);
    }
    result = apply_plan(start, plan.entries);
    EXPECT_THAT(make_plan(result, options).entries, IsEmpty());
    for (const Unmet& each : plan.unmet) unmet += each.goal + ": " + each.why + "\n";
  }

  // How many of the topic's replicas, or leaders, each broker ends with.
  [[nodiscard]] std::vector<int> counts(std::string_view topic, bool of_leaders = false) const {
    std::vector<int> found(result.brokers.size());
    for (const Partition& partition : result.find_topic(topic)->partitions) {
      for (const BrokerId id : partition.replicas) {
        found.at(format_as(id) - 1) += !of_leaders || id == partition.replicas.front();
      }
    }
    return found;
  }

  Plan plan;
  Snapshot result;
  std::string unmet;
};

auto has_reason(const std::string& reason) { return Field(&PlanEntry::reason, reason); }

// In turn on brokers 1 to `brokers`.
void add_ring(Snapshot& snapshot, const std::string& topic, int brokers, int factor, int count,
              std::int64_t size = kGiB) {
  for (int at = 0; at < count; ++at) {
    std::vector<int> replicas;
    for (int place = 0; place < factor; ++place) replicas.push_back(1 + (at + place) % brokers);
    add(snapshot, topic, replicas, size);
  }
}

TEST(Pins, DedicatedBrokersAreLevelledByThemselves) {
  Snapshot snapshot = cluster_of("abcabcabcabc");
  add_ring(snapshot, "pay", 12, 3, 12);
  add_ring(snapshot, "logs", 12, 3, 120);
  const Pin pin{.topic = "pay", .brokers = id_set({7, 8, 9, 10, 11, 12}), .dedicated = true};
  const Pinned pinned(snapshot, {.pins = {pin}});
  EXPECT_EQ(pinned.unmet, "");
  EXPECT_THAT(pinned.counts("pay"), ElementsAre(0, 0, 0, 0, 0, 0, 6, 6, 6, 6, 6, 6));
  EXPECT_EQ(pinned.plan.moves, 18 + 180);
  EXPECT_GT(pinned.plan.bytes_lower_bound, pinned.plan.bytes_moved - kGiB);
  EXPECT_FALSE(needs_plan(pinned.result, {.pins = {pin}}, 0.05));
}

TEST(Pins, ALargeTopicIsAsEvenAsItsBrokersAndTheirRacksAllow) {
  const struct {
    std::string_view racks;
    int factor;
    BrokerSet brokers;
    std::vector<int> counts;
  } cases[] = {
      {"abababab", 3, id_set({1, 2, 3}), {24, 24, 24, 0, 0, 0, 0, 0}},
      {"abababab", 3, id_set({1, 2, 3, 5, 7}), {12, 24, 12, 0, 12, 0, 12, 0}},
      {"abcabcabc", 3, id_set({2, 3, 5, 6, 8, 9}), {0, 12, 12, 0, 12, 12, 0, 12, 12}},
      {"abcabcabc", 2, id_set({1, 2, 3, 4, 7}), {8, 12, 12, 8, 0, 0, 8, 0, 0}},
  };
  for (const auto& [racks, factor, brokers, counts] : cases) {
    Snapshot snapshot = cluster_of(racks);
    add_ring(snapshot, "pay", 6, factor, 24);
    add_ring(snapshot, "logs", static_cast<int>(racks.size()), 2, 144);
    const Pinned pinned(snapshot, {.pins = {{.topic = "pay", .brokers = brokers}}});
    EXPECT_THAT(pinned.unmet, ::testing::Not(HasSubstr("topic pay")));
    EXPECT_EQ(pinned.counts("pay"), counts);
  }
}

TEST(Pins, TheRackWithMoreOfItsBrokersTakesMoreOfATopic) {
  Snapshot snapshot = cluster_of("abcabcabc");
  add_ring(snapshot, "pay", 6, 3, 30);
  add_ring(snapshot, "logs", 9, 2, 144);
  const Pinned pinned(snapshot, {.pins = {{.topic = "pay", .brokers = id_set({2, 3, 5, 6, 9})}}});
  EXPECT_THAT(pinned.counts("pay"), ElementsAre(0, 18, 18, 0, 18, 18, 0, 0, 18));
}

TEST(Pins, ReplicasThatCannotReachTheirBrokersAreNotCalledPiled) {
  Snapshot snapshot = cluster_of("abcabc");
  add_ring(snapshot, "pay", 6, 3, 24);
  const Pinned pinned(snapshot, {.pins = {{.topic = "pay", .racks = {"a"}}}});
  EXPECT_THAT(pinned.unmet, AllOf(HasSubstr("pin: "), ::testing::Not(HasSubstr("large-topics"))));
}

TEST(Pins, ASmallBrokerThatAPinNeedsForEveryPartitionIsNotPiled) {
  Snapshot snapshot = cluster_of("abcabcabc");
  add_ring(snapshot, "pay", 9, 3, 27);
  add_ring(snapshot, "logs", 9, 3, 180);
  snapshot = with_disks(std::move(snapshot), 1000 * kGiB);
  for (Broker& broker : std::span(snapshot.brokers).last(3)) {
    broker.capacity_bytes = broker.capacity_bytes.value() + 1000 * kGiB;
    broker.free_bytes = broker.free_bytes.value() + 1000 * kGiB;
  }
  for (const Unmet& unmet : make_plan(snapshot, {.pins = {{.topic = "pay", .racks = {"a"}}}}).unmet)
    EXPECT_THAT(unmet.why, ::testing::Not(HasSubstr("topic pay")));
}

TEST(Pins, APinThatALevelClusterKeepsMovesNothing) {
  for (const int pinned_partitions : {3, 30, 60}) {
    Snapshot snapshot = cluster_of("------");
    add_ring(snapshot, "pay", 3, 2, pinned_partitions);
    add_ring(snapshot, "logs", 3, 2, 60 - pinned_partitions);
    for (const std::vector<int>& list : {std::vector{4, 5}, {5, 6}, {6, 4}})
      add(snapshot, "logs", list, kGiB, 20);
    const Pinned pinned(snapshot, {.pins = {{.topic = "pay", .brokers = id_set({1, 2, 3})}}});
    EXPECT_THAT(pinned.plan.entries, IsEmpty());
    EXPECT_EQ(pinned.unmet, "");
  }
}

TEST(Pins, NewBrokersTakeWhatIsNotPinned) {
  const struct {
    std::string_view racks;
    int pinned;
    int others_left;  // On each old broker.
  } cases[] = {{"abcabc", 12, 24}, {"abcabc", 120, 0}, {"------", 120, 0}};
  for (const auto& each : cases) {
    Snapshot snapshot = cluster_of(each.racks);
    add_ring(snapshot, "pay", 3, 3, each.pinned);
    add_ring(snapshot, "logs", 3, 3, 60);
    const Pinned pinned(snapshot,
                        {.tolerance = 0, .pins = {{.topic = "pay", .brokers = id_set({1, 2, 3})}}});
    EXPECT_EQ(pinned.unmet, "");
    EXPECT_THAT(pinned.counts("pay"), ElementsAre(each.pinned, each.pinned, each.pinned, 0, 0, 0));
    const int left = each.others_left;
    EXPECT_THAT(pinned.counts("logs"),
                ElementsAre(left, left, left, 60 - left, 60 - left, 60 - left));
  }
}

TEST(Pins, FewLargePinnedPartitionsDoNotMakeTheCountsUnmet) {
  Snapshot snapshot = cluster_of("------");
  add_ring(snapshot, "large", 3, 2, 6, 100 * kGiB);
  add_ring(snapshot, "small", 6, 2, 120);
  const Pinned pinned(snapshot, {.pins = {{.topic = "large", .brokers = id_set({1, 2, 3})}}});
  EXPECT_EQ(pinned.unmet, "");
  EXPECT_THAT(pinned.plan.warnings, ::testing::Contains(HasSubstr("replicas, leaders.")));
}

TEST(Pins, TheTopicGoalsSplitATopicOverItsOwnBrokers) {
  Snapshot snapshot = cluster_of("ababab");
  add_ring(snapshot, "t", 2, 2, 12);
  const Pin pin{.topic = "t", .brokers = id_set({1, 2, 3, 4}), .leader_racks = {"a"}};
  const Pinned pinned(
      snapshot, {.goals = std::vector{Goal::kTopicReplicas, Goal::kTopicLeaders}, .pins = {pin}});
  EXPECT_EQ(pinned.unmet, "");
  EXPECT_THAT(pinned.counts("t"), ElementsAre(6, 6, 6, 6, 0, 0));
  EXPECT_THAT(pinned.counts("t", true), ElementsAre(6, 0, 6, 0, 0, 0));
}

TEST(Pins, APartitionOfUnknownSizeMovesForAPinAndAddsNothingToTheBound) {
  Snapshot snapshot = cluster_of("--");
  for (int count = 0; count < 4; ++count) add(snapshot, "pay", {1}, 0).size_bytes.reset();
  add(snapshot, "logs", {1}, kGiB, 4);
  const Pinned pinned(snapshot, {.goals = std::vector{Goal::kReplicas},
                                 .pins = {{.topic = "pay", .brokers = id_set({2})}}});
  EXPECT_THAT(pinned.counts("pay"), ElementsAre(0, 4));
  EXPECT_EQ(pinned.plan.bytes_lower_bound, 0);
}

TEST(Pins, ATopicMayBePinnedToOneRack) {
  Snapshot snapshot = cluster_of("abcabcabc");
  add_ring(snapshot, "local", 9, 3, 9);
  add_ring(snapshot, "logs", 9, 3, 90);
  const Pinned pinned(snapshot, {.pins = {{.topic = "local", .racks = {"a"}}}});
  EXPECT_EQ(pinned.unmet, "");
  EXPECT_THAT(pinned.counts("local"), ElementsAre(9, 0, 0, 9, 0, 0, 9, 0, 0));
  EXPECT_EQ(pinned.plan.moves, 18);
}

TEST(Pins, TheOtherRackIsAskedForNoMoreThanOneReplicaOfEachPartition) {
  Snapshot snapshot = cluster_of("abcabc");
  for (const std::vector<int>& list : {std::vector{1, 2}, {5, 4}})
    add(snapshot, "pay", list, kGiB, 60);
  add_ring(snapshot, "logs", 6, 2, 60);
  const Pinned pinned(snapshot, {.pins = {{.topic = "pay", .racks = {"a", "b"}}}});
  EXPECT_EQ(pinned.unmet, "");
  EXPECT_THAT(pinned.counts("logs")[2], AllOf(::testing::Ge(28), ::testing::Le(32)));
}

TEST(Pins, LeadersChangeForNothingWhereTheRackHasAReplica) {
  Snapshot snapshot = cluster_of("abcabc");
  add_ring(snapshot, "t", 6, 3, 36);
  const Pinned pinned(snapshot, {.pins = {{.topic = ".*", .leader_racks = {"a"}}}});
  EXPECT_EQ(pinned.unmet, "");
  EXPECT_EQ(pinned.plan.moves, 0);
  EXPECT_THAT(pinned.counts("t", true), ElementsAre(18, 0, 0, 18, 0, 0));
  EXPECT_THAT(pinned.plan.entries, Each(has_reason("leader-pin")));
}

TEST(Pins, InTheOneRackThatLeadsALargerBrokerLeadsMore) {
  Snapshot snapshot = cluster_of("abab");
  add_ring(snapshot, "t", 4, 2, 60);
  normalize(snapshot);
  assume_capacities(snapshot, {200 * kGiB, 100 * kGiB, 100 * kGiB, 100 * kGiB});
  const Plan plan = make_plan(snapshot, {.pins = {{.topic = "t", .leader_racks = {"a"}}}});
  EXPECT_THAT(plan.unmet, IsEmpty());
  EXPECT_GE(plan.brokers[0].after.leaders, 38);
}

TEST(Pins, ALeadersRackGetsAReplicaIfItHasNone) {
  Snapshot snapshot = cluster_of("abc");
  add(snapshot, "t", {2, 3}, kGiB);
  for (const bool rack_repair : {true, false}) {
    const Pinned pinned(snapshot, {.goals = std::vector<Goal>{},
                                   .rack_repair = rack_repair,
                                   .pins = {{.topic = "t", .leader_racks = {"a"}}}});
    EXPECT_THAT(pinned.plan.entries, ElementsAre(has_reason("leader-pin")));
    EXPECT_THAT(pinned.counts("t", true), ElementsAre(1, 0, 0));
    EXPECT_EQ(pinned.plan.moves, 1);
  }
}

TEST(Pins, ADemotionComesBeforeALeaderPinAndCopiesNothing) {
  Snapshot snapshot = cluster_of("aba");
  add(snapshot, "t", {1, 2}, kGiB);
  const Pinned pinned(snapshot, {.goals = std::vector<Goal>{},
                                 .demote_brokers = id_set({1}),
                                 .pins = {{.topic = "t", .leader_racks = {"a"}}}});
  EXPECT_THAT(pinned.plan.entries, ElementsAre(Field(&PlanEntry::replicas, ids({2, 1}))));
  EXPECT_THAT(pinned.unmet, AllOf(HasSubstr("leader-pin: "), HasSubstr("on demoted brokers")));
}

TEST(Pins, ADeadBrokerIsReplacedOnlyWithinThePin) {
  Snapshot snapshot = cluster_of("------");
  add_ring(snapshot, "pay", 3, 3, 6);
  snapshot.brokers[0].alive = false;
  PlanOptions options{.goals = std::vector<Goal>{},
                      .remove_brokers = id_set({1}),
                      .pins = {{.topic = "pay", .brokers = id_set({1, 2, 3, 5})}}};
  EXPECT_THAT(Pinned(snapshot, options).counts("pay"), ElementsAre(0, 6, 6, 0, 6, 0));

  options.pins[0].brokers = id_set({1, 2, 3});
  const Pinned stuck(snapshot, options);
  EXPECT_THAT(stuck.plan.entries, IsEmpty());
  EXPECT_THAT(stuck.unmet, AllOf(HasSubstr("remove: 6 partitions"), HasSubstr("too few"),
                                 HasSubstr("'pay' is pinned to brokers 1, 2, 3")));
}

TEST(Pins, OneThatCannotBeKeptIsNamed) {
  const Pin low{.topic = "t", .brokers = id_set({1, 2})};
  const struct {
    PlanOptions options;
    std::vector<std::string> said;
  } cases[] = {
      {{.pins = {{.topic = "t", .brokers = id_set({3})}}}, {"pin: ", "too few", "to broker 3"}},
      {{.pins = {low, {.topic = "t.*", .racks = {"c"}}}}, {"brokers 1, 2; 't.*' is pinned"}},
      {{.pins = {low, {.topic = "u", .racks = {"a"}, .dedicated = true}}}, {"dedicated rack a"}},
      {{.pins = {{.topic = "t", .leader_racks = {"x"}}}}, {"leader-pin: ", "no broker", "rack x"}},
      {{.topics_exclude = {"t"}, .pins = {{.topic = "t", .racks = {"c"}}}}, {"pin: ", "excluded"}},
      {{.to_brokers = id_set({1}), .pins = {{.topic = "t", .racks = {"c"}}}}, {"may give and"}}};
  Snapshot snapshot = cluster_of("abcc");
  add(snapshot, "t", {1, 2}, kGiB);
  for (const auto& each : cases) {
    const Pinned pinned(snapshot, each.options);
    for (const std::string& words : each.said) EXPECT_THAT(pinned.unmet, HasSubstr(words));
  }
}

TEST(Pins, ANameIsNoPatternAndWhatMatchesNothingIsDoubted) {
  Snapshot snapshot = cluster_of("ab");
  add(snapshot, "pay-eu", {1}, kGiB);
  const Pinned pinned(snapshot, {.goals = std::vector<Goal>{},
                                 .pins = {{.topic = "pay.eu", .brokers = id_set({2, 9})}}});
  EXPECT_THAT(pinned.plan.entries, IsEmpty());
  EXPECT_THAT(pinned.plan.warnings, ElementsAre(HasSubstr("matches no topic. Did you mean pay-eu"),
                                                HasSubstr("names broker 9")));
}

TEST(Sites, ComeBeforeRacks) {
  const struct {
    std::vector<std::string> places;
    std::vector<int> start;
    int moves;
    std::vector<int> in_each_site;
    std::size_t racks;
  } cases[] = {{{"Aa", "Ab", "Ac", "Ba"}, {1, 2, 3}, 1, {2, 1}, 3},
               {{"Aa", "Ab", "Ac", "Ba", "Ba"}, {1, 2, 3, 4}, 1, {2, 2}, 3},
               {{"Aa", "Ab", "Ba", "Ba"}, {1, 3, 4}, 1, {2, 1}, 3},
               {{"Aa", "Aa", "Ab", "Ba", "Ba"}, {1, 2, 4, 5}, 1, {2, 2}, 3},
               {{"Aa", "Ab", "Ba", "Bb"}, {1, 3, 4}, 0, {1, 2}, 3},
               {{"Aa", "Ab", "Ac", "Aa"}, {1, 2, 4}, 1, {3, 0}, 3}};
  for (const auto& each : cases) {
    Snapshot snapshot = cluster_of(std::string(each.places.size(), '-'));
    put_in_sites(snapshot, each.places);
    add(snapshot, "t", each.start, kGiB);
    const Pinned planned(snapshot, {.goals = std::vector<Goal>{}});
    std::vector<int> sites(2);
    std::set<std::string> racks;
    for (const BrokerId id : planned.result.topics[0].partitions[0].replicas) {
      const std::string& place = each.places[format_as(id) - 1];
      ++sites[place[0] - 'A'];
      racks.insert(place);
    }
    EXPECT_EQ(std::tuple(planned.plan.moves, sites, racks.size()),
              std::tuple(each.moves, each.in_each_site, each.racks));
    EXPECT_EQ(planned.unmet, "");
  }
}

TEST(Sites, OneMoveRepairsTheRacksAndReachesTheLeadersRack) {
  Snapshot snapshot = cluster_of("-----");
  put_in_sites(snapshot, {"Aa", "Aa", "Ab", "Ba", "Bb"});
  add(snapshot, "t", {1, 2, 4}, kGiB);
  const Pinned pinned(
      snapshot, {.goals = std::vector<Goal>{}, .pins = {{.topic = "t", .leader_racks = {"/B/b"}}}});
  EXPECT_EQ(pinned.unmet, "");
  EXPECT_EQ(pinned.plan.moves, 1);
}

TEST(Sites, AreLevelledOneByOneWhereEachHasAllTheData) {
  Snapshot snapshot = cluster_of("-----");
  put_in_sites(snapshot, {"Aa", "Ba", "Ab", "Bb", "Bc"});
  add_ring(snapshot, "t", 2, 2, 60);
  const Pinned planned(snapshot, {.tolerance = 0});
  EXPECT_EQ(planned.unmet, "");
  EXPECT_THAT(planned.counts("t"), ElementsAre(30, 20, 30, 20, 20));
  EXPECT_GT(planned.plan.bytes_lower_bound, planned.plan.bytes_moved - kGiB);
  EXPECT_THAT(planned.plan.warnings, ElementsAre(HasSubstr("site /A hold 50% more")));
}

}  // namespace
}  // namespace weir::balancer::testing
