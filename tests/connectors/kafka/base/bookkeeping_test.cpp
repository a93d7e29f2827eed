#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "connectors/kafka/base/flow_control.h"
#include "connectors/kafka/base/offset_tracker.h"
#include "connectors/kafka/base/start_position.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using std::nullopt;

constexpr Instant kStart{};
constexpr RetryPolicy kRetry{.pause_on_error = false, .pause = 10min};
constexpr RetryPolicy kPause{.pause_on_error = true, .pause = 10min};

// Offsets 10, 11 and 12 are in flight, and the source ends at 20.
OffsetTracker three_in_flight() {
  OffsetTracker tracker(kStart);
  tracker.restart_at(10, kStart);
  tracker.learn_end(20);
  tracker.sent(10, {3, 30}, kStart);
  tracker.read_to(13, kStart);
  return tracker;
}

TEST(OffsetTracker, CommitsOnlyTheAcknowledgedRun) {
  const struct {
    const char* why;
    void (*act)(OffsetTracker&);
    std::int64_t committable, next, lag;
  } cases[] = {
      {"nothing acknowledged", [](OffsetTracker&) {}, 10, 13, 10},
      {"the first acknowledged", [](OffsetTracker& l) { l.delivered({1, 10}, 11, kStart); }, 11, 13,
       9},
      {"all acknowledged", [](OffsetTracker& l) { l.delivered({3, 30}, nullopt, kStart); }, 13, 13,
       7},
      {"11 fails, whatever became of 12",
       [](OffsetTracker& l) { l.delivered({1, 10}, 11, kStart), l.rewind(); }, 11, 11, 9},
      {"one of two outputs for 10", [](OffsetTracker& l) { l.delivered({1, 10}, 10, kStart); }, 10,
       13, 10},
      {"a marker at the end, records pending", [](OffsetTracker& l) { l.reached_end(14, kStart); },
       10, 14, 4},
      {"a marker at the end is no lag",
       [](OffsetTracker& l) { l.reached_end(14, kStart), l.delivered({3, 30}, nullopt, kStart); },
       14, 14, 0},
      {"a reset forgets what is in flight", [](OffsetTracker& l) { l.restart_at(5, kStart); }, 5, 5,
       15},
  };
  for (const auto& c : cases) {
    OffsetTracker tracker = three_in_flight();
    c.act(tracker);
    EXPECT_EQ(tracker.committable(), c.committable) << c.why;
    EXPECT_EQ(tracker.next(), c.next) << c.why;
    EXPECT_EQ(tracker.lag(), c.lag) << c.why;
  }
}

TEST(OffsetTracker, PausesLastAsLongAsTheirCause) {
  using enum PauseReason;
  const struct {
    const char* why;
    void (*act)(OffsetTracker&);
    Millis at;
    bool may_read;
    std::optional<PauseReason> shown;
  } cases[] = {
      {"a retry waits, and is no pause",
       [](OffsetTracker& l) { l.fail("e", false, kRetry, kStart); }, 249ms, false, nullopt},
      {"then it goes on", [](OffsetTracker& l) { l.fail("e", false, kRetry, kStart); }, 250ms, true,
       nullopt},
      {"back-off stops at 5 s",
       [](OffsetTracker& l) {
         for (int n = 0; n < 99; ++n) l.fail("e", true, kRetry, kStart);
       },
       5s, true, nullopt},
      {"a retriable error never pauses",
       [](OffsetTracker& l) { l.fail("e", true, kPause, kStart); }, 1s, true, nullopt},
      {"pause on error", [](OffsetTracker& l) { l.fail("e", false, kPause, kStart); }, 599s, false,
       kSendError},
      {"which ends by itself", [](OffsetTracker& l) { l.fail("e", false, kPause, kStart); }, 600s,
       true, nullopt},
      {"by hand", [](OffsetTracker& l) { l.pause_by_hand(true); }, 99h, false, nullopt},
      {"by hand replaces a timed one",
       [](OffsetTracker& l) {
         l.fail("e", false, kPause, kStart), l.pause_by_hand(true), l.pause_by_hand(false);
       },
       0s, true, nullopt},
      {"but not a lost position",
       [](OffsetTracker& l) {
         l.hold(kPositionLost, "e", nullopt), l.pause_by_hand(true), l.pause_by_hand(false);
       },
       99h, false, kPositionLost},
      {"nor does a failed send",
       [](OffsetTracker& l) {
         l.hold(kPositionLost, "e", nullopt), l.fail("e", true, kRetry, kStart);
       },
       99h, false, kPositionLost},
      {"a reset does",
       [](OffsetTracker& l) { l.hold(kPositionLost, "e", nullopt), l.restart_at(0, kStart); }, 0s,
       true, nullopt},
      {"awaiting the topic", [](OffsetTracker& l) { l.await_topic(true); }, 99h, false,
       kAwaitingTopic},
      {"in flight, above the minimum",
       [](OffsetTracker& l) { l.throttle({1, 30}), l.delivered({1, 10}, 11, kStart); }, 99h, false,
       kInFlight},
      {"in flight, at the minimum",
       [](OffsetTracker& l) { l.throttle({1, 30}), l.delivered({2, 20}, 12, kStart); }, 0s, true,
       nullopt},
  };
  for (const auto& c : cases) {
    OffsetTracker tracker = three_in_flight();
    c.act(tracker);
    tracker.tick(kStart + c.at);
    EXPECT_EQ(tracker.may_read(), c.may_read) << c.why;
    EXPECT_EQ(tracker.auto_pause(), c.shown) << c.why;
  }
}

TEST(OffsetTracker, ShowsAnErrorUntilItsRecordIsPassed) {
  OffsetTracker tracker = three_in_flight();
  tracker.fail("13 is bad", false, kRetry, kStart);
  tracker.tick(kStart + 1s);
  tracker.delivered({3, 30}, nullopt, kStart + 1s);
  EXPECT_EQ(tracker.error(), "13 is bad");
  tracker.read_to(14, kStart + 1s);
  EXPECT_EQ(tracker.error(), "");
}

TEST(OffsetTracker, IsStuckWithLagAndNoAdvance) {
  const struct {
    const char* why;
    void (*act)(OffsetTracker&);
    bool stuck;
  } cases[] = {
      {"no advance", [](OffsetTracker&) {}, true},
      {"paused on error", [](OffsetTracker& l) { l.fail("e", false, kPause, kStart); }, true},
      {"paused by hand", [](OffsetTracker& l) { l.pause_by_hand(true); }, false},
      {"just resumed",
       [](OffsetTracker& l) {
         l.pause_by_hand(true), l.tick(kStart + 59s), l.pause_by_hand(false);
       },
       false},
      {"advanced", [](OffsetTracker& l) { l.delivered({1, 10}, 11, kStart + 1ms); }, false},
      {"idle until just now",
       [](OffsetTracker& l) { l.restart_at(20, kStart), l.tick(kStart + 59s), l.learn_end(21); },
       false},
  };
  for (const auto& c : cases) {
    OffsetTracker tracker = three_in_flight();
    c.act(tracker);
    EXPECT_EQ(tracker.stuck(kStart + 60s, 60s), c.stuck) << c.why;
  }
}

TEST(Start, FollowsOrdersThenCommitsThenSettings) {
  using enum OffsetReset;
  const CommitMetadata ours{.source_topic_id = "new", .reset_ms = 100};
  const CommitMetadata old{.source_topic_id = "old"};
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
      {"a commit beats it", {.committed = 7, .metadata = ours, .start_offset = 3}, 7},
      {"another client's commit", {.earlier_topic_id = "old", .committed = 7}, 7},
      {"a commit for the old topic",
       {.committed = 7, .metadata = old, .reset = kNone},
       nullopt,
       kNone,
       true},
      {"offsets gone with the old topic",
       {.earlier_topic_id = "old", .start_offset = 3},
       nullopt,
       kEarliest,
       true},
      {"committed since it was made anew",
       {.earlier_topic_id = "old", .committed = 7, .metadata = ours},
       7},
      {"a new order", {.committed = 7, .metadata = ours, .order = ResetOrder{9, 101, "new"}}, 9},
      {"an order carried out",
       {.committed = 7, .metadata = ours, .order = ResetOrder{9, 100, "new"}},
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
    EXPECT_EQ(start.metadata.source_topic_id, "new") << c.why;
  }
}

TEST(Start, ForgetsTheEpochsOnlyForAnOrder) {
  CommitMetadata metadata{.source_topic_id = "id",
                          .destination_topic_id = "there",
                          .epochs = {{{4, 120}}, 500},
                          .first = 120,
                          .offset_map = {.ends = {{0, {380}}}},
                          .loss = Loss{}};
  StartFacts facts{.topic_id = "id", .committed = 500, .metadata = metadata, .now_ms = 9};
  EXPECT_EQ(choose_start(facts).metadata, metadata);
  facts.order = ResetOrder{100, 1, "id"};  // Or a partition that is held could not be let go on.
  metadata.epochs = {};
  metadata.reset_ms = 1;
  metadata.first = 100;
  metadata.current_ms = 9;
  EXPECT_EQ(choose_start(facts).metadata, metadata);
}

TEST(FlowControl, TriesAFailedRecordAlone) {
  const FlowControl flow({.bytes = 1 << 20});
  const std::vector<Record> records(3);
  OffsetTracker tracker = three_in_flight();
  tracker.rewind();
  tracker.fail("refused", false, kRetry, kStart);
  tracker.tick(kStart + 1s);
  EXPECT_TRUE(tracker.may_read());
  EXPECT_EQ(flow.admit(tracker, records, kStart), 1);
  tracker.sent(10, {1, 10}, kStart);
  tracker.read_to(11, kStart);
  EXPECT_FALSE(tracker.may_read());
  tracker.delivered({1, 10}, nullopt, kStart);
  EXPECT_TRUE(tracker.may_read());
  EXPECT_EQ(flow.admit(tracker, records, kStart), 3);
}

// A task's loop against a destination that acknowledges only some partitions, at a set pace.
class Simulation {
 public:
  static constexpr std::int64_t kBudget = 4 << 20;

  Simulation(int partitions, std::uint32_t seed) : random_(seed) {
    for (int index = 0; index < partitions; ++index) {
      OffsetTracker& tracker = trackers_.emplace_back(kStart);
      tracker.restart_at(0, kStart);
      tracker.learn_end(1'000'000'000);
      pointers_.push_back(&tracker);
    }
  }

  // `pace` gives the records that a partition gets acknowledged in each 10 ms.
  void run(Millis duration, const std::function<std::int64_t(std::size_t)>& pace) {
    for (const Instant end = now_ + duration; now_ < end; now_ += 10ms) {
      std::int64_t weight = 0;
      for (std::size_t index = 0; index < trackers_.size(); ++index) {
        OffsetTracker& tracker = trackers_[index];
        weight += tracker.in_flight().weight();
        const std::int64_t count = std::min(pace(index), tracker.in_flight().records);
        tracker.delivered({count, count * std::ssize(value_)}, *tracker.committable() + count,
                          now_);
      }
      peak = std::max(peak, weight);
      flow_.review(pointers_, now_);
      for (int run = 0; run < 20 && !flow_.full(); ++run)
        offer(trackers_[random_() % trackers_.size()]);
    }
  }

  [[nodiscard]] std::int64_t delivered(std::size_t index) const {
    return *trackers_[index].committable();
  }

  std::int64_t peak = 0;

 private:
  void offer(OffsetTracker& tracker) {
    if (!tracker.may_read()) return;
    const auto count = static_cast<std::int64_t>(flow_.admit(tracker, run_, now_));
    const InFlight amount{count, count * std::ssize(value_)};
    tracker.sent(*tracker.next(), amount, now_);
    tracker.read_to(*tracker.next() + count, now_);
    flow_.sent(tracker, amount, now_);
  }

  std::mt19937 random_;
  const std::string value_ = std::string(1000, 'x');
  const std::vector<Record> run_{200, Record{.value = value_}};
  FlowControl flow_{{.bytes = kBudget}};
  std::deque<OffsetTracker> trackers_;
  std::vector<OffsetTracker*> pointers_;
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
