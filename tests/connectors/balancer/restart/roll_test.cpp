#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "config/files.h"
#include "config/text.h"
#include "connectors/balancer/state/execution_journal.h"
#include "connectors/balancer/state/roll_journal.h"
#include "tests/connectors/balancer/restart/roll_world.h"
#include "weir/errors.h"

namespace weir::balancer::rolled {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

constexpr RollSettings kSettings{.timeout = 3min, .settle = 5s};
constexpr BrokerId k1{1}, k2{2}, k3{3}, k4{4}, k5{5}, k6{6}, k100{100};

// A world with a roll, and the processes that run it one after another.
struct Rig {
  explicit Rig(std::uint64_t seed = 1, const std::vector<std::string>& racks = {"a", "b", "c", "a"},
               int voters = 1, bool rack_aware = true, RollSettings settings = kSettings)
      : world(seed, racks, voters, rack_aware), before(world.shards) {
    begin_roll(world, "c", world.new_roll(settings, voters > 1));
    world.calls = 0;
  }

  // One process, until the roll stops or ends or the process crashes. `meanwhile` comes before each
  // step, and says whether to pause.
  Roll run(InDoubt in_doubt = InDoubt::kOpen, const std::function<bool()>& meanwhile = nullptr) {
    world.rerun_allowed |= in_doubt == InDoubt::kRerun;
    RollJournal journal(world, "c", "roll");
    Roller roller(world, world, journal, world,
                  {fmt::format("process {}", ++processes), in_doubt, {}, [] { return true; }});
    for (int steps = 0; steps < 20'000; ++steps) {
      try {
        const RollReport report = roller.step(meanwhile && meanwhile());
        if (report.state != RollState::kRunning) break;
        world.pass(std::max(report.wait, 10ms));
      } catch (const RetriableError&) {
        world.pass(1s);
      } catch (const Crash&) {
        break;
      }
    }
    world.end_process();
    return roll();
  }

  [[nodiscard]] Roll roll() const { return read_roll(world, "c").value(); }

  void cancel() {
    const Faults faults = std::exchange(world.faults, {.stale_ms = world.faults.stale_ms});
    ask_to_cancel_roll(world, "c", "roll");
    world.faults = faults;
  }

  // Also once the requests that are still on their way have arrived.
  void expect_as_before(bool leaders_too = true) {
    world.pass(20s);
    for (std::size_t at = 0; at < before.size(); ++at) {
      EXPECT_EQ(world.shards[at].replicas, before[at].replicas) << at;
      EXPECT_TRUE(!leaders_too || world.shards[at].leader == before[at].leader) << at;
    }
    EXPECT_THAT(world.breaches, IsEmpty());
  }

  void expect_done() {
    const Roll end = roll();
    ASSERT_EQ(end.state, RollState::kDone) << (end.stop ? end.stop->why : end.waiting);
    for (const RollNode& node : end.nodes) EXPECT_GT(world.nodes[node.id].restarts, 0) << node.id;
    expect_as_before();
  }

  void expect_stop(StopCause cause, std::string_view words, bool leaders_too = true) {
    const Roll end = roll();
    ASSERT_EQ(end.state, RollState::kStopped);
    EXPECT_EQ(end.stop->cause, cause);
    EXPECT_THAT(end.stop->why, HasSubstr(words));
    expect_as_before(leaders_too);
  }

  [[nodiscard]] std::function<bool()> once_started(BrokerId id, std::function<bool()> then) {
    return [this, id, then = std::move(then)] { return world.nodes[id].commands > 0 && then(); };
  }

  World world;
  const std::vector<Shard> before;
  int processes = 0;
};

TEST(Roll, TakesWholeRacksOnlyWhereThatIsSafe) {
  const std::vector<std::string> racks{"a", "b", "c", "a", "b", "c"};
  Rig aware(1, racks);
  aware.run();
  aware.expect_done();
  EXPECT_THAT(aware.world.batches,
              ElementsAre(BrokerSet{k1, k4}, BrokerSet{k2, k5}, BrokerSet{k3, k6}));

  Rig one_rack(1, {"a", "a", "a"}, 1, false);
  Rig no_racks(1, {"", "", ""}, 1, false);
  Rig limited(1, racks, 1, true, {.timeout = 3min, .concurrency = 1});
  for (Rig* rig : {&one_rack, &no_racks, &limited}) {
    rig->run();
    rig->expect_done();
    EXPECT_EQ(rig->world.batches.size(), rig->roll().nodes.size());
  }
}

TEST(Roll, TakesControllersSinglyAndTheActiveOneLast) {
  Rig rig(1, {"a", "b", "c", "a", "b", "c"}, 3);
  rig.world.active = k1;
  rig.run();
  rig.expect_done();
  EXPECT_THAT(rig.world.batches, ElementsAre(BrokerSet{k4}, BrokerSet{k5}, BrokerSet{k3, k6},
                                             BrokerSet{k100}, BrokerSet{k2}, BrokerSet{k1}));
}

TEST(Roll, ALaggingFollowerStopsItBeforeAnyCommand) {
  Rig rig(1, {"a", "b", "c"});
  rig.world.nodes[k3].in_sync_at = rig.world.epoch_ms() + 600'000;
  rig.run();
  rig.expect_stop(StopCause::kUnsafe, "it is not safe to stop broker 1: 6 partitions would be");
  EXPECT_THAT(rig.world.batches, IsEmpty());
  rig.world.pass(10min);
  rig.run();
  rig.expect_done();
}

TEST(Roll, ChecksAgainAfterItHasMovedLeadership) {
  Rig rig(1, {"a", "b", "c"});
  rig.run(InDoubt::kOpen, [&] {
    std::int64_t& in_sync_at = rig.world.nodes[k3].in_sync_at;
    if (rig.world.shards != rig.before && in_sync_at == 0) {
      in_sync_at = rig.world.epoch_ms() + 600'000;
    }
    return false;
  });
  rig.expect_stop(StopCause::kUnsafe, "not safe to stop broker 1");
  EXPECT_THAT(rig.world.batches, IsEmpty());
}

TEST(Roll, ABrokerThatDoesNotCatchUpStopsItAndLeadsAgainAfterAResume) {
  Rig rig(1, {"a", "b", "c"});
  rig.run(InDoubt::kOpen, [&] {
    if (!rig.world.nodes[k1].up) rig.world.nodes[k1].in_sync_at = rig.world.epoch_ms() + 600'000;
    return false;
  });
  rig.expect_stop(StopCause::kRecovery, "broker 1 is out of sync in 6 partitions", false);
  rig.world.pass(10min);
  rig.run();
  rig.expect_done();
}

TEST(Roll, ACommandThatRestartsNothingStopsItAndRunsAgainOnlyWhenAsked) {
  const std::pair<Effect, std::string_view> cases[] = {
      {Effect::kNothing, "for broker 4 ended with status 0, but the broker has not restarted"},
      {Effect::kFail, "for broker 4 ended with status 1"},
      {Effect::kStopAndFail, "broker 4 has not come back"},
      {Effect::kHang, "for broker 4 hung"}};
  for (const auto& [effect, words] : cases) {
    SCOPED_TRACE(words);
    Rig rig;
    rig.world.faults.evicts = true;
    rig.world.nodes[k4].effects = {effect};
    for (int resumes = 0; resumes < 2; ++resumes) {
      rig.run();
      rig.expect_stop(StopCause::kCommand, words, effect != Effect::kStopAndFail);
      rig.world.pass(1h);
    }
    EXPECT_THAT(rig.world.batches, ElementsAre(BrokerSet{k1, k4}));
    rig.run(InDoubt::kRerun);
    rig.expect_done();
    EXPECT_EQ(rig.world.nodes[k1].commands, 1);
    EXPECT_EQ(rig.world.nodes[k4].commands, 2);
  }
}

TEST(Roll, GivesLeadersBackToABrokerThatIsRestartedByHandAfterAStop) {
  Rig rig;
  rig.world.nodes[k2].effects = {Effect::kFail};
  rig.run();
  rig.expect_stop(StopCause::kCommand, "ended with status 1");
  rig.world.nodes[k2].stops_at = rig.world.nodes[k2].starts_at = rig.world.epoch_ms();
  rig.world.pass(10s);
  ASSERT_NE(rig.world.shards, rig.before);
  rig.run(InDoubt::kAssumeRestarted);
  rig.expect_done();
  EXPECT_EQ(rig.world.nodes[k2].commands, 1);
}

TEST(Roll, ATokenProvesNothingOnceFollowersFetchFromItsBrokerAgain) {
  Rig rig;
  rig.world.nodes[k2].effects = {Effect::kFail};
  rig.run();
  rig.world.nodes[k2].sessions.clear();
  rig.run();
  rig.expect_stop(StopCause::kCommand, "cannot tell whether it has restarted");
}

TEST(Roll, SeesARestartBetweenTwoPollsOrElseAsks) {
  Rig rig;
  rig.world.nodes[k2].effects = {Effect::kRestartAtOnce};
  rig.run();
  rig.expect_done();

  Rig blind;
  blind.world.faults.no_sessions = true;
  blind.world.nodes[k2].effects = {Effect::kRestartAtOnce};
  blind.run();
  blind.expect_stop(StopCause::kCommand, "cannot tell whether it has restarted");
  EXPECT_THAT(blind.run(InDoubt::kAssumeRestarted).warnings, ElementsAre(HasSubstr("your word")));
  blind.expect_done();
}

TEST(Roll, TakesNobodysWordForARestartThatHasNotHappened) {
  Rig rig;
  rig.world.nodes[k2].effects = {Effect::kNothing};
  rig.run();
  rig.world.pass(1h);
  rig.run(InDoubt::kAssumeRestarted);
  rig.expect_stop(StopCause::kCommand, "has not restarted");
}

TEST(Roll, APauseAndACancelSeeTheBatchThrough) {
  Rig rig;
  rig.run(InDoubt::kOpen, rig.once_started(k1, [] { return true; }));
  rig.expect_stop(StopCause::kAsked, "interrupted");
  EXPECT_EQ(rig.roll().nodes_in(NodeState::kDone), (BrokerSet{k1, k4}));

  const Roll end =
      rig.run(InDoubt::kOpen, rig.once_started(k2, [&] { return rig.cancel(), false; }));
  EXPECT_EQ(end.state, RollState::kCancelled);
  EXPECT_EQ(end.nodes_in(NodeState::kWaiting), BrokerSet{k3});
  rig.expect_as_before();
}

TEST(Roll, LeavesAPartitionThatSomeoneElseHasReassigned) {
  Rig rig(1, {"a", "b", "c", "d"});
  const auto led = std::ranges::find(rig.before, k1, &Shard::leader) - rig.before.begin();
  const Shard theirs{{k2, k3, k4}, k2};
  const Roll end = rig.run(InDoubt::kOpen, [&] {
    if (!rig.world.nodes[k1].up) rig.world.shards.at(led) = theirs;
    return false;
  });
  EXPECT_EQ(end.state, RollState::kDone);
  EXPECT_THAT(end.warnings, ElementsAre(HasSubstr("someone else has reassigned 1 partition")));
  EXPECT_EQ(rig.world.shards.at(led), theirs);
  EXPECT_THAT(rig.world.breaches, IsEmpty());
}

TEST(Roll, AndAnExecutionExcludeEachOtherUntilTheyEnd) {
  Rig rig;
  const auto refuses = ThrowsMessage<std::runtime_error>(HasSubstr("a rolling restart"));
  const ExecutionPlan plan{.label = {.id = "run", .plan_id = "p", .cluster = "c"},
                           .settings = {.throttle = 1, .concurrency = 1}};
  rig.world.nodes[k2].effects = {Effect::kFail};
  EXPECT_THAT([&] { begin_execution(rig.world, plan); }, refuses);
  rig.run();
  EXPECT_THAT([&] { begin_execution(rig.world, plan); }, refuses);
  EXPECT_THAT([&] { begin_roll(rig.world, "c", rig.world.new_roll(kSettings)); }, refuses);
  rig.cancel();
  EXPECT_EQ(rig.run().state, RollState::kCancelled);
  begin_execution(rig.world, plan);
  EXPECT_THAT([&] { begin_roll(rig.world, "c", rig.world.new_roll(kSettings)); },
              ThrowsMessage<std::runtime_error>(HasSubstr("plan p has not ended")));
}

TEST(Roll, IsNotTakenForForgottenWhileItWaits) {
  Rig rig(1, {"a", "b", "c"}, 1, true, {.timeout = 1h});
  rig.world.nodes[k3].in_sync_at = rig.world.epoch_ms() + Millis{40min}.count();
  bool alone = false;
  rig.run(InDoubt::kOpen, [&] { return alone |= rig.roll().is_left_alone(rig.world.epoch_ms()); });
  EXPECT_FALSE(alone);
  rig.expect_done();
}

TEST(Roll, ThatIsForgottenLetsAPlanBeginAndThenWaitsForIt) {
  Rig rig;
  rig.world.nodes[k2].effects = {Effect::kStopAndFail};
  rig.run();
  const auto begin_plan = [&] {
    begin_execution(rig.world, {.label = {.id = "run",
                                          .plan_id = "p",
                                          .cluster = "c",
                                          .started_at_ms = rig.world.epoch_ms()},
                                .settings = {.throttle = 1, .concurrency = 1}});
  };
  const auto refuses = ThrowsMessage<std::runtime_error>(HasSubstr("a rolling restart"));
  rig.world.pass(29min);
  EXPECT_THAT(begin_plan, refuses);
  EXPECT_THAT(describe_hold(rig.roll(), rig.world.epoch_ms()), HasSubstr("for another 1m"));
  rig.world.pass(1min);
  EXPECT_THAT([&] { require_idle_cluster(rig.world, "c"); }, refuses);
  begin_plan();
  EXPECT_THAT([&] { rig.run(InDoubt::kRerun); },
              ThrowsMessage<std::runtime_error>(HasSubstr("plan p has not ended")));
  EXPECT_EQ(rig.roll().state, RollState::kStopped);
}

TEST(RollJournal, ReadsAndWritesVersionOne) {
  const auto map = make_memory_map();
  const std::string text = read_file(WEIR_FIXTURES "/formats/roll-v1.tsv");
  std::map<std::string, std::string> values;
  for (const std::string& line : split_list(text, '\n')) {
    const std::vector<std::string> fields = split_list(line, '\t');
    values[fields.at(0)] = fields.at(1);
    (void)map->put(fields[0], fields[1], kAbsent);
  }
  RollJournal journal(*map, "c", "1767225600000-2f68277a");
  const Roll roll = journal.load();
  EXPECT_TRUE(journal.cancel_is_asked());
  EXPECT_EQ(roll.settings, (RollSettings{15min, 30s, 2, true}));
  EXPECT_EQ(roll.stop->cause, StopCause::kCommand);
  EXPECT_EQ(roll.nodes.at(1).state, NodeState::kFailed);
  EXPECT_EQ(roll.nodes.at(1).token, 1234567);
  EXPECT_EQ(roll.saved.at({"orders", 7}), (SavedList{{k1, k2, k3}, k2}));

  const auto copy = make_memory_map();
  RollJournal(*copy, "c", roll.id).store(roll);
  ask_to_cancel_roll(*copy, "c", roll.id);
  for (const auto& [key, value] : values) EXPECT_EQ(copy->get(key).value().value, value);

  update(*map, "roll/c/head", [](const auto&) { return R"({"version":2})"; });
  EXPECT_THAT([&] { require_no_roll(*map, "c", 0); },
              ThrowsMessage<std::runtime_error>(HasSubstr("a newer weir")));
}

// A plain resume, and --rerun after a stop that asks for a decision. A user who `looks` at the
// brokers first says instead where one has restarted.
void resume_to_end(Rig& rig, bool looks, const std::function<bool()>& meanwhile = nullptr) {
  for (int resumes = 0; resumes < 40 && !rig.roll().ended(); ++resumes) {
    rig.world.pass(rig.world.chance(0.2) ? 5min : 10s);
    const Roll roll = rig.roll();
    const bool asked = roll.state == RollState::kStopped && roll.stop->cause == StopCause::kCommand;
    const bool restarted = std::ranges::any_of(roll.nodes, [&](const RollNode& node) {
      return looks && node.restart_is_open() && rig.world.nodes[node.id].restarts > 0;
    });
    const InDoubt said = restarted ? InDoubt::kAssumeRestarted : InDoubt::kRerun;
    rig.run(asked ? said : InDoubt::kOpen, meanwhile);
  }
}

TEST(RollSimulation, ACrashInEachCallLosesNothing) {
  const std::vector<std::string> racks{"a", "b", "c", "a"};
  Rig whole(7, racks, 1, true, {.timeout = 40s, .settle = 1s});
  whole.run();
  for (std::int64_t call = 0; call < whole.world.calls && !HasFailure(); ++call) {
    SCOPED_TRACE(call);
    Rig rig(7, racks, 1, true, {.timeout = 40s, .settle = 1s});
    rig.world.faults.crash_at = call;
    rig.run();
    resume_to_end(rig, true);
    rig.expect_done();
    for (const auto& [id, node] : rig.world.nodes) EXPECT_LE(node.commands, 1) << id;
  }
}

void run_history(std::uint64_t seed) {
  std::vector<std::string> racks;
  for (std::size_t at = 0; at < 3 + seed % 5; ++at) racks.emplace_back(1, "abc"[at % 3]);
  Rig rig(seed, racks, seed % 3 == 0 ? 3 : 1, seed % 4 != 0);
  World& world = rig.world;
  world.faults = {.lost = world.chance(0.5) ? 0.05 : 0,
                  .stale_ms = world.chance(0.5) ? world.below(3'000) : 0,
                  .evicts = world.chance(0.5),
                  .no_sessions = world.chance(0.1)};
  for (auto& [id, node] : world.nodes) {
    if (world.chance(0.4)) node.effects = {static_cast<Effect>(world.below(7))};
  }
  const bool cancels = world.chance(0.2);
  const std::int64_t calm_at = world.epoch_ms() + 600'000;
  resume_to_end(rig, false, [&] {
    if (world.epoch_ms() > calm_at) return false;
    if (world.chance(0.005)) world.faults.crash_at = world.calls + world.below(8);
    if (cancels && world.chance(0.01)) rig.cancel();
    // Kafka keeps a leader in sync.
    const BrokerId id{static_cast<std::int32_t>(1 + world.below(std::ssize(racks)))};
    if (world.chance(0.02) && std::ranges::count(world.shards, id, &Shard::leader) == 0) {
      world.nodes[id].in_sync_at = world.epoch_ms() + world.below(300'000);
    }
    return world.chance(0.002);
  });
  if (rig.roll().state != RollState::kCancelled) return rig.expect_done();
  EXPECT_TRUE(cancels);
  rig.expect_as_before(false);
}

TEST(RollSimulation, NoHistoryBreaksAPromise) {
  const char* one = std::getenv("WEIR_SEED");
  const char* count = std::getenv("WEIR_HISTORIES");
  const std::uint64_t first = one != nullptr ? std::stoull(one) : 0;
  const std::uint64_t end = one != nullptr     ? first + 1
                            : count != nullptr ? std::stoull(count)
                                               : 300;
  for (std::uint64_t seed = first; seed < end && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("WEIR_SEED={}", seed));
    run_history(seed);
  }
}

}  // namespace
}  // namespace weir::balancer::rolled
