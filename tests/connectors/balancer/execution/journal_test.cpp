#include <fmt/format.h>

#include <fstream>

#include "connectors/balancer/state/execution_format.h"
#include "tests/connectors/balancer/execution/simulated_cluster.h"
#include "tests/support/fixture.h"
#include "weir/errors.h"

namespace weir::balancer::simulation {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Kind = EntryOutcome::Kind;

// Every field, and one page of outcomes.
Execution sample() {
  const ExecutionLabel label{"17-9f2c", "9f2c", "c", 17, false, "prod", 4};
  Execution execution{{label,
                       {1000, 2, true, Millis{60'000}},
                       0.8,
                       {BrokerId{1}},
                       {BrokerId{2}},
                       {BrokerId{3}},
                       {{"t", "id1"}}},
                      {true, true}};
  for (int index = 0; index < 132; ++index) {
    execution.plan.entries.push_back({{"t", index}, ids({1}), ids({3})});
    if (index < 128) execution.outcomes.push_back({static_cast<std::uint32_t>(index), Kind::kDone});
  }
  execution.plan.entries[130] = {{"t", 130}, ids({1, 2}), ids({3, 4}), {"/a", ""}, {"", "/b"}, 900};
  execution.plan.gone_brokers = {BrokerId{1}, BrokerId{7}};
  execution.outcomes.push_back({129, Kind::kSkipped, "its topic was deleted"});
  execution.outcomes.push_back({128, Kind::kCancelled, "", ids({1})});
  execution.state.moves[130] = {ids({3, 2}), MoveStep{ids({1, 2}), BrokerId{1}, "/a", true, true},
                                true, true, "another tool cancelled its move"};
  execution.state.throttles.rates[{BrokerId{1}, kLeaderRate}] = {"5", {"1000", "2000"}};
  execution.state.throttles.rates[{BrokerId{1}, kLogDirRate}] = {std::nullopt, {"2000"}};
  execution.state.throttles.lists[{"t", kFollowerReplicas}] = {"id1", "", {"130:1"}};
  execution.progress = {
      label, RunState::kStalled, 99,         2000,    132, 0, 1, 128, 1, 2, 900, 450,
      7,     {"a stall"},        {"a hold"}, ids({5})};
  return execution;
}

std::unique_ptr<PersistedMap> from_fixture() {
  auto map = make_memory_map();
  std::ifstream file(WEIR_FIXTURES "/formats/execution-v1.tsv");
  for (std::string key, value; std::getline(file, key, '\t') && std::getline(file, value);) {
    (void)map->put(key, value, kAbsent);
  }
  return map;
}

std::string dump(const PersistedMap& map) {
  std::string text;
  for (const auto& [key, stored] : map.scan("")) text += fmt::format("{}\t{}\n", key, stored.value);
  return text;
}

void edit(PersistedMap& map, const std::string& key, std::string_view from, std::string_view to) {
  update(map, key, [&](std::optional<std::string> value) {
    return value->replace(value->find(from), from.size(), to);
  });
}

TEST(Journal, WritesAndReadsVersionOne) {
  const Execution execution = sample();
  const auto map = make_memory_map();
  begin_execution(*map, execution.plan);
  EXPECT_TRUE(ask_execution(*map, "c", {.cancel = true}));
  EXPECT_TRUE(ask_execution(*map, "c", {.throttle = 2000, .ignore_min_isr = true}));
  ExecutionJournal journal(*map, "c");
  ASSERT_TRUE(journal.load());
  journal.store(execution);
  journal.store(execution);

  const auto old = from_fixture();
  EXPECT_EQ(dump(*map), dump(*old));
  EXPECT_EQ(read_execution(*old, "c"), execution);
  EXPECT_EQ(read_progress(*old, "c"), execution.progress);
  EXPECT_EQ(ExecutionJournal(*old, "c").requests("17-9f2c"), (ExecutionRequests{true, 2000, true}));
  EXPECT_EQ(ExecutionJournal(*old, "c").requests("another"), ExecutionRequests{});
  EXPECT_EQ(read_progress(*old, "d"), std::nullopt);
}

TEST(Journal, KeepsTheOptionalFields) {
  Execution execution = sample();
  execution.plan.emptied_brokers = {BrokerId{1}};
  execution.plan.stated = {{{BrokerId{1}, "a"}}, 1000, {{BrokerId{7}, ""}}};
  execution.plan.known_marks = {{BrokerId{1}, MarkKind::kRemoved, 17, 99},
                                {BrokerId{2}, MarkKind::kDemoted, 5},
                                {BrokerId{2}, MarkKind::kDirRemoved, 6, 98, "/b"}};
  execution.plan.remove_dirs = {{BrokerId{2}, "/b"}};
  execution.plan.gone_dirs = {{BrokerId{2}, "/b"}, {BrokerId{3}, "/c"}};
  execution.state.moves[130].step->instead = ids({3, 1});
  execution.state.lost.rates[{BrokerId{4}, kFollowerRate}] = "1024";
  execution.state.lost.earlier_rates[{BrokerId{4}, kFollowerRate}] = "7";
  execution.state.removed_lost = true;
  execution.state.lost.items[{"t", kLeaderReplicas}] = {"0:1", "0:2"};
  const auto map = make_memory_map();
  begin_execution(*map, execution.plan);
  ExecutionJournal journal(*map, "c");
  ASSERT_TRUE(journal.load());
  journal.store(execution);
  EXPECT_EQ(read_execution(*map, "c"), execution);

  EXPECT_EQ(read_stated_facts(*map, execution.plan), execution.plan.stated);
  const StatedFacts later{.capacity_bytes = 2000};
  EXPECT_TRUE(ask_execution(*map, "c", {.stated = later}));
  EXPECT_TRUE(ask_execution(*map, "c", {.throttle = 5}));
  EXPECT_EQ(read_stated_facts(*map, execution.plan), later);
}

TEST(Journal, LeavesANewerOrDamagedValueAlone) {
  const struct {
    const char* key;
    const char* from;
    const char* to;
    const char* message;
  } cases[] = {{"head", "\"version\":1", "\"version\":3", "Upgrade weir"},
               {"run/17-9f2c/plan", "\"version\":1", "\"version\":3", "Upgrade weir"},
               {"head", "\"entry\":130", "\"entry\":500", "does not fit its plan"},
               {"head", "\"entry\":129", "\"entry\":5", "does not fit its plan"},
               {"head", "\"pages\":1", "\"pages\":2", "outcomes/1 is missing"},
               {"head", "\"stalled\"", "\"resting\"", "unknown word"},
               {"head", "{", "[", "damaged"}};
  for (const auto& c : cases) {
    const auto map = from_fixture();
    edit(*map, std::string("execution/c/") + c.key, c.from, c.to);
    const std::string before = dump(*map);
    EXPECT_THAT([&] { (void)read_execution(*map, "c"); },
                ThrowsMessage<std::runtime_error>(HasSubstr(c.message)));
    EXPECT_THROW(begin_execution(*map, {.label = {.id = "new", .cluster = "c"}}),
                 std::runtime_error);
    EXPECT_EQ(dump(*map), before);
  }
}

TEST(Journal, HasOneExecutionAtATime) {
  const auto map = from_fixture();
  const ExecutionPlan next{.label = {.id = "new", .cluster = "c"}};
  EXPECT_THAT([&] { begin_execution(*map, next); },
              ThrowsMessage<std::runtime_error>(HasSubstr("plan 9f2c is still being run")));
  begin_execution(*map, sample().plan);
  EXPECT_EQ(read_execution(*map, "c"), sample()) << "beginning again changes nothing";

  edit(*map, "execution/c/head", "\"stalled\"", "\"done\"");
  EXPECT_FALSE(ask_execution(*map, "c", {.cancel = true}));
  begin_execution(*map, next);
  EXPECT_EQ(map->scan("execution/c/run/").size(), 1);
  EXPECT_EQ(read_execution(*map, "c")->state.throttles, sample().state.throttles);
}

TEST(Journal, ASuccessorsWriteFencesItsPredecessor) {
  const auto map = from_fixture();
  ExecutionJournal predecessor(*map, "c");
  ExecutionJournal successor(*map, "c");
  const Execution execution = predecessor.load().value();
  successor.store(successor.load().value());
  EXPECT_THROW(predecessor.store(execution), RetriableError);
}

TEST(ExecutionFormat, KeepsTheDirectoriesToEmpty) {
  const std::string stored = format_fixture("execution-dirs-v1.json");
  const ExecutionPlan plan = executing::read_plan(stored);
  EXPECT_EQ(plan.remove_dirs, (DirSet{{BrokerId{2}, "/b"}}));
  EXPECT_EQ(plan.gone_dirs, (DirSet{{BrokerId{2}, "/b"}, {BrokerId{3}, "/c"}}));
  EXPECT_EQ(plan.known_marks,
            (std::vector<Mark>{{BrokerId{3}, MarkKind::kDirRemoved, 5, 99, "/c"}}));
  EXPECT_EQ(executing::write_plan(plan), stored);
}

TEST(ExecutionFormat, KeepsEachBrokersRate) {
  const std::string stored = format_fixture("execution-head-v2.json");
  const executing::Head head = executing::read_head(stored);
  EXPECT_TRUE(head.progress.auto_throttle);
  EXPECT_THAT(head.progress.rates, ::testing::ElementsAre(BrokerRate{
                                       {BrokerId{1}, CopyDirection::kSend}, 900, 50, true, "lag"}));
  EXPECT_EQ(executing::write_head(head.progress, head.state, 0, {}), stored);
}

TEST(Journal, KeepsAnAutomaticThrottleUntilAFixedOneIsAskedFor) {
  const auto map = make_memory_map();
  ExecutionPlan plan = sample().plan;
  plan.settings.auto_throttle = true;
  begin_execution(*map, plan);
  EXPECT_EQ(read_execution(*map, "c")->plan, plan);
  EXPECT_TRUE(read_progress(*map, "c")->auto_throttle);
  for (const bool automatic : {true, false}) {
    const ExecutionRequests asked{.throttle = 5000, .auto_throttle = automatic};
    EXPECT_TRUE(ask_execution(*map, "c", asked));
    EXPECT_TRUE(ask_execution(*map, "c", {}));
    EXPECT_EQ(ExecutionJournal(*map, "c").requests(plan.label.id), asked);
  }
}

TEST(ExecutionFormat, KeepsPins) {
  const std::string stored = format_fixture("execution-pins-v1.json");
  const ExecutionPlan plan = executing::read_plan(stored);
  EXPECT_THAT(plan.pins, ::testing::ElementsAre(Pin{.topic = "pay.*", .racks = {"a"}}));
  EXPECT_THAT(plan.ignored_pins,
              ::testing::ElementsAre(Pin{.topic = "t", .brokers = {BrokerId{1}}}));
  EXPECT_EQ(executing::write_plan(plan), stored);
}

}  // namespace
}  // namespace weir::balancer::simulation
