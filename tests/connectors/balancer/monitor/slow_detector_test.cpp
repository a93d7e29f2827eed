#include "connectors/balancer/monitor/slow_detector.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <random>

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Millis kEvery = 5s;

// A cluster as the probes see it, with a partition for each pair of a leader and a follower.
class ProbedCluster {
 public:
  struct Node {
    std::string rack;
    Millis trip{1};
    bool up = true;
    bool copies = true;   // Its followers get new records.
    bool serves = true;   // The followers of its leaders do.
    bool in_sync = true;  // As a follower.
  };

  // One letter for each broker's rack, or '-' for none.
  explicit ProbedCluster(std::string_view racks) {
    for (const char rack : racks) nodes_.push_back({rack == '-' ? "" : std::string(1, rack)});
  }

  Node& operator[](int id) { return nodes_.at(id - 1); }
  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }

  // Returns every broker that was named at any time in between.
  std::set<int> run(Millis time, const std::function<void()>& before_each = [] {}) {
    std::set<int> ever;
    for (const Instant end = now + time; now < end;) {
      now += kEvery;
      before_each();
      const std::int64_t epoch_ms = now.time_since_epoch() / 1ms;
      detector.add(trips(), now, epoch_ms);
      detector.add(replication(), now, epoch_ms);
      for (const int id : named()) ever.insert(id);
    }
    return ever;
  }

  [[nodiscard]] std::set<int> named() const {
    std::set<int> ids;
    for (const SlowBroker& broker : detector.slow_brokers()) ids.insert(format_as(broker.id));
    return ids;
  }

  SlowDetector detector{kEvery, 100ms};
  Instant now{};
  Millis stall{};
  bool traffic = false;

 private:
  TripProbe trips() {
    TripProbe probe{.stall = stall};
    for (int id = 1; id <= size(); ++id) {
      const Node& node = (*this)[id];
      if (!node.up) continue;
      probe.brokers.push_back(
          {BrokerId{id}, node.rack, std::min(node.trip, kEvery), node.trip > kEvery});
    }
    return probe;
  }

  ReplicationProbe replication() {
    written_ += traffic ? 100 : 0;
    ReplicationProbe probe;
    kafka::TopicMetadata topic{.name = "t"};
    for (int id = 1; id <= size(); ++id) {
      const Node& leader = (*this)[id];
      if (leader.up) probe.metadata.brokers.push_back({.id = id});
      if (leader.up && !leader.rack.empty()) probe.metadata.brokers.back().rack = leader.rack;
      for (int other = 1; other <= size(); ++other) {
        if (other == id) continue;
        const Node& follower = (*this)[other];
        const kafka::TopicPartition name{"t", static_cast<int>(topic.partitions.size())};
        auto& partition = topic.partitions.emplace_back(
            kafka::PartitionMetadata{.index = name.index, .replicas = {id, other}, .isr = {id}});
        if (leader.up) partition.leader = id;
        if (follower.up && follower.in_sync) partition.isr.push_back(other);
        // A sound follower lacks only the newest records.
        const bool sound = leader.serves && follower.copies;
        probe.ends[id][name] = written_;
        probe.ends[other][name] = written_ - (!traffic ? 0 : sound ? 30 : 300);
      }
    }
    probe.metadata.topics.push_back(std::move(topic));
    return probe;
  }

  std::vector<Node> nodes_;
  std::int64_t written_ = 1000;
};

TEST(SlowDetector, JudgesRoundTripsThatWereSoFromTheStart) {
  const struct {
    const char* why;
    const char* racks;
    std::vector<int> trips_ms;
    std::set<int> named;
  } cases[] = {
      {"one of three", "---", {1, 1, 120}, {3}},
      {"under the floor", "---", {1, 1, 100}, {}},
      {"equal delay", "abc", {400, 410, 420}, {}},
      {"weir is far away, and one is slow besides", "---", {80, 80, 400}, {3}},
      {"weir is next to one", "---", {1, 300, 300}, {}},
      {"of two, either may be the nearer", "--", {1, 300}, {}},
      {"half of them", "----", {1, 1, 300, 300}, {}},
      {"a third of them", "------", {1, 1, 1, 1, 300, 300}, {5, 6}},
      {"a distant rack", "aabbcc", {1, 1, 1, 1, 300, 300}, {}},
      {"a slow broker in a distant rack", "aabbcc", {1, 1, 1, 1, 120, 500}, {6}},
      {"a slow broker in the near rack", "aabbcc", {1, 150, 200, 200, 200, 200}, {2}},
      {"a distant rack of one", "abc", {1, 1, 95}, {}},
      {"the same, and weir is some way off", "abc", {30, 30, 105}, {}},
      {"a rack of one behind a proxy", "abc", {1, 1, 101}, {3}},
      {"a rack of one behind a slower proxy", "abc", {1, 1, 200}, {3}},
      {"one that never answers", "---", {1, 1, 9000}, {}},
  };
  for (const auto& c : cases) {
    ProbedCluster cluster(c.racks);
    for (int id = 1; id <= cluster.size(); ++id) cluster[id].trip = Millis{c.trips_ms[id - 1]};
    EXPECT_THAT(cluster.run(3min), IsEmpty()) << c.why;
    cluster.run(30s);
    EXPECT_EQ(cluster.named(), c.named) << c.why;
    EXPECT_EQ(cluster.run(10min), c.named) << c.why;
  }
}

TEST(SlowDetector, JudgesWhatChangesLater) {
  using C = ProbedCluster&;
  const struct {
    const char* why;
    const char* racks;
    std::function<void(C)> change;
    std::set<int> named;
    const char* evidence = "";
  } cases[] = {
      {"a rack of one", "abc", [](C c) { c[3].trip = 120ms; }, {3}, "120ms, against 1ms"},
      {"it stops answering", "---", [](C c) { c[2].trip = 9s; }, {2}, "takes over 5s"},
      {"a follower lags",
       "---",
       [](C c) { c[1].copies = false; },
       {1},
       "behind the leaders on brokers 2, 3 in 2 replicas."},
      {"a follower leaves the ISRs",
       "abc",
       [](C c) { c[1].in_sync = false; },
       {1},
       "of which 2 left the ISR"},
      {"a leader's followers lag",
       "---",
       [](C c) { c[2].serves = false; },
       {2},
       "ahead of the followers on brokers 1, 3"},
      {"all lag", "---", [](C c) { c[1].copies = c[2].copies = c[3].copies = false; }, {}},
      {"a whole rack lags", "aabbcc", [](C c) { c[5].copies = c[6].copies = false; }, {}},
      {"a broker is down", "---", [](C c) { c[1].up = false; }, {}},
      {"weir is starved", "---", [](C c) { c[3].trip = c.stall = 900ms; }, {}},
      {"weir is starved, but less", "---", [](C c) { c[3].trip = 3 * (c.stall = 200ms); }, {3}},
  };
  for (const auto& c : cases) {
    ProbedCluster cluster(c.racks);
    cluster.traffic = true;
    EXPECT_THAT(cluster.run(6min), IsEmpty()) << c.why;
    c.change(cluster);
    EXPECT_EQ(cluster.run(4min), c.named) << c.why;
    for (const SlowBroker& slow : cluster.detector.slow_brokers()) {
      EXPECT_THAT(slow.round_trip + slow.replication, HasSubstr(c.evidence)) << c.why;
    }
    EXPECT_EQ(cluster.run(15min), c.named) << c.why;
  }
}

TEST(SlowDetector, ABrokerStaysNamedUntilItRecovers) {
  ProbedCluster cluster("abc");
  cluster[3].trip = 400ms;
  cluster.run(4min);
  const auto first = cluster.detector.slow_brokers();
  ASSERT_EQ(first.size(), 1U);
  cluster.run(2h);
  cluster.now += 1h;  // weir is paused.
  cluster.run(5s);
  EXPECT_EQ(cluster.detector.slow_brokers(), first);
  cluster[2].trip = 400ms;
  cluster.run(10min);
  EXPECT_EQ(cluster.detector.slow_brokers(), first) << "with a peer that is slow too";
  cluster[2].up = false;
  cluster.run(10min);
  EXPECT_EQ(cluster.detector.slow_brokers(), first) << "with a peer that is down";
  cluster[3].trip = 1ms;
  cluster.run(1min);
  EXPECT_THAT(cluster.named(), ElementsAre(3));
  cluster.run(1min);
  EXPECT_THAT(cluster.named(), IsEmpty());
}

TEST(SlowDetector, ABrokerThatGoesDownIsNoLongerSlow) {
  ProbedCluster cluster("---");
  cluster[3].trip = 400ms;
  EXPECT_THAT(cluster.run(4min), ElementsAre(3));
  cluster[3].up = false;
  cluster.run(130s);
  EXPECT_THAT(cluster.named(), IsEmpty());
}

TEST(SlowDetector, NamesABrokerThatKeepsPausing) {
  ProbedCluster cluster("---");
  int round = 0;
  const auto pulse = [&] { cluster[1].trip = ++round % 2 == 0 ? 800ms : 1ms; };
  EXPECT_THAT(cluster.run(5min, pulse), ElementsAre(1));
}

TEST(SlowDetector, ExcusesAStartOnlyWhileTheBrokerCatchesUp) {
  ProbedCluster cluster("---");
  cluster.traffic = true;
  cluster.run(1min);
  cluster[3] = {.up = false};
  cluster.run(30s);
  cluster[3] = {.trip = 400ms, .in_sync = false};
  EXPECT_THAT(cluster.run(9min), IsEmpty());
  cluster[3] = {.in_sync = false};
  EXPECT_THAT(cluster.run(30min), IsEmpty());

  cluster[3] = {.up = false};
  cluster.run(30s);
  cluster[3] = {.trip = 400ms};
  EXPECT_THAT(cluster.run(4min), ElementsAre(3));
}

TEST(SlowDetector, ExcusesARestartThatFellIntoAPause) {
  ProbedCluster cluster("---");
  cluster.run(1min);
  cluster.now += 2min;
  cluster[3] = {.trip = 400ms, .in_sync = false};
  EXPECT_THAT(cluster.run(9min), IsEmpty());
}

TEST(SlowDetector, ExcusesTheStartOfABrokerThatItHasNeverSeen) {
  ProbedCluster cluster("---");
  cluster[3].up = false;
  cluster.run(1min);
  cluster[3] = {.trip = 400ms, .in_sync = false};
  EXPECT_THAT(cluster.run(9min), IsEmpty());
}

TEST(SlowDetector, ADistantBrokerIsNotSlowOnceItsRackMateIsDown) {
  ProbedCluster cluster("aabb");
  cluster[3].trip = cluster[4].trip = 300ms;
  cluster.run(1min);
  cluster[4].up = false;
  EXPECT_THAT(cluster.run(20min), IsEmpty());
}

TEST(SlowDetector, GoesOnFromAnEarlierMonitor) {
  ProbedCluster cluster("------");
  cluster[1].trip = 400ms;
  cluster[2].in_sync = false;
  cluster[4].in_sync = false;  // It was never seen in sync, so it is being filled.
  cluster.detector.restore(
      {{BrokerId{1}, 7, "old", ""}, {BrokerId{2}, 8, "", "old"}, {BrokerId{3}, 9, "old", "old"}});
  cluster.run(1min);
  EXPECT_THAT(cluster.named(), ElementsAre(1, 2));
  EXPECT_THAT(cluster.run(10min), ElementsAre(1, 2));
  EXPECT_EQ(cluster.detector.slow_brokers().front().since_ms, 7);
}

TEST(SlowDetector, ANewMonitorTakesNoSlowBrokerForADistantOne) {
  ProbedCluster cluster("abc");
  cluster.run(1min);
  cluster[3].trip = 120ms;
  cluster.run(4min);
  const std::vector<SlowBroker> earlier = cluster.detector.slow_brokers();
  ASSERT_EQ(earlier.size(), 1U);
  EXPECT_THAT(earlier[0].round_trip, testing::Not(HasSubstr("far away")));
  cluster.detector = SlowDetector(kEvery, 100ms);
  cluster.detector.restore(earlier);
  cluster.run(10min);
  ASSERT_THAT(cluster.named(), ElementsAre(3));
  EXPECT_THAT(cluster.detector.slow_brokers()[0].round_trip, HasSubstr("far away"));
}

TEST(TopicsToWatch, AreBoundedAndReachEveryBroker) {
  kafka::Metadata metadata;
  const auto add = [&](const std::string& name, int partitions, std::vector<std::int32_t> on) {
    const kafka::PartitionMetadata partition{.replicas = std::move(on)};
    metadata.topics.push_back({.name = name, .partitions = std::vector(partitions, partition)});
  };
  add("narrow", 10, {1, 2});
  add("apart", 1, {3, 4});
  EXPECT_THAT(topics_to_watch(metadata), ElementsAre("narrow", "apart"));
  add("single", 20'000, {1});
  add("more", 10, {1});
  EXPECT_THAT(topics_to_watch(metadata), ElementsAre("narrow", "apart"));
  add("wide", 5000, {1, 2});
  EXPECT_THAT(topics_to_watch(metadata), ElementsAre("wide", "apart"));
}

// What a sound cluster goes through: jitter, spikes, restarts, and a weir that pauses or starves.
class Disturbances {
 public:
  Disturbances(ProbedCluster& cluster, std::mt19937& random) : cluster_(cluster), random_(random) {
    const int weir_away = one_in(3) ? between(0, 200) : 0;
    const int rack_away = one_in(2) ? between(0, 80) : 0;
    for (int id = 1; id <= cluster.size(); ++id) {
      base.emplace_back(1 + weir_away + (cluster[id].rack == "c" ? rack_away : 0));
    }
  }

  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  bool one_in(int chances) { return between(1, chances) == 1; }

  void step() {
    if (wild && one_in(200)) {
      const int missed = between(1, 180);
      cluster_.now += missed * kEvery;
      restart_ = std::max(0, restart_ - missed);
    }
    if (wild && starved_ == 0 && one_in(200)) starved_ = between(10, 100);
    if (wild && restart_ == 0 && one_in(100)) {
      restart_ = between(10, 100);
      catch_up_ = between(1, restart_ - 1);
      restarting_ = between(1, cluster_.size());
    }
    cluster_.stall = Millis{starved_ > 0 ? between(50, 2000) : 0};
    for (int id = 1; id <= cluster_.size(); ++id) {
      auto& node = cluster_[id];
      const bool starts = restart_ > 0 && id == restarting_;
      node.up = !starts || restart_ <= catch_up_;
      node.in_sync = !starts;
      node.copies = !one_in(30);
      node.trip = base[id - 1] + Millis{between(0, 9) + (one_in(30) ? between(100, 3000) : 0)};
      if (starts) node.trip += Millis{between(0, 1000)};
      if (id == cluster_.size()) node.trip += cluster_.stall;  // Its reply is read last.
    }
    starved_ = std::max(0, starved_ - 1);
    restart_ = std::max(0, restart_ - 1);
  }

  std::vector<Millis> base;
  bool wild = true;

 private:
  ProbedCluster& cluster_;
  std::mt19937& random_;
  int starved_ = 0;
  int restart_ = 0;
  int catch_up_ = 0;
  int restarting_ = 0;
};

TEST(SlowDetector, NoHistoryNamesASoundBrokerOrMissesASlowOne) {
  const char* const asked = std::getenv("WEIR_HISTORIES");
  const int histories = (asked != nullptr ? std::atoi(asked) : 300) / 5 + 1;
  const std::array layouts{"---", "abc", "----", "abca", "aabbcc"};
  for (int seed = 1; seed <= histories; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937 random(seed);
    ProbedCluster cluster(layouts.at(seed % layouts.size()));
    Disturbances noise(cluster, random);
    const auto step = [&] { noise.step(); };
    cluster.traffic = noise.one_in(2);
    if (!noise.one_in(4)) {
      ASSERT_THAT(cluster.run(40min, step), IsEmpty());
      noise.wild = false;
      ASSERT_THAT(cluster.run(9min, step), IsEmpty());
    }
    noise.wild = false;

    const int slow = noise.between(1, cluster.size());
    const Millis delay = 3 * std::ranges::max(noise.base) + Millis{noise.between(200, 900)};
    noise.base[slow - 1] += delay;
    ASSERT_THAT(cluster.run(5min, step), ElementsAre(slow));
    const std::int64_t since_ms = cluster.detector.slow_brokers().at(0).since_ms;
    ASSERT_THAT(cluster.run(20min, step), ElementsAre(slow));
    ASSERT_EQ(cluster.detector.slow_brokers().at(0).since_ms, since_ms);

    noise.base[slow - 1] -= delay;
    cluster.run(6min, step);
    ASSERT_THAT(cluster.named(), IsEmpty());
  }
}

}  // namespace
}  // namespace weir::balancer
