#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "config/files.h"
#include "connectors/balancer/formats/plan_json.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/formats/snapshot_json.h"
#include "connectors/balancer/model/topic_filter.h"
#include "connectors/balancer/reports/plan_report.h"
#include "tests/support/input_error.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string fixture(const std::string& name) { return read_file(WEIR_FIXTURES "/formats/" + name); }
Snapshot snapshot_of(const std::string& text) { return parse_snapshot(text, "s.json"); }
Plan fixture_plan() { return parse_plan(fixture("plan-v1.json"), "p.json").plan; }

std::string with_partition(std::string_view fields) {
  return fmt::format(R"({{"topics":[{{"name":"t","partitions":[{{{}}}]}}]}})", fields);
}

TEST(SnapshotJson, ReadsAndWritesVersionOne) {
  const Snapshot snapshot = snapshot_of(fixture("snapshot-v1.json"));
  const Partition want{.leader = BrokerId{2},
                       .replicas = {BrokerId{1}, BrokerId{2}, BrokerId{70}},
                       .isr = BrokerList{BrokerId{1}, BrokerId{2}},
                       .adding = {BrokerId{1}},
                       .removing = {BrokerId{70}},
                       .size_bytes = 700,
                       .rates = {2.5, 5},
                       .replica_size_bytes = {650, 700, std::nullopt},
                       .log_dirs = {"/d1", "", ""}};
  EXPECT_EQ(*snapshot.find_partition("orders", 0), want);
  EXPECT_EQ(snapshot.find_partition("audit", 0)->size_bytes, std::nullopt);
  EXPECT_EQ(snapshot.find_partition("audit", 1), nullptr);
  EXPECT_EQ(snapshot.find_broker(BrokerId{1})->free_bytes, 900);
  EXPECT_EQ(to_json(snapshot), fixture("snapshot-v1.json"));
}

TEST(SnapshotJson, ReadsAndWritesCpuFigures) {
  const Snapshot snapshot = snapshot_of(fixture("snapshot-with-cpu-v1.json"));
  EXPECT_EQ(snapshot.cpu.value().costs, (CpuTerms{3e-8, 8e-9, 5e-9, 1e-4, 0}));
  EXPECT_EQ(snapshot.brokers.at(0).cpu, (BrokerCpu{8, 1.5, -0.25}));
  EXPECT_EQ(snapshot.topics.at(0).requests_per_sec, 1200);
  EXPECT_EQ(to_json(snapshot), fixture("snapshot-with-cpu-v1.json"));
}

TEST(SnapshotJson, ReadsOtherSpellingsAlike) {
  const Snapshot want =
      snapshot_of(with_partition(R"("partition":1,"replicas":[2],"sizeBytes":1500)"));
  for (const char* fields : {
           R"("sizeBytes" : 1500 , "replicas" : [ 2 ] , "partition" : 1)",
           R"("partition":"1","replicas":["2"],"sizeBytes":" 1500")",
           R"("partition":1.0,"replicas":[2e0],"sizeBytes":1.4999e3)",
           R"("p\u0061rtition":1,"replicas":[2],"sizeBytes":"1.5E+3")",
           R"("partition":1,"replicas":[2],"sizeBytes":1500,"isr":null,"leader":-1)",
           R"("x":{"replicas":[9,{"y":"}"}]},"partition":1,"replicas":[2],"sizeBytes":1500)",
       }) {
    EXPECT_EQ(snapshot_of(with_partition(fields)), want) << fields;
  }
}

TEST(SnapshotJson, RefusesBadInputAndSaysWhere) {
  const std::string good = R"("partition":0,"replicas":[1])";
  const std::pair<std::string, const char*> cases[] = {
      {"", "s.json: it is empty"},
      {"[]", "expected a JSON object"},
      {"{}", "this is no snapshot"},
      {R"({"brokers":[{"id":1})", "s.json, line 1"},
      {R"({"brokers":[)", "Check that the file is complete"},
      {R"({"brokers":[]} {"brokers":[]})", "more follows the end"},
      {R"({"brokers":[{"id":1},]})", "brokers[1]: expected an object"},
      {R"({"version":2,"brokers":[]})", "version 2 is newer"},
      {"{\"brokers\":[\n {\"id\":-1}]}", "line 2, column 8, at brokers[0].id: expected a whole"},
      {R"({"brokers":[{"id":1.5}]})", "found 1.5"},
      {R"({"brokers":[{"id":2147483648}]})", "found 2147483648"},
      {R"({"brokers":[{"id":null}]})", R"("id" is missing)"},
      {R"({"brokers":[{"id":1,"id":2}]})", R"("id" is given twice)"},
      {R"({"brokers":[{"id":1},{"id":1}]})", "s.json: broker 1 is listed twice"},
      {R"({"brokers":[{"id":1,"alive":"maybe"}]})", "expected true or false"},
      {R"({"brokers":[{"id":1,"capacityBytes":1,"freeBytes":2}]})", "is more than"},
      {R"({"topics":[{"name":"t"},{"name":"t"}]})", "topic t is listed twice"},
      {R"({"topics":[{"name":""}]})", "expected a name"},
      {R"({"topics":[{"name":"a\nb"}]})", "without control characters"},
      {R"({"topics":[{"name":"t"},{"name":" t "}]})", "topic t is listed twice"},
      {with_partition(good + "},{" + good), "partition t-0 is listed twice"},
      {with_partition(R"("partition":0,"replicas":[])"), "t-0 has no replicas"},
      {with_partition(R"("partition":0,"replicas":[1,1])"), "lists broker 1 twice"},
      {with_partition(R"("partition":0,"replicas":"1,2")"), "expected a list"},
      {with_partition(good + R"(,"sizeBytes":-1)"), "topics[0].partitions[0].sizeBytes: expected"},
      {with_partition(good + R"(,"sizeBytes":1e30)"), "found 1e30"},
      {with_partition(good + R"(,"sizeBytes":"7GB")"), R"(found "7GB")"},
      {with_partition(good + R"(,"sizeBytes":nul)"), "found nul"},
      {with_partition(good + R"(,"bytesInPerSec":NaN)"), "found NaN"},
      {with_partition(good + R"(,"replicaSizeBytes":[1,2])"), "but 2 replica sizes"},
  };
  for (const auto& row : cases) {
    EXPECT_THAT(error_of([&] { return snapshot_of(row.first); }), HasSubstr(row.second));
  }
}

Snapshot large_snapshot() {
  Snapshot snapshot;
  for (int number = 0; number < 400; ++number) {
    Topic& topic = snapshot.topics.emplace_back(Topic{.name = fmt::format("t{}\"}},{{\\", number)});
    for (int index = 0; index < 50; ++index) {
      topic.partitions.push_back(
          {.index = index, .replicas = {BrokerId{number}}, .size_bytes = index});
    }
  }
  normalize(snapshot);
  return snapshot;
}

TEST(SnapshotJson, ReadsALargeFileAsASmallOne) {
  const Snapshot want = large_snapshot();
  const std::string text = to_json(want);
  EXPECT_TRUE(snapshot_of(text) == want);

  // Lists that look like the topics, before and after them, must not be taken for them.
  std::string decoy = text.substr(text.find("\"topics\""));
  decoy = "\"older\"" + decoy.substr(8, decoy.size() - 10);
  EXPECT_TRUE(snapshot_of("{" + decoy + "," + text.substr(1)) == want);
  EXPECT_TRUE(snapshot_of(text.substr(0, text.size() - 2) + "," + decoy + "}") == want);

  for (const std::size_t near : {text.size() / 2, text.size() - 100}) {
    std::string bad = text;
    const std::size_t at = bad.find("\"sizeBytes\":", near) + 12;
    const auto line = std::ranges::count(bad.substr(0, at), '\n');
    bad.insert(at, "-1");
    EXPECT_THAT(error_of([&] { return snapshot_of(bad); }),
                HasSubstr(fmt::format("line {},", line + 1)));
  }
}

TEST(Normalize, SortsAndFillsInWhatFollows) {
  const Snapshot snapshot = snapshot_of(R"({"brokers":[
      {"id":9,"logDirs":[{"path":"/b","capacityBytes":5,"freeBytes":2},{"path":"/a","capacityBytes":7}]}],
    "topics":[{"name":"z"},{"name":"a","partitions":[{"partition":4,"replicas":[9]},
      {"partition":1,"replicas":[9,3],"replicaSizeBytes":[5,8]}]}]})");
  const Broker nine{.id = BrokerId{9}, .capacity_bytes = 12, .log_dirs = {{"/a", 7}, {"/b", 5, 2}}};
  EXPECT_THAT(snapshot.brokers, ElementsAre(Broker{.id = BrokerId{3}, .alive = false}, nine));
  EXPECT_EQ(snapshot.topics[0].partitions[0].size_bytes, 8);
  EXPECT_EQ(snapshot.find_partition("a", 4), &snapshot.topics[0].partitions[1]);
}

TEST(AssumeCapacity, CountsOnlyLogsAndLeavesUnknownAlone) {
  Snapshot snapshot = snapshot_of(fixture("snapshot-v1.json"));
  assume_capacity(snapshot, 690);
  EXPECT_EQ(snapshot.brokers[0].free_bytes, 690 - 650 - 30);
  EXPECT_EQ(snapshot.brokers[0].log_dirs[0], (LogDir{"/d1", 690, 10}));
  EXPECT_EQ(snapshot.brokers[1].free_bytes, std::nullopt) << "its logs do not fit";
  EXPECT_EQ(snapshot_of(to_json(snapshot)), snapshot);

  Snapshot unsized = snapshot_of(with_partition(R"("partition":0,"replicas":[1])"));
  assume_capacity(unsized, 690);
  EXPECT_EQ(unsized.brokers[0].free_bytes, std::nullopt);
}

TEST(SelectTopics, TakesANameLiterallyAndAPatternWhole) {
  const Snapshot snapshot{.topics = {{"a.b"}, {"a.bc"}, {"axb"}}};
  EXPECT_THAT(select_topics(snapshot, {"a.b"}, {}), ElementsAre(true, false, false));
  EXPECT_THAT(select_topics(snapshot, {"a.[b]"}, {}), ElementsAre(true, false, true));
  EXPECT_THAT(select_topics(snapshot, {}, {".*c"}), ElementsAre(true, false, true));
}

TEST(PlanJson, ReadsAndWritesVersionOne) {
  const Plan plan = fixture_plan();
  EXPECT_THAT(plan.entries.at(0).log_dirs, ElementsAre("/d2", "any", "any"));
  EXPECT_THAT(*plan.options.goals, ElementsAre(Goal::kDisk, goal_of(kNetworkIn)));
  EXPECT_EQ(plan.options.tolerance, 0.07);
  EXPECT_FALSE(plan.options.rack_repair);
  EXPECT_EQ(to_json(plan), fixture("plan-v1.json"));
}

TEST(PlanJson, ReadsAndWritesAPublishedPlanOfVersionOne) {
  const std::string stored = fixture("published-plan-v1.json");
  const PlanFile file = parse_plan(stored, "p.json");
  const Publication want{.datastream = "balance",
                         .sequence = 12,
                         .created_at_ms = 1767225600000,
                         .expires_at_ms = 1767229200000,
                         .healed = {BrokerId{7}},
                         .removed_by_mark = {BrokerId{8}},
                         .demoted_by_mark = {BrokerId{1}}};
  EXPECT_EQ(file.publication, want);
  EXPECT_EQ(to_json(file.plan, want) + "\n", stored);
}

TEST(PlanJson, CutsIntoPartsThatAddUp) {
  Plan plan = fixture_plan();
  plan.entries.resize(200, plan.entries[0]);
  for (int i = 0; i < 200; ++i) plan.entries[i].partition = i;
  const Publication publication{"prod", 12, 1767225600000};
  for (const std::size_t limit : {800, 1400, 2000, 5000, 900'000}) {
    const std::vector<std::string> parts = to_json_parts(plan, publication, limit);
    std::vector<PlanEntry> entries;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const PlanFile file = parse_plan(parts[i], "part");
      EXPECT_LE(parts[i].size(), limit);
      EXPECT_THAT(parts[i], Not(HasSubstr("\n")));
      EXPECT_EQ(std::pair(file.part, file.parts), std::pair(int(i + 1), int(parts.size())));
      EXPECT_EQ(file.publication, publication);
      EXPECT_EQ(file.plan.options, plan.options);
      EXPECT_EQ(file.plan.brokers.empty(), i > 0 || limit < 2000);
      EXPECT_FALSE(file.plan.entries.empty());
      entries.insert(entries.end(), file.plan.entries.begin(), file.plan.entries.end());
    }
    EXPECT_EQ(entries, plan.entries);
  }
  EXPECT_THROW((void)to_json_parts(plan, publication, 100), std::runtime_error);
}

TEST(PlanJson, RefusesBadInput) {
  const std::pair<std::string, const char*> cases[] = {
      {R"({"version":1,"topics":[{"topic":"t"}]})", "this is no reassignment file"},
      {R"({"version":2,"partitions":[]})", "version 2 is newer"},
      {R"({"partitions":[],"plan":{"formatVersion":2}})", "plan.formatVersion: version 2 is newer"},
      {R"({"partitions":[],"plan":{"part":3,"parts":2}})", "must be from 1"},
      {R"({"partitions":[],"plan":{"options":{"maxDisk":85}}})", "expected a fraction"},
      {R"({"partitions":[{"topic":"t","replicas":[1]}]})",
       R"(partitions[0]: "partition" is missing)"},
      {R"({"partitions":[{"topic":"t","partition":0,"replicas":[1,2],"log_dirs":["any"]}]})",
       "one item for each"},
  };
  for (const auto& row : cases) {
    EXPECT_THAT(error_of([&] { return parse_plan(row.first, "p.json"); }), HasSubstr(row.second));
  }
}

TEST(PlanKeys, DefaultsAndGoalsAreThoseOfTheModel) {
  EXPECT_EQ(read_plan_options(Settings()), PlanOptions{});
  for (const std::string_view name : kGoalNames) {
    const Settings settings({{"balancer.goals", std::string(name)}}, "balancer.");
    EXPECT_EQ(name_of(read_plan_options(settings).goals->at(0)), name);
  }
}

TEST(PlanReport, SaysWhatWhyAndHowLong) {
  const std::string report = plan_report(fixture_plan(), false);
  for (const char* part :
       {"Plan 9f2c41d07ab35e88 for cluster prod", "1.09 times the proven minimum",
        "23m 54s at 50 MiB/s a broker, as broker 1 sends 70", "████████████····", "12 → 11",
        "down, removed", "1,2,3 → 4,2,3", "Hint: Add partitions.",
        "The size of audit-0 is unknown."}) {
    EXPECT_THAT(report, HasSubstr(part));
  }
  EXPECT_THAT(plan_report(fixture_plan(), true), HasSubstr("\x1b[1m"));
}

TEST(PlanReport, StaysShortAndPlainForAThousandBrokers) {
  Plan plan = fixture_plan();
  plan.cluster = "\x1b[2J";
  plan.entries.resize(5000, plan.entries[0]);
  plan.brokers.resize(1000, plan.brokers[0]);
  plan.brokers[500].id = BrokerId{4242};
  plan.brokers[500].before.disk_bytes = plan.brokers[500].capacity_bytes;
  const std::string report = plan_report(plan, false);
  EXPECT_LT(std::ranges::count(report, '\n'), 60);
  EXPECT_THAT(report, HasSubstr("4242"));
  EXPECT_THAT(report, HasSubstr("983 more"));
  EXPECT_THAT(report, Not(HasSubstr("\x1b")));
}

}  // namespace
}  // namespace weir::balancer
