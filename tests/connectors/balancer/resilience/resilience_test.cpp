#include "connectors/balancer/resilience/resilience.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>

namespace weir::balancer {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Fate {
  bool writable = false;
  bool lossy = false;
};

// Tries every set of replicas that could be in sync when a write is acknowledged.
Fate brute_force(const Partition& partition, int min_isr, const auto& is_lost) {
  Fate fate;
  unsigned lost = 0;
  for (std::size_t i = 0; i < partition.replicas.size(); ++i) {
    if (is_lost(partition.replicas[i])) lost |= 1U << i;
  }
  const unsigned all = (1U << partition.replicas.size()) - 1;
  for (unsigned in_sync = 1; in_sync <= all; ++in_sync) {
    if (std::popcount(in_sync) < min_isr && in_sync != all) continue;
    fate.writable |= (in_sync & lost) == 0;
    fate.lossy |= (in_sync & ~lost) == 0;
  }
  return fate;
}

Scenario brute_force(const Snapshot& cluster, const auto& fails) {
  const auto is_lost = [&](BrokerId id) {
    return !cluster.find_broker(id)->alive || fails(*cluster.find_broker(id));
  };
  Scenario scenario;
  for (const Topic& topic : cluster.topics) {
    const Fate fate = brute_force(topic.partitions[0], *topic.min_isr, is_lost);
    if (!fate.writable) scenario.unwritable.push_back({topic.name, {0}});
    if (fate.lossy) scenario.can_lose_data.push_back({topic.name, {0}});
  }
  scenario.available = scenario.unwritable.empty()                          ? Availability::kAll
                       : scenario.unwritable.size() < cluster.topics.size() ? Availability::kSome
                                                                            : Availability::kNone;
  scenario.data = scenario.can_lose_data.empty() ? Safety::kSafe : Safety::kLost;
  return scenario;
}

void add_partition(Snapshot& cluster, BrokerList replicas, std::optional<int> min_isr) {
  cluster.topics.push_back({.name = "t" + std::to_string(cluster.topics.size()),
                            .min_isr = min_isr,
                            .partitions = {{.replicas = std::move(replicas)}}});
}

Snapshot with_brokers(const SiteCounts& sites) {
  Snapshot cluster;
  for (const auto& [site, count] : sites) {
    for (int i = 0; i < count; ++i) {
      cluster.brokers.push_back(
          {.id = static_cast<BrokerId>(cluster.brokers.size()), .rack = site});
    }
  }
  return cluster;
}

SiteCounts random_sites(std::mt19937& random) {
  SiteCounts sites;
  for (std::size_t i = 0, count = 1 + random() % 3; i < count; ++i) {
    sites["dc" + std::to_string(i)] = static_cast<int>(1 + random() % 3);
  }
  return sites;
}

Snapshot random_cluster(std::mt19937& random) {
  Snapshot cluster = with_brokers(random_sites(random));
  BrokerList ids;
  for (Broker& broker : cluster.brokers) {
    broker.alive = random() % 10 != 0;
    ids.push_back(broker.id);
  }
  for (std::size_t i = 0, count = 1 + random() % 6; i < count; ++i) {
    std::shuffle(ids.begin(), ids.end(), random);
    const std::size_t replicas = 1 + random() % std::min<std::size_t>(5, ids.size());
    add_partition(cluster, {ids.begin(), ids.begin() + replicas}, 1 + random() % 3);
  }
  normalize(cluster);
  return cluster;
}

TEST(Resilience, AgreesWithBruteForceOverInSyncSets) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Snapshot cluster = random_cluster(random);
    const std::vector<Scenario> scenarios = assess(cluster, {}).scenarios;
    for (const Scenario& got : scenarios) {
      if (got.failure != Failure::kSite) continue;
      const Scenario want =
          brute_force(cluster, [&](const Broker& b) { return b.rack == got.site; });
      ASSERT_EQ(got.available, want.available);
      ASSERT_EQ(got.data, want.data);
      ASSERT_EQ(got.unwritable, want.unwritable);
      ASSERT_EQ(got.can_lose_data, want.can_lose_data);
    }
    Scenario worst;
    for (const Broker& one : cluster.brokers) {
      const Scenario want = brute_force(cluster, [&](const Broker& b) { return b.id == one.id; });
      worst.available = std::max(worst.available, want.available);
      worst.data = std::max(worst.data, want.data);
    }
    ASSERT_EQ(scenarios.front().available, worst.available);
    ASSERT_EQ(scenarios.front().data, worst.data);
  }
}

// Every set of brokers in which no site has two replicas more than a site with a broker to spare.
Snapshot with_every_placement(const Design& design) {
  Snapshot cluster = with_brokers(design.brokers);
  for (unsigned set = 0; set < 1U << cluster.brokers.size(); ++set) {
    if (std::popcount(set) != design.replication_factor) continue;
    BrokerList replicas;
    SiteCounts held;
    int most = 0;
    for (const Broker& broker : cluster.brokers) {
      if ((set >> format_as(broker.id) & 1) == 0) continue;
      replicas.push_back(broker.id);
      most = std::max(most, ++held[broker.rack]);
    }
    const bool even = std::ranges::all_of(design.brokers, [&](const auto& site) {
      return held[site.first] == site.second || held[site.first] + 1 >= most;
    });
    if (even) add_partition(cluster, replicas, design.min_isr);
  }
  normalize(cluster);
  return cluster;
}

TEST(Resilience, ADesignIsTheClusterOfAllItsPlacements) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Design design{.brokers = random_sites(random)};
    const std::size_t brokers = with_brokers(design.brokers).brokers.size();
    design.replication_factor = static_cast<int>(1 + random() % brokers);
    design.min_isr = static_cast<int>(1 + random() % design.replication_factor);
    const auto got = assess(design, {}).scenarios;
    const auto want = assess(with_every_placement(design), {}).scenarios;
    ASSERT_EQ(got.size(), want.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      ASSERT_EQ(got[i].available, want[i].available) << describe(got[i]);
      ASSERT_EQ(got[i].data, want[i].data) << describe(got[i]);
    }
  }
}

TEST(Resilience, WarnsOnlyOfRisksThatAChangeBringsIn) {
  Snapshot before = with_brokers({{"a", 2}, {"b", 1}, {"c", 1}});
  add_partition(before, {BrokerId{0}, BrokerId{2}, BrokerId{3}}, 2);
  Snapshot after = before;
  after.topics[0].partitions[0].replicas = {BrokerId{0}, BrokerId{2}, BrokerId{1}};
  EXPECT_THAT(resilience_warnings(before, after),
              ElementsAre("After this plan, if a is dead, 1 partition would refuse writes that "
                          "would not today.",
                          "After this plan, if a is dead, 1 partition could lose acknowledged data "
                          "that would not today."));
  EXPECT_THAT(resilience_warnings(after, before), IsEmpty());
  EXPECT_THAT(resilience_warnings(after, after), IsEmpty());
}

}  // namespace
}  // namespace weir::balancer
