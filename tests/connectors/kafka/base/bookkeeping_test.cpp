#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "connectors/kafka/base/checkpoint.h"
#include "connectors/kafka/base/flow_control.h"
#include "connectors/kafka/base/ledger.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using std::nullopt;

constexpr Instant kStart{};
constexpr RetryPolicy kRetry{.pause_on_error = false, .pause = 10min};
constexpr RetryPolicy kPause{.pause_on_error = true, .pause = 10min};

// Offsets 10, 11 and 12 are in flight, and the source ends at 20.
Ledger three_in_flight() {
  Ledger ledger(kStart);
  ledger.restart_at(10, kStart);
  ledger.learn_end(20);
  ledger.sent(10, {3, 30}, kStart);
  ledger.read_to(13, kStart);
  return ledger;
}

TEST(Ledger, CommitsOnlyTheAcknowledgedRun) {
  const struct {
    const char* why;
    void (*act)(Ledger&);
    std::int64_t committable, next, lag;
  } cases[] = {
      {"nothing acknowledged", [](Ledger&) {}, 10, 13, 10},
      {"the first acknowledged", [](Ledger& l) { l.delivered({1, 10}, 11, kStart); }, 11, 13, 9},
      {"all acknowledged", [](Ledger& l) { l.delivered({3, 30}, nullopt, kStart); }, 13, 13, 7},
      {"11 fails, whatever became of 12",
       [](Ledger& l) { l.delivered({1, 10}, 11, kStart), l.rewind(); }, 11, 11, 9},
      {"one of two outputs for 10", [](Ledger& l) { l.delivered({1, 10}, 10, kStart); }, 10, 13,
       10},
      {"a marker at the end, records pending", [](Ledger& l) { l.reached_end(14, kStart); }, 10, 14,
       4},
      {"a marker at the end is no lag",
       [](Ledger& l) { l.reached_end(14, kStart), l.delivered({3, 30}, nullopt, kStart); }, 14, 14,
       0},
      {"a reset forgets what is in flight", [](Ledger& l) { l.restart_at(5, kStart); }, 5, 5, 15},
  };
  for (const auto& c : cases) {
    Ledger ledger = three_in_flight();
    c.act(ledger);
    EXPECT_EQ(ledger.committable(), c.committable) << c.why;
    EXPECT_EQ(ledger.next(), c.next) << c.why;
    EXPECT_EQ(ledger.lag(), c.lag) << c.why;
  }
}

TEST(Ledger, PausesLastAsLongAsTheirCause) {
  using enum PauseReason;
  const struct {
    const char* why;
    void (*act)(Ledger&);
    Millis at;
    bool may_read;
    std::optional<PauseReason> shown;
  } cases[] = {
      {"a retry waits, and is no pause", [](Ledger& l) { l.fail("e", false, kRetry, kStart); },
       249ms, false, nullopt},
      {"then it goes on", [](Ledger& l) { l.fail("e", false, kRetry, kStart); }, 250ms, true,
       nullopt},
      {"back-off stops at 5 s",
       [](Ledger& l) {
         for (int n = 0; n < 99; ++n) l.fail("e", true, kRetry, kStart);
       },
       5s, true, nullopt},
      {"a retriable error never pauses", [](Ledger& l) { l.fail("e", true, kPause, kStart); }, 1s,
       true, nullopt},
      {"pause on error", [](Ledger& l) { l.fail("e", false, kPause, kStart); }, 599s, false,
       kSendError},
      {"which ends by itself", [](Ledger& l) { l.fail("e", false, kPause, kStart); }, 600s, true,
       nullopt},
      {"by hand", [](Ledger& l) { l.pause_by_hand(true); }, 99h, false, nullopt},
      {"by hand replaces a timed one",
       [](Ledger& l) {
         l.fail("e", false, kPause, kStart), l.pause_by_hand(true), l.pause_by_hand(false);
       },
       0s, true, nullopt},
      {"but not a lost position",
       [](Ledger& l) {
         l.hold(kPositionLost, "e", nullopt), l.pause_by_hand(true), l.pause_by_hand(false);
       },
       99h, false, kPositionLost},
      {"nor does a failed send",
       [](Ledger& l) { l.hold(kPositionLost, "e", nullopt), l.fail("e", true, kRetry, kStart); },
       99h, false, kPositionLost},
      {"a reset does",
       [](Ledger& l) { l.hold(kPositionLost, "e", nullopt), l.restart_at(0, kStart); }, 0s, true,
       nullopt},
      {"awaiting the topic", [](Ledger& l) { l.await_topic(true); }, 99h, false, kAwaitingTopic},
      {"in flight, above the minimum",
       [](Ledger& l) { l.throttle({1, 30}), l.delivered({1, 10}, 11, kStart); }, 99h, false,
       kInFlight},
      {"in flight, at the minimum",
       [](Ledger& l) { l.throttle({1, 30}), l.delivered({2, 20}, 12, kStart); }, 0s, true, nullopt},
  };
  for (const auto& c : cases) {
    Ledger ledger = three_in_flight();
    c.act(ledger);
    ledger.tick(kStart + c.at);
    EXPECT_EQ(ledger.may_read(), c.may_read) << c.why;
    EXPECT_EQ(ledger.auto_pause(), c.shown) << c.why;
  }
}

TEST(Ledger, ShowsAnErrorUntilItsRecordIsPassed) {
  Ledger ledger = three_in_flight();
  ledger.fail("13 is bad", false, kRetry, kStart);
  ledger.tick(kStart + 1s);
  ledger.delivered({3, 30}, nullopt, kStart + 1s);
  EXPECT_EQ(ledger.error(), "13 is bad");
  ledger.read_to(14, kStart + 1s);
  EXPECT_EQ(ledger.error(), "");
}

TEST(Ledger, IsStuckWithLagAndNoAdvance) {
  const struct {
    const char* why;
    void (*act)(Ledger&);
    bool stuck;
  } cases[] = {
      {"no advance", [](Ledger&) {}, true},
      {"paused on error", [](Ledger& l) { l.fail("e", false, kPause, kStart); }, true},
      {"paused by hand", [](Ledger& l) { l.pause_by_hand(true); }, false},
      {"just resumed",
       [](Ledger& l) { l.pause_by_hand(true), l.tick(kStart + 59s), l.pause_by_hand(false); },
       false},
      {"advanced", [](Ledger& l) { l.delivered({1, 10}, 11, kStart + 1ms); }, false},
      {"idle until just now",
       [](Ledger& l) { l.restart_at(20, kStart), l.tick(kStart + 59s), l.learn_end(21); }, false},
  };
  for (const auto& c : cases) {
    Ledger ledger = three_in_flight();
    c.act(ledger);
    EXPECT_EQ(ledger.stuck(kStart + 60s, 60s), c.stuck) << c.why;
  }
}

TEST(Start, FollowsOrdersThenCommitsThenSettings) {
  using enum OffsetReset;
  const Stamp ours{.source_topic_id = "new", .reset_ms = 100};
  const Stamp old{.source_topic_id = "old"};
  const struct {
    const char* why;
    StartFacts facts;
    std::optional<std::int64_t> offset;
    OffsetReset otherwise = kEarliest;
    bool anew = false;
  } cases[] = {
      {"nothing known", {}, nullopt},
      {"none does not stop a first start", {.reset = kNone}, nullopt},

      {"a start position", {.start_offset = 3}, 3},
      {"a commit beats it", {.committed = 7, .stamp = ours, .start_offset = 3}, 7},
      {"another client's commit", {.earlier_topic_id = "old", .committed = 7}, 7},
      {"a commit for the old topic",
       {.committed = 7, .stamp = old, .reset = kNone},
       nullopt,
       kNone,
       true},
      {"offsets gone with the old topic",
       {.earlier_topic_id = "old", .start_offset = 3},
       nullopt,
       kEarliest,
       true},
      {"committed since it was made anew",
       {.earlier_topic_id = "old", .committed = 7, .stamp = ours},
       7},
      {"a new order", {.committed = 7, .stamp = ours, .order = ResetOrder{9, 101, "new"}}, 9},
      {"an order carried out",
       {.committed = 7, .stamp = ours, .order = ResetOrder{9, 100, "new"}},
       7},
      {"an order for the old topic", {.order = ResetOrder{9, 101, "old"}}, nullopt},
      {"a fresh order over another client",
       {.committed = 7, .order = ResetOrder{9, 0, "new"}, .now_ms = 60'000},
       9},
      {"a stale one does not",
       {.committed = 7, .order = ResetOrder{9, 0, "new"}, .now_ms = 3'600'000},
       7},
  };
  for (auto c : cases) {
    c.facts.topic_id = "new";
    const Start start = choose_start(c.facts);
    EXPECT_EQ(start.offset, c.offset) << c.why;
    EXPECT_EQ(start.otherwise, c.otherwise) << c.why;
    EXPECT_EQ(start.topic_made_anew, c.anew) << c.why;
    EXPECT_EQ(start.stamp.source_topic_id, "new") << c.why;
  }
}

TEST(Start, ForgetsTheEpochsOnlyForAnOrder) {
  Stamp stamp{.source_topic_id = "id",
              .destination_topic_id = "there",
              .epochs = {{{4, 120}}, 500},
              .first = 120,
              .placements = {.ends = {{0, {380}}}},
              .loss = Loss{}};
  StartFacts facts{.topic_id = "id", .committed = 500, .stamp = stamp, .now_ms = 9};
  EXPECT_EQ(choose_start(facts).stamp, stamp);
  facts.order = ResetOrder{100, 1, "id"};  // Or a partition that is held could not be let go on.
  stamp.epochs = {};
  stamp.reset_ms = 1;
  stamp.first = 100;
  stamp.current_ms = 9;
  EXPECT_EQ(choose_start(facts).stamp, stamp);
}

TEST(FlowControl, TriesAFailedRecordAlone) {
  const FlowControl flow({.bytes = 1 << 20});
  const std::vector<Record> records(3);
  Ledger ledger = three_in_flight();
  ledger.rewind();
  ledger.fail("refused", false, kRetry, kStart);
  ledger.tick(kStart + 1s);
  EXPECT_TRUE(ledger.may_read());
  EXPECT_EQ(flow.admit(ledger, records, kStart), 1);
  ledger.sent(10, {1, 10}, kStart);
  ledger.read_to(11, kStart);
  EXPECT_FALSE(ledger.may_read());
  ledger.delivered({1, 10}, nullopt, kStart);
  EXPECT_TRUE(ledger.may_read());
  EXPECT_EQ(flow.admit(ledger, records, kStart), 3);
}

// A task's loop against a destination that acknowledges only some partitions, at a set pace.
class Simulation {
 public:
  static constexpr std::int64_t kBudget = 4 << 20;

  Simulation(int partitions, std::uint32_t seed) : random_(seed) {
    for (int index = 0; index < partitions; ++index) {
      Ledger& ledger = ledgers_.emplace_back(kStart);
      ledger.restart_at(0, kStart);
      ledger.learn_end(1'000'000'000);
      pointers_.push_back(&ledger);
    }
  }

  // `pace` gives the records that a partition gets acknowledged in each 10 ms.
  void run(Millis duration, const std::function<std::int64_t(std::size_t)>& pace) {
    for (const Instant end = now_ + duration; now_ < end; now_ += 10ms) {
      std::int64_t weight = 0;
      for (std::size_t index = 0; index < ledgers_.size(); ++index) {
        Ledger& ledger = ledgers_[index];
        weight += ledger.in_flight().weight();
        const std::int64_t count = std::min(pace(index), ledger.in_flight().records);
        ledger.delivered({count, count * std::ssize(value_)}, *ledger.committable() + count, now_);
      }
      peak = std::max(peak, weight);
      flow_.review(pointers_, now_);
      for (int run = 0; run < 20 && !flow_.full(); ++run)
        offer(ledgers_[random_() % ledgers_.size()]);
    }
  }

  [[nodiscard]] std::int64_t delivered(std::size_t index) const {
    return *ledgers_[index].committable();
  }

  std::int64_t peak = 0;

 private:
  void offer(Ledger& ledger) {
    if (!ledger.may_read()) return;
    const auto count = static_cast<std::int64_t>(flow_.admit(ledger, run_, now_));
    const InFlight amount{count, count * std::ssize(value_)};
    ledger.sent(*ledger.next(), amount, now_);
    ledger.read_to(*ledger.next() + count, now_);
    flow_.sent(ledger, amount, now_);
  }

  std::mt19937 random_;
  const std::string value_ = std::string(1000, 'x');
  const std::vector<Record> run_{200, Record{.value = value_}};
  FlowControl flow_{{.bytes = kBudget}};
  std::deque<Ledger> ledgers_;
  std::vector<Ledger*> pointers_;
  Instant now_ = kStart;
};

TEST(FlowControl, BoundsMemoryAndKeepsLivePartitionsFlowing) {
  const struct {
    const char* why;
    int partitions;
    std::size_t ill;  // The first so many.
    std::int64_t their_pace;
  } cases[] = {{"one of four is dead", 4, 1, 0},
               {"one of four crawls", 4, 1, 1},
               {"three of four crawl", 4, 3, 1},
               {"a third of 300 are dead", 300, 100, 0},
               {"all but one are dead", 300, 299, 0}};
  for (const auto& c : cases) {
    const std::uint32_t seed = std::random_device()();
    SCOPED_TRACE(std::string(c.why) + ", seed " + std::to_string(seed));
    Simulation healthy(c.partitions, seed);
    Simulation ailing(c.partitions, seed);
    const auto well = [](std::size_t) { return 1'000'000; };
    const auto ill = [&](std::size_t index) { return index < c.ill ? c.their_pace : 1'000'000; };
    healthy.run(20s, well);
    ailing.run(1s, well);
    ailing.run(10s, ill);
    const std::int64_t before = ailing.delivered(c.partitions - 1);
    ailing.run(20s, ill);
    EXPECT_GT(ailing.delivered(c.partitions - 1) - before, healthy.delivered(c.partitions - 1) / 4);
    EXPECT_LT(ailing.peak, 4 * Simulation::kBudget);

    const std::int64_t held_at = ailing.delivered(0);
    ailing.run(5s, well);
    EXPECT_GT(ailing.delivered(0) - held_at, healthy.delivered(0) / 10);
  }
}

}  // namespace
}  // namespace weir::kafka
