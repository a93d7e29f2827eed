#include "connectors/balancer/monitor/slow_keeper.h"

#include <gmock/gmock.h>

#include "connectors/balancer/state/marks.h"
#include "tests/support/fixture.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr std::int64_t kNewYear = 1767225600000;
constexpr std::int64_t kMinuteMs = 60'000;
constexpr std::int64_t kHourMs = 60 * kMinuteMs;
constexpr std::string_view kStoredKey = "slow-brokers/c/weir/monitor";

SlowBroker slow_since(int id, std::int64_t since_ms = kNewYear) {
  return {BrokerId{id}, since_ms,
          "A round trip to it takes 402ms, against 1ms to the other brokers."};
}

SlowKeeper keeper_with(const Properties& metadata = {}, const std::string& name = "weir/monitor") {
  return {"c", name, read_monitor_settings({}, metadata)};
}

SlowKeeper demoting_keeper() { return keeper_with({{"monitor.demoteSlowBrokerFor", "1h"}}); }

Mark hour_demoted(int id, std::int64_t since_ms) {
  return {BrokerId{id}, MarkKind::kDemoted, since_ms, since_ms + kHourMs};
}

TEST(SlowKeeper, ReadsAndWritesVersionOne) {
  const auto map = make_memory_map();
  demoting_keeper().keep(*map, {slow_since(3)}, kNewYear);
  EXPECT_EQ(map->get(kStoredKey)->value, format_fixture("slow-brokers-v1.json"));
  SlowBroker expected = slow_since(3);
  expected.demoted_until_ms = kNewYear + kHourMs;
  EXPECT_THAT(keeper_with().recall(*map, kNewYear), ElementsAre(expected));
}

TEST(SlowKeeper, ANamingExpiresUnlessItIsRenewedAndGoesWithARecovery) {
  const auto map = make_memory_map();
  SlowKeeper keeper = keeper_with();
  EXPECT_TRUE(keeper.idle({}));
  keeper.keep(*map, {slow_since(3)}, kNewYear);
  const Revision first = map->get(kStoredKey)->revision;
  keeper.keep(*map, {slow_since(3)}, kNewYear + 5000);
  EXPECT_EQ(map->get(kStoredKey)->revision, first);
  EXPECT_THAT(read_slow_brokers(*map, "c", kNewYear + 5 * kMinuteMs), IsEmpty());

  keeper.keep(*map, {slow_since(3)}, kNewYear + kMinuteMs);
  EXPECT_THAT(read_slow_brokers(*map, "c", kNewYear + 5 * kMinuteMs), ElementsAre(slow_since(3)));
  EXPECT_FALSE(keeper.idle({}));
  keeper.keep(*map, {}, kNewYear + kMinuteMs);
  EXPECT_THAT(map->scan(""), IsEmpty());  // No mark either, since none was asked for.
}

TEST(SlowKeeper, MonitorsOfOneClusterLeaveEachOthersValuesAlone) {
  const auto map = make_memory_map();
  keeper_with({}, "weir/monitor-2").keep(*map, {slow_since(1), slow_since(3, 7)}, kNewYear);
  EXPECT_THAT(keeper_with().recall(*map, kNewYear), IsEmpty());
  keeper_with().keep(*map, {slow_since(3)}, kNewYear);
  EXPECT_THAT(read_slow_brokers(*map, "c", kNewYear), ElementsAre(slow_since(1), slow_since(3, 7)));
  EXPECT_THAT(read_slow_brokers(*map, "other", kNewYear), IsEmpty());
}

TEST(SlowKeeper, LeavesANewerFormatInPlace) {
  const auto map = make_memory_map();
  ASSERT_EQ(map->put(kStoredKey, R"({"version":2})", kAbsent).outcome, WriteOutcome::kWon);
  EXPECT_THAT([&] { keeper_with().keep(*map, {slow_since(3)}, kNewYear); },
              ThrowsMessage<std::runtime_error>(HasSubstr("Upgrade weir")));
  EXPECT_EQ(map->get(kStoredKey)->value, R"({"version":2})");
}

TEST(SlowKeeper, DemotesOneBrokerAtATime) {
  const auto map = make_memory_map();
  SlowKeeper keeper = demoting_keeper();
  keeper.keep(*map, {slow_since(1), slow_since(2, kNewYear - 1)}, kNewYear);
  keeper.keep(*map, {slow_since(1)}, kNewYear + 1);
  demoting_keeper().keep(*map, {slow_since(1)}, kNewYear + 2);
  EXPECT_THAT(read_marks(*map, "c", kNewYear + 2), ElementsAre(hour_demoted(2, kNewYear)));
  keeper.keep(*map, {slow_since(1)}, kNewYear + kHourMs);
  EXPECT_THAT(read_marks(*map, "c", kNewYear + kHourMs),
              ElementsAre(hour_demoted(1, kNewYear + kHourMs)));
}

TEST(SlowKeeper, NeverTouchesAUsersMark) {
  const struct {
    int broker;
    MarkKind kind;
    std::size_t marks;
  } cases[] = {{3, MarkKind::kDemoted, 1},
               {3, MarkKind::kRemoved, 1},
               {1, MarkKind::kDemoted, 1},
               {1, MarkKind::kRemoved, 2}};
  for (const auto& c : cases) {
    const auto map = make_memory_map();
    mark_brokers(*map, "c", {BrokerId{c.broker}}, c.kind, std::nullopt, 5);
    demoting_keeper().keep(*map, {slow_since(3)}, kNewYear);
    const auto marks = read_marks(*map, "c", kNewYear);
    ASSERT_EQ(marks.size(), c.marks);
    EXPECT_EQ(marks.front(), (Mark{BrokerId{c.broker}, c.kind, 5, std::nullopt}));
  }
}

TEST(SlowKeeper, ABrokerThatAUserRestoredStaysSoAlsoUnderTheNextTask) {
  const auto map = make_memory_map();
  SlowKeeper keeper = demoting_keeper();
  keeper.keep(*map, {slow_since(3)}, kNewYear);
  ASSERT_THAT(restore_brokers(*map, "c", {BrokerId{3}}, kNewYear),
              ElementsAre(hour_demoted(3, kNewYear)));
  keeper.keep(*map, {slow_since(3)}, kNewYear + 1);
  SlowKeeper next = demoting_keeper();
  next.keep(*map, next.recall(*map, kNewYear + 2), kNewYear + 2);
  EXPECT_THAT(read_marks(*map, "c", kNewYear + 2), IsEmpty());
}

TEST(MonitorSettings, RefuseWhatIsMisspeltOrHasNoUnit) {
  for (const auto& [key, value] : Properties{{"monitor.interval", "5s"},
                                             {"monitor.intervalMs", "1"},
                                             {"monitor.demoteSlowBrokerFor", "60"}}) {
    const Properties metadata{{key, value}};
    EXPECT_THAT([&] { (void)read_monitor_settings({}, metadata); },
                ThrowsMessage<InputError>(HasSubstr(key)));
  }
}

}  // namespace
}  // namespace weir::balancer
