#include "connectors/balancer/verify/verify.h"

#include <gmock/gmock.h>

#include "connectors/balancer/model/known_racks.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

BrokerList ids(std::initializer_list<int> numbers) {
  BrokerList list;
  for (const int number : numbers) list.push_back(BrokerId{number});
  return list;
}

// Brokers 1 to 6 in racks a, b, c, a, b, c, each with 500 of 1000 bytes used. Partitions t-0 and
// t-1 are on 1, 2, 3 and t-2 is on 4, 5, 6; each has 100 bytes.
struct World {
  World() {
    for (int id = 1; id <= 6; ++id) {
      snapshot.brokers.push_back({.id = BrokerId{id},
                                  .rack = std::string(1, "abc"[(id - 1) % 3]),
                                  .capacity_bytes = 1000,
                                  .free_bytes = 500});
    }
    snapshot.topics = {{.name = "t", .min_isr = 2}};
    for (int index = 0; index < 3; ++index) {
      snapshot.topics[0].partitions.push_back(
          {.index = index,
           .replicas = index < 2 ? ids({1, 2, 3}) : ids({4, 5, 6}),
           .size_bytes = 100});
    }
  }

  Broker& broker(int id) { return snapshot.brokers.at(id - 1); }
  Partition& partition(int index) { return snapshot.topics[0].partitions.at(index); }
  void remove(std::initializer_list<int> brokers) {
    for (const BrokerId id : ids(brokers)) options.remove_brokers.insert(id);
  }
  void racks(std::string_view letters) {
    for (int id = 1; id <= 6; ++id)
      broker(id).rack = letters[id - 1] == '-' ? "" : letters.substr(id - 1, 1);
  }

  // Broker 4 gets a full directory without logs, and a roomy one that holds t-2.
  void two_dirs() {
    broker(4).log_dirs = {{"/full", 500, 100}, {"/roomy", 500, 400}};
    partition(2).log_dirs = {"/roomy", "", ""};
  }

  PlanEntry& move(int index, std::initializer_list<int> replicas) {
    return entries.emplace_back(
        PlanEntry{.topic = "t", .partition = index, .replicas = ids(replicas)});
  }

  Verdict verify() {
    normalize(snapshot);
    return verify_plan(snapshot, entries, options);
  }

  Snapshot snapshot;
  PlanOptions options;
  std::vector<PlanEntry> entries;
};

std::vector<std::string> lines(const std::vector<Finding>& findings) {
  std::vector<std::string> texts;
  for (const Finding& finding : findings) texts.push_back(describe(finding));
  return texts;
}

struct Case {
  const char* expected;  // The one finding or, for a safe plan, why it is.
  void (*arrange)(World&);
};

// clang-format off
const Case kBreaches[] = {
  {"entry 1 (u-0): the cluster has no such topic", [](World& w) { w.move(0, {1, 2, 3}).topic = "u"; }},
  {"entry 1 (t-3): the topic has no such partition", [](World& w) { w.move(3, {1, 2, 3}); }},
  {"entry 2 (t-0): entry 1 has this partition already", [](World& w) { w.move(0, {4, 2, 3}); w.move(0, {4, 5, 3}); }},
  {"entry 1 (t-0): it was planned from [1,2,6], but the replicas are now [1,2,3]", [](World& w) { w.move(0, {4, 2, 3}).from = ids({1, 2, 6}); }},
  {"entry 1 (t-0), rule 1 (replication): broker 4 is in the list twice", [](World& w) { w.move(0, {4, 4, 3}); }},
  {"rule 1 (replication): it would have no replicas", [](World& w) { w.move(0, {}); }},
  {"rule 1 (replication): it changes the replication factor from 3 to 2", [](World& w) { w.move(0, {1, 2}); }},
  {"from 3 to 4", [](World& w) { w.options.replication_factor = 2; w.move(0, {1, 2, 3, 4}); }},
  {"rule 1 (replication): 1 replica would be fewer than", [](World& w) { w.options.replication_factor = 1; w.move(0, {1}); }},
  {"rule 2 (receivers): the cluster has no broker 9", [](World& w) { w.move(0, {9, 2, 3}); }},
  {"rule 2 (receivers): broker 4 is down", [](World& w) { w.broker(4).alive = false; w.move(0, {4, 2, 3}); }},
  {"rule 2 (receivers): broker 4 is being removed", [](World& w) { w.remove({4}); w.move(0, {4, 2, 3}); }},
  {"broker 4 is not one of --to-brokers", [](World& w) { w.options.to_brokers = {BrokerId{5}}; w.move(0, {4, 2, 3}); }},
  {"rule 3 (racks): it would span fewer racks: [a, b, c] becomes [a, b, a]", [](World& w) { w.move(0, {1, 2, 4}); }},
  {"it would span fewer racks", [](World& w) { w.remove({3}); w.move(0, {1, 2, 4}); }},
  {"it would span fewer racks", [](World& w) { w.options.replication_factor = 2; w.move(0, {1, 4}); }},
  {"it would have 3 replicas in one rack", [](World& w) { w.racks("aabbaa"); w.partition(0).replicas = ids({1, 2, 3, 4}); w.move(0, {1, 2, 3, 5}); }},
  {"it would have 2 replicas in one rack", [](World& w) { w.racks("a-cabc"); w.broker(2).alive = false; w.remove({2}); w.move(0, {1, 4, 3}); }},
  {"it would change which rack holds the most", [](World& w) { w.racks("aabbab"); w.move(0, {1, 4, 3}); }},
  {"rule 4 (disk space): 100 B more would leave broker 4 85.1% full, above the limit of 85%", [](World& w) { w.broker(4).free_bytes = 249; w.move(0, {4, 2, 3}); }},
  {"entry 2 (t-1), rule 4", [](World& w) { w.broker(4).free_bytes = 300; w.move(0, {4, 2, 3}); w.move(1, {4, 2, 3}); }},
  {"entry 1 (t-0), rule 4", [](World& w) { w.broker(4).free_bytes = 200; w.move(0, {4, 2, 3}); w.move(2, {1, 5, 6}); }},
  {"entry 2 (t-0), rule 4", [](World& w) { w.broker(4).free_bytes = 200; w.partition(2).replica_size_bytes = {10, 100, 100}; w.move(2, {1, 5, 6}); w.move(0, {4, 2, 3}); }},
  {"broker 4 90.0% full", [](World& w) { w.broker(4).free_bytes.reset(); w.broker(4).hidden_bytes = 700; w.move(0, {4, 2, 3}); }},
  {"broker 4 1 B short of space", [](World& w) { w.broker(4).capacity_bytes.reset(); w.broker(4).free_bytes = 99; w.move(0, {4, 2, 3}); }},
  {"/full of broker 4 100.0% full, above the limit of 85%; Kafka may choose it", [](World& w) { w.two_dirs(); w.move(0, {4, 2, 3}); }},
  {"log directory /full of broker 4", [](World& w) { w.two_dirs(); w.move(2, {4, 5, 6}).log_dirs = {"/full", "any", "any"}; }},
  {"broker 4 has no log directory /x", [](World& w) { w.two_dirs(); w.move(0, {4, 2, 3}).log_dirs = {"/x", "any", "any"}; }},
  {"/roomy of broker 4 has failed", [](World& w) { w.two_dirs(); w.broker(4).log_dirs[1].failed = true; w.move(0, {4, 2, 3}).log_dirs = {"/roomy", "any", "any"}; }},
  {"rule 5 (demotion): demoted broker 2 is first, although broker 1 could lead", [](World& w) { w.options.demote_brokers = {BrokerId{2}}; w.move(0, {2, 1, 3}); }},
  {"rule 6 (untouched): its topic is excluded", [](World& w) { w.options.topics_exclude = {"t.*"}; w.move(0, {2, 1, 3}); }},
  {"rule 6 (untouched): it is being reassigned", [](World& w) { w.partition(0).adding = ids({3}); w.move(0, {4, 2, 3}); }},
  {"rule 6 (untouched): broker 3 is down", [](World& w) { w.broker(3).alive = false; w.move(0, {1, 2, 6}); }},
  {"rule 6 (untouched): it has no live replica", [](World& w) { w.partition(0).replicas = ids({9}); w.remove({9}); w.move(0, {1}); }},
  {"broker 1 gives up a replica but is not one of --from-brokers", [](World& w) { w.options.from_brokers = {BrokerId{2}}; w.move(0, {4, 2, 3}); }},
};

const Case kSafe[] = {
  {"no entries", [](World&) {}},
  {"a plain move", [](World& w) { w.move(0, {4, 2, 3}).from = ids({1, 2, 3}); }},
  {"no change to an untouchable partition", [](World& w) { w.broker(3).alive = false; w.move(0, {1, 2, 3}); }},
  {"a requested rise", [](World& w) { w.options.replication_factor = 4; w.move(0, {1, 2, 3, 4}); }},
  {"a requested fall", [](World& w) { w.options.replication_factor = 2; w.move(0, {1, 3}); }},
  {"the last brokers of a rack go", [](World& w) { w.remove({3, 6}); w.move(0, {1, 2, 4}); }},
  {"the rest of the rack is down", [](World& w) { w.remove({3}); w.broker(6).alive = false; w.move(0, {1, 2, 4}); }},
  {"no other rack may receive", [](World& w) { w.remove({3}); w.options.to_brokers = {BrokerId{4}}; w.move(0, {1, 2, 4}); }},
  {"one of two removed replicas has anywhere to go", [](World& w) { w.racks("aabaaa"); w.remove({2, 3, 5, 6}); w.move(0, {1, 2, 4}); }},
  {"a dead broker is replaced", [](World& w) { w.partition(0).replicas = ids({1, 9, 3}); w.remove({9}); w.move(0, {1, 5, 3}); }},
  {"each site keeps its count", [](World& w) { w.racks("aabbab"); w.move(0, {5, 2, 4}); }},
  {"a repair across two sites", [](World& w) { w.racks("aaabbb"); w.move(0, {1, 2, 4}); }},
  {"no racks", [](World& w) { w.racks("------"); w.move(0, {1, 2, 4}); }},
  {"exactly at the limit", [](World& w) { w.broker(4).free_bytes = 250; w.move(0, {4, 2, 3}); }},
  {"room is made first", [](World& w) { w.broker(4).free_bytes = 200; w.move(2, {1, 5, 6}); w.move(0, {4, 2, 3}); }},
  {"the roomy directory is named", [](World& w) { w.two_dirs(); w.move(0, {4, 2, 3}).log_dirs = {"/roomy", "any", "any"}; }},
  {"nobody else could lead", [](World& w) { w.options.demote_brokers = {BrokerId{1}, BrokerId{2}}; w.remove({3}); w.move(0, {2, 1, 3}); }},
};

const Case kWarnings[] = {
  {"entry 1 (t-0): it has been carried out already", [](World& w) { w.move(0, {1, 2, 3}).from = ids({4, 2, 3}); }},
  {"t-0, rule 1 (replication): has 1 replica", [](World& w) { w.partition(0).replicas = ids({1}); }},
  {"t-2, rule 2 (receivers): keeps a replica on broker 4", [](World& w) { w.remove({4}); }},
  {"t-0, rule 3 (racks): spans 2 racks where it could span 3", [](World& w) { w.partition(0).replicas = ids({1, 2, 4}); }},
  {"entry 1 (t-0), rule 3", [](World& w) { w.partition(0).replicas = ids({1, 2, 4}); w.move(0, {1, 5, 4}); }},
  {"t-0, rule 3", [](World& w) { w.partition(0).replicas = ids({1, 2, 4}); w.broker(3).alive = w.broker(6).alive = false; }},
  {"rule 4 (disk space): broker 1 is left 90.0% full", [](World& w) { w.broker(1).free_bytes = 0; w.move(0, {4, 2, 3}); }},
  {"log directory /full of broker 4 is left 90.0% full", [](World& w) { w.two_dirs(); w.broker(4).log_dirs[0].free_bytes = 50; }},
  {"entry 1 (t-0), rule 4 (disk space): its size is unknown", [](World& w) { w.partition(0).size_bytes.reset(); w.move(0, {4, 2, 3}); }},
  {"entry 1 (t-2), rule 5", [](World& w) { w.options.demote_brokers = {BrokerId{4}}; w.move(2, {4, 2, 6}); }},
};
// clang-format on

Verdict run(const Case& row) {
  World world;
  row.arrange(world);
  Verdict verdict = world.verify();
  EXPECT_EQ(lines(find_breaches(world.snapshot, world.entries, world.options)),
            lines(verdict.breaches));
  return verdict;
}

TEST(Verify, NamesTheEntryAndTheRuleOfEachBreach) {
  for (const Case& row : kBreaches) {
    EXPECT_THAT(lines(run(row).breaches), ElementsAre(HasSubstr(row.expected)));
  }
}

TEST(Verify, PassesWhatTheRulesAllow) {
  for (const Case& row : kSafe) EXPECT_THAT(lines(run(row).breaches), IsEmpty()) << row.expected;
}

TEST(Verify, OnlyWarnsOfWhatWasBrokenBefore) {
  for (const Case& row : kWarnings) {
    const Verdict verdict = run(row);
    EXPECT_THAT(lines(verdict.breaches), IsEmpty()) << row.expected;
    EXPECT_THAT(lines(verdict.warnings), ElementsAre(HasSubstr(row.expected)));
  }
}

TEST(Verify, DoesNotWarnOfWhatThePlanRepairs) {
  World world;
  world.partition(0).replicas = ids({1, 2, 4});
  world.broker(4).free_bytes = 100;
  world.move(0, {1, 2, 3});
  EXPECT_THAT(lines(world.verify().warnings), IsEmpty());
}

TEST(Verify, NamesEveryLiveBrokerWithoutARack) {
  World world;
  world.racks("a-c-b-");
  world.broker(6).alive = false;
  EXPECT_THAT([&] { require_all_racks_or_none(world.snapshot, {}); },
              testing::ThrowsMessage<InputError>(HasSubstr("for brokers 2, 4.")));
  EXPECT_NO_THROW(require_all_racks_or_none(world.snapshot, {BrokerId{2}, BrokerId{4}}));
}

TEST(Verify, PinsAndSites) {
  const Pin low{.topic = "t", .brokers = {BrokerId{1}, BrokerId{2}, BrokerId{3}, BrokerId{4}}};
  const Pin led{.topic = "t", .leader_racks = {"a"}};
  const std::vector<std::string> plain{"a", "b", "c", "a", "b", "c"};
  const std::vector<std::string> nested{"/x/a", "/x/b", "/y/a", "/x/c", "/y/b", "/x/a"};
  const struct {
    std::vector<std::string> racks;
    std::vector<Pin> pins;
    BrokerList after;  // Of t-0.
    std::string breach;
  } cases[] = {
      {plain, {low}, ids({4, 2, 3}), ""},
      {plain, {low}, ids({1, 5, 3}), "rule 7 (pins): broker 5 gets a replica, although 't' is"},
      {plain, {{.topic = "u", .racks = {"a"}, .dedicated = true}}, ids({4, 2, 3}), "dedicated"},
      {plain, {led}, ids({2, 1, 3}), "broker 2 is first, although broker 1 could lead"},
      {{"a", "b", "c", "d", "b", "c"}, {led}, ids({4, 2, 3}), "no replica would be left"},
      {plain, {{.topic = "t", .racks = {"a", "b"}}}, ids({1, 2, 4}), ""},
      {nested, {}, ids({1, 4, 3}), ""},
      {nested, {}, ids({1, 2, 4}), "it would span fewer sites"},
      {nested, {}, ids({1, 6, 3}), "it would span fewer racks"},
      {nested, {}, ids({1, 5, 3}), "it would change which site holds the most"},
      {nested, {{.topic = "t", .racks = {"x"}}}, ids({1, 2, 4}), ""}};
  for (const auto& each : cases) {
    World world;
    for (int id = 1; id <= 6; ++id) world.broker(id).rack = each.racks[id - 1];
    std::string found;
    for (const Finding& breach :
         find_breaches(world.snapshot, {{"t", 0, each.after}}, {.pins = each.pins})) {
      found += describe(breach);
    }
    EXPECT_EQ(found.empty(), each.breach.empty()) << found;
    EXPECT_THAT(found, HasSubstr(each.breach));
  }
}

}  // namespace
}  // namespace weir::balancer
