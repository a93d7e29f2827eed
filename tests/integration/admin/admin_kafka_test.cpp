#include <gmock/gmock.h>

#include <cstdio>
#include <thread>

#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/producer/blocking_producer.h"
#include "connectors/kafka/producer/transactional_writer.h"
#include "framework/api/murmur2.h"
#include "tests/support/shared_kafka.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;
using weir::testing::shared_kafka;
using weir::testing::unique;

constexpr Millis kTimeout = 60s;

// The outside client, as a pipe to its input or from its output.
class Kcat {
 public:
  Kcat(const std::string& arguments, const char* mode)
      : pipe_(
            popen(fmt::format("exec kcat -q -b {} {}", shared_kafka(), arguments).c_str(), mode)) {}
  Kcat(const Kcat&) = delete;
  ~Kcat() { EXPECT_EQ(pclose(pipe_), 0); }

  void write(const std::string& text) {
    std::fputs(text.c_str(), pipe_);
    std::fflush(pipe_);
  }
  std::string read() {
    std::string text;
    for (int c; (c = std::fgetc(pipe_)) != EOF;) text += static_cast<char>(c);
    return text;
  }

 private:
  std::FILE* pipe_;
};

template <typename Condition>
bool eventually(Condition holds) {
  for (const auto end = std::chrono::steady_clock::now() + kTimeout; !holds();) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(20ms);
  }
  return true;
}

struct AdminOnKafka : ::testing::Test {
  Admin admin{{.brokers = {shared_kafka()}}, kTimeout};
  std::string topic = unique("admin");

  std::int64_t offset(OffsetKind kind, std::int32_t partition = 0) {
    return admin.offsets(admin.metadata({topic}), kind, kTimeout).at({topic, partition});
  }
};

TEST_F(AdminOnKafka, ProbesABroker) {
  admin.create_topic({.name = topic, .partitions = 2});
  Kcat("-P -p 1 -t " + topic, "w").write("a\nb\nc\n");
  std::vector<BrokerMetadata> brokers = admin.metadata({topic}).brokers;

  const auto before = std::chrono::steady_clock::now();
  const auto trips = admin.round_trips(brokers, kTimeout);
  ASSERT_EQ(trips.size(), 1);
  EXPECT_GT(trips.at(1), 0us);
  EXPECT_LE(trips.at(1), std::chrono::steady_clock::now() - before + 1us);

  const std::vector<TopicPartition> partitions{{topic, 0}, {topic, 1}, {topic, 2}};
  const auto ends = admin.log_ends(brokers, {{1, partitions}, {7, partitions}}, kTimeout);
  ASSERT_EQ(ends.size(), 1);
  EXPECT_EQ(ends.at(1), (Offsets{{{topic, 0}, 0}, {{topic, 1}, 3}}));
}

TEST_F(AdminOnKafka, CreatesAndGrowsATopicThatAnotherClientSees) {
  EXPECT_THAT(admin.metadata({topic}).topics, IsEmpty());
  EXPECT_TRUE(admin.create_topic({.name = topic, .partitions = 3}));
  EXPECT_FALSE(admin.create_topic({.name = topic, .partitions = 9}));
  EXPECT_THAT(Kcat("-L -t " + topic, "r").read(), HasSubstr("with 3 partitions"));
  admin.grow_topic(topic, 5);
  admin.grow_topic(topic, 4);
  EXPECT_THAT(Kcat("-L -t " + topic, "r").read(), HasSubstr("with 5 partitions"));

  const Metadata found = admin.metadata({topic, unique("absent"), "not a name"});
  ASSERT_EQ(found.brokers.size(), 1);
  EXPECT_EQ(fmt::format("{}:{}", found.brokers[0].host, found.brokers[0].port), shared_kafka());
  EXPECT_EQ(found.brokers[0].rack, std::nullopt);
  EXPECT_EQ(found.cluster_id.size(), 22);
  ASSERT_EQ(found.topics.size(), 1);
  EXPECT_EQ(found.topics[0].id.size(), 22);
  ASSERT_EQ(found.topics[0].partitions.size(), 5);
  const PartitionMetadata& last = found.topics[0].partitions[4];
  EXPECT_EQ(last.index, 4);
  EXPECT_EQ(last.leader, 1);
  EXPECT_THAT(last.replicas, ElementsAre(1));
  EXPECT_THAT(last.isr, ElementsAre(1));

  (void)admin.group_members(unique("group"));  // Kafka makes its offsets topic on first use.
  std::map<std::string, bool> internal;
  for (const auto& each : admin.metadata().topics) internal[each.name] = each.internal;
  EXPECT_FALSE(internal.at(topic));
  EXPECT_TRUE(internal.at("__consumer_offsets"));
}

TEST_F(AdminOnKafka, PassesOnTheBrokersReasonForARefusal) {
  const auto refused = [&](const char* reason) {
    return ThrowsMessage<std::runtime_error>(AllOf(HasSubstr(topic), HasSubstr(reason)));
  };
  EXPECT_THAT([&] { admin.create_topic({.name = topic, .replication_factor = 2}); },
              refused("only 1 broker"));
  EXPECT_THAT([&] { admin.create_topic({.name = topic, .configs = {{"no.such", "1"}}}); },
              refused("no.such"));
  EXPECT_THAT([&] { admin.grow_topic(topic, 2); }, refused("error 3"));
  EXPECT_THAT([&] { admin.set_topic_configs(topic, {{"retention.ms", "1"}}); }, refused("error 3"));
}

TEST_F(AdminOnKafka, ChangesOneSettingAndKeepsTheOthers) {
  admin.create_topic({.name = topic, .configs = {{"cleanup.policy", "compact"}}});
  admin.set_topic_configs(topic, {{"retention.ms", "123456"}});
  ASSERT_TRUE(eventually(
      [&] { return admin.topic_configs({topic})[topic]["retention.ms"].value == "123456"; }));
  auto configs = admin.topic_configs({topic, unique("absent")}, {"cleanup.policy", "segment.ms"});
  ASSERT_EQ(configs.size(), 1);
  EXPECT_EQ(configs[topic].size(), 2);
  EXPECT_EQ(configs[topic]["cleanup.policy"].value, "compact");
  EXPECT_TRUE(configs[topic]["cleanup.policy"].set_on_topic);
  EXPECT_FALSE(configs[topic]["segment.ms"].set_on_topic);
}

TEST_F(AdminOnKafka, ReportsSizesAndOffsets) {
  admin.create_topic({.name = topic, .partitions = 2});
  Kcat("-P -p 1 -t " + topic, "w").write("a\nb\n" + std::string(50'000, 'c') + "\n");
  EXPECT_EQ(offset(OffsetKind::kEarliest, 1), 0);
  EXPECT_EQ(offset(OffsetKind::kLatest, 1), 3);

  std::vector<BrokerMetadata> brokers = admin.metadata({topic}).brokers;
  const auto reports = admin.log_dirs(brokers, kTimeout);
  ASSERT_EQ(reports.at(1).dirs.size(), 1) << reports.at(1).error;
  const LogDirReport& dir = reports.at(1).dirs[0];
  EXPECT_GT(dir.total_bytes.value(), dir.usable_bytes.value());
  std::map<TopicPartition, std::int64_t> sizes;
  for (const Log& log : dir.logs) sizes[log.partition] = log.size_bytes;
  EXPECT_EQ(sizes.at({topic, 0}), 0);
  EXPECT_NEAR(static_cast<double>(sizes.at({topic, 1})), 50'150, 150);
  EXPECT_THAT(admin.reassignments(), IsEmpty());
  EXPECT_THAT(admin.fenced_brokers(), IsEmpty());
}

TEST_F(AdminOnKafka, LastStableOffsetStopsAtAnOpenTransaction) {
  admin.create_topic({.name = topic});
  {
    Kcat writer(fmt::format("-P -t {0} -X transactional.id={0}", topic), "w");
    writer.write(std::string(5'000, 'a') + "\n" +
                 std::string(5'000, 'b'));  // kcat reads in blocks.
    ASSERT_TRUE(eventually([&] { return offset(OffsetKind::kLatest) > 0; }));
    EXPECT_EQ(offset(OffsetKind::kLastStable), 0);
  }
  EXPECT_TRUE(eventually([&] { return offset(OffsetKind::kLastStable) == 3; }));
}

TEST_F(AdminOnKafka, ListsTheMembersOfAGroup) {
  const std::string group = unique("group");
  admin.create_topic({.name = topic});
  EXPECT_THAT(admin.group_members(group), IsEmpty());
  Kcat member(fmt::format("-X client.id=guest -o beginning -c 1 -G {} {}", group, topic), "r");
  std::vector<MemberDescription> members;
  EXPECT_TRUE(eventually([&] { return !(members = admin.group_members(group)).empty(); }));
  Kcat("-P -t " + topic, "w").write("last\n");
  EXPECT_EQ(member.read(), "last\n");
  ASSERT_EQ(members.size(), 1);
  EXPECT_EQ(members[0].client_id, "guest");
  EXPECT_EQ(members[0].host, "/127.0.0.1");
}

struct WritersOnKafka : AdminOnKafka {
  const Cluster cluster{.brokers = {shared_kafka()}};

  TransactionalWriter writer() { return {cluster, topic, {topic, 0}, Codec::kGzip, kTimeout}; }

  static void write(
      TransactionalWriter& to, const std::vector<std::string>& values,
      const std::function<void()>& before_each = [] {}) {
    std::vector<Record> records;
    for (const std::string& value : values) records.push_back({.key = "k", .value = value});
    to.write(records, before_each);
  }

  std::string read(const char* isolation) {
    EXPECT_TRUE(
        eventually([&] { return offset(OffsetKind::kLastStable) == offset(OffsetKind::kLatest); }));
    return Kcat(fmt::format("-C -e -t {} -f '%s ' -X isolation.level=read_{}", topic, isolation),
                "r")
        .read();
  }
};

TEST_F(WritersOnKafka, ANewTransactionalWriterFencesTheOldOneAndAbortsItsRecords) {
  admin.create_topic({.name = topic});
  TransactionalWriter old = writer();
  write(old, {"a", "b"});
  write(old, {"c"});
  std::optional<TransactionalWriter> successor;
  int written = 0;
  const auto take_over = [&] {
    if (written++ == 1)
      successor.emplace(cluster, topic, TopicPartition{topic, 0}, Codec::kNone, kTimeout);
  };
  EXPECT_THROW(write(old, {"aborted", "fenced"}, take_over), RetriableError);
  EXPECT_THAT([&] { write(old, {"fenced"}); },
              ThrowsMessage<RetriableError>(HasSubstr("cannot begin a transaction")));
  write(*successor, {"d"});
  EXPECT_EQ(read("committed"), "a b c d ");
  EXPECT_EQ(read("uncommitted"), "a b c aborted d ");
}

TEST_F(WritersOnKafka, ATransactionThatFailsIsAbortedWithoutASuccessor) {
  admin.create_topic({.name = topic, .configs = {{"max.message.bytes", "1000"}}});
  TransactionalWriter failing(cluster, topic, {topic, 0}, Codec::kNone, kTimeout);
  write(failing, {"a"});
  EXPECT_THAT([&] { write(failing, {"aborted", std::string(2000, 'x')}); },
              ThrowsMessage<std::runtime_error>(HasSubstr("Raise its max.message.bytes")));
  EXPECT_EQ(read("committed"), "a ");
}

TEST_F(WritersOnKafka, ABlockingProducerWritesMoreThanItsQueueHoldsByKeyAndInOrder) {
  constexpr int kRecords = 6000;
  admin.create_topic({.name = topic, .partitions = 3});
  BlockingProducer producer(cluster,
                            {{"queue.buffering.max.kbytes", "64"}, {"compression.type", "lz4"}});
  const std::string value(1000, 'v');
  std::vector<std::string> expected(3);
  for (int number = 0; number < kRecords; ++number) {
    const std::string key = std::to_string(number);
    producer.send({.topic = topic, .key = key, .value = value});
    expected.at(murmur2_partition(key, 3)) += key + ' ';
  }
  producer.flush(kTimeout);
  for (int partition = 0; partition < 3; ++partition) {
    EXPECT_EQ(Kcat(fmt::format("-C -e -t {} -p {} -f '%k '", topic, partition), "r").read(),
              expected[partition]);
  }
}

}  // namespace
}  // namespace weir::kafka
