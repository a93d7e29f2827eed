#include "connectors/kafka/producer/destination_log.h"

#include <gmock/gmock.h>

namespace weir::kafka {
namespace {

using std::nullopt;

// A leader's log, as the ends of its epochs. The last is its own.
using EpochEnds = std::vector<Acknowledged::EpochEnd>;

std::optional<std::int64_t> ask(DestinationLog& log, const EpochEnds& ends, std::int32_t broker) {
  const DestinationLog::Query query = log.query(broker, ends.back().epoch);
  Acknowledged::EpochEnd found{query.epoch, std::min<std::int64_t>(0, ends.back().end)};
  for (const auto& each : ends) {
    if (each.epoch <= query.epoch) found = each;
  }
  return log.answer(query, found);
}

// Asks until there is no doubt left. Returns from where records are lost.
std::optional<std::int64_t> settle(DestinationLog& log, const EpochEnds& ends,
                                   std::int32_t broker = 1) {
  std::optional<std::int64_t> lost;
  const std::int32_t epoch = ends.back().epoch;
  for (int queries = 0; !log.may_send(epoch) || log.is_in_doubt(epoch); ++queries) {
    if (queries == 20) return -2;
    if (const auto from = ask(log, ends, broker)) lost = from;
  }
  return lost;
}

bool write_batch(DestinationLog& log, std::int32_t epoch, std::int64_t offset, std::int64_t count) {
  log.sent(1, epoch, 0);
  return log.acknowledge(offset, count);
}

TEST(DestinationLog, FindsWhatAnEarlierSendersRecordsHaveLost) {
  const struct {
    const char* why;
    Acknowledged earlier;
    EpochEnds ends;
    std::optional<std::int64_t> lost;
  } cases[] = {
      {"the same leader", {100, 5, 100}, {{5, 100}}, nullopt},
      {"a clean change", {100, 3, 100}, {{3, 100}, {5, 130}}, nullopt},
      {"unconfirmed, in the known epoch", {100, 3, 80}, {{3, 100}, {5, 100}}, nullopt},
      {"perhaps filled again to the same end", {100, 3, 80}, {{3, 90}, {5, 100}}, 90},
      {"the same, for all of an epoch", {100, 3, 0, {{1, 70}}}, {{1, 70}, {5, 100}}, 70},
      {"cut back", {100, 3, 100}, {{3, 60}, {5, 60}}, 60},
      {"cut back and filled by others", {100, 3, 100}, {{3, 60}, {5, 130}}, 60},
      {"cut back past what was confirmed", {100, 3, 80}, {{3, 90}, {5, 90}}, 90},
      {"never confirmed, and filled again", {100, 3, 0}, {{3, 70}, {5, 130}}, 70},
      {"a former leader", {100, 3, 100, {{1, 40}, {2, 70}}}, {{1, 120}, {5, 120}}, 40},
      {"one with epochs of its own", {100, 3, 100, {{1, 40}}}, {{1, 30}, {2, 110}, {5, 110}}, 30},
      {"one from before the first record", {100, 3, 100, {{-1, 20}}}, {{1, 120}, {5, 120}}, 20},
      {"one from before all that is known", {100, 3, 100}, {{1, 120}, {5, 120}}, 0},
      {"epochs that have begun anew", {100, 9, 100}, {{5, 70}}, 70},
      {"no known epoch", {100}, {{5, 70}}, 70},
      {"a broker that cannot tell", {100, 3, 100}, {{5, -1}}, nullopt},
  };
  for (const auto& c : cases) {
    DestinationLog log;
    log.expect(c.earlier);
    EXPECT_FALSE(log.may_send(5)) << c.why;
    EXPECT_EQ(settle(log, c.ends), c.lost) << c.why;
    EXPECT_TRUE(write_batch(log, 5, c.lost.value_or(100), 1)) << c.why;
  }
}

TEST(DestinationLog, TakesAnOffsetThatComesTwiceOrAMissingSequenceForALoss) {
  DestinationLog log;
  EXPECT_TRUE(write_batch(log, 5, 10, 20));
  EXPECT_TRUE(log.may_send(5));
  EXPECT_FALSE(log.may_send(6));
  DestinationLog out_of_order = log;
  EXPECT_FALSE(write_batch(log, 5, 25, 10));
  EXPECT_EQ(settle(log, {{5, 35}}), 25);

  out_of_order.suspect();
  EXPECT_EQ(settle(out_of_order, {{5, 40}}), 10);
  out_of_order.suspect();  // Nothing has been acknowledged since.
  EXPECT_EQ(settle(out_of_order, {{5, 40}}), nullopt);
}

TEST(DestinationLog, ALaterSenderFindsAnOverwriteThatWasNeverAskedAbout) {
  DestinationLog first;
  ASSERT_TRUE(write_batch(first, 3, 0, 5));
  ASSERT_FALSE(write_batch(first, 3, 0, 5));

  DestinationLog second;
  second.expect(first.before_loss());
  EXPECT_EQ(settle(second, {{4, 5}}), 0);
}

TEST(DestinationLog, KeepsUnconfirmedRecordsOfALaterEpochOnlyIfTheirBrokerStillLeads) {
  DestinationLog log;
  ASSERT_TRUE(write_batch(log, 3, 0, 20));
  DestinationLog moved = log;
  EXPECT_EQ(settle(log, {{3, 10}, {4, 50}}, 1), nullopt);
  EXPECT_EQ(log.known(), (Acknowledged{20, 4, 20, {{-1, 0}, {3, 10}}}));
  log.suspect();  // The next batch is out of order after all.
  EXPECT_EQ(settle(log, {{3, 10}, {4, 50}}, 1), 10);
  DestinationLog diverged = moved;
  EXPECT_EQ(settle(diverged, {{1, 15}, {4, 20}}, 1), 0);
  EXPECT_EQ(settle(moved, {{3, 10}, {4, 50}}, 2), 10);
}

TEST(DestinationLog, TrustsTheSameEndOnlyIfNoOneElseWrites) {
  DestinationLog alone;
  ASSERT_TRUE(write_batch(alone, 3, 0, 10));
  DestinationLog shared = alone;
  ASSERT_TRUE(write_batch(alone, 3, 10, 10));
  ASSERT_TRUE(write_batch(shared, 3, 15, 5));
  EXPECT_EQ(settle(alone, {{3, 15}, {5, 20}}, 2), nullopt);
  EXPECT_EQ(settle(shared, {{3, 15}, {5, 20}}, 2), 15);
}

TEST(DestinationLog, DoesNotBelieveADeposedLeaderAtOnce) {
  DestinationLog log;
  ASSERT_TRUE(write_batch(log, 3, 0, 20));
  for (int queries = 0; !log.is_in_doubt(4); ++queries) {
    ASSERT_LT(queries, 5);
    ASSERT_EQ(ask(log, {{3, 10}, {4, 10}}, 2), nullopt);
  }
  EXPECT_FALSE(log.may_send(4));
  EXPECT_EQ(settle(log, {{3, 10}, {5, 20}}), nullopt);
}

TEST(DestinationLog, ARepeatedBatchKeepsTheEpochThatWroteIt) {
  DestinationLog log;
  log.sent(1, 3, 0);
  ASSERT_EQ(settle(log, {{3, 20}, {4, 20}}), nullopt);
  ASSERT_TRUE(write_batch(log, 4, 0, 20));
  EXPECT_EQ(log.known(), (Acknowledged{20, 3, 20, {{-1, 0}}}));
}

}  // namespace
}  // namespace weir::kafka
