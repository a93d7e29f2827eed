#include <gtest/gtest.h>

#include <array>
#include <cstdlib>

#include "framework/api/log_level.h"
#include "tests/connectors/kafka/simulation/model/history.h"

namespace weir::kafka::simulation {
namespace {

constexpr int kHistories = 300;

int from_environment(const char* name, int fallback) {
  const char* text = std::getenv(name);
  return text == nullptr ? fallback : std::stoi(text);
}

// Returns the history's digest, or nothing if it broke a rule.
std::optional<std::uint64_t> holds_up(int seed, Guarantee guarantee, Tally& tally,
                                      bool tracing = false) {
  log::set_level(tracing ? log::Level::kDebug : log::Level::kError);
  try {
    return run_history(seed, guarantee, tracing, tally);
  } catch (const std::exception& error) {
    ADD_FAILURE() << "WEIR_SEED=" << seed << ": " << error.what();
    return std::nullopt;
  }
}

constexpr std::array kFetchSessionEvents{
    "partitions left out of a fetch's reply", "partitions that a fetch session forgets",
    "fetch sessions refused", "fetch sessions evicted", "fetch sessions out of step"};

// The histories must reach what is named here, and `also` that.
void run_histories(Guarantee guarantee, std::initializer_list<const char*> also) {
  Tally tally;
  if (const int seed = from_environment("WEIR_SEED", 0); seed != 0) {
    holds_up(seed, guarantee, tally, true);
    return;
  }
  const int histories = from_environment("WEIR_HISTORIES", kHistories);
  for (int seed = 1, failures = 0; seed <= histories && failures < 10; ++seed) {
    failures += holds_up(seed, guarantee, tally) ? 0 : 1;
  }
  for (const auto& [what, count] : tally) fmt::print("{:9} {}\n", count, what);
  EXPECT_GT(tally["records copied"], 0);
  if (histories < kHistories) return;  // The few of a sanitized run need not reach everything.
  for (const char* what : {"Metadata",
                           "Fetch",
                           "ListOffsets",
                           "OffsetForLeaderEpoch",
                           "InitProducerId",
                           "Produce",
                           "FindCoordinator",
                           "JoinGroup",
                           "SyncGroup",
                           "Heartbeat",
                           "LeaveGroup",
                           "DescribeGroups",
                           "OffsetCommit",
                           "OffsetFetch",
                           "mild histories",
                           "harsh histories",
                           "shared idle fetches that found records",
                           "source leader changes",
                           "destination leader changes",
                           "stale metadata",
                           "writes to a deposed leader",
                           "coordinator moves",
                           "brokers stopped",
                           "brokers frozen",
                           "requests cut off",
                           "replies cut off",
                           "requests lost",
                           "replies lost",
                           "requests late",
                           "replies late",
                           "requests later than their timeout",
                           "replies later than their timeout",
                           "requests delivered twice",
                           "batches known by their sequence",
                           "sequences refused",
                           "batches too large",
                           "source truncations",
                           "destination truncations",
                           "returns of a former leader",
                           "diverging epochs",
                           "retention",
                           "offsets out of range",
                           "partitions added",
                           "orderly stops",
                           "tasks dropped",
                           "hosts crashed",
                           "hosts frozen",
                           "sessions expired",
                           "rebalances of several members",
                           "commits refused",
                           "histories that report a loss"}) {
    EXPECT_GT(tally[what], 0) << what;
  }
  for (const char* what : kFetchSessionEvents) EXPECT_GT(tally[what], 0) << what;
  for (const char* what : also) EXPECT_GT(tally[what], 0) << what;
}

TEST(RecordPath, NoExactHistoryBreaksARule) {
  run_histories(Guarantee::kExactlyOnce,
                {"markers", "compactions", "producers expired", "records of other producers",
                 "requests behind others in a pipeline", "maps stored", "chunks of runs",
                 "maps stored in doubt", "maps beaten by another"});
}

TEST(RecordPath, NoHistoryWithoutAMapBreaksARule) {
  run_histories(Guarantee::kAtLeastOnce, {"duplicates"});
}

TEST(RecordPath, ASeedAlwaysGivesTheSameHistory) {
  Tally tally;
  std::map<int, std::optional<std::uint64_t>> digests;
  for (int seed = 1; seed <= 10; ++seed)
    digests[seed] = holds_up(seed, Guarantee::kExactlyOnce, tally);
  for (int seed = 10; seed >= 1; --seed)
    EXPECT_EQ(holds_up(seed, Guarantee::kExactlyOnce, tally), digests[seed]) << seed;
  EXPECT_NE(digests[1], digests[2]);
}

}  // namespace
}  // namespace weir::kafka::simulation
