#include <gtest/gtest.h>

#include "connectors/kafka/consumer/fetcher.h"
#include "connectors/kafka/producer/batch_sender.h"
#include "connectors/kafka/producer/kafka_sender.h"
#include "tests/connectors/kafka/simulation/model/checker.h"
#include "tests/connectors/kafka/simulation/model/simulated_network.h"

namespace weir::kafka::simulation {
namespace {

// Single parts against the model, in cases that histories seldom or never reach.
class OneBroker : public ::testing::Test {
 protected:
  [[nodiscard]] bool run_until(const Job& step, const std::function<bool()>& done) {
    for (const Instant end = world.now() + 1min; !done() && world.now() < end;) {
      world.run_for(1ms);
      step();
    }
    return done();
  }

  Tally tally;
  World world{1, false, tally};
  Checker checker{world, false, false};
  KafkaCluster model{world, checker, {.name = "kafka", .topic = "topic"}};
  NetworkConditions conditions;
  const Cluster cluster{.brokers = {"kafka:1"}};
  const std::shared_ptr<ClusterClient> client = std::make_shared<ClusterClient>(
      cluster, make_simulated_network(std::make_shared<Process>(world), model, conditions));
};

// Otherwise a commit could cover it, and the task end before it has repaired the loss.
TEST_F(OneBroker, ABatchThatLandsInATruncatedLogIsNotDeliveredBeforeTheLossIsReported) {
  const auto sender = make_kafka_sender(
      client, cluster, {.limits = [](const auto&) { return std::nullopt; }}, [] {});
  auto& batches = dynamic_cast<BatchSender&>(*sender);
  const auto send = [&](std::int64_t offset) {
    const std::string id = std::to_string(checker.new_records(0, {}, 1).front());
    const Record record{.topic = "topic", .partition = 0, .offset = offset, .value = id};
    sender->send(Lane{1}, {&record, 1});
  };
  std::int64_t delivered = 0;
  std::vector<Truncation> truncations;
  const Job step = [&] {
    for (const LaneProgress& each : sender->progress()) delivered += each.records;
    std::ranges::copy(batches.take_update().truncations, std::back_inserter(truncations));
  };

  send(0);
  ASSERT_TRUE(run_until(step, [&] { return delivered == 1 && batches.is_confirmed(); }));
  model.elect(0, KafkaCluster::Election::kLagging);
  ASSERT_EQ(model.log(0).end(), 0);

  send(1);
  ASSERT_TRUE(run_until(step, [&] { return !truncations.empty(); }));
  EXPECT_EQ(truncations.front().end, 0);
  EXPECT_EQ(model.log(0).end(), 1);
  EXPECT_EQ(delivered, 1);
}

// Otherwise a datastream would pass for healthy throughout a backfill.
TEST_F(OneBroker, TheRateLimitDoesNotExcuseAPartitionThatCannotBeFetched) {
  const TopicPartition backlog{"topic", 0};
  const TopicPartition refused{"topic", 1};
  const TopicPartition leaderless{"topic", 2};
  model.add_partition();
  for (int batch = 0; batch < 100; ++batch) {
    model.append(0, make_batch(checker.new_records(0, model.log(0), 10), Codec::kNone, 0));
  }
  Fetcher fetcher(client, cluster, 1h, 1 << 20, [] {});
  fetcher.limit_rate(100);
  for (const auto& each : {backlog, refused, leaderless}) fetcher.start(each, "", 0, {});
  const Job step = [&] {
    while (fetcher.next() != nullptr) {
    }
  };
  const auto is_held = [&](const TopicPartition& partition) {
    return fetcher.is_held_by_limit(partition, world.now());
  };

  ASSERT_TRUE(run_until(step, [&] { return fetcher.last_stable(refused).has_value(); }));
  EXPECT_TRUE(is_held(backlog) && is_held(refused));
  EXPECT_FALSE(is_held(leaderless));

  fetcher.stop(leaderless);  // It would keep the metadata fresh.
  world.run_for(1s);
  model.elect(1, KafkaCluster::Election::kClean);  // The fetcher's leader epoch is now too old.
  EXPECT_TRUE(run_until(step, [&] { return is_held(backlog) && !is_held(refused); }));
  EXPECT_TRUE(run_until(step, [&] { return is_held(refused); }));
}

}  // namespace
}  // namespace weir::kafka::simulation
