// Each broker's rate: automatic throttles, backing off, and the allowance for writes.
#include "connectors/balancer/execution/execution_keys.h"
#include "connectors/balancer/execution/lag_watch.h"
#include "connectors/balancer/execution/lost_throttles.h"
#include "tests/connectors/balancer/execution/simulated_cluster.h"
#include "weir/errors.h"

namespace weir::balancer::simulation {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

TEST(ThrottleKey, IsARateOrAuto) {
  const auto read = [](const std::string& text) {
    const ThrottleChoice choice = read_throttle(Settings::from_flags({{"throttle", text}}));
    return std::pair(choice.rate, choice.automatic);
  };
  EXPECT_EQ(read("20MiB/s"), std::pair(20 * kMiB, false));
  EXPECT_EQ(read("auto"), std::pair(250 * kMiB, true));
  EXPECT_EQ(read(" Auto : 1GiB/s "), std::pair(kGiB, true));
  EXPECT_EQ(read_throttle({}).rate, kDefaultThrottle);
  for (const char* text :
       {"", "10000", "auto:", "auto:5", "automatic", "auto 5MiB/s", "1MiB/s:auto", "auto:auto",
        "auto:-1MiB/s", "auto:1B/s", "auto:2TiB/s"}) {
    EXPECT_THAT([&] { read(text); }, ::testing::ThrowsMessage<InputError>(HasSubstr("--throttle")))
        << text;
  }
}

// Broker 1 leads streams of 20 MiB/s to brokers 2 and 3, and copies to broker 4.
class Rates : public SimulatedCluster {
 protected:
  void add_load(std::int64_t capacity) {
    kafka.add_stream(ids({1, 2, 3}), 20.0 * kMiB);
    kafka.add_stream(ids({5, 2, 3}), 1.0 * kMiB);
    for (auto& [id, broker] : kafka.brokers) broker.disks.begin()->second.capacity = kGiB << 20;
    set_capacity(capacity);
  }
  void set_capacity(std::int64_t capacity) {
    broker(1).links[1].free = static_cast<double>(capacity);
  }
  double rate(int id, std::string_view key) const {
    return static_cast<double>(kafka.rate(BrokerId{id}, key).value());
  }
  double sent_by(int id) const { return rate(id, kLeaderRate); }
  double received_by(int id) const { return rate(id, kFollowerRate); }
  SimPartition& hot(const std::vector<int>& from, const std::vector<int>& to, std::int64_t writes) {
    SimPartition& partition = move("hot", from, to);
    partition.write_rate = writes;
    partition.grows = true;
    return partition;
  }
};

TEST_F(Rates, AFixedThrottleBacksOffOnTheStrainedBrokerAloneAndRecovers) {
  add_load(60 * kMiB);
  move("t", {1}, {4}, 60 * kGiB);
  move("t", {5}, {6}, 60 * kGiB);
  begin();
  world.run_for(5min);
  EXPECT_THAT(notices(),
              Contains(AllOf(HasSubstr("broker 1 sends"), HasSubstr("stream-0 on broker"),
                             HasSubstr("behind its leader, broker 1"))));
  EXPECT_THAT(notices(), Each(::testing::StartsWith("broker 1 sends")));
  EXPECT_NEAR(static_cast<double>(at("t").logs.at(BrokerId{4}).bytes) / 300, 20 * kMiB, 3 * kMiB);
  EXPECT_EQ(sent_by(5), 50 * kMiB);
  EXPECT_EQ(world.execution().progress.rates.size(), 1);

  set_capacity(200 * kMiB);
  ASSERT_TRUE(world.run_until([&] { return sent_by(1) == 50 * kMiB; }, 2min));
  EXPECT_THAT(world.progress.rates, IsEmpty());
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(kafka.fallen_out_of_sync, 0);
}

TEST_F(Rates, AStrainedReceiverDoesNotSlowItsSourcesOtherCopies) {
  add_load(1000 * kMiB);
  broker(2).links[0].free = 30.0 * kMiB;
  move("t", {1}, {2}, 5 * kGiB);
  begin();
  ASSERT_TRUE(world.finish());
  EXPECT_THAT(notices(), AllOf(Not(IsEmpty()), Each(::testing::StartsWith("broker 2 receives"))));
  EXPECT_EQ(kafka.fallen_out_of_sync, 0);
}

TEST_F(Rates, ARunStaysOutOfTheWayOfABrokerThatIsOverloadedWithoutIt) {
  add_load(35 * kMiB);
  move("t", {1}, {4}, 10 * kGiB);
  begin();
  world.run_for(90s);
  EXPECT_FALSE(world.run_until([&] { return sent_by(1) > kMiB; }, 5min));
  EXPECT_TRUE(world.progress.rates.at(0).backed_off);
  set_capacity(200 * kMiB);
  ASSERT_TRUE(world.finish(6min));
}

TEST_F(Rates, HealingIsNotSlowedByADeadBrokerOrByWhatLaggedBefore) {
  add_load(1000 * kMiB);
  move("t", {1, 6}, {1, 4}, 10 * kGiB);
  kafka.stop(BrokerId{6});
  kafka.lag(BrokerId{2}, true);
  begin();
  world.run_for(30s);
  world.set_alive(BrokerId{3}, false);
  world.run_for(60s);
  world.set_alive(BrokerId{3}, true);
  broker(3).links[0].free = 22.0 * kMiB;  // It catches up slowly.
  ASSERT_TRUE(world.run_until([&] { return world.progress.done == 1; }, 120s));
  EXPECT_THAT(notices(), IsEmpty());
}

TEST_F(Rates, HealingGoesOnWhereSlowingDownDoesNotHelp) {
  add_load(1000 * kMiB);
  move("t", {1, 6}, {1, 2}, 20 * kGiB);
  kafka.stop(BrokerId{6});
  begin();
  world.run_for(10s);
  set_capacity(39 * kMiB);
  ASSERT_TRUE(world.run_until([&] { return sent_by(1) < kMiB; }, 2min));
  ASSERT_TRUE(world.run_until([&] { return sent_by(1) == 50 * kMiB; }, 1min));
  EXPECT_FALSE(world.run_until([&] { return sent_by(1) < 50 * kMiB; }, 3min));
}

// The follower stays in sync, a few seconds or many behind, whatever is copied.
TEST_F(Rates, HealingIsSlowedOnlyOnceByAFollowerThatIsAlwaysLate) {
  kafka.add_stream(ids({1, 2}), kMiB);
  const Observation seen = kafka.observe({.everything = true}, false);
  const PartitionName stream{"stream", 0};
  const BrokerSide sends{BrokerId{1}, CopyDirection::kSend};
  for (const int late : {4, 15}) {
    executing::LagWatch watch;
    int excuses = 0;
    for (int second = 0, strained = 0; second < 600; ++second) {
      const Instant now = Instant{} + std::chrono::seconds{second};
      watch.scan(executing::View(seen), now);
      Probe probe;
      probe[BrokerId{1}].log_ends[stream] = 100 + second;
      probe[BrokerId{2}].log_ends[stream] = 100 + second - late;
      watch.take(probe, now, now);
      strained = watch.strains({sends}, false).empty() ? 0 : strained + 1;
      if (strained != 45) continue;
      watch.excuse(sends, {sends}, /*all=*/true);
      ++excuses;
    }
    EXPECT_EQ(excuses, 1) << late;
  }
}

TEST_F(Rates, AFollowerThatStopsFetchingSlowsARunOnlyForAWhile) {
  kafka.add_stream(ids({1, 2}), kMiB);
  move("t", {1}, {4}, 20 * kGiB);
  settings.ignore_min_isr = true;
  begin();
  world.run_for(10s);
  world.set_lagging(BrokerId{2}, true);
  ASSERT_TRUE(world.finish(400s + 60s));
  EXPECT_THAT(notices(), Contains(HasSubstr("stream-0 on broker 2 has fallen out of sync")));
  EXPECT_THAT(notices().back(), HasSubstr("not the run's doing"));
}

TEST_F(Rates, BackingOffNeedsNoWriteToTheJournal) {
  add_load(1000 * kMiB);
  move("t", {1}, {4}, 20 * kGiB);
  begin();
  world.run_for(10s);
  world.faults.store_stalls = true;
  set_capacity(60 * kMiB);
  EXPECT_TRUE(world.run_until([&] { return sent_by(1) < 20 * kMiB; }, 40s));
  world.faults.store_stalls = false;
  world.crash();
  ASSERT_TRUE(world.finish()) << "and the rate is known for weir's own";
}

TEST_F(Rates, ASuccessorGoesOnFromTheRatesOfItsPredecessor) {
  add_load(50 * kMiB);
  move("t", {1}, {4}, 10 * kGiB);
  broker(1).settings = {{std::string(kLeaderRate), "1007477"}};  // The user's, of weir's form.
  settings = {.throttle = 250 * kMiB, .auto_throttle = true};
  begin();
  world.run_for(3min);
  world.faults.most_downtime = 0ms;
  world.crash();
  EXPECT_FALSE(world.run_until([&] { return sent_by(1) > 20 * kMiB; }, 20s));
  ASSERT_TRUE(world.finish());
  EXPECT_EQ(sent_by(1), 1'007'477);
}

TEST_F(Rates, AutoRisesToItsCeilingAndCanBeChangedOnTheWay) {
  move("t", {1}, {2}, 80 * kGiB);
  begin();
  until_sent();
  world.ask({.throttle = 200 * kMiB, .auto_throttle = true});
  EXPECT_FALSE(world.run_until([&] { return sent_by(1) > 200 * kMiB; }, 1min));
  EXPECT_NEAR(sent_by(1), 200 * kMiB, 10'000);
  EXPECT_THAT(notices(), Contains("broker 1 sends 200.0 MiB/s, broker 2 receives 200.0 MiB/s: the "
                                  "other replicas keep up"));
  world.ask({.throttle = 100 * kMiB, .auto_throttle = true});
  world.run_for(1s);
  EXPECT_NEAR(received_by(2), 100 * kMiB, 10'000);
  world.ask({.throttle = 300 * kMiB});
  world.run_for(1s);
  EXPECT_EQ(received_by(2), 300 * kMiB);
  EXPECT_FALSE(world.execution().progress.auto_throttle);
  ASSERT_TRUE(world.finish());
}

TEST_F(Rates, AutoDoesNotRiseFarAboveWhatIsCopied) {
  add_load(1000 * kMiB);
  broker(4).links[0].free = 40.0 * kMiB;
  move("t", {1}, {4}, 20 * kGiB);
  settings = {.throttle = 1000 * kMiB, .auto_throttle = true};
  begin();
  until_sent();
  EXPECT_FALSE(world.run_until([&] { return sent_by(1) > 85 * kMiB; }, 5min));
}

TEST_F(Rates, OnlyAutoHeedsABrokerThatAnswersSlowly) {
  move("t", {1}, {2}, 80 * kGiB);
  begin();
  world.run_for(10s);
  broker(2).round_trip = 200ms;
  world.run_for(1min);
  EXPECT_THAT(notices(), IsEmpty());
  world.ask({.throttle = 250 * kMiB, .auto_throttle = true});
  world.run_for(10s);
  EXPECT_LT(received_by(2), 40 * kMiB);
  EXPECT_THAT(notices(),
              Contains(HasSubstr("broker 2 takes 200 ms to answer, where it took 1 ms")));
  EXPECT_TRUE(world.run_until([&] { return received_by(2) > 200 * kMiB; }, 2min))
      << "since it is as slow without the copy";
}

TEST_F(Rates, APartitionThatIsWrittenFasterThanTheThrottleStillMoves) {
  hot({1, 2, 3}, {1, 2, 4}, 60 * kMiB);
  begin();
  until_sent();
  world.run_for(10s);
  EXPECT_NEAR(sent_by(1), (50 + 3 * 60) * kMiB, 2 * kMiB);
  EXPECT_NEAR(received_by(4), (50 + 60) * kMiB, kMiB);
  EXPECT_EQ(received_by(1), 50 * kMiB);
  EXPECT_THAT(notices(),
              Contains(HasSubstr("broker 4 receives 50.0 MiB/s plus 60.0 MiB/s of writes")));
  ASSERT_TRUE(world.finish(30s));
}

TEST_F(Rates, SuchAPartitionGivesWayWhereTheLinkHasNoRoomForItsWrites) {
  add_load(50 * kMiB);
  hot({1}, {4}, 30 * kMiB);
  begin();
  world.run_for(5min);
  EXPECT_EQ(kafka.fallen_out_of_sync, 0);
  world.ask({.throttle = 1024});
  world.run_for(5min);
  EXPECT_EQ(kafka.fallen_out_of_sync, 0) << "under a throttle that cannot be lowered";
  set_capacity(500 * kMiB);
  world.ask({.throttle = 200 * kMiB});
  ASSERT_TRUE(world.finish(5min));
}

TEST_F(Rates, SuchAPartitionDoesNotStallAmongManyOthers) {
  hot({1}, {2}, 30 * kMiB);
  for (int i = 0; i < 12; ++i) move("t", {1}, {2}, 3 * kGiB);
  begin();
  ASSERT_TRUE(
      world.run_until([&] { return !at("hot").moving() && world.progress.done > 0; }, 12min));
  EXPECT_GT(world.progress.waiting, 0) << "it does not wait for the end of the plan";
  ASSERT_TRUE(world.finish());
  EXPECT_THAT(notices(), Each(Not(HasSubstr("stalled"))));
}

TEST_F(Rates, ThoseOfALostRunAreKnownThoughTheyDiffer) {
  hot({1, 2}, {3, 2}, 60 * kMiB).size = 20 * kGiB;
  broker(4).settings = {{std::string(kLeaderRate), "9"}, {std::string(kFollowerRate), "9"}};
  for (const bool automatic : {false, true}) {
    if (!automatic) begin();
    world.ask({.throttle = 80 * kMiB, .auto_throttle = automatic});
    world.run_for(20s);
    ASSERT_NE(sent_by(1), received_by(1));
    const Observation seen =
        kafka.observe({true, {}, {"hot"}, testing::id_set({1, 2, 3, 4})}, false);
    const LostThrottles lost = executing::find_lost_throttles(seen);
    EXPECT_EQ(executing::brokers_of(lost), testing::id_set({1, 2, 3}));
    EXPECT_EQ(lost.rates.size(), 6);
    EXPECT_EQ(lost.items.size(), 2);
  }
}

}  // namespace
}  // namespace weir::balancer::simulation
