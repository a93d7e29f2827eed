#include "connectors/kafka/store/state_log.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <random>

namespace weir::kafka {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

using Topic = std::vector<std::pair<std::string, std::optional<std::string>>>;

StateLog replay(const Topic& topic) {
  StateLog log;
  for (const auto& [key, value] : topic) log.apply({.key = key, .value = value});
  return log;
}

std::map<std::string, std::string> values(const StateLog& log) {
  std::map<std::string, std::string> all;
  for (const auto& [name, stored] : log.scan("")) all[name] = stored.value;
  return all;
}

void write(Topic& topic, const std::string& name, const std::optional<std::string>& value,
           Revision revision) {
  static int writes = 0;
  const std::string nonce = std::to_string(++writes);
  for (const StateRecord& record : encode_write(name, value, revision, nonce, 4)) {
    topic.emplace_back(record.key, record.value);
  }
}

// As Kafka's cleaner: below `end` only the last record of a key stays, and a tombstone may go too.
Topic compact(const Topic& topic, std::size_t end, bool drop_tombstones) {
  std::map<std::string, std::size_t> last;
  for (std::size_t i = 0; i < end; ++i) last[topic[i].first] = i;
  Topic kept;
  for (std::size_t i = 0; i < topic.size(); ++i) {
    const bool survives = last[topic[i].first] == i && (topic[i].second || !drop_tombstones);
    if (i >= end || survives) kept.push_back(topic[i]);
  }
  return kept;
}

TEST(StateLog, ReadsVersion1) {
  std::ifstream file(WEIR_FIXTURES "/formats/state-topic-v1.tsv");
  Topic topic;
  for (std::string key, value; std::getline(file, key, '\t') && std::getline(file, value);) {
    topic.emplace_back(key, value);
  }
  const StateLog log = replay(topic);
  EXPECT_THAT(values(log), ElementsAre(Pair("weir/a", "winner"), Pair("weir/large", "one two")));
  EXPECT_EQ(log.last_revision("weir/gone"), 2);
  EXPECT_THAT(log.garbage(0), ElementsAre("v1/value/1/aa01/weir/a", "v1/value/1/aa04/weir/gone",
                                          "v1/value/2/aa03/weir/a"));
}

TEST(StateLog, ARepeatOfTheWinnerIsNoGarbage) {
  Topic topic;
  write(topic, "k", "v", 1);
  topic.push_back(topic.back());
  EXPECT_THAT(replay(topic).garbage(0), IsEmpty());
}

TEST(StateLog, ChunksWithoutAManifestStayInvisibleAndAreCollectedLate) {
  Topic topic;
  write(topic, "k", "0123456789", 1);
  topic.pop_back();
  const StateLog log = replay(topic);
  EXPECT_THAT(values(log), IsEmpty());
  EXPECT_THAT(log.garbage(60'000), IsEmpty());
  EXPECT_EQ(log.garbage(48 * 3'600'000).size(), 3);
}

TEST(StateLog, WhatItCannotReadIsReportedAndKept) {
  Topic topic{{"v2/anything", "x"}, {"somebody's", "y"}};
  write(topic, "k", "0123456789", 1);
  topic[3].second = "XXXX";
  const StateLog log = replay(topic);
  EXPECT_THAT(log.damaged(), ElementsAre("k"));
  EXPECT_THAT(values(log), ElementsAre(Pair("k", "")));
  EXPECT_EQ(log.newer_records(), 1);
  EXPECT_EQ(log.foreign_records(), 1);
  EXPECT_THAT(log.garbage(48 * 3'600'000), IsEmpty());
}

// Writers with stale views race, some die before they tidy up, and Kafka compacts at any point.
TEST(StateLog, CompactionNeverChangesTheOutcome) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    Topic topic;
    std::map<std::string, std::string> want;
    std::map<std::string, Revision> revisions;
    for (int step = 0; step < 60; ++step) {
      const std::string name = "name/" + std::to_string(random() % 3);
      const Revision seen = revisions[name] - std::min<Revision>(revisions[name], random() % 3);
      std::optional<std::string> value;
      if (random() % 4 != 0) value = std::string(random() % 12, static_cast<char>('A' + step));
      write(topic, name, value, seen + 1);
      if (seen == revisions[name]) {
        ++revisions[name];
        want.erase(name);
        if (value) want[name] = *value;
      }
      for (const std::string& key : replay(topic).garbage(0)) {
        if (random() % 3 == 0) topic.emplace_back(key, std::nullopt);
      }
      topic = compact(topic, random() % topic.size(), random() % 2 == 0);
      ASSERT_EQ(values(replay(topic)), want) << "seed " << seed << ", step " << step;
    }
  }
}

}  // namespace
}  // namespace weir::kafka
