#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "config/files.h"
#include "tests/connectors/balancer/metrics/model_rig.h"

namespace weir::balancer {
namespace {

class RandomCluster {
 public:
  explicit RandomCluster(unsigned seed) : random_(seed) {}

  Snapshot make(std::string name) {
    Snapshot cluster{.cluster = std::move(name)};
    for (int id = 0; id < 5; ++id) cluster.brokers.push_back(broker(BrokerId{id * 100}));
    for (const char* topic : {"a.b", "a_b", "c"}) {
      cluster.topics.push_back(
          {.name = topic, .min_isr = maybe<std::int32_t>(3), .unclean_election = coin()});
      for (int index = 0; index < 6; ++index) {
        if (coin()) cluster.topics.back().partitions.push_back(partition(index));
      }
    }
    normalize(cluster);
    return cluster;
  }

 private:
  bool coin() { return random_() % 2 == 0; }

  template <typename Number = std::int64_t>
  std::optional<Number> maybe(std::uint64_t most = std::uint64_t{1} << 45) {
    if (coin()) return std::nullopt;
    return static_cast<Number>(random_() % most + 7) / 7;
  }

  BrokerList some_brokers(std::size_t least) {
    BrokerList ids;
    for (int id = 0; id < 6; ++id) ids.push_back(BrokerId{id * 100});
    std::ranges::shuffle(ids, random_);
    ids.resize(least + random_() % 3);
    return ids;
  }

  Broker broker(BrokerId id) {
    Broker made{id,
                coin() ? "east \"1\"" : "",
                coin(),
                maybe(),
                maybe(),
                {},
                maybe<double>(),
                maybe<double>(),
                maybe(9).value_or(0),
                maybe().value_or(0)};
    for (const char* path : {"/a", "C:\\b"}) {
      if (coin()) made.log_dirs.push_back({path, maybe(), maybe(), coin()});
    }
    return made;
  }

  Partition partition(int index) {
    Partition made{.index = index,
                   .replicas = some_brokers(1),
                   .adding = some_brokers(0),
                   .removing = some_brokers(0),
                   .size_bytes = maybe(),
                   .rates = {maybe<double>(), maybe<double>()}};
    if (coin()) made.leader = made.replicas.back();
    if (coin()) made.isr = some_brokers(0);
    const std::size_t count = made.replicas.size();
    if (coin()) made.replica_size_bytes = {0};
    if (coin()) made.log_dirs = {"/a"};
    if (!made.replica_size_bytes.empty()) made.replica_size_bytes.resize(count, maybe());
    if (!made.log_dirs.empty()) made.log_dirs.resize(count, coin() ? "C:\\b" : "");
    return made;
  }

  std::mt19937_64 random_;
};

TEST(Series, KeepTheirFirstVersion) {
  const std::string stored = read_file(WEIR_FIXTURES "/formats/series-v1.prom");
  Snapshot want{
      .cluster = "prod",
      .taken_at_ms = kNow,
      .brokers = {{.id = k1,
                   .rack = "a",
                   .log_dirs = {{"/a", 1000, 400}, {.path = "/b", .failed = true}},
                   .hidden_replicas = 2,
                   .hidden_bytes = 30},
                  {k2, "b", true, 2000, 1500, {}, 125e6, 250e6},
                  {k7, "c", false}},
      .topics = {{"audit.v2", 1, true, {{.replicas = {k7}, .isr = BrokerList{}, .size_bytes = 55}}},
                 {"orders",
                  2,
                  false,
                  {{0,
                    k1,
                    {k2, k1, k7},
                    BrokerList{k1},
                    {k2},
                    {k7},
                    300,
                    12.3,
                    0,
                    {10, 300, std::nullopt},
                    {"", "/a", "/c"}}}}}};
  normalize(want);
  Model model;
  model.feed({stored});
  ASSERT_NE(model.snapshot(), nullptr) << model.status().waiting_for;
  EXPECT_EQ(*model.snapshot(), want);
  EXPECT_EQ(fmt::format("{}", fmt::join(round_of(want, kNow), "")), stored);
}

TEST(Series, CarryWhatFewClustersHave) {
  Snapshot want{
      .cluster = "prod",
      .taken_at_ms = kNow,
      .brokers = {{.id = k1, .log_dirs = {{"/a", 500, 200, false, 2}, {"/b", 500, 200, false, 2}}},
                  {.id = k2}},
      .topics = {{.name = "t",
                  .partitions = {{.replicas = {k1, k2}, .offline = {k2}}},
                  .constrained = true,
                  .observers = 1}}};
  want.brokers[0].log_dirs[1].cordoned = true;
  want.topics[0].partitions[0].copy_bytes = 7;
  normalize(want);
  Model model;
  model.feed(round_of(want, kNow));
  ASSERT_NE(model.snapshot(), nullptr) << model.status().waiting_for;
  EXPECT_EQ(*model.snapshot(), want);
  EXPECT_EQ(model.first().offline, BrokerList{k2});
}

TEST(Series, GiveTheClusterBackInAnyOrderAmongRepeatsOtherRoundsAndOtherClusters) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    RandomCluster clusters(seed);
    std::mt19937 random(seed);
    const Snapshot want = clusters.make("prod");
    Lines lines = round_of(want, kNow);
    std::ranges::shuffle(lines, random);
    const std::string withheld = lines.back();
    lines.pop_back();
    for (int i = 0; i < 40; ++i) lines.push_back(lines[random() % lines.size()]);
    Lines later = round_of(clusters.make("prod"), kNow + 1);
    later.erase(later.begin() + random() % later.size());
    for (const Lines& more : {later, round_of(clusters.make("test"), kNow)}) {
      lines.insert(lines.end(), more.begin(), more.end());
    }
    std::ranges::shuffle(lines, random);
    for (int i = 0; i < 10; ++i, lines.pop_back()) lines[i] += lines.back();

    Model model("prod");
    model.feed(lines);
    ASSERT_EQ(model.snapshot(), nullptr);
    model.feed({withheld});
    ASSERT_EQ(model.newest_round_ms(), kNow) << model.status().waiting_for;
    ASSERT_EQ(round_of(*model.snapshot(), kNow), round_of(want, kNow));
    ASSERT_EQ(*model.snapshot(), dated(want, kNow));
  }
}

}  // namespace
}  // namespace weir::balancer
