#include "connectors/balancer/capacity/capacity.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "weir/errors.h"

namespace weir::balancer {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;
using testing::Pair;

struct Partitions {
  int count = 0;
  int factor = 0;
  std::optional<std::int64_t> size;
  PerResource<std::optional<double>> rates{};
};

// A broker for each letter, which is its rack unless it is '-', with a disk of 1,000 and a network
// of 100. Its replicas are on the first brokers, however full that makes them.
Snapshot cluster_with(std::string_view racks, const std::vector<Partitions>& topics) {
  Snapshot snapshot;
  for (const char rack : racks) {
    snapshot.brokers.push_back({.id = BrokerId{static_cast<int>(snapshot.brokers.size())},
                                .rack = rack == '-' ? "" : std::string(1, rack),
                                .capacity_bytes = 1000,
                                .rate_capacities = {100, 100}});
  }
  for (const Partitions& each : topics) {
    Topic& topic =
        snapshot.topics.emplace_back(Topic{"t" + std::to_string(snapshot.topics.size())});
    for (int index = 0; index < each.count; ++index) {
      Partition& partition = topic.partitions.emplace_back(
          Partition{.index = index, .size_bytes = each.size, .rates = each.rates});
      for (int id = 0; id < each.factor; ++id) partition.replicas.push_back(BrokerId{id});
    }
  }
  normalize(snapshot);
  return snapshot;
}

constexpr CapacityRequest kToTheBrim{.max_disk = 1, .max_use = 1};

std::vector<std::string> counts_of(const PoolCapacity& capacity) {
  std::vector<std::string> counts;
  for (const Sizing& each : capacity.sizings) {
    counts.push_back(each.count ? std::to_string(each.count->brokers) + " " + each.count->bound_by
                                : "none");
  }
  return counts;
}

TEST(Capacity, CountsAreThoseWorkedOutByHand) {
  const struct {
    const char* why;
    Snapshot snapshot;
    CapacityRequest request;
    std::vector<std::string> counts;  // With no loss, that of a broker and that of a rack.
  } cases[] = {{"4,800 on disks of which 850 may be used",
                cluster_with("---", {{240, 2, 10}}),
                {},
                {"6 disk", "7 disk"}},
               {"half as much again is 7,200, and a broker holds 56 replicas of 15",
                cluster_with("---", {{240, 2, 10}}),
                {.growth = 0.5},
                {"9 disk", "10 disk"}},
               {"division says 6, but no two of these share a disk",
                cluster_with("---", {{10, 1, 600}}),
                kToTheBrim,
                {"10 disk", "11 disk"}},
               {"600 and 400 fill a disk",
                cluster_with("---", {{4, 1, 600}, {4, 1, 400}}),
                kToTheBrim,
                {"4 disk", "5 disk"}},
               {"each rack holds all 2,400, so it needs 3 brokers, and a fourth to lose one",
                cluster_with("abc", {{120, 3, 20}}),
                kToTheBrim,
                {"9 disk", "12 disk", "9 disk"}},
               {"with two replicas in three racks, two racks must hold 2,400 each",
                cluster_with("abc", {{120, 2, 20}}),
                kToTheBrim,
                {"5 disk", "6 disk", "9 disk"}},
               {"a small load still needs a broker for each replica",
                cluster_with("---", {{4, 3, 1}}),
                {},
                {"3 replication-factor", "4 replication-factor"}},
               {"and one in each rack",
                cluster_with("abc", {{4, 2, 1}}),
                {},
                {"3 racks", "3 racks", "3 racks"}},
               {"400 come in, and 70 may",
                cluster_with("---", {{100, 2, 1, {2, 0}}}),
                {},
                {"6 network-in", "7 network-in"}},
               {"leaders send 420 to consumers and 120 to followers, or 60 once a rack is lost",
                cluster_with("abc", {{120, 3, 1, {0.5, 3.5}}}),
                kToTheBrim,
                {"6 network-out", "7 network-out", "8 network-out"}},
               {"each rack holds 9,500, most of it in thousands of small partitions",
                cluster_with("abc", {{5000, 3, 1}, {10, 3, 450}}),
                kToTheBrim,
                {"30 disk", "33 disk", "30 disk"}},
               {"600 replicas, 130 on each",
                cluster_with("---", {{200, 3, 1}}),
                {.max_replicas = 130},
                {"5 replicas", "6 replicas"}}};
  for (const auto& row : cases)
    EXPECT_EQ(counts_of(assess_capacity(row.snapshot, nullptr, row.request)), row.counts)
        << row.why;
}

// 60 leaders of 0.2 cores and 60 followers of 0.05 are 15 cores. A broker has 4, and uses 1 idle.
TEST(Capacity, CpuCountsWhatAnIdleBrokerUses) {
  Snapshot snapshot = cluster_with("---", {{60, 2, 1, {0.5, 0}}});
  snapshot.cpu = {.costs = CpuTerms{0.4, 0.1}, .why_off = "it is idle"};
  for (Broker& broker : snapshot.brokers) broker.cpu = {.capacity_cores = 4.1, .fixed_cores = 1};
  const Capacity capacity = assess_capacity(snapshot, nullptr, kToTheBrim);
  EXPECT_THAT(counts_of(capacity), ElementsAre("5 cpu", "6 cpu"));
  EXPECT_NEAR(capacity.sizings[0].size.value()[kCores].value(), 6, 0.15);
}

// Each site holds all 2,400. Without the one rack of /west, five brokers in /east hold 4,800.
TEST(Capacity, SitesComeBeforeTheirRacks) {
  Snapshot snapshot = cluster_with("abcd", {{120, 2, 20}});
  for (Broker& broker : snapshot.brokers)
    broker.rack = (broker.rack == "d" ? "/west/" : "/east/") + broker.rack;
  const Capacity capacity = assess_capacity(snapshot, nullptr, kToTheBrim);
  EXPECT_THAT(counts_of(capacity), ElementsAre("6 disk", "8 disk", "9 disk", "6 disk"));
  EXPECT_THAT(capacity.sizings[0].count.value().by_rack, Contains(Pair("/west/d", 3)));
  EXPECT_NEAR(capacity.sizings[0].size.value()[kDiskSpace].value(), 2400, 1);
}

// Each rack's loss leaves three to hold two replicas, but a site's leaves its neighbour to lead
// all.
TEST(Capacity, TheLossOfASiteIsJudged) {
  Snapshot snapshot = cluster_with("abcd", {{120, 2, 1, {0.01, 3.9}}});
  for (Broker& broker : snapshot.brokers)
    broker.rack = (broker.rack < "c" ? "/west/" : "/east/") + broker.rack;
  const Capacity capacity = assess_capacity(snapshot, nullptr, kToTheBrim);
  EXPECT_EQ(capacity.sizings.back().loss, Loss::kSite);
  EXPECT_EQ(counts_of(capacity).back(), "10 network-out");
}

TEST(Capacity, EnoughBrokersInAllMayStillBeMissingInARackOrTooSmall) {
  const auto missing = [](const Snapshot& snapshot) {
    const BrokerCount count =
        assess_capacity(snapshot, nullptr, kToTheBrim).sizings[0].count.value();
    EXPECT_EQ(count.brokers, 9);
    return count.missing;
  };
  EXPECT_THAT(missing(cluster_with("aaaabbbcc", {{120, 3, 20}})), ElementsAre(Pair("c", 1)));
  Snapshot even = cluster_with("aaabbbccc", {{120, 3, 20}});
  EXPECT_THAT(missing(even), testing::IsEmpty());
  even.brokers[3].capacity_bytes = 300;
  EXPECT_THAT(missing(even), ElementsAre(Pair("b", 1)));
}

std::vector<std::string> pools_in(const Capacity& capacity) {
  std::vector<PoolCapacity> pools{capacity};
  pools.insert(pools.end(), capacity.other_pools.begin(), capacity.other_pools.end());
  std::vector<std::string> texts;
  texts.reserve(pools.size());
  for (const PoolCapacity& pool : pools)
    texts.push_back(fmt::format("{}: {}", fmt::join(pool.brokers, ""), counts_of(pool).front()));
  return texts;
}

// t0 has 3,600 and sends 240, and t1 has 200.
TEST(Capacity, EachSetOfBrokersThatPinsMakeIsCountedForItsOwnLoad) {
  const Snapshot snapshot = cluster_with("aabbcc", {{120, 2, 15, {0.5, 1.5}}, {10, 2, 10, {0, 0}}});
  const std::set two{BrokerId{0}, BrokerId{2}};
  const struct {
    Pin pin;
    std::vector<std::string> pools;
  } cases[] = {
      {{.topic = "absent", .brokers = two}, {"012345: 4 disk"}},
      {{.topic = "t0", .brokers = two}, {"012345: 4 disk", "02: 4 disk"}},
      {{.topic = "t0", .brokers = two, .dedicated = true}, {"1345: 3 racks", "02: 4 disk"}},
      {{.topic = "t1", .racks = {"c"}, .dedicated = true},
       {"0123: 4 disk", "45: 2 replication-factor"}},
      {{.topic = "t0", .leader_racks = {"a"}}, {"012345: 4 disk", "01: 3 network-out"}}};
  for (const auto& row : cases) {
    EXPECT_EQ(pools_in(assess_capacity(snapshot, nullptr, kToTheBrim, {.pins = {row.pin}})),
              row.pools)
        << describe(row.pin);
  }
  const Pin nowhere{.topic = "t0", .racks = {"z"}};
  EXPECT_THAT(assess_capacity(snapshot, nullptr, kToTheBrim, {.pins = {nowhere}}).notes,
              Contains(HasSubstr("t0 is left out")));
}

TEST(Capacity, RemovedBrokersAndDirectoriesGiveNoRoom) {
  Snapshot snapshot = cluster_with("abcd", {{30, 3, 20}});
  const auto counts = [&](const PlanOptions& stored) {
    return pools_in(assess_capacity(snapshot, nullptr, kToTheBrim, stored));
  };
  EXPECT_THAT(counts({.remove_brokers = {BrokerId{3}}}), ElementsAre("012: 3 racks"));
  PlanOptions stored{.remove_brokers = {BrokerId{3}}};
  for (Broker& broker : snapshot.brokers) {
    broker.log_dirs = {{"/1", 400}, {"/2", 600}};
    stored.remove_dirs.insert({broker.id, "/2"});
  }
  EXPECT_THAT(counts(stored), ElementsAre("012: 6 disk"));
}

TEST(Capacity, ALargePartitionFitsTheLargerOfUnequalDisks) {
  Snapshot snapshot = cluster_with("--", {{2, 1, 700}});
  for (Broker& broker : snapshot.brokers) broker.log_dirs = {{"/1", 200}, {"/2", 800}};
  EXPECT_THAT(counts_of(assess_capacity(snapshot, nullptr, kToTheBrim)),
              ElementsAre("2 disk", "3 disk"));
}

TEST(Capacity, SizesAreForThePresentBrokersOrThoseAskedFor) {
  const Snapshot snapshot = cluster_with("aabbcc", {{120, 3, 10}});
  const auto disks = [&](std::optional<int> brokers) {
    std::vector<double> sizes;
    for (const Sizing& each :
         assess_capacity(snapshot, nullptr, {.max_disk = 0.5, .brokers = brokers}).sizings)
      sizes.push_back(each.size ? each.size.value()[kDiskSpace].value() : -1);
    return sizes;
  };
  const auto near = [](double size) { return testing::DoubleNear(size, size / 40); };
  EXPECT_THAT(disks({}), ElementsAre(near(1200), near(2400), near(1200)));
  EXPECT_THAT(disks(12), ElementsAre(near(600), near(800), near(600)));
  EXPECT_THAT(disks(3), ElementsAre(near(2400), -1, near(2400)));
  EXPECT_THAT(disks(2), ElementsAre(-1, -1, -1));
}

TEST(Capacity, APartitionMustFitABrokerAndOneOfItsDisks) {
  Snapshot snapshot = cluster_with("abc", {{3, 3, 10}, {1, 3, 600}});
  EXPECT_EQ(assess_capacity(snapshot, nullptr, {}).no_count, std::nullopt);
  const Capacity grown = assess_capacity(snapshot, nullptr, {.growth = 0.5});
  EXPECT_EQ(grown.no_count, NoCount::kImpossible);
  EXPECT_THAT(grown.why_no_count, HasSubstr("t1-0 alone needs 900 B of disk"));
  EXPECT_THAT(counts_of(grown), ElementsAre("none", "none", "none"));

  for (Broker& broker : snapshot.brokers) broker.log_dirs = {{"/1", 500}, {"/2", 500}};
  EXPECT_THAT(assess_capacity(snapshot, nullptr, {}).why_no_count, HasSubstr("a log directory"));
}

// A broker would hold three of these, but each of its two disks holds one.
TEST(Capacity, DisksAreFilledOneByOne) {
  Snapshot snapshot = cluster_with("--", {{12, 1, 300}});
  for (Broker& broker : snapshot.brokers) broker.log_dirs = {{"/1", 500}, {"/2", 500}};
  EXPECT_THAT(counts_of(assess_capacity(snapshot, nullptr, kToTheBrim)),
              ElementsAre("6 disk", "7 disk"));
}

TEST(Capacity, OtherDataAndHiddenLogsTakeRoom) {
  Snapshot snapshot = cluster_with("--", {{40, 2, 10}});
  for (Broker& broker : snapshot.brokers) {
    broker.hidden_bytes = 100;
    broker.free_bytes = 0;  // So 500 is other data, and the logs of 1,000 need two brokers.
  }
  EXPECT_THAT(counts_of(assess_capacity(snapshot, nullptr, kToTheBrim)),
              ElementsAre("2 replication-factor", "3 replication-factor"));
  EXPECT_THAT(counts_of(assess_capacity(snapshot, nullptr, {.growth = 0.9, .max_disk = 1})),
              ElementsAre("4 disk", "5 disk"));
}

TEST(Capacity, ALoadThatAclsMostlyHideStillGetsItsBrokers) {
  Snapshot snapshot = cluster_with("--", {{1, 1, 10}});
  for (Broker& broker : snapshot.brokers) broker.hidden_bytes = 900;
  EXPECT_THAT(counts_of(assess_capacity(snapshot, nullptr, {.growth = 9, .max_disk = 1})),
              ElementsAre("20 disk", "21 disk"));
}

TEST(Capacity, UnknownIsSaidAndNeverZero) {
  Snapshot snapshot = cluster_with("---", {{100, 2, 10, {0.1}}, {100, 2}});
  const Capacity partly = assess_capacity(snapshot, nullptr, kToTheBrim);
  EXPECT_THAT(counts_of(partly), ElementsAre("4 disk", "5 disk"));
  EXPECT_THAT(partly.notes, Contains(HasSubstr("size is unknown for 100 partitions")));
  EXPECT_THAT(partly.unknown, ElementsAre(Pair(kOutbound, HasSubstr("consumers")), Key(kCores),
                                          Key(kReplicaPlaces)));
  EXPECT_EQ(partly.sizings[0].size.value()[kOutbound], std::nullopt);

  for (Broker& broker : snapshot.brokers) broker = {.id = broker.id};
  const Capacity unlimited = assess_capacity(snapshot, nullptr, kToTheBrim);
  EXPECT_EQ(unlimited.no_count, NoCount::kNoLimit);
  EXPECT_NEAR(unlimited.sizings[1].size.value()[kDiskSpace].value(), 2000, 40);
}

TEST(Capacity, AMoveOrADownBrokerChangesNoCount) {
  Snapshot snapshot = cluster_with("abca", {{120, 3, 20}});
  const auto counts = counts_of(assess_capacity(snapshot, nullptr, kToTheBrim));
  for (Partition& partition : snapshot.topics[0].partitions) {
    partition.replicas.push_back(BrokerId{3});
    partition.adding = {BrokerId{3}};
    partition.removing = {BrokerId{0}};
  }
  snapshot.brokers[1].alive = false;
  EXPECT_EQ(counts_of(assess_capacity(snapshot, nullptr, kToTheBrim)), counts);
}

TEST(Capacity, RefusesWhatCannotBeJudged) {
  EXPECT_THROW((void)assess_capacity(cluster_with("ab", {}), nullptr, {}), InputError);
  EXPECT_THROW((void)assess_capacity(cluster_with("ab", {{1, 1}}), nullptr, {}), InputError);
  EXPECT_THROW((void)assess_capacity(cluster_with("a-", {{1, 1, 1}}), nullptr, {}), InputError);
}

}  // namespace
}  // namespace weir::balancer
