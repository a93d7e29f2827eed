#include "connectors/balancer/metrics/load_model.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <malloc.h>

#include <algorithm>

#include "connectors/balancer/metrics/fingerprint.h"
#include "tests/connectors/balancer/metrics/model_rig.h"

namespace weir::balancer {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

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
    ASSERT_EQ(model.first().rates[kNetworkIn], 400) << ::testing::PrintToString(order);
    ASSERT_EQ(model.first().size_bytes, 77);
    ASSERT_EQ(model.first().rates[kNetworkOut], std::nullopt);
  } while (std::ranges::next_permutation(order).found);
}

TEST(LoadModel, ForgetsADeletedTopic) {
  Model model;
  model.publish(plain(1, 9000), kNow - 2 * kMinute);
  model.publish(plain(1, 1, "other"), kNow - kMinute);
  EXPECT_EQ(model.snapshot()->find_topic("t"), nullptr);
  model.publish(plain(1, 5), kNow);
  EXPECT_EQ(model.first().rates[kNetworkIn], 5);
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
  EXPECT_EQ(model.first().rates[kNetworkIn], 200);
  EXPECT_EQ(model.status().fenced_records, 7);
  write(kNow, "1", "c@2", 200);  // The datastream was made anew.
  EXPECT_EQ(model.newest_round_ms(), kNow);
}

TEST(LoadModel, FollowsAWriterWhoseEpochsBeganAgain) {
  Model model;
  const auto write = [&](std::int64_t time, const char* epoch) {
    model.feed(round_of(plain(), time), time, {{"weir-epoch", epoch}, {"weir-writer", "c@1"}});
  };
  write(kNow - 3 * kMinute, "7");
  write(kNow - 2 * kMinute, "1");
  EXPECT_THAT(model.status().dropping, HasSubstr("lost its lease"));
  write(kNow - kMinute, "1");
  write(kNow - 3 * kMinute, "7");  // History, from another partition.
  write(kNow, "1");
  EXPECT_EQ(model.newest_round_ms(), kNow);
  EXPECT_EQ(model.status().complete_rounds, 3);
  EXPECT_EQ(model.status().dropping, "");
}

TEST(LoadModel, SaysWhenBadRecordsComeInPlaceOfRounds) {
  Model model;
  model.publish(plain(), kNow - 6 * kMinute);
  model.feed({"a stray record"}, kNow - 5 * kMinute);
  EXPECT_EQ(model.status().dropping, "");
  model.feed({"no sample"});
  EXPECT_THAT(model.status().dropping, HasSubstr("m-0 at offset 5"));
  model.publish(plain(), kNow);
  EXPECT_EQ(model.status().dropping, "");
}

TEST(LoadModel, KeepsToItsOwnCluster) {
  Snapshot east = plain();
  east.cluster = "east";
  Model at_home;
  at_home.keep_to({.source = "prod"});
  at_home.feed(round_of(east, kNow - 80 * kMinute), kNow, {{kLocalHeader, "true"}});
  EXPECT_EQ(at_home.snapshot(), nullptr) << "it took a copy";
  at_home.publish(plain(), kNow - 70 * kMinute);
  at_home.publish(east, kNow);
  EXPECT_EQ(at_home.snapshot()->cluster, "prod");

  for (const char* source : {"prod", "central"}) {
    Model restarted;
    restarted.keep_to({.source = source, .last_used = "prod"});
    restarted.publish(east, kNow);
    EXPECT_EQ(restarted.snapshot(), nullptr) << source;
    EXPECT_THAT(restarted.status().waiting_for, HasSubstr(R"("prod": the topic has only "east")"));
    EXPECT_NE(restarted.status().dropping, "");
  }
  Model named("east");
  named.keep_to({.source = "prod", .last_used = "prod"});
  named.feed(round_of(east, kNow), kNow, {{kLocalHeader, "true"}});
  EXPECT_EQ(named.snapshot()->cluster, "east");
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

}  // namespace
}  // namespace weir::balancer
