// A case for each rule, and more for those that need a live cluster. tests/cli/check has files.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <set>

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

// Broker 2's command was started a minute ago.
Roll& start_roll(HealthFacts& facts) {
  return facts.roll.emplace(
      Roll{.updated_at_ms = kNow,
           .settings = {.timeout = 15min},
           .nodes = {
               {.id = k2, .state = NodeState::kStarted, .runs = 1, .token_at_ms = kNow - 60'000}}});
}

// Broker 1 has 600 bytes free, and its other data has grown at this rate.
void grow(HealthFacts& facts, std::int64_t bytes_an_hour, std::int64_t hours) {
  const auto history = std::make_shared<DiskHistory>();
  for (std::int64_t left = 12 * hours; left >= 0; --left) {
    Snapshot round = facts.snapshot;
    round.taken_at_ms = kNow - left * 300'000;
    round.brokers[0].free_bytes = 600 + left * bytes_an_hour / 12;
    history->add(round);
  }
  facts.disk_history = history;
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

TEST(Health, EachRuleHasFactsThatFireIt) {
  const auto topic = [](F f) -> Topic& { return f.snapshot.topics[0]; };
  const auto place = [](F f, const BrokerList& list) { only(f).isr = only(f).replicas = list; };
  const auto add_partition = [&](F f, const BrokerList& list) -> Partition& {
    return topic(f).partitions.emplace_back(
        Partition{.index = 1, .leader = list[0], .replicas = list, .isr = list});
  };
  const auto both = [](auto first, auto second) {
    return [=](F f) {
      first(f);
      second(f);
    };
  };
  const auto two_replicas = [&](F f) { place(f, {k1, k2}); };
  const auto leader_alone = [](F f) { only(f).isr = BrokerList{k1}; };
  const auto small = [](F f) { only(f).size_bytes = 1; };
  const std::map<std::string_view, std::function<void(F)>> cases{
      {"broker-down", [](F f) { stop(f, k2); }},
      {"disk-failed", [](F f) { f.snapshot.brokers[3].log_dirs[0].failed = true; }},
      {"no-leader", [](F f) { only(f).leader.reset(); }},
      {"follower-behind", leader_alone},
      {"leader-not-copied", both(leader_alone, [&](F f) { add_partition(f, {k4, k2, k3}); })},
      {"no-controller", [](F f) { f.quorum = {.has_controller = false}; }},
      {"quorum-degraded", [](F f) { f.quorum.value().voters_behind[k3] = 1h; }},
      {"quorum-small", [](F f) { f.quorum.value().voters_behind.erase(k3); }},
      {"disk-full", [](F f) { f.snapshot.brokers[0].free_bytes = 50; }},
      {"disk-filling", [](F f) { grow(f, 240, 1); }},
      {"settings-differ", [](F f) { f.broker_settings[k2]["min.insync.replicas"] = {"1"}; }},
      {"few-brokers", both(two_replicas,
                           [&](F f) {
                             f.snapshot.brokers.resize(2);
                             topic(f).min_isr = 1;
                           })},
      {"few-replicas", two_replicas},
      {"internal-topics", both(two_replicas, [&](F f) { topic(f).name = "__consumer_offsets"; })},
      {"min-isr-too-high", [&](F f) { topic(f).min_isr = 4; }},
      {"no-spare-replica", [&](F f) { topic(f).min_isr = 3; }},
      {"min-isr-one", [&](F f) { topic(f).min_isr = 1; }},
      {"unclean-election", [&](F f) { topic(f).unclean_election = true; }},
      {"rack-spread", [](F f) { f.snapshot.brokers[1].rack = "1"; }},
      {"racks-missing", [](F f) { f.snapshot.brokers[1].rack = ""; }},
      {"not-preferred", [](F f) { only(f).leader = k2; }},
      {"large-partitions", [](F f) { only(f).size_bytes = 2'000'000'000'000; }},
      {"skewed-topics",
       both(small, [&](F f) { add_partition(f, {k1, k2, k3}).size_bytes = 2'000'000'000; })},
      {"large-records", [](F f) { f.record_counts["t"] = {100, 70'000'000}; }},
      {"throttles-left", [](F f) { throttle(f); }},
      {"throttled-topics", [](F f) { throttle(f, "t", "*"); }},
      {"run-stalled", [](F f) { start_run(f, RunState::kStalled); }},
      {"run-interrupted", [](F f) { f.run = RunFacts{{.state = RunState::kRunning}, true}; }},
      {"roll-running", [](F f) { start_roll(f); }},
      {"roll-stopped", [](F f) { start_roll(f).state = RollState::kStopped; }},
      {"move-stuck", both(start_move, [](F f) { f.copies.stuck_for[k4] = 2min; })},
      {"group-retention", [](F f) { commit(f, 50, true); }},
      {"groups-abandoned", [](F f) { commit(f, 110, false, "console-consumer-7"); }},
      {"slow-broker", [](F f) { f.found_elsewhere = {{"slow-broker", "2"}}; }},
      {"unknown", [](F f) { f.quorum.reset(); }}};
  for (const std::string_view rule : kHealthRules) {
    ASSERT_TRUE(cases.contains(rule)) << "Add a case for " << rule;
    HealthFacts facts = sound();
    cases.at(rule)(facts);
    std::set<std::string> fired;
    for (const HealthFinding& finding : check_health(facts, {"unknown:disk-growth"}).findings) {
      fired.insert(finding.rule);
    }
    EXPECT_THAT(fired, testing::ElementsAre(rule));
  }
}

TEST(Health, PagesOnlyForHarmThatIsCertain) {
  const auto above_factor = [](bool capped) {
    return [=](F f) {
      f.snapshot.topics[0].min_isr = 4;
      f.caps_min_isr = capped;
    };
  };
  expect({{"Kafka refuses the writes", above_factor(false), "page min-isr-too-high"},
          {"it takes them", above_factor(true), "warn min-isr-too-high"},
          {"full in under 3 hours", [](F f) { grow(f, 240, 1); }, "page disk-filling:1"},
          {"in 10, by one hour", [](F f) { grow(f, 60, 1); }, "warn disk-filling:1"},
          {"in 10, by six hours", [](F f) { grow(f, 60, 6); }, "page disk-filling:1"}});
}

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
       {"it has nothing left to copy",
        [](F f) {
          start_move(f);
          only(f).isr = BrokerList{k1, k3, k4};
        },
        ""},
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
    return start_roll(facts);
  };
  expect({{"its broker", [&](F f) { restart(f, k2); }, "note broker-down:2, note roll-running"},
          {"another", [&](F f) { restart(f, k3); }, "page broker-down:3, note roll-running"},
          {"writes fail",
           [&](F f) {
             restart(f, k2);
             stop(f, k3);
           },
           "page broker-down:2, page broker-down:3, note roll-running"},
          {"it is shutting down",
           [](F f) {
             start_roll(f);
             f.silent[k2] = "timeout";
           },
           "unknown unknown:broker-2, note roll-running"},
          {"another topic is under its minimum by its settings",
           [&](F f) {
             f.caps_min_isr = true;
             f.snapshot.topics.push_back(
                 {"u", 2, false, {{.leader = k4, .replicas = {k4}, .isr = BrokerList{k4}}}});
             restart(f, k2);
           },
           "warn min-isr-too-high, note broker-down:2, note roll-running"},
          {"it is away for too long", [&](F f) { restart(f, k2).nodes[0].token_at_ms -= 900'000; },
           "page broker-down:2, note roll-running"},
          {"its command failed", [&](F f) { restart(f, k2).nodes[0].state = NodeState::kFailed; },
           "page broker-down:2, note roll-running"},
          {"its lease is not renewed",
           [&](F f) {
             restart(f, k2);
             f.roll_runner = RollRunner::kLost;
           },
           "page broker-down:2, warn roll-stopped"},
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
    const CopyFacts seen = watch.observe(facts.snapshot, {}, seconds * 1000);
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

TEST(CopyWatch, FindsACopyThatGrowsAndDoesNotGain) {
  HealthFacts facts = sound();
  start_move(facts);
  CopyWatch watch(60s);
  const auto look = [&](std::int64_t seconds, std::int64_t copied, std::int64_t written) {
    only(facts).replica_size_bytes = {written, written, copied, written};
    const LogEnds ends{{k1, {{{"t", 0}, written}}}, {k4, {{{"t", 0}, copied}}}};
    facts.copies = watch.observe(facts.snapshot, ends, seconds * 1000);
    return found_in(facts);
  };
  EXPECT_EQ(look(0, 0, 100), "unknown unknown:moves");
  EXPECT_EQ(look(30, 10, 200), "unknown unknown:moves");
  EXPECT_EQ(look(60, 20, 300), "warn move-stuck:4");
  EXPECT_THAT(check_health(facts).findings.at(0).cause, HasSubstr("no faster than producers"));
  EXPECT_EQ(look(90, 30, 400), "warn move-stuck:4");
  EXPECT_EQ(look(120, 40, 500), "warn move-stuck:4");
  EXPECT_EQ(look(150, 200, 600), "");  // It is still further behind than at first.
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
          {"and is rebalancing",
           [](F f) {
             commit(f, 50, true);
             recall_subscriptions(f.consumers.value(), {.groups = {{"g", {true, {"other"}}}}});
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
