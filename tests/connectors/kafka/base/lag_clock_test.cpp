#include "connectors/kafka/base/lag_clock.h"

#include <gtest/gtest.h>

namespace weir::kafka {
namespace {

constexpr Millis kTrusted{15'000};

TEST(LagClock, IsZeroOnlyWhileTheEndIsKnown) {
  LagClock clock;
  EXPECT_EQ(clock.lag(5, 1000, kTrusted), std::nullopt);
  clock.note_end(5, 1000);
  EXPECT_EQ(clock.lag(5, 16'000, kTrusted), Millis{0});
  EXPECT_EQ(clock.lag(5, 16'001, kTrusted), std::nullopt);
}

TEST(LagClock, CountsFromWhenARecordCameWhateverItsTimestamp) {
  LagClock clock;
  clock.note_end(5, 1000);
  clock.note_end(5, 90'000);  // The idle time before a record is no lag.
  clock.note_end(6, 91'000);
  clock.note_record(5, 7);
  clock.note_end(9, 95'000);
  EXPECT_EQ(clock.lag(5, 100'000, kTrusted), Millis{10'000});
  EXPECT_EQ(clock.lag(7, 100'000, kTrusted), Millis{9000});
}

TEST(LagClock, DatesAnEarlierBacklogByItsRecords) {
  LagClock clock;
  clock.note_end(100, 50'000);
  EXPECT_EQ(clock.lag(0, 60'000, kTrusted), std::nullopt);
  clock.note_record(0, -1);
  EXPECT_EQ(clock.lag(0, 60'000, kTrusted), std::nullopt);
  clock.note_record(0, 2000);
  clock.note_record(40, 30'000);
  clock.note_record(80, 999'000);
  EXPECT_EQ(clock.lag(39, 60'000, kTrusted), Millis{58'000});
  clock.forget_before(41);
  EXPECT_EQ(clock.lag(41, 60'000, kTrusted), Millis{30'000});
  EXPECT_EQ(clock.lag(80, 60'000, kTrusted), Millis{10'000});
}

TEST(LagClock, DatesRecordsThatAreCopiedAgainByTheirOwnTime) {
  LagClock clock;
  clock.note_end(0, 1000);
  clock.note_end(100, 900'000);
  clock.forget_before(100);
  clock.note_record(90, 890'000);
  EXPECT_EQ(clock.lag(90, 900'000, kTrusted), Millis{10'000});
}

TEST(LagClock, StaysCloseThroughALongOutage) {
  constexpr std::int64_t kSeconds = 86'400;
  LagClock clock;
  for (std::int64_t second = 0; second <= kSeconds; ++second) {
    clock.note_end(10 * second, 1000 * second);
  }
  EXPECT_EQ(clock.lag(0, 1000 * kSeconds, kTrusted), Millis{1000 * kSeconds});
  for (std::int64_t second = 0; second < kSeconds; second += 997) {
    clock.forget_before(10 * second);
    const std::int64_t shown = clock.lag(10 * second, 1000 * kSeconds, kTrusted)->count() / 1000;
    EXPECT_GE(shown, kSeconds - second);
    EXPECT_LE(shown, kSeconds - second + kSeconds / 20);
  }
}

}  // namespace
}  // namespace weir::kafka
