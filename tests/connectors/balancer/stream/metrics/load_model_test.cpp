#include "connectors/balancer/stream/metrics/load_model.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <malloc.h>

#include <algorithm>
#include <random>

#include "config/files.h"
#include "connectors/balancer/stream/metrics/fingerprint.h"
#include "connectors/balancer/stream/metrics/series.h"
#include "serde/codec/prometheus_text.h"
#include "serde/codec/serdes.h"

namespace weir::balancer {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Lines = std::vector<std::string>;

constexpr std::int64_t kNow = 1'773'482'400'000;
constexpr std::int64_t kMinute = 60'000;
constexpr BrokerId k1{1}, k2{2}, k7{7};

Lines round_of(const Snapshot& snapshot, std::int64_t time_ms) {
  Lines lines;
  write_round(snapshot, time_ms,
              [&](const Sample& s) { serde::write_prometheus_line(s, lines.emplace_back()); });
  return lines;
}

class Model : public LoadModel {
 public:
  explicit Model(std::string cluster = "")
      : LoadModel(text(), {std::move(cluster), Millis{15 * kMinute}}) {
    set_now(kNow);
  }

  void feed(const Lines& lines, std::int64_t record_ms = kNow, std::vector<Header> headers = {}) {
    for (const std::string& line : lines) {
      add({.topic = "m",
           .partition = 0,
           .offset = 5,
           .timestamp_ms = record_ms,
           .value = line,
           .headers = headers});
    }
  }

  void publish(const Snapshot& cluster, std::int64_t time_ms) { feed(round_of(cluster, time_ms)); }
  const Partition& first() { return snapshot()->topics.at(0).partitions.at(0); }

 private:
  static const SampleSerde& text() {
    static const auto kSerde = serde::make_prometheus_serde();
    return *kSerde;
  }
};

Snapshot plain(int partitions = 1, double rate = 100, const std::string& topic = "t") {
  Snapshot cluster{.cluster = "prod",
                   .brokers = {{.id = k1, .rack = "a"}, {.id = k2, .rack = "b"}},
                   .topics = {{.name = topic}}};
  for (int index = 0; index < partitions; ++index) {
    cluster.topics[0].partitions.push_back({.index = index,
                                            .replicas = {k1, k2},
                                            .bytes_in_per_sec = rate,
                                            .replica_size_bytes = {10, 9}});
  }
  normalize(cluster);
  return cluster;
}

Snapshot dated(Snapshot cluster, std::int64_t time_ms) {
  cluster.taken_at_ms = time_ms;
  return cluster;
}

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
                   .bytes_in_per_sec = maybe<double>(),
                   .bytes_out_per_sec = maybe<double>()};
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

std::size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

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

TEST(LoadModel, NamesTheSeriesThatARoundLacks) {
  const Lines whole = round_of(plain(2), kNow);
  const Lines lacks{R"(kafka_broker_up{broker="1"})",
                    R"(kafka_broker_up{broker="2"})",
                    R"(kafka_partition_info{topic="t",partition="0"})",
                    R"(kafka_replica_size_bytes{topic="t",partition="0",broker="1"})",
                    R"(kafka_replica_size_bytes{topic="t",partition="0",broker="2"})",
                    R"(kafka_partition_in_bytes_per_second{topic="t",partition="0"})"};
  for (std::size_t i = 0; i < lacks.size(); ++i) {
    Lines lines = whole;
    lines.erase(lines.begin() + i);
    Model model;
    model.feed(lines);
    EXPECT_EQ(model.status().waiting_for,
              "the rest of the round at 2026-03-14T10:00:00Z: it has 9 of 10 series, 1 missing; "
              "it has no " +
                  lacks[i]);
    model.feed({whole[i]});
    EXPECT_EQ(model.status().waiting_for, "");
  }
  Model model;
  EXPECT_THAT(model.status().waiting_for, HasSubstr("no sample has arrived"));
  model.feed(Lines(whole.begin(), whole.end() - 1));
  EXPECT_THAT(model.status().waiting_for, HasSubstr("it has 10 series, and weir_round_series"));
}

TEST(LoadModel, CountsUnknownSeriesTowardsTheRoundAndIgnoresTheOrderOfLabels) {
  Model model;
  model.feed({"weir_round_series 3", R"(kafka_broker_up{broker="1"} 1)", R"(x{a="1",b="2"} 1)",
              R"(x{b="2",c="",a="1"} 5)"});
  EXPECT_EQ(model.snapshot(), nullptr);
  model.feed({R"(x{a="2",b="1"} 1)"});
  EXPECT_NE(model.snapshot(), nullptr);
  EXPECT_EQ(model.status().unknown_series, 3);
}

TEST(LoadModel, CountsAndSkipsBadRecords) {
  const std::string info = R"(kafka_partition_info{topic="t",partition="0")";
  for (const auto& [line, why] : std::vector<std::pair<std::string, std::string>>{
           {"\x01\x02", "m-0 at offset 5: expected a metric name"},
           {R"(kafka_broker_up{broker="one"} 1)", "needs an id in the label broker"},
           {R"(kafka_broker_up{broker="1"} NaN)", "must be from 0 to 1"},
           {R"(kafka_broker_up{broker="1"} 1 -5)", "has no valid time"},
           {R"(kafka_replica_size_bytes{topic="t",partition="0",broker="1"} -1)", "is -1"},
           {R"(kafka_topic_min_isr 2)", "needs the label topic"},
           {info + "} 1", "in the label replicas"},
           {info + R"(,replicas="1,1"} 1)", "in the label replicas"},
           {info + R"(,replicas="1",isr="1,"} 1)", "in the label isr"},
           {info + R"(,replicas="1",leader="1,2"} 1)", "one id in the label leader"}}) {
    Model model;
    model.feed({line, "weir_round_series 1"});
    EXPECT_EQ(model.snapshot(), nullptr) << line;
    model.publish(plain(), kNow + 1);
    EXPECT_EQ(model.newest_round_ms(), kNow + 1);
    EXPECT_EQ(model.status().undecodable_records, 1) << line;
    EXPECT_THAT(model.status().last_decode_error, HasSubstr(why));
  }
}

TEST(LoadModel, KeepsTheLastGoodRoundWhenOneContradictsItself) {
  Model model;
  model.publish(plain(), kNow - kMinute);
  model.feed({R"(kafka_broker_up{cluster="prod",broker="1",rack="a"} 1)",
              R"(kafka_broker_up{cluster="prod",broker="1",rack="b"} 1)",
              R"(weir_round_series{cluster="prod"} 2)"});
  EXPECT_EQ(model.newest_round_ms(), kNow - kMinute);
  EXPECT_THAT(model.status().waiting_for, HasSubstr(R"(kafka_broker_up{broker="1"} twice)"));
}

TEST(LoadModel, AveragesRatesOverTheWindowAndTakesTheLatestSize) {
  Snapshot newest = plain(1, 400);
  newest.topics[0].partitions[0].replica_size_bytes = {77, 70};
  const std::vector rounds{round_of(plain(1, 9000), kNow - 15 * kMinute),
                           round_of(plain(1, 100), kNow - 14 * kMinute),
                           round_of(plain(1, 100), kNow - 14 * kMinute),
                           round_of(plain(1, 700), kNow - kMinute), round_of(newest, kNow)};
  std::vector order{0, 1, 2, 3, 4};
  do {
    Model model;
    for (const int round : order) model.feed(rounds[round]);
    ASSERT_EQ(model.first().bytes_in_per_sec, 400) << ::testing::PrintToString(order);
    ASSERT_EQ(model.first().size_bytes, 77);
    ASSERT_EQ(model.first().bytes_out_per_sec, std::nullopt);
  } while (std::ranges::next_permutation(order).found);
}

TEST(LoadModel, ForgetsADeletedTopic) {
  Model model;
  model.publish(plain(1, 9000), kNow - 2 * kMinute);
  model.publish(plain(1, 1, "other"), kNow - kMinute);
  EXPECT_EQ(model.snapshot()->find_topic("t"), nullptr);
  model.publish(plain(1, 5), kNow);
  EXPECT_EQ(model.first().bytes_in_per_sec, 5);
}

TEST(LoadModel, KeepsADownBrokersRack) {
  Model model;
  model.publish(plain(), kNow - 90 * kMinute);
  Snapshot without = plain();
  without.brokers.pop_back();
  for (const std::int64_t time : {kNow - 60 * kMinute, kNow}) model.publish(without, time);
  EXPECT_EQ(model.snapshot()->brokers.at(1), (Broker{k2, "b", false}));
  EXPECT_THAT(model.status().brokers_without_data, ElementsAre(k2));
}

TEST(LoadModel, DoesNotGuessBetweenClusters) {
  Snapshot other = plain();
  other.cluster = "test";
  Model any;
  any.publish(plain(), kNow - 70 * kMinute);
  for (int i = 0; i < 50; ++i) any.feed({fmt::format("envoy{{cluster=\"c{}\"}} 1", i)});
  EXPECT_EQ(any.snapshot()->cluster, "prod");
  any.publish(other, kNow - 69 * kMinute);
  EXPECT_EQ(any.snapshot(), nullptr);
  EXPECT_THAT(any.status().waiting_for, HasSubstr(R"("prod", "test". Set balancer.cluster)"));
  any.publish(other, kNow);
  EXPECT_EQ(any.snapshot()->cluster, "test");

  Model mistyped("prd");
  mistyped.publish(plain(), kNow);
  EXPECT_THAT(mistyped.status().waiting_for, HasSubstr(R"(the topic has only "prod")"));
}

TEST(LoadModel, IsNotMisledByTimesInTheFuture) {
  const std::int64_t next_year = kNow + 525'600 * kMinute;
  const Lines round = round_of(plain(), kNow - kMinute);
  Model model;
  model.feed({round.front()});
  for (int i = 0; i < 20'000; ++i) {
    model.feed({R"(kafka_partition_in_bytes_per_second{cluster="prod",topic="t",partition="0"} 9)"},
               next_year + i);
  }
  model.feed(Lines(round.begin() + 1, round.end()));
  EXPECT_EQ(*model.snapshot(), dated(plain(), kNow - kMinute));
  EXPECT_EQ(model.status().waiting_for, "");
  model.publish(plain(), next_year - 1);
  model.publish(plain(), kNow);
  EXPECT_EQ(*model.snapshot(), dated(plain(), kNow));
}

TEST(LoadModel, DropsWhatAWriterSentAfterItLostItsLease) {
  Model model;
  const auto write = [&](std::int64_t time, const char* epoch, const char* writer, double rate) {
    model.feed(round_of(plain(1, rate), time), time,
               {{"weir-epoch", epoch}, {"weir-writer", writer}});
  };
  write(kNow - 2 * kMinute, "4", "c@1", 300);
  write(kNow - 3 * kMinute, "3", "c@1", 100);  // History, read late.
  write(kNow - kMinute, "3", "c@1", 9000);
  EXPECT_EQ(model.newest_round_ms(), kNow - 2 * kMinute);
  EXPECT_EQ(model.first().bytes_in_per_sec, 200);
  EXPECT_EQ(model.status().fenced_records, 7);
  write(kNow, "1", "c@2", 200);  // The datastream was made anew.
  EXPECT_EQ(model.newest_round_ms(), kNow);
}

// Adds the samples of a round that hash to one of `parts` partitions of the metrics topic.
void feed_part(Model& model, const Lines& untimed, std::int64_t time, std::size_t part,
               std::size_t parts) {
  for (std::size_t i = part; i < untimed.size(); i += parts) {
    model.add({.timestamp_ms = time, .value = untimed[i]});
  }
}

Lines untimed_round(const Snapshot& cluster) {
  Lines lines = round_of(cluster, 0);
  for (std::string& line : lines) line.resize(line.rfind(' '));
  return lines;
}

TEST(LoadModel, NeedsNoMoreMemoryAfterManyRoundsThanAfterAFew) {
  for (const bool ever_complete : {true, false}) {
    Lines lines = untimed_round(plain(15'000));
    if (!ever_complete) lines.pop_back();
    const std::size_t before = heap_bytes();
    Model model;
    std::size_t after_five = 0;
    for (int round = 1; round <= 20; ++round) {
      feed_part(model, lines, kNow - (20 - round) * kMinute, 0, 1);
      if (round == 5) after_five = heap_bytes() - before;
    }
    EXPECT_LE(heap_bytes() - before, after_five + after_five / 50) << ever_complete;
    EXPECT_EQ(model.status().complete_rounds, ever_complete ? 20 : 0);
  }
}

TEST(LoadModel, ReadsBackAWindowOnePartitionAtATime) {
  const Lines slow = untimed_round(plain(15'000, 100));
  const Lines fast = untimed_round(plain(15'000, 1600));
  const std::size_t before = heap_bytes();
  std::size_t peak = 0;
  Model model;
  for (std::size_t part = 0; part < 3; ++part) {
    for (int age = 14; age >= 0; --age) {
      feed_part(model, age == 14 ? fast : slow, kNow - age * kMinute, part, 3);
      peak = std::max(peak, heap_bytes() - before);
    }
  }
  EXPECT_LT(peak, 25U << 20);  // All fifteen rounds would take 45 MB.
  ASSERT_EQ(model.newest_round_ms(), kNow);
  EXPECT_EQ(*model.snapshot(), dated(plain(15'000, 200), kNow));
}

// The reporter's samples, as its serde names them.
std::string size_report(std::string_view topic, int partition, int broker, double bytes) {
  return fmt::format(R"(PARTITION_SIZE{{topic="{}",partition="{}",broker="{}"}} {})", topic,
                     partition, broker, bytes);
}

Snapshot topology(const std::vector<std::string>& topics) {
  Snapshot cluster{.cluster = "id", .brokers = {{.id = k1}, {.id = k2}}};
  for (const std::string& name : topics) {
    cluster.topics.push_back({.name = name, .partitions = {{0, k1, {k1, k2, k7}}, {1, k1, {k1}}}});
  }
  return cluster;
}

Lines size_reports(std::string_view topic, double first, double second) {
  return {size_report(topic, 0, 1, first), size_report(topic, 1, 1, second),
          size_report(topic, 0, 2, 5)};
}

TEST(ReporterStream, GivesARoundOnceEveryLiveReplicaHasAFreshSize) {
  Model model;
  model.feed({size_report("a_b", 0, 2, 5)}, kNow - 20 * kMinute);
  model.feed({size_report("a_b", 0, 1, 100), size_report("a_b", 1, 1, 200),
              R"(TOPIC_BYTES_IN{topic="a_b",broker="1"} 80)", R"(BROKER_CPU_UTIL{broker="1"} 1)"});
  EXPECT_TRUE(model.needs_topology());
  EXPECT_THAT(model.status().waiting_for, HasSubstr("topology"));
  model.set_topology(topology({"a.b"}));
  EXPECT_EQ(model.snapshot(), nullptr);
  EXPECT_EQ(model.status().waiting_for,
            "a fresh size of 1 of the 3 live replicas: a.b-0 on broker 2");
  EXPECT_THAT(model.status().brokers_without_data, ElementsAre(k2, k7));

  model.feed({size_report("a_b", 0, 2, 90)}, kNow + 1);
  EXPECT_EQ(model.newest_round_ms(), kNow + 1);
  EXPECT_EQ(model.snapshot()->topics.at(0).name, "a.b");
  EXPECT_THAT(model.first().replica_size_bytes, ElementsAre(100, 90, std::nullopt));
  EXPECT_EQ(model.first().bytes_in_per_sec, 40);
  EXPECT_EQ(model.first().bytes_out_per_sec, std::nullopt);

  model.set_topology(topology({"a.b", "new"}));
  EXPECT_EQ(model.snapshot()->topics.size(), 1U);
  model.feed(size_reports("new", 1, 1), kNow + 2);
  EXPECT_EQ(model.snapshot()->topics.at(1).partitions.at(0).bytes_in_per_sec, 0);
}

TEST(ReporterStream, DoesNotWaitForAnInternalTopicOfKnownSize) {
  Model model;
  model.feed(size_reports("t", 7, 7));
  Snapshot cluster = topology({"__internal", "t"});
  model.set_topology(cluster);
  EXPECT_EQ(model.snapshot(), nullptr);
  for (Partition& partition : cluster.topics[0].partitions) partition.size_bytes = 3;
  model.feed({size_report("__internal", 1, 1, 4)});
  model.set_topology(cluster);
  ASSERT_NE(model.snapshot(), nullptr);
  EXPECT_EQ(model.snapshot()->find_partition("__internal", 0)->size_bytes, 3);
  EXPECT_EQ(model.snapshot()->find_partition("__internal", 1)->size_bytes, 4);
}

TEST(Fingerprint, DependsOnEveryByteAndTheLength) {
  FingerprintSet seen;
  for (std::size_t size = 0; size <= 40; ++size) {
    const std::string plain(size, '1');
    EXPECT_TRUE(seen.insert(fingerprint(plain)).first) << size;
    for (std::size_t at = 0; at < size; ++at) {
      std::string changed = plain;
      changed[at] = '2';
      EXPECT_TRUE(seen.insert(fingerprint(changed)).first) << changed;
    }
  }
}

TEST(ReporterStream, SharesATopicsRateAsItsPartitionsGrow) {
  Model model;
  model.set_topology(topology({"t"}));
  model.feed(size_reports("t", 1000, 1000), kNow - kMinute);
  model.feed({R"(TOPIC_BYTES_OUT{topic="t",broker="1"} 80)"});
  model.feed(size_reports("t", 1300, 1100));
  model.feed({size_report("t", 0, 1, 1)}, kNow + 60 * kMinute);
  EXPECT_NEAR(model.first().bytes_out_per_sec.value(), 60, 0.01);
  EXPECT_EQ(model.first().size_bytes, 1300);
  EXPECT_EQ(model.status().complete_rounds, 2);
  EXPECT_THAT(model.status().last_decode_error, HasSubstr("in the future"));
}

TEST(ReporterStream, PrefersTheExactNameAndDoesNotGuessBetweenNamesakes) {
  Model model;
  model.feed(size_reports("a_b", 7, 7));
  model.feed(size_reports("c.d", 8, 8));
  model.set_topology(topology({"a.b", "a_b", "c.d"}));
  ASSERT_NE(model.snapshot(), nullptr);
  EXPECT_EQ(model.snapshot()->find_partition("a.b", 0)->size_bytes, std::nullopt);
  EXPECT_EQ(model.snapshot()->find_partition("a_b", 0)->size_bytes, 7);
  EXPECT_EQ(model.snapshot()->find_partition("c.d", 0)->size_bytes, 8);
}

}  // namespace
}  // namespace weir::balancer
