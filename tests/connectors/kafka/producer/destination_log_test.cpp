#include "connectors/kafka/producer/destination_log.h"

#include <gmock/gmock.h>

namespace weir::kafka {
namespace {

using std::nullopt;

// Asks a leader of epoch 5, whose older epochs end at `old_end`, until the log is open.
std::optional<std::int64_t> settle(DestinationLog& log, std::int64_t old_end, std::int64_t end) {
  std::optional<std::int64_t> lost;
  for (int queries = 0; !log.is_open(5); ++queries) {
    if (queries == 4) return -2;
    const DestinationLog::Query query = log.query(5);
    if (const auto from = log.answer(query, query.epoch < 5 ? old_end : end)) lost = from;
  }
  return lost;
}

TEST(DestinationLog, FindsWhatAnEarlierSendersRecordsHaveLost) {
  const struct {
    const char* why;
    Acknowledged earlier;
    std::int64_t old_end, end;
    std::optional<std::int64_t> lost;
  } cases[] = {
      {"the same leader", {100, 5, 100}, 0, 100, nullopt},
      {"a clean change", {100, 3, 100}, 100, 130, nullopt},
      {"written under a later epoch than was known", {100, 3, 80}, 90, 100, nullopt},
      {"cut back", {100, 3, 100}, 60, 60, 60},
      {"cut back and filled by others", {100, 3, 100}, 60, 130, 60},
      {"cut back past what was confirmed", {100, 3, 80}, 90, 90, 90},
      {"never confirmed", {100}, 0, 70, 70},
      {"a broker that cannot tell", {100, 3, 100}, -1, -1, nullopt},
  };
  for (const auto& c : cases) {
    DestinationLog log;
    log.expect(c.earlier);
    EXPECT_FALSE(log.is_open(5)) << c.why;
    EXPECT_EQ(settle(log, c.old_end, c.end), c.lost) << c.why;
    EXPECT_TRUE(log.acknowledge(c.lost.value_or(100), 1, 5)) << c.why;
  }
}

TEST(DestinationLog, TakesAnOffsetThatComesTwiceOrAMissingSequenceForALoss) {
  DestinationLog log;
  EXPECT_TRUE(log.acknowledge(10, 20, 5));
  EXPECT_TRUE(log.is_open(5));
  EXPECT_FALSE(log.is_open(6));
  DestinationLog out_of_order = log;
  EXPECT_FALSE(log.acknowledge(25, 10, 5));
  EXPECT_EQ(settle(log, 0, 35), 25);

  out_of_order.suspect();
  EXPECT_EQ(settle(out_of_order, 0, 40), 10);
  out_of_order.suspect();  // Nothing has been acknowledged since.
  EXPECT_EQ(settle(out_of_order, 0, 40), nullopt);
}

TEST(DestinationLog, ALaterSenderFindsAnOverwriteThatWasNeverAskedAbout) {
  DestinationLog first;
  ASSERT_TRUE(first.acknowledge(0, 5, 3));
  ASSERT_FALSE(first.acknowledge(0, 8, 3));

  DestinationLog second;
  second.expect(first.before_loss());
  const DestinationLog::Query query = second.query(4);
  EXPECT_EQ(query.epoch, 3);
  EXPECT_EQ(second.answer(query, 0), 0);
}

}  // namespace
}  // namespace weir::kafka
