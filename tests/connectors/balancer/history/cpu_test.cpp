#include <fmt/format.h>
#include <gmock/gmock.h>

#include "connectors/balancer/formats/snapshot_json.h"
#include "connectors/balancer/planner/planner.h"
#include "connectors/balancer/publisher/planning_input.h"
#include "connectors/balancer/reports/plan_report.h"
#include "connectors/balancer/verify/verify.h"
#include "made_up_cpu.h"
#include "tests/connectors/balancer/publisher/policy_rig.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

struct Variant {
  const char* name;
  std::function<void(MadeUpCpu&)> set;
};

const Variant kVariants[] = {
    {"requests", [](MadeUpCpu&) {}},
    {"collinear terms",
     [](MadeUpCpu& world) {
       world.in_step = true;
       world.bytes_in = {0.4e6, 2.4e6};
     }},
    {"steady traffic",
     [](MadeUpCpu& world) {
       world.swing = 0;
       world.bytes_in = {0.4e6, 2.4e6};
     }},
    {"a noisy neighbour", [](MadeUpCpu& world) { world.neighbours[BrokerId{5}] = 1.2; }},
    {"a neighbour of a busy broker", [](MadeUpCpu& world) { world.neighbours[k1] = 1; }},
    {"unequal cores", [](MadeUpCpu& world) {
       for (const int at : {1, 3}) world.cluster.brokers[at].cpu.capacity_cores = 11;
     }}};

const GoalOutcome& cpu_outcome(const Plan& plan) {
  const auto found = std::ranges::find(plan.goals, Goal::kCpu, &GoalOutcome::goal);
  return plan.goals.at(found - plan.goals.begin());
}

// The truth is worked out from the snapshot's mean rates, as the prediction is.
void expect_predicted(const MadeUpCpu& world, const Snapshot& before, const Plan& plan) {
  const Snapshot after = apply_plan(before, plan.entries);
  for (const BrokerLoads& broker : plan.brokers) {
    EXPECT_NEAR(broker.before.cpu_cores.value() / world.true_cores(before, broker.id), 1, 0.1);
    EXPECT_NEAR(broker.after.cpu_cores.value() / world.true_cores(after, broker.id), 1, 0.1);
  }
}

TEST(CpuFit, PredictsEachBrokerAndThePlanLevelsThemByElections) {
  for (const Variant& variant : kVariants) {
    for (const std::uint32_t seed : {1, 2, 3}) {
      SCOPED_TRACE(fmt::format("{}, seed {}", variant.name, seed));
      MadeUpCpu world(seed);
      variant.set(world);
      const Snapshot snapshot = parse_snapshot(to_json(world.run(90)), "saved");
      EXPECT_EQ(snapshot.cpu, world.model.snapshot()->cpu);
      ASSERT_EQ(snapshot.cpu.value().why_off, "");
      EXPECT_LT(snapshot.cpu->error.value(), 0.1);

      const Plan plan = make_plan(snapshot, {});
      expect_predicted(world, snapshot, plan);
      EXPECT_GT(cpu_outcome(plan).before.worst, 0.15);
      EXPECT_EQ(cpu_outcome(plan).after.out_of_band, 0);
      EXPECT_THAT(find_breaches(snapshot, plan.entries, plan.options), IsEmpty());
      EXPECT_THAT(make_plan(apply_plan(snapshot, plan.entries), {}).entries, IsEmpty());

      const Plan only = make_plan(snapshot, {.goals = {{Goal::kCpu}}});
      EXPECT_THAT(only.unmet, IsEmpty());
      EXPECT_EQ(only.bytes_moved, 0);
    }
  }
}

TEST(CpuFit, AClusterThatIsSkewedOnlyInCpuNeedsNoCopy) {
  MadeUpCpu world(4);
  world.in_step = true;
  const Plan plan = make_plan(world.run(90), {});
  for (const GoalOutcome& goal : plan.goals)
    EXPECT_EQ(goal.before.out_of_band > 0, goal.goal == Goal::kCpu) << name_of(goal.goal);
  EXPECT_THAT(plan.unmet, IsEmpty());
  EXPECT_GT(plan.leader_changes, 0);
  EXPECT_EQ(plan.moves, 0);
  EXPECT_THAT(plan_report(plan, false), testing::ContainsRegex("leaders +cpu\n.*% → [0-9]+%\n"));
}

TEST(CpuFit, ANeighboursUseStaysOnItsBrokerAndAShortJobIsLeftOut) {
  MadeUpCpu world(5);
  world.neighbours = {{k1, 1.5}, {k2, 3}};
  world.run(20);
  world.neighbours.erase(k2);
  const Snapshot snapshot = world.run(100);
  const auto fixed = [&](int at) { return snapshot.brokers[at].cpu.fixed_cores.value(); };
  EXPECT_NEAR(fixed(0) - fixed(2), 1.5, 0.25);
  EXPECT_NEAR(fixed(1) - fixed(2), 0, 0.25);
}

TEST(CpuFit, TheGoalTurnsItselfOffAndSaysWhy) {
  using Distort = std::function<void(MadeUpCpu&, Snapshot&)>;
  const auto use = [](auto cores) -> Distort {
    return [=](MadeUpCpu& world, Snapshot& round) {
      for (Broker& broker : round.brokers) broker.cpu.used_cores = cores(world, broker);
    };
  };
  const auto cores = [](std::optional<double> count) -> Distort {
    return [=](MadeUpCpu&, Snapshot& round) {
      for (Broker& broker : round.brokers) broker.cpu.capacity_cores = count;
    };
  };
  const struct {
    const char* why;
    Distort distort;
    int minutes = 70;
    bool may_be_asked_for = false;
  } cases[] = {
      {"the metrics have 8", [](MadeUpCpu&, Snapshot&) {}, 40},
      {"the metrics have 0",
       [](MadeUpCpu&, Snapshot& round) {
         for (Partition& each : round.topics[0].partitions) each.adding = {each.replicas.back()};
       }},
      {"only to within",
       use([](MadeUpCpu& world, Broker&) { return 3 * std::pow(world.jitter(0.9), 3); })},
      {"is seen to follow", use([](MadeUpCpu& world, Broker&) { return 4 * world.jitter(0.1); })},
      {"another unit", use([](MadeUpCpu&, Broker& each) { return 1000 * *each.cpu.used_cores; })},
      {"always 0", use([](MadeUpCpu&, Broker&) { return 0.0; })},
      {"use of broker 3 is unknown",
       [](MadeUpCpu&, Snapshot& round) { round.brokers[2].cpu.used_cores.reset(); }},
      {"bytes in are unknown",
       [](MadeUpCpu&, Snapshot& round) {
         for (Topic& topic : round.topics) {
           for (Partition& each : topic.partitions) each.rates = {};
         }
       }},
      {"more than 30% of its cores", cores(64), 70, true},
      {"cores of broker 1, 2", cores(std::nullopt), 70, true}};
  for (const auto& row : cases) {
    SCOPED_TRACE(row.why);
    MadeUpCpu world(6);
    const Snapshot snapshot =
        world.run(row.minutes, [&](Snapshot& round) { row.distort(world, round); });
    const Plan plan = make_plan(snapshot, {});
    EXPECT_THAT(*plan.options.goals, Not(Contains(Goal::kCpu)));
    EXPECT_THAT(plan.warnings, Contains(AllOf(HasSubstr("cpu is off"), HasSubstr(row.why))));
    const auto ask = [&] { return make_plan(snapshot, {.goals = {{Goal::kCpu}}}); };
    if (row.may_be_asked_for) {
      EXPECT_THAT(ask().unmet, IsEmpty());
    } else {
      EXPECT_THAT(ask, ThrowsMessage<InputError>(HasSubstr(row.why)));
    }
  }
}

TEST(CpuFit, WindowsWithAMoveOrARestartAreLeftOut) {
  const std::function<void(Snapshot&)> upsets[] = {
      [](Snapshot& round) {
        for (Partition& each : round.topics[0].partitions) each.removing = {each.replicas.back()};
      },
      [](Snapshot& round) { round.brokers[0].alive = false; }};
  for (const auto& upset : upsets) {
    MadeUpCpu world(7);
    world.run(40);
    world.run(100, [&](Snapshot& round) {
      upset(round);
      if (round.brokers[0].alive) round.brokers[1].cpu.used_cores = 8;
      round.brokers[0].cpu.used_cores = 8;
    });
    const Snapshot snapshot = world.run(40);
    ASSERT_EQ(snapshot.cpu->why_off, "");
    expect_predicted(world, snapshot, make_plan(snapshot, {}));
  }
}

TEST(CpuFit, ANewBrokerGetsItsShareBeforeItHasAHistory) {
  MadeUpCpu world(8);
  world.run(70);
  world.cluster.brokers.push_back({.id = k7, .rack = "a", .cpu = {.capacity_cores = 8}});
  const Snapshot snapshot = world.run(1);
  const Plan plan = make_plan(snapshot, {.goals = {{Goal::kCpu}}});
  EXPECT_THAT(plan.unmet, IsEmpty());
  EXPECT_GT(plan.moves, 0);
  expect_predicted(world, snapshot, {.entries = plan.entries, .brokers = {plan.brokers[0]}});
  const Snapshot after = apply_plan(snapshot, plan.entries);
  EXPECT_NEAR(world.true_cores(after, k7) / world.true_cores(after, k1), 1, 0.15);
}

TEST(CpuFit, TheUseMayComeAsACounterOfSeconds) {
  MadeUpCpu world(9);
  std::map<BrokerId, double> seconds;
  int minute = 0;
  const Snapshot snapshot = world.run(90, [&](Snapshot& round) {
    if (++minute == 42) seconds.clear();
    for (Broker& broker : round.brokers) {
      seconds[broker.id] += 60 * *std::exchange(broker.cpu.used_cores, std::nullopt);
      world.model.feed(
          {fmt::format(R"(process_cpu_seconds_total{{cluster="prod",broker="{}"}} {} {})",
                       broker.id, seconds[broker.id], world.now_ms - 500)});
    }
  });
  EXPECT_EQ(snapshot.cpu.value().windows, 16);
  expect_predicted(world, snapshot, make_plan(snapshot, {}));
}

void report_to_cruise_control(MadeUpCpu& world, const Snapshot& round) {
  std::map<std::string, double> sums;
  for (const Broker& broker : round.brokers)
    sums[fmt::format(R"(BROKER_CPU_UTIL{{broker="{}"}})", broker.id)] =
        *broker.cpu.used_cores / *broker.cpu.capacity_cores;
  for (const Topic& topic : round.topics) {
    for (const Partition& each : topic.partitions) {
      const auto count = [&](std::string_view name, BrokerId id, double rate) {
        sums[fmt::format(R"(ALL_TOPIC_{}{{broker="{}"}})", name, id)] += rate;
        sums[fmt::format(R"(TOPIC_{}{{broker="{}",topic="{}"}})", name, id, topic.name)] += rate;
      };
      count("BYTES_IN", each.replicas[0], *each.rates[kNetworkIn]);
      count("BYTES_OUT", each.replicas[0], *each.rates[kNetworkOut]);
      count("REPLICATION_BYTES_OUT", each.replicas[0], 2 * *each.rates[kNetworkIn]);
      count("PRODUCE_REQUEST_RATE", each.replicas[0], *topic.requests_per_sec / 72 * 0.4);
      count("FETCH_REQUEST_RATE", each.replicas[0], *topic.requests_per_sec / 72 * 0.6);
      for (const BrokerId id : each.replicas) {
        if (id != each.replicas[0]) count("REPLICATION_BYTES_IN", id, *each.rates[kNetworkIn]);
        sums[fmt::format(R"(PARTITION_SIZE{{broker="{}",topic="{}",partition="{}"}})", id,
                         topic.name, each.index)] = 1e9;
      }
    }
  }
  world.model.set_now(world.now_ms);
  for (const auto& [series, value] : sums)
    world.model.feed({fmt::format("{} {} {}", series, value, world.now_ms)});
}

TEST(CpuFit, CruiseControlsReportsCountEachBrokerAsOneCore) {
  MadeUpCpu world(10);
  Snapshot topology = world.cluster;
  for (Broker& broker : topology.brokers) broker.cpu = {};
  for (int minute = 0; minute < 80; ++minute) report_to_cruise_control(world, world.next());
  world.model.set_topology(topology);
  const Snapshot snapshot = *world.model.snapshot();
  ASSERT_EQ(snapshot.cpu.value().why_off, "");
  Plan plan = make_plan(snapshot, {});
  EXPECT_THAT(plan.unmet, IsEmpty());
  for (BrokerLoads& broker : plan.brokers) {
    EXPECT_EQ(broker.cpu_capacity_cores, 1);
    *broker.before.cpu_cores *= 8;
    *broker.after.cpu_cores *= 8;
  }
  expect_predicted(world, snapshot, plan);
}

// The reports do not give the cores, so a larger machine must show in the fit or turn the goal off.
TEST(CpuFit, UnequalCoresUnderCruiseControlsReportsRelieveTheBusiestBroker) {
  int levelled = 0;
  for (const double cores : {5, 16}) {
    for (const std::vector<int>& others : {std::vector{0}, {4}, {0, 1, 2}}) {
      MadeUpCpu world(15);
      world.in_step = true;
      Snapshot topology = world.cluster;
      for (Broker& broker : topology.brokers) broker.cpu = {};
      for (const int at : others) world.cluster.brokers[at].cpu.capacity_cores = cores;
      for (int minute = 0; minute < 70; ++minute) report_to_cruise_control(world, world.next());
      world.model.set_topology(topology);
      const Snapshot snapshot = *world.model.snapshot();
      const auto busiest = [&](const Snapshot& at) {
        double most = 0;
        for (const Broker& broker : world.cluster.brokers)
          most = std::max(most, world.true_cores(at, broker.id) / *broker.cpu.capacity_cores);
        return most;
      };
      if (!snapshot.cpu.value().is_on()) continue;
      ++levelled;
      const Plan plan = make_plan(snapshot, {.goals = {{Goal::kCpu}}});
      EXPECT_LT(busiest(apply_plan(snapshot, plan.entries)), busiest(snapshot))
          << cores << " cores on " << testing::PrintToString(others);
    }
  }
  EXPECT_GE(levelled, 3);
}

TEST(CpuFit, AModelThatJoinsLateTakesTheHistoryFromAnother) {
  MadeUpCpu world(11);
  world.run(70);
  Model late;
  const Snapshot whole = world.run(17, [&](Snapshot& round) {
    late.set_now(world.now_ms);
    late.publish(round, world.now_ms);
  });
  EXPECT_FALSE(late.snapshot()->cpu.value().is_on());
  late.add_cpu_history(world.model.cpu_history().value());
  EXPECT_EQ(late.snapshot()->cpu, whole.cpu);
}

// Runs each plan at once, and returns how many had entries.
int plans_in(int minutes, MadeUpCpu& world, Balancer& balancer) {
  int plans = 0;
  for (int minute = 0; minute < minutes; ++minute) {
    balancer.cluster = *planning_input(std::make_shared<Snapshot>(world.run(1)), {}, {});
    if (balancer.round() != Phase::kStanding) continue;
    world.cluster = apply_plan(world.cluster, balancer.last->plan.entries);
    ++plans;
  }
  return plans;
}

TEST(CpuInABalancer, NoiseCausesNoFurtherPlan) {
  for (const Variant& variant : kVariants) {
    SCOPED_TRACE(variant.name);
    MadeUpCpu world(12);
    variant.set(world);
    world.in_step = true;
    Balancer balancer(world.run(70));
    EXPECT_EQ(plans_in(1, world, balancer), 1);
    EXPECT_LE(plans_in(30, world, balancer), 1);
    EXPECT_EQ(plans_in(90, world, balancer), 0);
    EXPECT_TRUE(balancer.cluster.cpu->is_on());
  }
}

TEST(CpuInABalancer, ANeighbourCausesNoPlansAsTrafficRisesAndFalls) {
  MadeUpCpu world(14);
  world.in_step = true;
  world.swing = 0.6;
  world.neighbours[k1] = 1.2;
  Balancer balancer(world.run(240));
  EXPECT_GE(plans_in(10, world, balancer), 1);
  EXPECT_EQ(plans_in(120, world, balancer), 0);
}

TEST(CpuInABalancer, WhileTheGoalPausesTheNetworkGoalsDoNotUndoIt) {
  MadeUpCpu world(13);
  world.in_step = true;
  world.bytes_in = {0.4e6, 2.4e6};
  world.neighbours[k1] = 1.5;
  Balancer balancer(world.run(70));
  ASSERT_EQ(plans_in(3, world, balancer), 1);
  balancer.cluster.cpu = {.why_off = "its history is lost"};
  balancer.restart();
  const std::int64_t published = balancer.published;
  balancer.round(110min);
  EXPECT_EQ(balancer.published, published);
  EXPECT_EQ(balancer.round(20min), Phase::kStanding);
}

}  // namespace
}  // namespace weir::balancer
