// The rules whose facts only a live cluster has. tests/cli/check has those of files.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>

#include "connectors/balancer/health/check.h"
#include "connectors/balancer/health/copy_watch.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

constexpr std::int64_t kNow = 1'800'000'000'000;
constexpr BrokerId k1{1};
constexpr BrokerId k2{2};
constexpr BrokerId k3{3};
constexpr BrokerId k4{4};

HealthFacts sound() {
  HealthFacts facts{.snapshot = {.taken_at_ms = kNow}, .live = true};
  for (const BrokerId id : {k1, k2, k3, k4}) {
    facts.snapshot.brokers.push_back(
        {.id = id, .rack = fmt::to_string(id), .log_dirs = {{"/a", 1000, 600}}});
    facts.broker_settings[id] = {{"min.insync.replicas", {"2"}}, {"log.retention.hours", {"1"}}};
  }
  const BrokerList three{k1, k2, k3};
  facts.snapshot.topics = {{"t", 2, false, {{.leader = k1, .replicas = three, .isr = three}}}};
  normalize(facts.snapshot);
  facts.quorum = {.voters_behind = {{k3, 0ms}, {BrokerId{8}, 0ms}, {BrokerId{9}, 400ms}}};
  facts.consumers.emplace();
  return facts;
}

Partition& only(HealthFacts& facts) { return facts.snapshot.topics[0].partitions[0]; }

void start_move(HealthFacts& facts) {
  only(facts).replicas = {k1, k2, k4, k3};
  only(facts).adding = {k4};
  only(facts).removing = {k3};
}

void start_run(HealthFacts& facts, RunState state = RunState::kRunning) {
  start_move(facts);
  facts.run = {{.state = state, .updated_at_ms = kNow - 5'000}, false, {{"t", 0}}};
}

void throttle(HealthFacts& facts, const std::string& topic = "t", const std::string& list = "0:1") {
  facts.throttles.topics[topic] = {{std::string(kLeaderReplicas), list}};
  facts.throttles.brokers[k1] = {{std::string(kLeaderRate), "1000"}};
}

void stop(HealthFacts& facts, BrokerId id) {
  facts.snapshot.brokers.at(format_as(id) - 1).alive = false;
  erase_if(only(facts).isr.value(), [&](BrokerId each) { return each == id; });
}

void commit(HealthFacts& facts, std::int64_t offset, bool members, const std::string& group = "g") {
  facts.consumers.value().logs[{"t", 0}] = {.start = 100, .end = 200, .recent_from = 120};
  facts.consumers.value().groups[group] = {members, {}, {{{"t", 0}, offset}}};
}

// Each as "level id", with a "!" if it may hide a page.
std::string found_in(const HealthFacts& facts) {
  std::string text;
  for (const HealthFinding& finding : check_health(facts, {"unknown:disk-growth"}).findings) {
    EXPECT_EQ(std::ranges::count(kHealthRules, finding.rule), 1) << finding.rule;
    EXPECT_THAT(finding.fix, Not(testing::IsEmpty())) << finding.id();
    text += fmt::format("{}{} {}{}", text.empty() ? "" : ", ", name_of(finding.level), finding.id(),
                        finding.may_hide_page ? "!" : "");
  }
  return text;
}

struct Case {
  const char* why;
  std::function<void(HealthFacts&)> change;
  const char* want;
};

void expect(const std::vector<Case>& cases) {
  for (const Case& each : cases) {
    HealthFacts facts = sound();
    each.change(facts);
    EXPECT_EQ(found_in(facts), each.want) << each.why;
  }
}

using F = HealthFacts&;

TEST(Health, JudgesTheQuorum) {
  const auto voters = [](F f) -> auto& { return f.quorum.value().voters_behind; };
  expect({{"sound", [](F) {}, ""},
          {"one of three is behind", [&](F f) { voters(f)[BrokerId{9}] = 11s; },
           "page quorum-degraded"},
          {"one has never caught up", [&](F f) { voters(f)[BrokerId{9}].reset(); },
           "page quorum-degraded"},
          {"one of five is behind",
           [&](F f) { voters(f).insert({{BrokerId{6}, 0s}, {BrokerId{7}, 1h}}); },
           "warn quorum-degraded"},
          {"the voter is a broker that is down",
           [&](F f) {
             voters(f)[k3] = 1h;
             stop(f, k3);
           },
           "page broker-down:3"},
          {"a single voter", [&](F f) { voters(f) = {{k3, 0s}}; }, "note quorum-small"},
          {"no answer", [](F f) { f.quorum = {.has_controller = false}; }, "page no-controller"}});
}

TEST(Health, OnlyAFailureToTellMayHideAPage) {
  const auto lack = [](FactKind kind, bool failed) {
    return [=](F f) { f.gaps[kind] = {"why", failed}; };
  };
  expect({{"ZooKeeper", lack(FactKind::kQuorum, false), "unknown unknown:quorum"},
          {"an ACL for the quorum", lack(FactKind::kQuorum, true), "unknown unknown:quorum!"},
          {"an ACL for a group", lack(FactKind::kGroups, true), "unknown unknown:groups!"},
          {"the state topic", lack(FactKind::kState, true), "unknown unknown:state"},
          {"moves", lack(FactKind::kMoves, true), "unknown unknown:moves"},
          {"settings", lack(FactKind::kBrokerSettings, true), "unknown unknown:broker-settings"},
          {"a silent broker",
           [](F f) {
             f.silent[k2] = "timeout";
             f.snapshot.brokers[1] = {k2, "2"};
           },
           "unknown unknown:broker-2!"}});
}

TEST(Health, ComparesSettingsAndRecordSizes) {
  expect({{"a minimum", [](F f) { f.broker_settings[k2]["min.insync.replicas"] = {"1"}; },
           "warn settings-differ:min.insync.replicas"},
          {"one retention, spelt in two ways",
           [](F f) { f.broker_settings[k2]["log.retention.ms"] = {"3600000"}; }, ""},
          {"another retention", [](F f) { f.broker_settings[k2]["log.retention.minutes"] = {"5"}; },
           "warn settings-differ:log.retention.ms"},
          {"a setting of an older version",
           [](F f) { f.broker_settings[k2]["inter.broker.protocol.version"] = {"3.9"}; }, ""},
          {"large records", [](F f) { f.record_counts["t"] = {100, 70'000'000}; },
           "note large-records"},
          {"small records", [](F f) { f.record_counts["t"] = {200, 70'000'000}; }, ""},
          {"records that were deleted", [](F f) { f.record_counts["t"] = {0, 70'000'000}; }, ""}});
}

TEST(Health, FindsThrottlesThatNothingNeeds) {
  expect({{"nothing moves", [](F f) { throttle(f); }, "warn throttles-left"},
          {"weir's run",
           [](F f) {
             throttle(f);
             start_run(f);
           },
           ""},
          {"between two of its moves",
           [](F f) {
             throttle(f);
             start_run(f);
             only(f) = sound().snapshot.topics[0].partitions[0];
           },
           ""},
          {"a topic outside its plan",
           [](F f) {
             throttle(f, "other");
             start_run(f);
           },
           "warn throttles-left"},
          {"another tool's move",
           [](F f) {
             throttle(f, "other");
             start_move(f);
           },
           "unknown unknown:moves"},
          {"a copy between directories",
           [](F f) {
             throttle(f);
             f.copies_between_dirs = true;
           },
           ""},
          {"for good", [](F f) { throttle(f, "t", "*"); }, "note throttled-topics"},
          {"a run may need them",
           [](F f) {
             throttle(f);
             f.gaps[FactKind::kState] = {"why"};
           },
           "unknown unknown:throttles, unknown unknown:state"}});
}

TEST(Health, LetsARunRestoreTheRatesThatItLeft) {
  HealthFacts facts = sound();
  throttle(facts);
  facts.run = RunFacts{{.state = RunState::kDone, .throttles_left = {k1}}};
  EXPECT_THAT(check_health(facts).findings.at(0).command, HasSubstr("weir apply --resume"));
}

TEST(Health, FindsMovesThatAreStuck) {
  expect(
      {{"it advances",
        [](F f) {
          start_move(f);
          f.copies.advancing = {k4};
        },
        ""},
       {"it does not",
        [](F f) {
          start_move(f);
          f.copies.stuck_for[k4] = 2min;
        },
        "warn move-stuck:4"},
       {"its target is down",
        [](F f) {
          start_move(f);
          stop(f, k4);
        },
        "page broker-down:4"},
       {"weir's has stalled", [](F f) { start_run(f, RunState::kStalled); }, "warn run-stalled"},
       {"for a broker that is down",
        [](F f) {
          start_run(f, RunState::kStalled);
          stop(f, k4);
        },
        "page broker-down:4"},
       {"it was paused",
        [](F f) {
          start_run(f);
          f.run.value().handed_over = true;
        },
        "warn run-interrupted"},
       {"its process died",
        [](F f) {
          start_run(f);
          f.run.value().progress.updated_at_ms -= 120'000;
        },
        "warn run-interrupted"},
       {"it ended long ago", [](F f) { f.run = RunFacts{{.state = RunState::kDone}, true}; }, ""}});
}

TEST(Health, ARunningRollExcusesOnlyTheBrokerThatItRestarts) {
  const auto restart = [](HealthFacts& facts, BrokerId id) -> Roll& {
    stop(facts, id);
    return facts.roll.emplace(Roll{.updated_at_ms = facts.snapshot.taken_at_ms.value(),
                                   .nodes = {{.id = k2, .state = NodeState::kStarted, .runs = 1}}});
  };
  expect({{"its broker", [&](F f) { restart(f, k2); }, "note broker-down:2, note roll-running"},
          {"another", [&](F f) { restart(f, k3); }, "page broker-down:3, note roll-running"},
          {"writes fail",
           [&](F f) {
             restart(f, k2);
             stop(f, k3);
           },
           "page broker-down:2, page broker-down:3, note roll-running"},
          {"it has stopped", [&](F f) { restart(f, k2).state = RollState::kStopped; },
           "page broker-down:2, warn roll-stopped"},
          {"its process died", [&](F f) { restart(f, k2).updated_at_ms -= 3'600'000; },
           "page broker-down:2, warn roll-stopped"},
          {"it is cancelled", [&](F f) { restart(f, k2).state = RollState::kCancelled; },
           "page broker-down:2"}});
}

TEST(CopyWatch, TellsOnlyWhatItHasSeen) {
  HealthFacts facts = sound();
  start_move(facts);
  CopyWatch watch(60s);
  const auto look = [&](std::int64_t seconds, std::int64_t bytes) -> std::string {
    only(facts).replica_size_bytes = {900, 900, bytes, 900};
    const CopyFacts seen = watch.observe(facts.snapshot, seconds * 1000);
    if (seen.stuck_for.contains(k4)) return format_duration(seen.stuck_for.at(k4));
    return seen.advancing.contains(k4) ? "advancing" : "unknown";
  };
  EXPECT_EQ(look(0, 5), "unknown");
  EXPECT_EQ(look(59, 5), "unknown");
  EXPECT_EQ(look(60, 5), format_duration(60s));
  EXPECT_EQ(look(70, 6), "advancing");
  EXPECT_EQ(look(129, 6), "advancing");
  EXPECT_EQ(look(140, 6), format_duration(70s));
  facts.snapshot.brokers[3].log_dirs.clear();  // It does not answer.
  EXPECT_EQ(look(150, 6), "unknown");
}

TEST(RetentionRisk, GoesByOffsetsAgeAndSize) {
  using enum RetentionRisk;
  const RetainedLog by_age{.start = 100, .end = 200, .recent_from = 120};
  const RetainedLog emptied{.start = 200, .end = 200};
  const RetainedLog by_size{.start = 100, .end = 200, .retention_bytes = 1000, .size_bytes = 1000};
  const RetainedLog far_from_its_size{.end = 200, .retention_bytes = 1000, .size_bytes = 100};
  const struct {
    const char* why;
    std::int64_t committed;
    const RetainedLog& log;
    RetentionRisk want;
  } cases[] = {{"caught up", 200, by_age, kNone},
               {"beyond the end of a topic that was made anew", INT64_MAX, by_age, kNone},
               {"recent lag", 120, by_age, kNone},
               {"only a transaction's marker is old", 119, by_age, kNone},
               {"old lag", 118, by_age, kNearDeletion},
               {"before the start", 98, by_age, kLost},
               {"an idle partition, all read", 200, emptied, kNone},
               {"an idle partition, with a marker unread", 199, emptied, kNone},
               {"an idle partition, with records unread", 150, emptied, kLost},
               {"most of the size is unread", 110, by_size, kNearDeletion},
               {"half of it is", 150, by_size, kNone},
               {"all is unread, and little", 0, far_from_its_size, kNone}};
  for (const auto& c : cases) EXPECT_EQ(retention_risk(c.committed, c.log), c.want) << c.why;
}

TEST(Health, PagesOnlyForARunningGroupThatLosesRecords) {
  expect({{"running, near", [](F f) { commit(f, 110, true); }, "warn group-retention:g"},
          {"running, losing", [](F f) { commit(f, 50, true); }, "page group-retention:g"},
          {"nothing is left to lose",
           [](F f) {
             commit(f, 50, true);
             f.consumers.value().logs[{"t", 0}].start = 200;
           },
           "warn group-retention:g"},
          {"it reads other topics now",
           [](F f) {
             commit(f, 50, true);
             f.consumers.value().groups["g"].subscribed = {"other"};
           },
           ""},
          {"stopped, near", [](F f) { commit(f, 110, false); }, "warn group-retention:g"},
          {"stopped, losing", [](F f) { commit(f, 50, false); }, "warn group-retention:g"},
          {"long gone",
           [](F f) {
             commit(f, 50, false);
             f.consumers.value().logs[{"t", 0}].start = 150;
           },
           "note groups-abandoned"},
          {"someone's look", [](F f) { commit(f, 110, false, "console-consumer-7"); },
           "note groups-abandoned"}});
}

TEST(FixCommands, QuoteWhatUsersHaveNamed) {
  const FixCommands commands{"k:9092", "my files/c.properties"};
  EXPECT_EQ(commands.alter("topics", {"-a", "$(b)"}, "--delete-config x"),
            "for name in -a '$(b)'; do kafka-configs --bootstrap-server k:9092 --command-config "
            "'my files/c.properties' --alter --entity-type topics --entity-name=\"$name\" "
            "--delete-config x; done");
  EXPECT_THAT(commands.kafka("leader-election", ""), HasSubstr("--admin.config 'my files"));
}

// Brokers die one by one, and Kafka drops each from the ISRs but for a partition's last.
TEST(Health, GivesEachDeadBrokerOneFindingWithItsPartitions) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    HealthFacts facts = sound();
    BrokerList order{k1, k2, k3, k4};
    std::vector<Partition>& partitions = facts.snapshot.topics[0].partitions;
    partitions.clear();
    for (std::int32_t index = 0; index < 30; ++index) {
      std::shuffle(order.begin(), order.end(), random);
      const BrokerList list(order.begin(), order.begin() + 3);
      partitions.push_back({.index = index, .leader = list[0], .replicas = list, .isr = list});
    }
    std::map<std::string, std::int64_t> want;
    for (const BrokerId dead : BrokerList(order.begin(), order.begin() + 1 + seed % 3)) {
      facts.snapshot.brokers.at(format_as(dead) - 1).alive = false;
      for (Partition& partition : partitions) {
        want[fmt::format("broker-down:{}", dead)] += std::ranges::count(partition.replicas, dead);
        BrokerList& isr = partition.isr.value();
        if (isr.size() > 1) erase_if(isr, [&](BrokerId id) { return id == dead; });
        partition.leader = isr[0];
        if (isr[0] == dead) partition.leader.reset();
      }
    }
    std::map<std::string, std::int64_t> got;
    for (const HealthFinding& finding : check_health(facts, {"unknown:disk-growth"}).findings) {
      got[finding.id()] += finding.partition_count;
    }
    EXPECT_EQ(got, want) << "seed " << seed;
  }
}

}  // namespace
}  // namespace weir::balancer
