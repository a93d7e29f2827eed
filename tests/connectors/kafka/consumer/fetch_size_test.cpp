#include "connectors/kafka/consumer/fetch_size.h"

#include <gtest/gtest.h>

#include <list>
#include <random>

#include "connectors/kafka/consumer/read_limit.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kMiB = 1 << 20;

struct Source {
  Millis round_trip;
  std::int64_t bytes_per_milli = 1'000'000;
  std::int64_t available = 1000 * kMiB;  // At each fetch.
  bool awaited = true;
};

void fetch_often(FetchSize& size, const Source& source) {
  for (int round = 0; round < 20; ++round) {
    const std::int64_t bytes = std::min(size.bytes(), source.available);
    size.learn({bytes, source.round_trip + Millis{bytes / source.bytes_per_milli},
                bytes < source.available, source.awaited},
               16 * kMiB);
  }
}

TEST(FetchSize, GrowsOnlyWhileABacklogWaitsForTheRoundTrip) {
  const struct {
    const char* why;
    Source source;
    std::int64_t bytes;
  } cases[] = {{"a distant backlog", {100ms}, 16 * kMiB},
               {"a near one", {1ms}, kMiB},
               {"one in between", {19ms}, 4'000'000},
               {"a thin link", {.round_trip = 100ms, .bytes_per_milli = 2'000}, 2 * kMiB},
               {"no backlog", {.round_trip = 100ms, .available = 3 * kMiB}, 4 * kMiB},
               {"a slow destination", {.round_trip = 100ms, .awaited = false}, kMiB}};
  for (const auto& c : cases) {
    FetchSize size;
    fetch_often(size, c.source);
    EXPECT_EQ(size.bytes(), c.bytes) << c.why;
    fetch_often(size, {.round_trip = c.source.round_trip, .available = 1000});
    EXPECT_EQ(size.bytes(), kMiB) << c.why << ", once it has caught up";
  }
}

TEST(FetchSize, AllOfAProcessShareOneLimit) {
  std::list<FetchSize> sizes(100);
  std::int64_t grown = 0;
  for (FetchSize& size : sizes) {
    fetch_often(size, {100ms});
    grown += size.bytes() - FetchSize::kLeastBytes;
  }
  EXPECT_EQ(grown, FetchSize::kProcessBytes);
  sizes.pop_front();
  fetch_often(sizes.back(), {100ms});
  EXPECT_EQ(sizes.back().bytes(), 16 * kMiB);
}

TEST(ReadLimit, KeepsToItsRateWhateverTheBatchesAndPauses) {
  for (unsigned seed = 1; seed <= 200; ++seed) {
    std::mt19937_64 random(seed);
    const auto up_to = [&](std::int64_t most) {
      return std::uniform_int_distribution<std::int64_t>(1, most)(random);
    };
    const std::int64_t rate = up_to(10'000'000);
    const std::int64_t largest = up_to(2'000'000);
    ReadLimit limit;
    limit.set_rate(static_cast<double>(rate));
    Instant now = Instant{} + 1h;
    limit.pay(1, now);
    const Instant start = now += 1h;  // That pause earns no more than any other.
    std::int64_t total = 0;
    for (int fetch = 0; fetch < 100; ++fetch) {
      now = std::max(now, limit.next_fetch());
      const std::int64_t earned = rate * std::chrono::ceil<Millis>(now - start).count() / 1000;
      ASSERT_LE(total, earned + rate / 2 + 1) << seed;
      ASSERT_GE(total, earned - rate / 100 - 1) << seed;
      const std::int64_t bytes = std::max(limit.fetch_bytes(1), up_to(largest));
      now += Millis{up_to(200)};
      limit.pay(bytes, now);
      total += bytes;
    }
  }
}

}  // namespace
}  // namespace weir::kafka
