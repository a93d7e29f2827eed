#include <gtest/gtest.h>

#include <algorithm>

#include "connectors/balancer/formats/snapshot_json.h"
#include "connectors/balancer/planner/bands.h"
#include "connectors/balancer/planner/bound.h"
#include "connectors/balancer/planner/planner.h"
#include "connectors/balancer/verify/verify.h"
#include "tests/connectors/balancer/planner/clusters.h"
#include "tests/connectors/balancer/planner/oracle.h"
#include "tests/connectors/balancer/planner/pinned_clusters.h"
#include "tests/connectors/balancer/planner/seeds.h"

namespace weir::balancer::testing {
namespace {

BrokerList unmet_brokers(const Plan& plan, std::string_view goal) {
  const auto found = std::ranges::find(plan.unmet, goal, &Unmet::goal);
  return found == plan.unmet.end() ? BrokerList{} : found->brokers;
}

// The verifier replays the entries in order, so this covers every prefix.
void expect_safe(const Case& given, const Plan& plan) {
  for (const Finding& breach : find_breaches(given.snapshot, plan.entries, given.options)) {
    ADD_FAILURE() << describe(breach);
  }
}

void expect_correct_totals(const Case& given, const Plan& plan) {
  std::int64_t bytes = 0;
  for (const PlanEntry& entry : plan.entries) {
    const Partition& partition = *given.snapshot.find_partition(entry.topic, entry.partition);
    const auto is_new = [&](BrokerId id) { return std::ranges::count(entry.from, id) == 0; };
    const auto added = std::ranges::count_if(entry.replicas, is_new);
    EXPECT_EQ(entry.from, partition.replicas);
    EXPECT_TRUE(added > 0 || entry.replicas.size() != entry.from.size() ||
                entry.replicas[0] != entry.from[0] || !entry.log_dirs.empty());
    if (entry.log_dirs.empty()) {
      EXPECT_EQ(entry.bytes, added * partition.size_bytes.value_or(0));
    }
    bytes += entry.bytes;
  }
  EXPECT_EQ(plan.bytes_moved, bytes);
  EXPECT_EQ(plan.bytes_lower_bound.has_value(), plan.unmet.empty());
  EXPECT_LE(plan.bytes_lower_bound.value_or(0), plan.bytes_moved);
}

void expect_correct_unmet(const Snapshot& result, const PlanOptions& options, const Plan& plan) {
  // Pools follow the replication factor that was asked for, and the oracle knows only the result.
  const bool resized = std::ranges::count(plan.unmet, "replication-factor", &Unmet::goal) == 0;
  for (const Goal goal : *plan.options.goals) {
    if (goal >= Goal::kTopicLeaders || !resized) continue;
    EXPECT_EQ(unmet_brokers(plan, name_of(goal)), out_of_band(result, options, goal))
        << name_of(goal);
  }
  for (const Finding& left : verify_plan(result, {}, options).warnings) {
    if (left.rule != 2 && left.rule != 4 && left.rule != 5) continue;
    const char* reason = left.rule == 2 ? "remove" : left.rule == 4 ? "max-disk" : "demote";
    if (left.rule == 4 && !options.remove_brokers.empty()) continue;  // That may be the full one.
    if (left.rule == 5 && !unmet_brokers(plan, "remove").empty()) continue;
    EXPECT_FALSE(unmet_brokers(plan, reason).empty()) << describe(left);
  }
}

void expect_safe_correct_and_final(std::uint64_t seed) {
  const Case given = awkward_case(seed);
  const Plan plan = make_plan(given.snapshot, given.options);
  expect_safe(given, plan);
  expect_correct_totals(given, plan);
  const Snapshot result =
      parse_snapshot(to_json(apply_plan(given.snapshot, plan.entries)), "result");
  expect_correct_unmet(result, given.options, plan);
  if (plan.entries.empty()) return;
  // A balancer does not plan only to spread a topic's leaders, which copies nothing.
  EXPECT_TRUE(needs_plan(given.snapshot, given.options, given.options.tolerance) ||
              (plan.moves == 0 && !plan.uneven_topics.empty()));
  EXPECT_EQ(make_plan(result, given.options).entries.size(), 0U) << "in the second plan";
}

TEST(PlannerProperty, PlansAreSafeAndCorrectAndASecondPlanIsEmpty) {
  for_seeds(300, expect_safe_correct_and_final);
}

TEST(PlannerProperty, PassesThatUndoEachOtherStillConverge) { expect_safe_correct_and_final(2235); }

TEST(PlannerProperty, AReplicaOnAFailedDiskIsReplacedOrReported) {
  int replaced = 0;
  for_seeds(200, [&](std::uint64_t seed) {
    const Case given = failed_disk_case(seed);
    const Plan plan = make_plan(given.snapshot, given.options);
    expect_safe(given, plan);
    expect_correct_totals(given, plan);
    replaced +=
        static_cast<int>(std::ranges::count(plan.entries, "failed-disk", &PlanEntry::reason));
    BrokerSet reported;
    for (const Unmet& unmet : plan.unmet) {
      if (unmet.goal != "failed-disk" && unmet.goal != "remove") continue;
      reported.insert(unmet.brokers.begin(), unmet.brokers.end());
    }
    for (const Topic& topic : apply_plan(given.snapshot, plan.entries).topics) {
      for (const Partition& partition : topic.partitions) {
        for (const BrokerId id : partition.offline) EXPECT_TRUE(reported.contains(id)) << id;
      }
    }
  });
  EXPECT_GT(replaced, 0);
}

TEST(PlannerProperty, PinsAndSitesAreKeptOrReportedAndASecondPlanIsEmpty) {
  int repaired = 0;
  int reported = 0;
  for_seeds(250, [&](std::uint64_t seed) {
    const bool loses_disks = seed % 5 == 0;
    const Case given =
        with_pins_or_sites(loses_disks ? failed_disk_case(seed) : awkward_case(seed), seed);
    const Plan plan = make_plan(given.snapshot, given.options);
    expect_safe(given, plan);
    expect_correct_totals(given, plan);
    const Snapshot result = apply_plan(given.snapshot, plan.entries);
    const auto left = verify_plan(result, {}, given.options).warnings;
    const bool says_so =
        !unmet_brokers(plan, "pin").empty() || !unmet_brokers(plan, "leader-pin").empty();
    EXPECT_EQ(says_so, std::ranges::count(left, kPinRule, &Finding::rule) > 0);
    reported += says_so;
    repaired += !says_so && std::ranges::count(plan.entries, "pin", &PlanEntry::reason) > 0;
    if (loses_disks) return;
    EXPECT_EQ(make_plan(result, given.options).entries.size(), 0U) << "in the second plan";
  });
  EXPECT_GT(repaired, 0);
  EXPECT_GT(reported, 0);
}

TEST(PlannerProperty, APinThatIsKeptOnlyInPartShiftsNoMajority) {
  constexpr std::uint64_t kSeed = 27273;
  const Case given = with_pins_or_sites(awkward_case(kSeed), kSeed);
  expect_safe(given, make_plan(given.snapshot, given.options));
}

// The bands are the planner's own here. What they should be is tested by example.
TEST(PlannerProperty, WithPinsAndSitesTheBoundIsNeverAboveTheOptimumAndRepairsCostTheLeast) {
  int repairs = 0;
  for_seeds(150, [&](std::uint64_t seed) {
    Case given = with_pins_or_sites(tiny_case(seed), seed);
    const planning::Problem problem = planning::make_problem(given.snapshot, given.options);
    const PlanOptions unchanged{.goals = std::vector<Goal>{}};
    const auto optimum = fewest_bytes(given.snapshot, given.options, [&](const Snapshot& placed) {
      const planning::Problem there = planning::make_problem(placed, unchanged);
      const auto loads = planning::usage_of(there, there.start).brokers;
      const auto bands = planning::bands_of(problem, loads, given.options.tolerance);
      return std::ranges::all_of(problem.members, [&](planning::BrokerIndex broker) {
        return std::ranges::all_of(problem.measures, [&](planning::Measure measure) {
          return bands[broker][measure].distance(loads[broker][measure]) <= 0;
        });
      });
    });
    if (optimum) {
      EXPECT_LE(planning::bytes_lower_bound(problem), *optimum);
    }

    given.options.goals.emplace();
    const auto least = fewest_bytes(given.snapshot, given.options);
    if (!least) return;
    EXPECT_EQ(make_plan(given.snapshot, given.options).bytes_moved, *least);
    repairs += *least > 0;
  });
  EXPECT_GT(repairs, 0);
}

TEST(PlannerProperty, TheOrderOfTheInputDoesNotMatter) {
  for_seeds(40, [](std::uint64_t seed) {
    const Case given = awkward_case(seed);
    Snapshot shuffled = given.snapshot;
    SeededRandom rng(seed);
    rng.shuffle(shuffled.brokers);
    rng.shuffle(shuffled.topics);
    for (Broker& broker : shuffled.brokers) rng.shuffle(broker.log_dirs);
    for (Topic& topic : shuffled.topics) rng.shuffle(topic.partitions);
    normalize(shuffled);
    EXPECT_TRUE(make_plan(shuffled, given.options) == make_plan(given.snapshot, given.options));
  });
}

TEST(PlannerProperty, BudgetsAreKeptAndWhatIsLeftIsSafe) {
  for_seeds(80, [](std::uint64_t seed) {
    Case given = awkward_case(seed);
    SeededRandom rng(seed);
    given.options.max_bytes = rng.between(0, 8) * kGiB;
    given.options.max_moves = rng.between(0, 8);
    const Plan plan = make_plan(given.snapshot, given.options);
    expect_safe(given, plan);
    expect_correct_totals(given, plan);
    expect_correct_unmet(apply_plan(given.snapshot, plan.entries), given.options, plan);
    EXPECT_LE(plan.bytes_moved, given.options.max_bytes);
    EXPECT_LE(plan.moves, given.options.max_moves);
  });
}

TEST(PlannerProperty, OnTinyClustersTheBoundIsNeverAboveTheOptimumAndWhatCanBeMetIsMet) {
  int solvable = 0;
  int tight = 0;
  for_seeds(220, [&](std::uint64_t seed) {
    const Case given = tiny_case(seed);
    const std::optional<std::int64_t> optimum = fewest_bytes(given.snapshot, given.options);
    if (!optimum) return;
    const double bound =
        planning::bytes_lower_bound(planning::make_problem(given.snapshot, given.options));
    EXPECT_LE(bound, *optimum);
    ++solvable;
    tight += *optimum > 0 && 2 * bound >= static_cast<double>(*optimum);

    const Plan plan = make_plan(given.snapshot, given.options);
    for (const GoalOutcome& goal : plan.goals)
      EXPECT_EQ(goal.after.out_of_band, 0) << name_of(goal.goal);
  });
  EXPECT_GT(tight, solvable / 5) << "a bound of zero would pass too";
}

TEST(PlannerProperty, SmallSkewedClustersComeIntoBand) {
  struct Shape {
    std::string_view racks;
    int partitions;
    std::vector<int> factors;
  };
  const std::vector<Shape> shapes{{"abca", 48, {3, 2, 2, 1}}, {"abca", 36, {3}},
                                  {"abca", 36, {2}},          {"abcabc", 48, {3}},
                                  {"abab", 36, {3}},          {"-----", 48, {1, 2, 3}}};
  for_seeds(60, [&](std::uint64_t seed) {
    SeededRandom rng(seed);
    const Shape& shape = shapes[seed % shapes.size()];
    Snapshot snapshot = skewed_cluster(rng, shape.racks, shape.partitions, shape.factors);
    add(snapshot, "__consumer_offsets", {2}, 0, 25);
    add(snapshot, "__consumer_offsets", {1}, 100, 25);
    const Case given{with_disks(snapshot, 1000 * kGiB)};
    const Plan plan = make_plan(given.snapshot, given.options);
    expect_safe(given, plan);
    for (const Unmet& unmet : plan.unmet) {
      // One busy partition, or a rack with too many brokers for its data, can rule a goal out.
      if (unmet.goal.starts_with("network") || unmet.why.find("rack a") != std::string::npos)
        continue;
      ADD_FAILURE() << unmet.goal << ": " << unmet.why;
    }
  });
}

}  // namespace
}  // namespace weir::balancer::testing
