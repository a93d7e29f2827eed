#include "connectors/kafka/store/kafka_map.h"

#include <gtest/gtest.h>

#include <future>
#include <latch>

#include "connectors/kafka/admin/admin.h"
#include "tests/support/shared_kafka.h"

namespace weir::kafka {
namespace {

class KafkaMapTest : public ::testing::Test {
 protected:
  KafkaMapTest() { Admin(cluster).create_topic({.name = settings.topic}); }

  std::unique_ptr<KafkaMap> open() const { return std::make_unique<KafkaMap>(cluster, settings); }

  const Cluster cluster{.brokers = {testing::shared_kafka()}};
  const StoreSettings settings{.topic = testing::unique("state")};
};

TEST_F(KafkaMapTest, ReadsItsOwnWritesAndLoadsThemAgain) {
  auto map = open();
  const WriteResult first = map->put("a", "1", kAbsent);
  ASSERT_EQ(first.outcome, WriteOutcome::kWon) << first.cause;
  EXPECT_EQ(map->get("a")->value, "1");
  EXPECT_EQ(map->put("a", "stale", kAbsent).outcome, WriteOutcome::kLost);
  EXPECT_EQ(map->put("a", std::nullopt, first.revision).outcome, WriteOutcome::kWon);
  EXPECT_EQ(map->put("a", "", kAbsent).outcome, WriteOutcome::kWon);
  EXPECT_EQ(map->put("gone", "x", kAbsent).outcome, WriteOutcome::kWon);
  update(*map, "gone", [](const auto&) { return std::nullopt; });

  map = open();
  ASSERT_EQ(map->scan("").size(), 1);
  EXPECT_EQ(map->get("a")->value, "");
  EXPECT_GT(map->get("a")->revision, first.revision);
}

TEST_F(KafkaMapTest, FollowsAnotherHostsValueOfManyRecords) {
  const auto writer = open();
  const auto follower = open();
  std::promise<void> changed;
  const auto watch = follower->watch("plan/", [&] { changed.set_value(); });
  std::string large;
  for (int i = 0; large.size() < 5'000'000; ++i) large += std::to_string(i);
  ASSERT_EQ(writer->put("plan/1", large, kAbsent).outcome, WriteOutcome::kWon);
  ASSERT_EQ(changed.get_future().wait_for(std::chrono::minutes{1}), std::future_status::ready);
  EXPECT_TRUE(follower->get("plan/1")->value == large);
  EXPECT_TRUE(open()->get("plan/1")->value == large);
}

TEST_F(KafkaMapTest, DecidesEachOfManyWritesByItself) {
  const auto map = open();
  const Revision old = map->put("old", "1", kAbsent).revision;
  std::vector<Write> writes{{"old", "stale", kAbsent},
                            {"old", std::nullopt, old},
                            {"twice", "first", kAbsent},
                            {"twice", "second", kAbsent},
                            {"large", std::string(2'000'000, 'x'), kAbsent}};
  for (int i = 0; i < 2000; ++i)
    writes.push_back({"many/" + std::to_string(i), std::string(300, 'y')});
  const std::vector<WriteResult> results = map->put_all(writes);
  ASSERT_EQ(results.size(), writes.size());
  for (std::size_t at = 0; at < writes.size(); ++at) {
    const bool loses = at == 0 || at == 3;
    ASSERT_EQ(results[at].outcome, loses ? WriteOutcome::kLost : WriteOutcome::kWon)
        << at << results[at].cause;
  }
  const auto loaded = open();
  EXPECT_EQ(loaded->get("old"), std::nullopt);
  EXPECT_EQ(loaded->get("twice")->value, "first");
  EXPECT_EQ(loaded->get("large")->value.size(), 2'000'000);
  EXPECT_EQ(loaded->get("many/1999")->revision, results.back().revision);
  EXPECT_EQ(loaded->scan("many/").size(), 2000);
  EXPECT_TRUE(map->put_all({}).empty());
}

TEST_F(KafkaMapTest, ThreadsThatShareAMapLoseNoUpdate) {
  const auto map = open();
  std::vector<std::jthread> writers;
  for (int writer = 0; writer < 8; ++writer) {
    writers.emplace_back([&, writer] {
      for (int i = 0; i < 10; ++i) {
        update(*map, std::to_string(writer % 4),
               [](const auto& marks) { return marks.value_or("") + '|'; });
      }
    });
  }
  writers.clear();
  const auto values = open()->scan("");
  EXPECT_EQ(values.size(), 4);
  for (const auto& [key, stored] : values) EXPECT_EQ(stored.value.size(), 20) << key;
}

TEST_F(KafkaMapTest, RacingWritersLoseNoUpdate) {
  constexpr int kWriters = 4;
  constexpr int kEach = 10;
  const auto observer = open();
  std::latch ready(kWriters);
  std::vector<std::future<bool>> created;
  for (int writer = 0; writer < kWriters; ++writer) {
    created.push_back(std::async(std::launch::async, [&, map = open()] {
      ready.arrive_and_wait();
      const bool won = map->put("name", "mine", kAbsent).outcome == WriteOutcome::kWon;
      for (int i = 0; i < kEach; ++i) {
        update(*map, "tally", [](const auto& marks) { return marks.value_or("") + '|'; });
      }
      return won;
    }));
  }
  int winners = 0;
  for (auto& each : created) winners += each.get() ? 1 : 0;
  EXPECT_EQ(winners, 1);
  observer->sync();
  EXPECT_EQ(observer->get("tally")->value.size(), kWriters * kEach);
}

}  // namespace
}  // namespace weir::kafka
