#include "weir/lease.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "config/files.h"
#include "framework/api/dead_hosts.h"
#include "tests/support/manual_clock.h"
#include "weir/errors.h"

namespace weir {
namespace {

using namespace std::literals;

// One process's view of a map, whose writes or their answers can go missing.
struct FlakyMap final : PersistedMap {
  explicit FlakyMap(PersistedMap& shared) : real(shared) {}

  std::optional<Stored> get(std::string_view key) const override {
    std::optional<Stored> stored = real.get(key);
    if (stored) stored->age = age;
    return stored;
  }
  std::map<std::string, Stored> scan(std::string_view p) const override { return real.scan(p); }
  WriteResult put(std::string_view key, std::optional<std::string_view> value,
                  Revision expected) override {
    if (drops_writes) return {.cause = "cut off"};
    const WriteResult result = real.put(key, value, expected);
    return drops_answers ? WriteResult{} : result;
  }
  void sync() override {}
  std::unique_ptr<Watch> watch(std::string, std::function<void()>) override { return nullptr; }

  PersistedMap& real;
  Millis age{0};
  bool drops_writes = false;
  bool drops_answers = false;
};

class LeaseTest : public testing::Test {
 protected:
  std::unique_ptr<PersistedMap> map = make_memory_map();
  ManualClock clock;
  Lease first{*map, clock, "lease", "first"};
  Lease second{*map, clock, "lease", "second"};
};

TEST_F(LeaseTest, IsReleasedOnlyForAHolderThatIsCertainlyDeadAndHasMissedARenewal) {
  const struct {
    const char* dead;
    bool certain;
    Millis age;
    bool taken;
  } cases[] = {{"host-2", true, 9s, false},
               {"host-1", false, 9s, false},
               {"host-1", true, 2999ms, false},
               {"host-1", true, 3s, true}};
  ASSERT_TRUE(Lease(*map, clock, "lease", "host-1/0").maintain());
  for (const auto& c : cases) {
    DeadHosts dead;
    dead.add(c.dead, {});
    dead.add(c.dead, {.certain = c.certain});
    FlakyMap view(*map);
    view.age = c.age;
    release_for_the_dead(view, "lease", dead);
    EXPECT_EQ(second.maintain(), c.taken) << c.dead << ' ' << c.age.count();
  }
  EXPECT_EQ(second.epoch(), 2);
}

TEST_F(LeaseTest, StaysWithAHolderThatRenews) {
  for (int second_count = 0; second_count < 60; ++second_count, clock.advance(1s)) {
    ASSERT_TRUE(first.maintain());
    ASSERT_FALSE(second.maintain());
  }
  EXPECT_EQ(first.epoch(), 1);
  EXPECT_EQ(second.holder(), "first");
}

TEST_F(LeaseTest, PassesOnAfterATermOfSilence) {
  ASSERT_TRUE(first.maintain());
  ASSERT_FALSE(second.maintain());
  clock.advance(Lease::kTerm - 1ms);
  EXPECT_FALSE(first.held());
  EXPECT_FALSE(second.maintain());
  clock.advance(1ms);
  EXPECT_TRUE(second.maintain());
  EXPECT_EQ(second.epoch(), 2);
  EXPECT_FALSE(first.maintain());
}

TEST_F(LeaseTest, CountsTheSilenceThatItsMapHasSeen) {
  ASSERT_TRUE(first.maintain());
  FlakyMap watching(*map);
  watching.age = Lease::kTerm - 1ms;
  clock.advance(watching.age);
  Lease late{watching, clock, "lease", "late"};
  EXPECT_FALSE(late.maintain());
  clock.advance(1ms);
  EXPECT_TRUE(late.maintain());
}

TEST_F(LeaseTest, PassesOnAtOnceWhenReleased) {
  ASSERT_TRUE(first.maintain());
  second.release();
  EXPECT_EQ(first.holder(), "first");
  first.release();
  EXPECT_FALSE(first.held());
  EXPECT_TRUE(second.maintain());
  EXPECT_EQ(second.epoch(), 2);
}

TEST_F(LeaseTest, ReadsVersion1) {
  (void)map->put("lease", read_file(WEIR_FIXTURES "/formats/lease-v1.json"), kAbsent);
  EXPECT_FALSE(first.maintain());
  EXPECT_EQ(first.holder(), "east-1");
  clock.advance(Lease::kTerm);
  EXPECT_TRUE(first.maintain());
  EXPECT_EQ(first.epoch(), 8);
}

TEST_F(LeaseTest, LeavesANewerVersionAlone) {
  const std::string newer = R"({"version":2,"holder":"","epoch":1})";
  (void)map->put("lease", newer, kAbsent);
  EXPECT_FALSE(first.maintain());
  clock.advance(1h);
  EXPECT_FALSE(first.maintain());
  EXPECT_EQ(map->get("lease")->value, newer);
}

TEST_F(LeaseTest, NeverHasTwoHoldersAndEachHasItsOwnEpoch) {
  std::mt19937 random(1);
  std::deque<FlakyMap> views;
  std::deque<Lease> leases;
  for (int i = 0; i < 3; ++i)
    leases.emplace_back(views.emplace_back(*map), clock, "l", std::to_string(i));
  std::map<std::int64_t, const Lease*> by_epoch;
  for (int step = 0; step < 20'000; ++step) {
    clock.advance(Millis{random() % 1500});
    const std::size_t actor = random() % leases.size();
    views[actor].drops_writes = random() % 3 == 0;
    views[actor].drops_answers = random() % 4 == 0;
    if (random() % 50 == 0) leases[actor].release();
    leases[actor].maintain();
    int holders = 0;
    for (const Lease& lease : leases) {
      if (!lease.held()) continue;
      ASSERT_EQ(++holders, 1) << "step " << step;
      ASSERT_EQ(by_epoch.emplace(lease.epoch(), &lease).first->second, &lease);
      ASSERT_EQ(by_epoch.rbegin()->first, lease.epoch());
    }
  }
  EXPECT_GT(by_epoch.size(), 100);
}

TEST(MemoryMap, ComparesSetsAndNotifies) {
  const auto map = make_memory_map();
  int changes = 0;
  auto watch = map->watch("a/", [&] { ++changes; });
  const Revision first = map->put("a/1", "x", kAbsent).revision;
  EXPECT_EQ(map->put("a/1", "y", kAbsent).outcome, WriteOutcome::kLost);
  EXPECT_EQ(map->put("b", "z", kAbsent).outcome, WriteOutcome::kWon);
  EXPECT_EQ(map->scan("a/").size(), 1);
  EXPECT_EQ(map->put("a/1", std::nullopt, first).outcome, WriteOutcome::kWon);
  watch.reset();
  EXPECT_GT(map->put("a/1", "again", kAbsent).revision, first);
  EXPECT_EQ(changes, 2);
}

TEST(Update, StartsAgainAfterALostRaceAndReportsAnUnknownOutcome) {
  const auto map = make_memory_map();
  update(*map, "k", [&](const std::optional<std::string>& value) {
    if (!value) (void)map->put("k", "rival", kAbsent);
    return value.value_or("") + "+mine";
  });
  EXPECT_EQ(map->get("k")->value, "rival+mine");
  FlakyMap cut_off(*map);
  cut_off.drops_writes = true;
  EXPECT_THROW(update(cut_off, "k", [](const auto& value) { return value; }), RetriableError);
}

}  // namespace
}  // namespace weir
