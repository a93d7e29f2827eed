#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <numbers>

#include "connectors/balancer/capacity/capacity.h"

namespace weir::balancer {
namespace {

constexpr double kGigabyte = 1e9;
constexpr BrokerId kFirst{1}, kSecond{2};

struct Log {
  std::string topic;
  double gigabytes = 0;
  BrokerId broker = kFirst;
  std::string dir = "/1";
};
using Logs = std::function<std::vector<Log>(double day)>;

// Two brokers, each with two disks of 1,000 GB. A log without a topic is other data.
Snapshot round_at(double day, const Logs& logs) {
  Snapshot round{.taken_at_ms = std::llround(day * 86'400'000)};
  for (const BrokerId id : {kFirst, kSecond}) {
    const LogDir dir{"/1", 1'000'000'000'000, 1'000'000'000'000, false, 1};
    round.brokers.push_back({.id = id, .log_dirs = {dir, dir}});
    round.brokers.back().log_dirs[1].path = "/2";
  }
  for (const Log& log : logs(day)) {
    const std::int64_t bytes = std::llround(log.gigabytes * kGigabyte);
    *round.brokers[log.broker == kSecond].log_dirs[log.dir == "/2"].free_bytes -= bytes;
    if (log.topic.empty()) continue;
    round.topics.push_back(
        {.name = log.topic,
         .partitions = {{.replicas = {log.broker}, .size_bytes = bytes, .log_dirs = {log.dir}}}});
  }
  normalize(round);
  return round;
}

Capacity after(double days, const Logs& logs) {
  DiskHistory history;
  for (int minute = 0; minute < days * 1440; minute += 7) {
    if (history.wants(minute * std::int64_t{60'000})) history.add(round_at(minute / 1440.0, logs));
  }
  history.add(round_at(days, logs));
  return assess_capacity(round_at(days, logs), &history, {});
}

// Rises by 50 GB in a period, and then loses them.
double tooth(double day, double period) { return 50 * std::fmod(day / period + 0.3, 1); }

TEST(Forecast, TheFirstDiskToFillIsFoundWhateverElseMovesItsLevel) {
  using Some = std::vector<Log>;
  const struct {
    const char* why;
    Logs logs;
    double gigabytes_a_day;
    DiskName disk{kFirst, "/1"};
  } cases[] = {
      {"plain growth", [](double day) { return Some{{"a", 100 + 20 * day}}; }, 20},
      {"on the second disk",
       [](double day) { return Some{{"a", 500}, {"b", 20 * day, kSecond, "/2"}}; },
       20,
       {kSecond, "/2"}},
      {"short teeth", [](double day) { return Some{{"a", 100 + tooth(day, 0.11)}}; }, 0},
      {"long teeth", [](double day) { return Some{{"a", 100 + tooth(day, 2.2)}}; }, 0},
      {"one tooth", [](double day) { return Some{{"a", 100 + tooth(day, 7)}}; }, 0},
      {"teeth that rise", [](double day) { return Some{{"a", 20 * day + tooth(day, 0.9)}}; }, 20},
      {"a daily cycle",
       [](double day) { return Some{{"a", 300 + 90 * std::sin(2 * std::numbers::pi * day)}}; }, 0},
      {"an arrival",
       [](double day) { return Some{{"a", 100}, {"b", 400, day < 3 ? kSecond : kFirst}}; }, 0},
      {"an arrival that grows",
       [](double day) { return Some{{"b", 300 + 20 * day, day < 5.5 ? kSecond : kFirst}}; }, 20},
      {"one bulk load", [](double day) { return Some{{"a", day < 4.2 ? 100.0 : 400}}; }, 0},
      {"a deleted topic",
       [](double day) {
         return day < 3 ? Some{{"a", 20 * day}, {"b", 600}} : Some{{"a", 20 * day}};
       },
       20},
      {"a new topic after a large one was deleted",
       [](double day) { return day < 3.5 ? Some{{"b", 600}} : Some{{"a", 100 * (day - 3.5)}}; },
       100},
      {"a topic for each day",
       [](double day) { return Some{{"a" + std::to_string(int(day)), 50 * std::fmod(day, 1)}}; },
       0},
      {"growth that began yesterday",
       [](double day) { return Some{{"a", 100 + 200 * std::max(0.0, day - 5)}}; }, 200},
      {"other data", [](double day) { return Some{{"a", 100}, {"", 20 * day}}; }, 20}};
  for (const auto& row : cases) {
    SCOPED_TRACE(row.why);
    const Capacity capacity = after(6, row.logs);
    ASSERT_EQ(capacity.disks.size(), 4U);
    const DiskForecast& first = capacity.disks.front();
    EXPECT_EQ(first.disk, row.disk);
    EXPECT_NEAR(first.growth_bytes_per_day / kGigabyte, row.gigabytes_a_day,
                row.gigabytes_a_day / 10);
    EXPECT_EQ(first.days_until_full.has_value(), row.gigabytes_a_day > 0);
    EXPECT_EQ(capacity.disks[1].days_until_full, std::nullopt);
  }
}

TEST(Forecast, ABrokerOfWhichNothingIsMeasuredIsNotSaidToStandStill) {
  DiskHistory history;
  Snapshot round;
  for (int hour = 0; hour < 12; ++hour) {
    round =
        round_at(hour / 24.0, [](double) { return std::vector<Log>{{"a", 1}, {"b", 1, kSecond}}; });
    round.brokers[1] = {.id = kSecond};
    round.topics[1].partitions[0].size_bytes.reset();
    history.add(round);
  }
  const Capacity capacity = assess_capacity(round, &history, {});
  for (const DiskForecast& each : capacity.disks) EXPECT_EQ(each.disk.broker, kFirst);
  EXPECT_THAT(capacity.notes, testing::Contains(testing::HasSubstr("broker 2 is unknown")));
}

TEST(Forecast, DaysAreFreeSpaceOverGrowthAndAShortHistoryIsSaid) {
  const Logs logs = [](double day) { return std::vector<Log>{{"a", 100 + 20 * day}}; };
  EXPECT_NEAR(after(5, logs).disks.at(0).days_until_full.value(), 40, 0.01);
  EXPECT_THAT(after(0.1, logs).notes, testing::Contains(testing::HasSubstr("retention.ms")));
  const Capacity brief = after(0.01, logs);
  EXPECT_TRUE(brief.disks.empty());
  EXPECT_THAT(brief.notes, testing::Contains(testing::HasSubstr("full are unknown")));
}

}  // namespace
}  // namespace weir::balancer
