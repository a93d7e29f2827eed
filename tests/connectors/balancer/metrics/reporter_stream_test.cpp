#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/connectors/balancer/metrics/model_rig.h"

namespace weir::balancer {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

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
  EXPECT_EQ(model.first().rates[kNetworkIn], 40);
  EXPECT_EQ(model.first().rates[kNetworkOut], std::nullopt);

  model.set_topology(topology({"a.b", "new"}));
  EXPECT_EQ(model.snapshot()->topics.size(), 1U);
  model.feed(size_reports("new", 1, 1), kNow + 2);
  EXPECT_EQ(model.snapshot()->topics.at(1).partitions.at(0).rates[kNetworkIn], 0);
}

TEST(ReporterStream, DoesNotWaitForAReplicaOnAFailedDisk) {
  Model model;
  model.feed({size_report("t", 0, 1, 100), size_report("t", 1, 1, 200)});
  Snapshot cluster = topology({"t"});
  cluster.topics[0].partitions[0].offline = {k2};
  model.set_topology(cluster);
  ASSERT_NE(model.snapshot(), nullptr) << model.status().waiting_for;
  EXPECT_THAT(model.first().offline, ElementsAre(k2));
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

TEST(ReporterStream, SharesATopicsRateAsItsPartitionsGrow) {
  Model model;
  model.set_topology(topology({"t"}));
  model.feed(size_reports("t", 1000, 1000), kNow - kMinute);
  model.feed({R"(TOPIC_BYTES_OUT{topic="t",broker="1"} 80)"});
  model.feed(size_reports("t", 1300, 1100));
  model.feed({size_report("t", 0, 1, 1)}, kNow + 60 * kMinute);
  EXPECT_NEAR(model.first().rates[kNetworkOut].value(), 60, 0.01);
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
