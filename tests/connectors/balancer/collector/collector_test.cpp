#include <fmt/format.h>
#include <gmock/gmock.h>

#include "connectors/balancer/cluster/live_snapshot.h"
#include "connectors/balancer/collector/collector_settings.h"
#include "connectors/balancer/collector/query_overlay.h"
#include "connectors/balancer/collector/traffic.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

constexpr BrokerId k1{1}, k2{2}, k3{3}, k4{4};
constexpr std::nullopt_t kUnknown = std::nullopt;

TEST(TrafficMeter, FollowsWhatWasWrittenWhateverHappensToTheLog) {
  struct Step {
    std::int64_t start, end, size;
    std::optional<double> want;
    BrokerId leader = k1;
  };
  const struct {
    const char* why;
    bool expires;
    std::vector<Step> steps;
  } cases[] = {
      {"idle", true, {{0, 10, 1000}, {0, 10, 1000, 0}, {10, 10, 0, 0}}},
      {"records are smaller than they were", true, {{0, 10, 90'000}, {0, 20, 91'000, 1000}}},
      {"retention", true, {{0, 100, 10'000}, {50, 110, 6000, 1000}, {55, 120, 6500, 1000}}},
      {"a deletion between the two requests",
       true,
       {{0, 10, 1000},
        {0, 20, 2000, 1000},
        {0, 30, 3000, 1000},
        {25, 40, 4000, 1000},
        {25, 50, 2500, 1000}}},
      {"compaction", false, {{0, 100, 10'000}, {0, 110, 11'000, 1000}, {0, 120, 500, 1000}}},
      {"a client purges records", false, {{999, 1000, 100'000}, {1009, 1010, 101'000, 1000}}},
      {"a new leader has other segments",
       true,
       {{0, 10, 1000}, {0, 20, 2000, 1000}, {0, 30, 9000, 1000, k2}}},
      {"made anew", true, {{0, 99, 9900}, {0, 5, 50, kUnknown}, {0, 15, 150, 100}}},
      {"nothing is left to measure", true, {{0, 0, 0}, {10, 10, 0, kUnknown}}}};
  for (const auto& c : cases) {
    TrafficMeter meter;
    Instant at;
    for (const Step& step : c.steps) {
      at += std::chrono::seconds(1);
      EXPECT_EQ(meter.observe({at, step.leader, step.start, step.end, step.size, c.expires}),
                step.want)
          << c.why << ", at offset " << step.end;
    }
  }
}

TEST(TrafficMeter, UsesOnlyGrowthWhereTheLocalStartIsUnknown) {
  TrafficMeter meter;
  Instant at;
  const auto observe = [&](std::int64_t end, std::int64_t size) {
    return meter.observe({at += std::chrono::seconds(1), k1, kUnknown, end, size});
  };
  EXPECT_EQ(observe(1'000'000, 5000), kUnknown);
  EXPECT_EQ(observe(1'000'010, 4000), kUnknown);
  EXPECT_EQ(observe(1'000'020, 5000), 1000);
  EXPECT_EQ(observe(1'000'030, 5100), 1000) << "a segment left the disk meanwhile";
  EXPECT_EQ(observe(1'000'040, 5200), 1000);
}

TEST(LiveSnapshot, CarriesMovesDownBrokersHiddenLogsAndFailures) {
  const ClusterPlacement placement{
      .metadata = {"id",
                   {{.id = 1, .rack = "a"}, {.id = 2}, {.id = 4}},
                   {{.name = "t", .partitions = {{0, 1, {4, 1, 3}, {1}}, {1, kUnknown, {3}, {}}}}}},
      .reassignments = {{{"t", 0}, {{4, 1, 3}, {4}, {3}}}}};
  const ClusterSettings settings{.topics = {{"t", {{"min.insync.replicas", {"2"}}}}},
                                 .racks = {{3, "c"}, {9, "long gone"}}};
  const ClusterDisks disks{
      {1,
       {.dirs = {{"/a", "", 1000, 600, {{{"t", 0}, 70}, {{"secret", 0}, 30}, {{"t", 1}, 5}}},
                 {"/b", "", 500, 400, {{{"t", 0}, 99, true}}},
                 {"/c", "disk error"}}}},
      {2, {.error = "no answer"}},
      {4, {.dirs = {{.path = "/a", .logs = {{{"t", 0}, 7}}}}}}};
  const auto [snapshot, warnings] = assemble_snapshot(placement, settings, disks, 5);
  EXPECT_THAT(
      snapshot.brokers,
      ElementsAre(Broker{k1,
                         "a",
                         true,
                         1500,
                         1000,
                         {{"/a", 1000, 600}, {"/b", 500, 400}, {.path = "/c", .failed = true}},
                         kUnknown,
                         kUnknown,
                         1,
                         30},
                  Broker{k2}, Broker{k3, "c", false}, Broker{.id = k4, .log_dirs = {{"/a"}}}));
  EXPECT_EQ(snapshot.topics.at(0).min_isr, 2);
  EXPECT_THAT(snapshot.topics.at(0).partitions,
              ElementsAre(Partition{0,
                                    k1,
                                    {k4, k1, k3},
                                    BrokerList{k1},
                                    {k4},
                                    {k3},
                                    70,
                                    kUnknown,
                                    kUnknown,
                                    {7, 70, kUnknown},
                                    {"/a", "/a", ""}},
                          Partition{1, kUnknown, {k3}, BrokerList{}}));
  EXPECT_THAT(warnings,
              ElementsAre(HasSubstr("/c of broker 1 has failed"), HasSubstr("broker 2 did not")));
}

TEST(LiveSnapshot, CountsAVolumeOnceThoughTwoDirectoriesAreOnIt) {
  const auto capacity = [](std::int64_t other_usable) {
    const ClusterDisks disks{{1,
                              {.dirs = {{"/a", "", 8'000'000, 6'000'000, {{{"t", 0}, 1'000'000}}},
                                        {"/b", "", 8'000'000, other_usable}}}}};
    return assemble_snapshot({{"id", {{.id = 1}}}}, {}, disks, 0)
        .snapshot.brokers[0]
        .capacity_bytes;
  };
  EXPECT_EQ(capacity(6'000'000), 8'000'000);
  EXPECT_EQ(capacity(7'000'000), 16'000'000);
}

TEST(LiveSnapshot, TakesDirectoriesForOneVolumeUnlessTheFiguresTellThemApart) {
  constexpr std::int64_t kGB = 1'000'000'000;
  const struct {
    const char* why;
    std::int64_t free_a, logs_a, free_b, logs_b, disks;
  } cases[] = {
      {"empty", 90 * kGB, 0, 90 * kGB, 0, 1},
      {"empty, and written to between the two requests", 90 * kGB, 0, 90 * kGB - 9'000'000, 0, 1},
      {"equal logs", 60 * kGB, 20 * kGB, 60 * kGB, 20 * kGB, 1},
      {"neither has room for the logs of both", 80 * kGB, 20 * kGB, 80 * kGB, 20 * kGB, 2},
      {"free space follows small logs", 90 * kGB, 0, 90 * kGB - 5'000'000, 5'000'000, 2},
      {"other free space", 90 * kGB, 0, 80 * kGB, 0, 2}};
  for (const auto& c : cases) {
    const ClusterDisks disks{{1,
                              {.dirs = {{"/a", "", 100 * kGB, c.free_a, {{{"t", 0}, c.logs_a}}},
                                        {"/b", "", 100 * kGB, c.free_b, {{{"t", 1}, c.logs_b}}},
                                        {.path = "remote://bucket"}}}}};
    const Snapshot live = assemble_snapshot({{"id", {{.id = 1}}}}, {}, disks, 0).snapshot;
    EXPECT_EQ(live.brokers[0].capacity_bytes, c.disks * 100 * kGB) << c.why;
  }
}

TEST(LiveSnapshot, TrustsMetadatasOfflineReplicasUnlessTheBrokerShowsSoundDisks) {
  const ClusterPlacement placement{
      .metadata = {"id",
                   {{.id = 1}, {.id = 2}, {.id = 3}},
                   {{.name = "t", .partitions = {{0, 1, {1, 2, 3, 4}, {1}, {2, 3, 4}}}}}}};
  const ClusterDisks disks{{2, {.error = "no ACL"}}, {3, {.dirs = {{.path = "/a"}}}}};
  EXPECT_THAT(assemble_snapshot(placement, {}, disks, 0).snapshot.topics[0].partitions[0].offline,
              ElementsAre(k2));
}

TEST(LiveSnapshot, ReadsPlacementConstraints) {
  const std::string key = "confluent.placement.constraints";
  EXPECT_THAT(topic_setting_keys(), ::testing::Contains(key));
  const auto read = [&](const std::string& value) {
    const ClusterPlacement placement{.metadata = {.topics = {{.name = "t"}}}};
    const Topic topic = assemble_snapshot(placement, {.topics = {{"t", {{key, {value}}}}}}, {}, 0)
                            .snapshot.topics[0];
    return std::pair(topic.constrained, topic.observers);
  };
  EXPECT_EQ(read(""), std::pair(false, 0));
  EXPECT_EQ(read(R"({"version":1,"replicas":[{"count":3}]})"), std::pair(true, 0));
  EXPECT_EQ(read(R"({"replicas":[{"count":2}],"observers":[{"count":1},{"count":2}]})"),
            std::pair(true, 3));
  EXPECT_EQ(read("[not what weir knows"), std::pair(true, 0));
}

class QueryOverlay : public ::testing::Test {
 protected:
  QueryOverlay() { normalize(cluster_); }

  // Each result is the members of a label object, and a value.
  std::string overlay(std::string_view series,
                      const std::vector<std::pair<std::string, double>>& results) {
    std::vector<std::string> items;
    for (const auto& [labels, value] : results) {
      items.push_back(fmt::format(R"({{"metric":{{{}}},"value":[1,"{}"]}})", labels, value));
    }
    const std::string reply =
        fmt::format(R"({{"data":{{"resultType":"vector","result":[{}]}}}})", fmt::join(items, ","));
    return overlay_query(series, reply, cluster_, extras_).value_or("");
  }

  std::vector<std::optional<double>> bytes_out() {
    std::vector<std::optional<double>> rates;
    for (Partition& each : cluster_.topics[0].partitions)
      rates.push_back(std::exchange(each.rates[kNetworkOut], {}));
    return rates;
  }

  Snapshot cluster_{
      .brokers = {{.id = k1, .log_dirs = {{"/a", 1000, 600}}}, {.id = k2}},
      .topics = {{.name = "a.b",
                  .partitions = {{.index = 0,
                                  .leader = k1,
                                  .replicas = {k1},
                                  .rates = {30},
                                  .replica_size_bytes = {50}},
                                 {.index = 1, .leader = k1, .replicas = {k1}, .rates = {10}},
                                 {.index = 2, .leader = k2, .replicas = {k2}, .rates = {60}}}}}};
  std::vector<ExtraSample> extras_;
};

TEST_F(QueryOverlay, GivesDirectoriesTheirPartOfASharedVolume) {
  cluster_.brokers[0].log_dirs = {{"/a", 500, 300, false, 2}, {"/b", 500, 300, false, 2}};
  EXPECT_EQ(overlay("kafka_log_dir_free_bytes",
                    {{R"("broker":"1","dir":"/a")", 800}, {R"("broker":"1","dir":"/b")", 800}}),
            "");
  EXPECT_EQ(cluster_.brokers[0].free_bytes, 800);
}

TEST_F(QueryOverlay, OverridesAndAddsSeries) {
  EXPECT_EQ(
      overlay("kafka_log_dir_free_bytes",
              {{R"("broker":"1","job":"x")", 5}, {R"("broker":"2")", 6}, {R"("broker":"9")", 7}}),
      "");
  EXPECT_THAT(cluster_.brokers, ElementsAre(Broker{k1, "", true, 1000, 5, {{"/a", 1000, 5}}},
                                            Broker{k2, "", true, kUnknown, 6}));
  EXPECT_EQ(
      overlay("kafka_replica_size_bytes", {{R"("topic":"a_b","partition":"0","broker":"1")", 8}}),
      "");
  EXPECT_EQ(cluster_.topics[0].partitions[0].size_bytes, 8);
  EXPECT_EQ(
      overlay("cpu", {{R"("cluster":"x","host":"h")", 1}, {R"("cluster":"y","host":"h")", 2}}), "");
  ASSERT_EQ(extras_.size(), 1U);
  EXPECT_THAT(extras_[0].labels, ElementsAre(::testing::Pair("host", "h")));
}

TEST_F(QueryOverlay, SharesATopicsBytesOutByBytesIn) {
  const char* series = "kafka_partition_out_bytes_per_second";
  EXPECT_EQ(overlay(series, {{R"("topic":"a.b")", 200}}), "");
  EXPECT_THAT(bytes_out(), ElementsAre(60, 20, 120));
  EXPECT_EQ(overlay(series, {{R"("topic":"a_b","broker":"1")", 200}}), "");
  EXPECT_THAT(bytes_out(), ElementsAre(150, 50, kUnknown));
  EXPECT_EQ(overlay(series, {{R"("topic":"a.b","partition":"1")", 9}}), "");
  EXPECT_THAT(bytes_out(), ElementsAre(kUnknown, 9, kUnknown));
}

TEST_F(QueryOverlay, AddsCpuFiguresAndSumsATopicsRequests) {
  EXPECT_EQ(overlay("kafka_broker_cpu_used_cores", {{R"("broker":"2")", 0.25}}), "");
  EXPECT_EQ(overlay("kafka_broker_cpu_capacity_cores", {{R"("broker":"2")", 0.5}}), "");
  EXPECT_EQ(cluster_.brokers[1].cpu, (BrokerCpu{.capacity_cores = 0.5, .used_cores = 0.25}));
  EXPECT_EQ(overlay("kafka_topic_requests_per_second",
                    {{R"("topic":"a_b","broker":"1")", 7}, {R"("topic":"a_b","broker":"2")", 5}}),
            "");
  EXPECT_EQ(cluster_.topics[0].requests_per_sec, 12);
}

TEST_F(QueryOverlay, SaysWhatIsWrongWithAResult) {
  const char* series = "kafka_log_dir_free_bytes";
  const Snapshot before = cluster_;
  EXPECT_THAT(overlay(series, {}), HasSubstr("it gave no sample"));
  EXPECT_THAT(overlay(series, {{R"("instance":"k1")", 1}}), HasSubstr("label broker"));
  EXPECT_THAT(overlay(series, {{R"("broker":"1")", -1}}), HasSubstr("is -1"));
  EXPECT_THAT(overlay(series, {{R"("broker":"1","dir":"/x")", 1}}),
              HasSubstr("no log directory /x"));
  EXPECT_THAT(
      overlay(series, {{R"("broker":"2","disk":"a")", 1}, {R"("broker":"2","disk":"b")", 1}}),
      HasSubstr("more than once"));
  EXPECT_EQ(cluster_, before);
}

TEST(CollectorSettings, TakeDefaultsFromTheHostAndLetMetadataWin) {
  const Properties defaults = read_collector_defaults(
      Settings({{"connector.c.collector.intervalMs", "5s"},
                {"connector.c.collector.keySchema", "C"},
                {"connector.c.collector.prometheus.url", "https://me:secret@p:9090/"},
                {"connector.c.collector.prometheus.query.cpu", "up"}},
               "connector.c."));
  const auto options =
      read_collector_options(defaults, {{"collector.keySchema", "D"}, {"owner", "x"}});
  EXPECT_EQ(options.interval, Millis{5000});
  EXPECT_EQ(options.key_schema, serde::KeySchema::kHour);
  EXPECT_EQ(options.queries, (Properties{{"cpu", "up"}}));
  EXPECT_EQ(read_collector_options({}, {}).interval, Millis{60'000});
  EXPECT_EQ(read_collector_options({}, {}).key_schema, serde::KeySchema::kSeries);
}

TEST(CollectorSettings, NameABadKeyAndNeverAPassword) {
  for (const auto& entry : Properties{{"collector.intervalMs", "0"},
                                      {"collector.intervalMS", "1000"},
                                      {"collector.keySchema", "E"},
                                      {"collector.prometheus.url", "http://me:secret@p"},
                                      {"collector.prometheus.query.kafka_broker_up", "up"},
                                      {"collector.prometheus.query.a-b", "up"},
                                      {"collector.prometheus.query.empty", ""},
                                      {"collector.prometheus.query.without_url", "up"}}) {
    EXPECT_THAT([&] { (void)read_collector_options({}, {entry}); },
                ThrowsMessage<InputError>(AllOf(HasSubstr(entry.first), Not(HasSubstr("secret")))));
  }
  for (const char* url : {"p:9090", "ftp://p", "http://p/?query=up"}) {
    const Properties metadata{{"collector.prometheus.url", url}};
    EXPECT_THROW((void)read_collector_options({}, metadata), InputError) << url;
  }
}

}  // namespace
}  // namespace weir::balancer
