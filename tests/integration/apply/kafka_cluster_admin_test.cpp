#include "connectors/balancer/cluster/kafka_cluster_admin.h"

#include <gmock/gmock.h>

#include <thread>

#include "tests/support/shared_kafka.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using Kind = Reply::Kind;
using Op = SettingChange::Op;

constexpr BrokerId kOnlyBroker{1};

auto is(Kind kind) { return Field(&Reply::kind, kind); }

class KafkaClusterAdminTest : public ::testing::Test {
 protected:
  KafkaClusterAdminTest() { admin_.kafka().create_topic({.name = topic_, .partitions = 3}); }

  // Settings reach a broker a moment after the controller has taken them.
  OwnSettings await_throttles(const OwnSettings& wanted) {
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    for (;; std::this_thread::sleep_for(20ms)) {
      OwnSettings own = admin_.observe({.topic_throttles = {topic_}}).topic_throttles.at(topic_);
      if (own == wanted || std::chrono::steady_clock::now() > deadline) return own;
    }
  }

  const std::string topic_ = weir::testing::unique("moves");
  bool may_act_ = true;
  KafkaClusterAdmin admin_{
      {.brokers = {weir::testing::shared_kafka()}}, system_clock(), [this] { return may_act_; }};
};

// A large cluster's executions look this way between surveys.
TEST_F(KafkaClusterAdminTest, ANarrowLookHasWhatAWholeOneHasOfThosePartitionsAndNoMore) {
  const Observation whole = admin_.observe({.everything = true});
  const Observation narrow =
      admin_.observe({.partitions = {{topic_, 0}, {topic_, 2}, {topic_, 9}, {"no-such-topic", 0}},
                      .broker_throttles = {kOnlyBroker, BrokerId{9}}});

  ASSERT_EQ(narrow.snapshot.topics.size(), 1);
  const Topic& topic = narrow.snapshot.topics.front();
  EXPECT_EQ(topic.min_isr, 1);
  EXPECT_THAT(topic.partitions, ElementsAre(*whole.snapshot.find_partition(topic_, 0),
                                            *whole.snapshot.find_partition(topic_, 2)));
  EXPECT_EQ(topic.partitions.at(1).size_bytes, 0);
  EXPECT_EQ(narrow.snapshot.find_partition(topic_, 2), &topic.partitions.at(1));
  EXPECT_EQ(narrow.snapshot.find_partition(topic_, 1), nullptr);
  EXPECT_EQ(narrow.topic_ids.at(topic_), whole.topic_ids.at(topic_));
  EXPECT_EQ(narrow.broker_throttles.size(), 1);

  const Observation brokers_alone = admin_.observe({});
  EXPECT_TRUE(brokers_alone.snapshot.topics.empty());
  ASSERT_EQ(brokers_alone.snapshot.brokers.size(), 1);
  EXPECT_GT(brokers_alone.snapshot.brokers.front().log_dirs.at(0).free_bytes, 0);
}

TEST_F(KafkaClusterAdminTest, EachChangeGetsItsOwnReplyInOrder) {
  const auto moves =
      admin_.reassign({{{topic_, 7}, {kOnlyBroker}}, {{topic_, 1}, {BrokerId{9}}}, {{topic_, 0}}});
  EXPECT_THAT(moves, ElementsAre(is(Kind::kNotNow), is(Kind::kRefused), is(Kind::kDone)));
  EXPECT_THAT(moves.at(1).cause, HasSubstr("broker 9"));
  EXPECT_THAT(admin_.elect_preferred({{topic_, 7}, {topic_, 0}}),
              ElementsAre(is(Kind::kNotNow), is(Kind::kDone)));

  (void)admin_.observe({});
  EXPECT_THAT(admin_.change_dirs(
                  {{{topic_, 0}, BrokerId{9}, "/nowhere"}, {{topic_, 0}, kOnlyBroker, "/nowhere"}}),
              ElementsAre(is(Kind::kNotNow), is(Kind::kRefused)));
  EXPECT_THAT(admin_.change_settings({{.broker = BrokerId{9}, .key = kLeaderRate, .value = "1"},
                                      {.topic = topic_, .key = kLeaderReplicas, .value = "x"}}),
              ElementsAre(is(Kind::kNotNow), is(Kind::kRefused)));
}

TEST_F(KafkaClusterAdminTest, NothingIsSentWithoutTheLease) {
  const auto append = [&](std::string item) {
    return admin_.change_settings(
        {{.topic = topic_, .key = kLeaderReplicas, .op = Op::kAppend, .value = std::move(item)}});
  };
  may_act_ = false;
  EXPECT_THAT(append("0:1"), ElementsAre(is(Kind::kNotNow)));
  may_act_ = true;
  EXPECT_THAT(append("1:1"), ElementsAre(is(Kind::kDone)));
  const OwnSettings wanted{{std::string(kLeaderReplicas), "1:1"}};
  EXPECT_EQ(await_throttles(wanted), wanted);
}

}  // namespace
}  // namespace weir::balancer
