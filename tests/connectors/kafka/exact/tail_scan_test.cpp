#include <gtest/gtest.h>

#include "connectors/kafka/exact/copy_start.h"
#include "tests/connectors/kafka/exact/logs.h"

namespace weir::kafka {
namespace {

constexpr std::int64_t kOwn = 7;

// Source offset 100 is number 0, at the destination's offset 10.
CopyMap plain_map() {
  return {.runs = {{100, 10}}, .producer_epochs = {{kOwn, 0, 0}}, .moved_ms = 1, .leader_epoch = 0};
}

LoggedBatch own(std::int64_t offset, std::int32_t count, std::int32_t sequence,
                std::int32_t leader_epoch = 0, std::int16_t epoch = 0) {
  return {offset, count, {kOwn, epoch, sequence}, leader_epoch};
}

LoggedBatch others(std::int64_t offset, std::int32_t count, std::int32_t leader_epoch = 0) {
  return {offset, count, {}, leader_epoch};
}

TEST(TailScan, FindsHowFarTheCopyHasCome) {
  struct Case {
    const char* name;
    std::vector<LoggedBatch> log;
    std::int64_t end;
    std::int64_t number;
    const char* found = "";
    std::int64_t log_start = 0;
    CopyPosition known;
  };
  const std::vector<Case> cases{
      {"nothing yet", {others(0, 10)}, 10, 0},
      {"own batches", {own(10, 5, 0), own(15, 3, 5)}, 18, 8},
      {"others after", {own(10, 5, 0), others(15, 4), others(19, 1)}, 20, 5, "foreign"},
      {"others between", {own(10, 5, 0), others(15, 4), own(19, 3, 5)}, 22, 8, "foreign"},
      {"a repeat", {own(10, 5, 0), own(15, 5, 0)}, 20, 5, "stray last"},
      {"a repeat with new records", {own(10, 5, 0), own(15, 4, 3)}, 19, 7, "stray"},
      {"a hole", {own(10, 5, 0), own(15, 2, 8)}, 17, 5, "stray last"},
      {"an unknown epoch", {own(10, 5, 0), own(15, 2, 0, 0, 1)}, 17, 5, "stray last"},
      {"a hole that others filled",
       {others(10, 5, 1), own(15, 3, 5, 1)},
       18,
       0,
       "stray last foreign"},
      {"a log cut before the map", {own(2, 3, 5, 1), others(5, 9, 1)}, 14, 0, "stray last foreign"},
      {"all deleted, as committed", {}, 18, 8, "", 18, {8, 18, 0}},
      {"all deleted, past the commit", {}, 18, 5, "unseen", 18, {5, 15, 0}},
      {"compacted before the last", {own(15, 3, 5, 1)}, 18, 8},
  };
  for (const Case& each : cases) {
    CopyMap map = plain_map();
    TailScan scan(each.end, 1, each.known);
    run_scan(scan, map, each.log, each.log_start);
    const Tail tail = scan.conclude(map);
    std::string found = std::string(tail.stray ? "stray " : "") +
                        (tail.ends_in_stray ? "last " : "") + (tail.foreign ? "foreign " : "") +
                        (tail.unseen ? "unseen " : "");
    if (!found.empty()) found.pop_back();
    EXPECT_EQ(found, each.found) << each.name;
    EXPECT_EQ(tail.number, each.number) << each.name;
    EXPECT_EQ(map.destination_of(tail.number), each.end) << each.name;
  }
}

TEST(TailScan, ReadsLittle) {
  std::vector<LoggedBatch> log;
  for (std::int32_t index = 0; index < 1000; ++index)
    log.push_back(own(10 + 5 * index, 5, 5 * index));
  TailScan fresh(5010, 0, {});
  EXPECT_EQ(run_scan(fresh, plain_map(), log), 2);
  TailScan known(5010, 0, {5000, 5010, 0});
  EXPECT_EQ(run_scan(known, plain_map(), log), 0);
}

TEST(TailScan, WaitsForTheReplicas) {
  const CopyMap map = plain_map();
  TailScan scan(18, 0, {});
  EXPECT_FALSE(scan.take(&map, {15, 0}));
  EXPECT_TRUE(scan.take(&map, {18, 0}));
}

TEST(TailScan, CountsTheLapsOfSequences) {
  constexpr std::int64_t kLaps = std::int64_t{3} << 31;
  CopyMap map = plain_map();
  EXPECT_EQ(map.sequence_of(kLaps + 2).sequence, 2);
  TailScan scan(10 + kLaps + 3, 0, {});
  run_scan(scan, map, {own(10 + kLaps - 2, 5, std::numeric_limits<std::int32_t>::max() - 1)});
  EXPECT_EQ(scan.conclude(map).number, kLaps + 3);
}

TEST(TailScan, ReportsAStrayOnce) {
  const std::vector log{own(10, 5, 0), own(15, 5, 0)};
  CopyMap map = plain_map();
  for (const bool is_new : {true, false}) {
    TailScan scan(20, 0, {});
    run_scan(scan, map, log);
    const Tail tail = scan.conclude(map);
    const CopyStart start = resume_copy({.moved_ms = 1}, tail, map, std::nullopt, is_new ? 50 : 60);
    EXPECT_EQ(start.own_epoch, is_new);
    EXPECT_EQ(start.stray, (CopyMap::Stray{15, 0, 50}));
    EXPECT_EQ(start.offset, 105);
  }
}

TEST(CopyStart, FollowsTheDestinationUnlessTheOffsetWasMoved) {
  struct Case {
    const char* name;
    CopyOrigin origin;
    std::int64_t offset;
    bool own_epoch;
  };
  const std::vector<Case> cases{
      {"a stale commit", {.offset = 102, .moved_ms = 1, .position = {2, 12}}, 108, false},
      {"a commit past markers", {.offset = 111, .moved_ms = 1, .position = {8, 18}}, 111, false},
      {"lost records", {.offset = 120, .moved_ms = 1, .position = {20, 30}}, 108, false},
      {"a reset back", {.offset = 101, .moved_ms = 9, .position = {8}}, 101, true},
      {"a reset forward", {.offset = 300, .moved_ms = 9, .position = {8}}, 300, true},
      {"a move, and lost records", {.offset = 115, .moved_ms = 9, .position = {20}}, 108, true},
      {"another source", {.source_topic_id = "new", .moved_ms = 1}, 0, true},
  };
  for (const Case& each : cases) {
    CopyMap map = plain_map();
    map.source_topic_id = "old";
    const CopyStart start = resume_copy(each.origin, {.number = 8}, map, std::nullopt, 0);
    EXPECT_EQ(start.offset, each.offset) << each.name;
    EXPECT_EQ(start.own_epoch, each.own_epoch) << each.name;
    EXPECT_EQ(map.sequence_of(8).sequence, each.own_epoch ? 0 : 8) << each.name;
    EXPECT_EQ(map.destination_of(8), 18) << each.name;
  }
}

}  // namespace
}  // namespace weir::kafka
