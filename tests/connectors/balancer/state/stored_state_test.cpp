#include <gmock/gmock.h>

#include "config/files.h"
#include "config/text.h"
#include "connectors/balancer/state/marks.h"
#include "connectors/balancer/state/pins.h"
#include "connectors/balancer/state/plan_log.h"
#include "tests/support/fixture.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr BrokerId kOne{1};
constexpr BrokerId kTwo{2};

void store(PersistedMap& map, std::string_view key, const std::string& value) {
  update(map, key, [&](const auto&) { return value; });
}

TEST(Marks, LastUntilTheyExpireOrAreRestored) {
  const auto map = make_memory_map();
  mark_brokers(*map, "c", {kOne, kTwo}, MarkKind::kRemoved, 1s, 5000);
  mark_brokers(*map, "c", {kOne}, MarkKind::kDemoted, std::nullopt, 5001);
  const Mark demoted{kOne, MarkKind::kDemoted, 5001, std::nullopt};
  const Mark removed{kTwo, MarkKind::kRemoved, 5000, 6000};
  EXPECT_THAT(read_marks(*map, "c", 5999), ElementsAre(demoted, testing::_, removed));
  EXPECT_THAT(read_marks(*map, "c", 6000), ElementsAre(demoted));
  EXPECT_THAT(read_marks(*map, "another", 5999), IsEmpty());

  EXPECT_EQ(restore_brokers(*map, "c", {kOne}, 5500).size(), 2U);
  EXPECT_THAT(read_marks(*map, "c", 5500), ElementsAre(removed));
  mark_brokers(*map, "c", {kTwo}, MarkKind::kRemoved, 2s, 5500);
  EXPECT_THAT(read_marks(*map, "c", 7000), ElementsAre(Mark{kTwo, MarkKind::kRemoved, 5500, 7500}));
  EXPECT_THAT(restore_brokers(*map, "c", {kOne}, 7500), IsEmpty());
  EXPECT_THAT(map->scan(""), IsEmpty());
}

TEST(Marks, ReadAndWriteVersionOne) {
  const auto map = make_memory_map();
  mark_brokers(*map, "c", {kTwo}, MarkKind::kRemoved, std::chrono::days{14}, 1767225600000);
  mark_brokers(*map, "c", {kOne}, MarkKind::kDemoted, std::nullopt, 1767225660000);
  EXPECT_EQ(map->get("marks/c")->value, format_fixture("marks-v1.json"));
  store(*map, "marks/d", format_fixture("marks-v1.json"));
  EXPECT_THAT(read_marks(*map, "d", 1767225660000),
              ElementsAre(Mark{kOne, MarkKind::kDemoted, 1767225660000, std::nullopt},
                          Mark{kTwo, MarkKind::kRemoved, 1767225600000, 1768435200000}));
}

TEST(Pins, ReadAndWriteVersionOne) {
  const auto map = make_memory_map();
  const Pin pay{.topic = "pay.*", .brokers = {kOne, kTwo}, .dedicated = true};
  const Pin clicks{.topic = "clicks", .racks = {"/dc1", "/dc2/a"}, .leader_racks = {"/dc1"}};
  EXPECT_EQ(set_pins(*map, "c", {{.topic = "pay.*", .racks = {"a"}}, clicks}, nullptr), "");
  EXPECT_EQ(set_pins(*map, "c", {pay}, nullptr), "");
  EXPECT_EQ(map->get("pins/c")->value, format_fixture("pins-v1.json"));
  store(*map, "pins/d", format_fixture("pins-v1.json"));
  EXPECT_THAT(read_pins(*map, "d"), ElementsAre(clicks, pay));
  EXPECT_THAT(drop_pins(*map, "d", {"clicks", "pay*"}), HasSubstr("Did you mean pay.*"));
  EXPECT_EQ(drop_pins(*map, "d", {"clicks"}), "");
  EXPECT_THAT(read_pins(*map, "d"), ElementsAre(pay));

  const std::string newer = R"({"version":2,"pins":[]})";
  store(*map, "pins/c", newer);
  EXPECT_THAT([&] { (void)set_pins(*map, "c", {pay}, nullptr); },
              ThrowsMessage<std::runtime_error>(HasSubstr("Upgrade weir")));
  EXPECT_EQ(map->get("pins/c")->value, newer);
}

TEST(Pins, ThoseToBrokersAreCheckedWhereNoRackIsKnown) {
  const auto map = make_memory_map();
  const Snapshot cluster{.brokers = {{.id = kOne}, {.id = kTwo}},
                         .topics = {{.name = "pay", .partitions = {{.replicas = {kOne, kTwo}}}}}};
  EXPECT_EQ(set_pins(*map, "c", {{.topic = "p.*", .racks = {"a"}}}, &cluster), "");
  EXPECT_THAT(set_pins(*map, "c", {{.topic = "pay", .brokers = {kOne}}}, &cluster),
              HasSubstr("would be allowed 1 broker"));
}

TEST(Marks, HaveVersionTwoOnlyWhileADirectoryIsMarked) {
  const auto map = make_memory_map();
  store(*map, "marks/c", format_fixture("marks-v1.json"));
  const DirSet dirs{{kOne, "/data/b"}, {kOne, "/data/c"}};
  mark_removed(*map, "c", {}, dirs, std::nullopt, 1767225720000);
  EXPECT_EQ(map->get("marks/c")->value, format_fixture("marks-v2.json"));

  PlanOptions options;
  honour_marks(read_marks(*map, "c", 1767225720000), {.brokers = {{.id = kOne}}}, options);
  EXPECT_EQ(options.remove_dirs, dirs);
  EXPECT_THAT(options.remove_brokers, IsEmpty());

  EXPECT_EQ(restore_brokers(*map, "c", {}, 1767225720000, dirs).size(), 2U);
  EXPECT_EQ(map->get("marks/c")->value, format_fixture("marks-v1.json"));
}

TEST(Marks, AValueThatCannotBeReadIsReportedAndLeftAlone) {
  const std::pair<std::string, const char*> cases[] = {
      {R"({"version":3,"brokers":{}})", "newer weir"},
      {R"({"version":1,"marks":[{"id":1,"mark":"fenced","sinceMs":1,"untilMs":null}]})", "fenced"},
      {R"({"version":1,"marks":[{"id":1}]})", "damaged"},
      {"marks", "damaged"}};
  for (const auto& [value, cause] : cases) {
    const auto map = make_memory_map();
    store(*map, "marks/c", value);
    const auto refused = ThrowsMessage<std::runtime_error>(HasSubstr(cause));
    EXPECT_THAT([&] { (void)read_marks(*map, "c", 0); }, refused);
    EXPECT_THAT([&] { mark_brokers(*map, "c", {kOne}, MarkKind::kDemoted, 1s, 0); }, refused);
    EXPECT_THAT([&] { restore_brokers(*map, "c", {kOne}, 0); }, refused);
    EXPECT_EQ(map->get("marks/c")->value, value);
  }
}

Plan plan_of(int entries, const std::string& topic = "t") {
  Plan plan;
  for (int i = 0; i < entries; ++i) {
    plan.entries.push_back({.topic = topic, .partition = i, .replicas = {kTwo}, .from = {kOne}});
  }
  plan.id = plan_id(plan.entries);
  return plan;
}

Plan three_parts() { return plan_of(7000, std::string(220, 't')); }

// A plan topic whose writer can die after some more records.
struct FakeTopic final : PlanSink {
  PlanAssembler take_over(const std::string& cluster) override {
    PlanAssembler plans("s", cluster);
    for (const std::string& value : records) plans.add({.key = "s", .value = value});
    return plans;
  }

  void write(const std::vector<std::string>& parts) override {
    for (const std::string& part : parts) {
      if (dies_after-- == 0) throw RetriableError("killed");
      records.push_back(part);
    }
  }

  std::vector<std::string> records;
  int dies_after = -1;
};

struct Process {
  Process(const std::shared_ptr<PersistedMap>& map, FakeTopic& topic,
          std::int64_t expired_before = 0)
      : journal(map, "weir", "s", "plans"),
        log("s", journal, topic),
        found(log.recover("", expired_before)) {}
  PlanJournal journal;
  PlanLog log;
  PlanLog::Recovered found;
};

TEST(PlanLog, CompletesAPlanWhereverItWasCutOff) {
  const Plan large = three_parts();
  for (int sent = 0; sent < 3; ++sent) {
    const std::shared_ptr<PersistedMap> map = make_memory_map();
    FakeTopic topic;
    (void)Process(map, topic).log.publish(plan_of(1), {.created_at_ms = 100});
    topic.dies_after = sent;
    EXPECT_THROW((void)Process(map, topic).log.publish(large, {.created_at_ms = 200}),
                 RetriableError);

    Process successor(map, topic);
    EXPECT_EQ(successor.found.last->publication, (Publication{"s", 2, 200}));
    EXPECT_TRUE(topic.take_over("").latest()->plan.entries == large.entries);
    EXPECT_EQ(std::ssize(topic.records), 1 + sent + 3);
    EXPECT_EQ(Process(map, topic).found.last->publication.sequence, 2);
    EXPECT_EQ(std::ssize(topic.records), 1 + sent + 3) << "a whole plan was sent again";
  }
}

TEST(PlanLog, TwoWritersCannotShareASequence) {
  const std::shared_ptr<PersistedMap> map = make_memory_map();
  FakeTopic topic;
  Process frozen(map, topic);
  (void)Process(map, topic).log.publish(plan_of(1), {.created_at_ms = 100});
  EXPECT_THROW((void)frozen.log.publish(plan_of(2), {.created_at_ms = 100}), RetriableError);
  EXPECT_EQ(topic.records.size(), 1U);
}

TEST(PlanLog, GoesOnFromTheTopicWhenTheStoreIsLost) {
  FakeTopic topic;
  (void)Process(make_memory_map(), topic).log.publish(plan_of(1), {.created_at_ms = 100});
  EXPECT_EQ(Process(make_memory_map(), topic).found.last->plan.entries, plan_of(1).entries);

  topic.dies_after = 1;
  EXPECT_ANY_THROW(
      (void)Process(make_memory_map(), topic).log.publish(three_parts(), {.created_at_ms = 200}));
  Process successor(make_memory_map(), topic);
  EXPECT_TRUE(successor.found.cut_off);
  EXPECT_EQ(successor.log.publish(plan_of(2), {.created_at_ms = 300})->publication.sequence, 3);
}

TEST(PlanLog, GoesOnFromTheStoreWhenRetentionHasEmptiedTheTopic) {
  const std::shared_ptr<PersistedMap> map = make_memory_map();
  FakeTopic topic;
  (void)Process(map, topic).log.publish(plan_of(1), {.created_at_ms = 100});
  const std::vector<std::string> sent = std::exchange(topic.records, {});
  EXPECT_NE(Process(map, topic, 100).found.last, nullptr);
  EXPECT_EQ(std::exchange(topic.records, {}), sent);

  Process later(map, topic, 101);
  EXPECT_THAT(topic.records, IsEmpty());
  EXPECT_EQ(later.log.publish(plan_of(2), {.created_at_ms = 200})->publication.sequence, 2);
}

TEST(PlanLog, IsOvertakenByAStrayPartButNotByAnotherClustersPlan) {
  const std::shared_ptr<PersistedMap> map = make_memory_map();
  FakeTopic topic;
  Process process(map, topic);
  const auto overtaken = [&] { return process.log.overtaken_by(topic.take_over("")); };
  (void)process.log.publish(plan_of(1), {.created_at_ms = 100});
  Plan foreign = plan_of(2);
  foreign.cluster = "another";
  topic.records.push_back(to_json(foreign, Publication{"s", 50, 100}));
  topic.records.push_back(to_json(plan_of(2), Publication{"s", std::int64_t{1} << 60, 100}));
  EXPECT_FALSE(overtaken());

  topic.records.push_back(to_json_parts(plan_of(40), {"s", 9, 100}, 1500).front());
  EXPECT_TRUE(overtaken());
  EXPECT_TRUE(process.log.recover("", 0).cut_off);
  EXPECT_FALSE(overtaken());
  EXPECT_EQ(process.log.publish(plan_of(1), {.created_at_ms = 200})->publication.sequence, 10);
  EXPECT_FALSE(overtaken());
  EXPECT_FALSE(topic.take_over("").incomplete());
}

TEST(PlanAssembler, PassesOverWhatIsNotTheNewestPlanOfItsDatastream) {
  PlanAssembler plans("s");
  const auto add = [&](std::string_view key, std::int64_t sequence, std::string_view epoch) {
    const std::string value = to_json(plan_of(1), Publication{std::string(key), sequence, 0});
    const Header header{kEpochHeader, epoch};
    plans.add({.key = key, .value = value, .headers = {&header, 1}});
    return plans.latest()->publication.sequence;
  };
  EXPECT_EQ(add("s", 5, "2"), 5);
  EXPECT_EQ(add("other", 9, "7"), 5);
  EXPECT_EQ(add("s", 4, "2"), 5);
  EXPECT_EQ(add("s", 6, "1"), 5) << "a replaced writer was believed";
  EXPECT_EQ(plans.highest_sequence(), 6);
  plans.add({.key = "s", .value = "no JSON"});
  plans.add({.key = "s"});
  EXPECT_EQ(add("s", 7, "3"), 7);
}

TEST(PlanJournal, ReadsVersionOneAndLeavesANewerOneAlone) {
  const std::shared_ptr<PersistedMap> map = make_memory_map();
  store(*map, "balancer/weir/s/plans/plan", format_fixture("balancer-plan-v1.json"));
  store(*map, "balancer/weir/s/plans/brokers", format_fixture("balancer-brokers-v1.json"));
  PlanJournal journal(map, "weir", "s", "plans");
  EXPECT_EQ(journal.read_plan().plan->publication, (Publication{"s", 7, 1767225600000}));
  const Liveness liveness{"c", {kOne}, 1767225600000, {{kTwo, 1767225600000}}, {{kTwo, "b"}}};
  EXPECT_EQ(journal.read_liveness(), liveness);
  journal.write_liveness(liveness);
  EXPECT_EQ(map->get("balancer/weir/s/plans/brokers")->value,
            format_fixture("balancer-brokers-v1.json"));

  const std::string newer = R"({"version":2})";
  for (const auto& [key, stored] : map->scan("")) store(*map, key, newer);
  const auto refused = ThrowsMessage<std::runtime_error>(HasSubstr("newer weir"));
  EXPECT_THAT([&] { (void)journal.read_plan(); }, refused);
  EXPECT_THAT([&] { journal.write_liveness(liveness); }, refused);
  EXPECT_THROW(journal.write_plan({"{}"}), RetriableError);
  for (const auto& [key, stored] : map->scan("")) EXPECT_EQ(stored.value, newer);
}

}  // namespace
}  // namespace weir::balancer
