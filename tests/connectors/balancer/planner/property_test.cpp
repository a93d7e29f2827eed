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

std::map<BrokerId, double> counts_of(const Topic& topic, bool of_leaders) {
  std::map<BrokerId, double> counts;
  for (const Partition& partition : topic.partitions) {
    for (const BrokerId id : partition.replicas)
      counts[id] += !of_leaders || id == partition.replicas.front();
  }
  return counts;
}

// The most that one broker had, or the even count, in the cluster or in this broker's rack.
double most_allowed(const Case& given, const Topic& topic, const Topic& result,
                    const Broker& broker, bool of_leaders) {
  std::map<BrokerId, double> before = counts_of(topic, of_leaders);
  std::map<BrokerId, double> after = counts_of(result, of_leaders);
  const auto weight = [](const Broker& of) {
    return static_cast<double>(of.capacity_bytes.value_or(1));
  };
  double most = 0;
  double total = 0;
  double in_rack = 0;
  double weights = 0;
  double rack_weights = 0;
  std::set<std::string> racks;
  for (const Broker& other : given.snapshot.brokers) {
    const bool near = other.rack == broker.rack;
    total += after[other.id];
    in_rack += near ? std::max(before[other.id], after[other.id]) : 0;
    if (!other.alive || given.options.remove_brokers.contains(other.id)) continue;
    most = std::max(most, before[other.id] * weight(broker) / weight(other));
    weights += weight(other);
    rack_weights += near ? weight(other) : 0;
    racks.insert(other.rack);
  }
  // Removed brokers that could not be emptied yet hold a part of what the rack will have.
  in_rack = std::max(in_rack, total / static_cast<double>(racks.size()));
  const bool by_rack = !of_leaders && result.partitions.front().replicas.size() >= racks.size();
  return std::max(most,
                  std::ceil(weight(broker) * (by_rack ? in_rack / rack_weights : total / weights)));
}

// With a hundredth of the bytes, or of the partitions where no size is known.
bool is_large(const Snapshot& snapshot, const Topic& topic) {
  std::int64_t own = 0;
  std::int64_t all = 0;
  for (const Topic& each : snapshot.topics) {
    for (const Partition& partition : each.partitions) {
      all += partition.size_bytes.value_or(1);
      own += each.name == topic.name ? partition.size_bytes.value_or(1) : 0;
    }
  }
  return own > 0 && 100 * own >= all;
}

// Returns how many limits it checked.
int expect_no_piles(const Case& given, const Plan& plan) {
  const Snapshot result = apply_plan(given.snapshot, plan.entries);
  // The even counts are those at the end, also where a budget stops a removal half-way.
  PlanOptions unlimited = given.options;
  unlimited.max_moves.reset();
  const Plan whole = given.options.max_moves ? make_plan(given.snapshot, unlimited) : plan;
  const Snapshot end = apply_plan(given.snapshot, whole.entries);
  // They are not known where full disks keep a replication factor from rising.
  if (std::ranges::count(whole.unmet, "replication-factor", &Unmet::goal) > 0) return 0;
  // Demotions and small disks raise the limit on leaders, which is tested by example.
  const bool equal_leaders =
      given.options.demote_brokers.empty() &&
      std::ranges::all_of(result.brokers, [&](const Broker& broker) {
        return broker.capacity_bytes == result.brokers.front().capacity_bytes;
      });
  int checked = 0;
  for (const Topic& topic : given.snapshot.topics) {
    if (!is_large(given.snapshot, topic)) continue;
    const Topic& after = *result.find_topic(topic.name);
    for (const Broker& broker : given.snapshot.brokers) {
      if (!broker.alive || given.options.remove_brokers.contains(broker.id)) continue;
      for (const bool of_leaders : {false, true}) {
        if (of_leaders && !equal_leaders) continue;
        EXPECT_LE(counts_of(after, of_leaders)[broker.id],
                  most_allowed(given, topic, *end.find_topic(topic.name), broker, of_leaders))
            << topic.name << (of_leaders ? " leaders on " : " replicas on ") << broker.id;
        ++checked;
      }
    }
  }
  return checked;
}

TEST(PlannerProperty, NoLargeTopicIsPiledUpUnlessThatIsForcedAndReported) {
  int checked = 0;
  for_seeds(150, [&](std::uint64_t seed) {
    Case given = awkward_case(seed);
    given.options.goals.reset();
    if (seed % 3 == 0) given.options.max_moves = static_cast<std::int64_t>(seed % 10);
    const Plan plan = make_plan(given.snapshot, given.options);
    if (unmet_brokers(plan, "large-topics").empty()) {
      checked += expect_no_piles(given, plan);
      return;
    }
    given.options.goals.emplace();
    given.options.max_moves.reset();
    EXPECT_TRUE(needs_plan(given.snapshot, given.options, given.options.tolerance))
        << "nothing was forced";
  });
  EXPECT_GT(checked, 0);
}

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
  const bool enough = for_seeds(250, [&](std::uint64_t seed) {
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
  if (!enough) return;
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
