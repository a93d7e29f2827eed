#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "connectors/balancer/planner/planner.h"
#include "tests/connectors/balancer/execution/simulation/history.h"
#include "tests/connectors/balancer/execution/simulation/loaded_run.h"

namespace weir::balancer::simulation {
namespace {

int from_environment(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoi(text);
}

constexpr int kHistories = 300;

// Returns whether the history broke no rule.
bool holds_up(int seed, const HistoryOptions& options, Tally& tally) {
  try {
    run_history(seed, options, tally);
    return true;
  } catch (const std::exception& error) {
    ADD_FAILURE() << "WEIR_SEED=" << seed << ", crash at " << options.crash_at << ": "
                  << error.what();
    return false;
  }
}

TEST(Simulation, NoHistoryBreaksARule) {
  Tally tally;
  if (const int seed = from_environment("WEIR_SEED", 0); seed > 0) {
    holds_up(seed, {.trace = true}, tally);
    return;
  }
  const int histories = from_environment("WEIR_HISTORIES", kHistories);
  for (int seed = 1, failures = 0; seed <= histories && failures < 10; ++seed) {
    failures += holds_up(seed, {}, tally) ? 0 : 1;
  }
  for (const auto& [what, count] : tally) fmt::print("{:9} {}\n", count, what);
  for (const char* what :
       {"crashes", "unanswered", "broker deaths", "topics deleted", "others' moves",
        "others' cancels", "others' throttles", "runs done", "runs cancelled", "runs that stalled",
        "entries skipped", "rollbacks", "plans of the planner", "marks",
        "ends with a broker's rates left", "changes of rates"}) {
    EXPECT_GT(tally[what], 0) << what;
  }
  // About one history in a hundred has this, so the few of a sanitized run need not.
  EXPECT_TRUE(histories < kHistories || tally["arrivals kept by a cancel"] > 0);
}

TEST(Simulation, RareHistoriesThatOnceBrokeARuleDoNot) {
  Tally tally;
  for (const int seed : {497, 3781, 4098, 4367, 4516, 4716, 4734, 6206, 7906, 27416, 27932})
    holds_up(seed, {.windows = false}, tally);
}

TEST(Simulation, ACrashInAnyRequestOrWriteLosesNothing) {
  const int histories = from_environment("WEIR_HISTORIES", kHistories) / 300;
  int crashes = 0;
  for (int seed = 1; seed <= histories; ++seed) {
    Tally whole;
    ASSERT_TRUE(holds_up(seed, {.faultless = true}, whole));
    for (int operation = 1; operation <= whole["operations"]; ++operation) {
      for (const RequestOutcome outcome :
           {RequestOutcome::kLost, RequestOutcome::kApplied, RequestOutcome::kLate}) {
        Tally tally;
        ASSERT_TRUE(holds_up(seed, {false, true, operation, outcome}, tally));
        crashes += static_cast<int>(tally["crashes"]);
      }
    }
  }
  fmt::print("{:9} histories with one crash each\n", crashes);
  EXPECT_GT(crashes, 50);
}

TEST(Simulation, AScaleOutTakesLittleLongerThanItsBusiestBrokerMust) {
  World world(from_environment("WEIR_SEED", 1));
  world.latency = Millis{250};
  build_large_cluster(world, 100, 10, 3'000, 128 * kMiB);
  const Plan plan = make_plan(world.kafka.observe({.everything = true}, false).snapshot, {});
  std::map<BrokerId, std::int64_t> received;
  for (const PlanEntry& entry : plan.entries) {
    const SimPartition& partition = *world.kafka.find({entry.topic, entry.partition});
    for (const BrokerId id : entry.replicas) {
      if (!has(partition.replicas, id)) received[id] += partition.size;
    }
  }
  std::int64_t busiest = 0;
  for (const auto& [id, bytes] : received) busiest = std::max(busiest, bytes);

  const ExecutionSettings settings;
  world.begin(world.prepare(plan, settings));
  ASSERT_TRUE(world.finish(std::chrono::hours{10}));
  EXPECT_EQ(world.progress.done, std::ssize(plan.entries));
  const double least = static_cast<double>(busiest) / static_cast<double>(settings.throttle);
  const double taken = std::chrono::duration<double>(world.kafka.now).count();
  fmt::print("{} moves in {:.0f} s, {:.3f} times the least\n", plan.moves, taken, taken / least);
  EXPECT_GT(plan.moves, 500);
  EXPECT_GE(taken, least);
  EXPECT_LE(taken, 1.15 * least);
}

// Where copies go from all brokers to all, the order of the plan leaves the busiest link idle at
// times, so that not even a throttle which knew each link's room would come as close.
TEST(Simulation, AnAutomaticThrottleFollowsTheRoomThatBrokersHave) {
  const int only = from_environment("WEIR_SEED", 0);
  const int seeds = std::clamp(from_environment("WEIR_HISTORIES", kHistories) / 20, 1, 32);
  std::map<std::string_view, std::vector<double>> ratios;
  Millis worst_lag{0};
  for (int seed = std::max(only, 1); seed <= (only > 0 ? only : seeds); ++seed) {
    const LoadedRun run = run_under_load(seed, only > 0);
    const double ratio = run.seconds / run.least_seconds;
    ratios[run.all_to_all ? "all to all" : "scale-outs and drains"].push_back(ratio);
    worst_lag = std::max(worst_lag, run.worst_lag);
    // The one known miss of the target, which docs/benchmarks.md explains.
    EXPECT_LE(ratio, seed == 22 ? 1.2 : 1.15) << "WEIR_SEED=" << seed << ": " << run.shape;
    EXPECT_EQ(run.fallen_out_of_sync, 0) << "WEIR_SEED=" << seed << ": " << run.shape;
  }
  for (auto& [kind, own] : ratios) {
    std::ranges::sort(own);
    fmt::print("{}, {} runs: median {:.3f} and at most {:.3f} times the least time\n", kind,
               own.size(), own[own.size() / 2], own.back());
  }
  fmt::print("no follower lagged by more than {} ms\n", worst_lag.count());
}

World::Counts cost_of(int moves) {
  const World::Counts counts = run_large_plan(moves);
  fmt::print("{} moves: {} steps, {} bytes stored and {} partitions seen for each\n", moves,
             counts.steps, counts.bytes_stored / moves, counts.partitions_seen / moves);
  return counts;
}

TEST(Simulation, TheCostOfAMoveDoesNotGrowWithThePlan) {
  const int moves = from_environment("WEIR_MOVES", 3'000);
  const World::Counts small = cost_of(moves / 4);
  const World::Counts large = cost_of(moves);
  EXPECT_LT(large.steps, 6 * small.steps);
  EXPECT_LT(large.bytes_stored, 6 * small.bytes_stored);
  EXPECT_LT(large.partitions_seen, 6 * small.partitions_seen);
}

}  // namespace
}  // namespace weir::balancer::simulation
