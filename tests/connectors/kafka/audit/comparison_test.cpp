#include "connectors/kafka/audit/comparison.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>
#include <random>

#include "config/text.h"

namespace weir::kafka {
namespace {

// Only its first `visible` records have been written so far.
struct FakeLog final : LogCursor {
  void add(const std::string& key, const Bytes& value, std::int64_t time, std::int64_t gap = 0) {
    const std::int64_t offset = (records.empty() ? 0 : records.back().offset + 1) + gap;
    records.push_back(
        fingerprint_of({.offset = offset, .timestamp_ms = time, .key = key, .value = value}, {}));
    visible = records.size();
  }

  void seek(std::int64_t offset) override {
    at = std::ranges::lower_bound(records, offset, {}, &Fingerprint::offset) - records.begin();
  }
  const Fingerprint* peek(std::int64_t end) override {
    return at < visible && records[at].offset < end ? &records[at] : nullptr;
  }
  void advance() override { ++at; }
  std::int64_t present_end() override { return visible == 0 ? 0 : records[visible - 1].offset + 1; }

  std::vector<Fingerprint> records;
  std::size_t visible = 0;
  std::size_t at = 0;
};

// Each wait brings a few more records, and the copy is given up once it has none to come.
struct FakeCopy final : Patience {
  void renew() override {}
  bool wait() override {
    if (destination.visible == destination.records.size()) return false;
    destination.visible = std::min(destination.visible + 3, destination.records.size());
    return true;
  }

  PartitionAudit compare(PartitionAudit (*how)(const Comparison&), AuditScope scope = {},
                         ComparisonLimits limits = {}) {
    scope.destination_end = destination.present_end();
    scope.source_end = source.present_end();
    source.visible = source.records.size();
    return how({source, destination, *this, scope, limits});
  }

  FakeLog source;
  FakeLog destination;
};

// "a1 b2": a key and a digit, which is the timestamp and the value. After it, ' changes the value
// and - makes it a tombstone. Those after a | come later.
FakeLog log_of(std::string_view text) {
  FakeLog log;
  std::optional<std::size_t> visible;
  for (const std::string& word : split_list(text, ' ')) {
    if (word == "|") {
      visible = log.visible;
    } else {
      log.add(word.substr(0, 1), word.ends_with('-') ? Bytes{} : Bytes{word}, word[1] - '0');
    }
  }
  log.visible = visible.value_or(log.visible);
  return log;
}

std::string summary_of(const PartitionAudit& result) {
  std::vector<std::string> words;
  const auto offset = [](auto value) { return value ? std::to_string(*value) : "-"; };
  for (const auto& [kind, source, destination, fields, at_end] : result.firsts) {
    const auto index = static_cast<std::size_t>(kind);
    words.push_back(fmt::format("{} {} at {}/{}{}",
                                std::array{result.missing, result.extra, result.changed}.at(index),
                                std::array{"missing", "extra", "changed"}.at(index), offset(source),
                                offset(destination), at_end ? " end" : ""));
  }
  if (result.expired > 0) words.push_back(fmt::format("{} expired", result.expired));
  if (result.unexpired > 0) words.push_back(fmt::format("{} deleted", result.unexpired));
  if (result.stopped_early) words.emplace_back("stopped");
  return fmt::to_string(fmt::join(words, ", "));
}

struct LogCase {
  const char* source;
  const char* destination;
  const char* want;
  AuditScope scope{};
};

constexpr AuditScope kOlder{.may_have_older = true};
constexpr AuditScope kLost{.may_have_lost = true, .expired_before_ms = 2};
constexpr AuditScope kEither{.may_have_older = true, .may_have_lost = true};

void check_cases(PartitionAudit (*how)(const Comparison&), std::initializer_list<LogCase> cases) {
  for (const LogCase& c : cases) {
    FakeCopy copy;
    copy.source = log_of(c.source);
    copy.destination = log_of(c.destination);
    EXPECT_EQ(summary_of(copy.compare(how, c.scope)), c.want) << c.source << " / " << c.destination;
  }
}

TEST(CompareInOrder, NamesTheFirstOfEachKind) {
  check_cases(compare_in_order, {{"", "", ""},
                                 {"a1 b2 c3", "a1 b2 c3", ""},
                                 {"a1 b2 c3", "b2 c3", "1 missing at 0/0"},
                                 {"a1 b2 c3", "a1 b2", "1 missing at 2/2 end"},
                                 {"a1 b2 c3", "a1 b2 c3 x4", "1 extra at 3/3"},
                                 {"", "x1", "1 extra at 0/0"},
                                 {"a1 b2 c3", "a1 b2 a1 b2 c3", "2 extra at 2/2"},
                                 {"a1 b2 c3", "a1 b2' c3", "1 changed at 1/1"},
                                 {"a1 b2 c3", "a1 b2 c3'", "1 changed at 2/2"},
                                 {"a1 b2 c3", "a1 x9 c3", "1 extra at 1/1, 1 missing at 1/2"},
                                 {"a1 b2 c3", "b2 a1 c3", "1 missing at 0/0, 1 extra at 2/1"},
                                 {"a1 b2 c3", "a1' b2' c3'", "1 changed at 0/0, stopped"},
                                 {"a1 b2 c3 d4 e5 f6", "a1' b2 d4 e5 x5 f6",
                                  "1 changed at 0/0, 1 missing at 2/2, 1 extra at 5/4"}});
}

TEST(CompareInOrder, WaitsForALiveCopyAndStopsAtTheCut) {
  check_cases(compare_in_order, {{"a1 b2 c3 d4 e5 | f6", "a1 | b2 c3 d4 e5 f6", ""},
                                 {"a1 b2 | c3", "a1 | c3", "1 missing at 1/1"},
                                 {"a1 b2 | c3", "a1 | b2 c3'", ""}});
}

TEST(CompareInOrder, AllowsForRetentionOnlyWhereItHasWorked) {
  check_cases(compare_in_order,
              {{"c3 d4", "a1 b2 c3 d4", "2 extra at 0/0"},
               {"c3 d4", "a1 b2 c3 d4", "", kOlder},
               {"c3 d4", "a1 | b2 b3 b4 b5 c3 d4", "", kOlder},
               {"", "a1", "", kOlder},
               {"c3 d4", "a1 b2 c3' d4", "1 changed at 0/2", kOlder},
               {"c3 d4", "d4", "1 missing at 0/0", kOlder},
               {"c3 d4", "a1 b2", "2 missing at 0/2 end", kOlder},
               {"a1 b2 c3", "c3", "1 expired, 1 deleted", kLost},
               {"a1 b2 c3", "", "1 expired, 2 deleted", kLost},
               {"a1 b2 c3", "c3", "1 missing at 1/0, 1 deleted", {.kept_from = 1}},
               {"b2 c3", "a1 b2 c3", "", kEither},
               {"a1 b2 c3", "b2 c3", "1 deleted", kEither},
               {"a1 a1 b2", "a1 a1 a1 a1 b2", "", kOlder},
               {"a1 a1 a1 b2", "a1 b2", "2 expired", kLost}});
}

TEST(Compare, ExpectsNothingOfWhatTheDestinationWroteAfterItTookOver) {
  for (const auto how : {compare_in_order, compare_by_key}) {
    check_cases(how, {{"a1 b2", "a1 b2 a3 x4", "", {.own_from = 2}},
                      {"a1 b2 a3", "a1 b2 a3 x4", "", {.own_from = 2}}});
  }
  check_cases(compare_in_order, {{"a1", "a1 x2 y3", "1 extra at 1/1", {.own_from = 2}},
                                 {"a1 s2 s3 x4", "a1 x4 y5", "2 missing at 1/1", {.own_from = 1}}});
}

TEST(CompareInOrder, CountsSeededFaultsThatAreFurtherApartThanItsWindow) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    FakeCopy copy;
    PartitionAudit want;
    for (int number = 0, quiet = 0; number < 400; ++number) {
      const std::string value = std::to_string(number);
      const auto fault = ++quiet > 10 && number < 380 ? random() % 30 : 30;
      if (fault < 3) quiet = 0;
      for (auto left = fault == 0 ? 1 + random() % 40 : 0; left > 0; --left, ++want.missing) {
        copy.source.add("lost", fmt::format("{}.{}", number, left), number);
      }
      for (auto left = fault == 1 ? 1 + random() % 40 : 0; left > 0; --left, ++want.extra) {
        copy.destination.add("stray", fmt::format("{}/{}", number, left), number);
      }
      copy.source.add("key", value, number, static_cast<std::int64_t>(random() % 3));
      copy.destination.add("key", fault == 2 ? value + "!" : value, number);
      want.changed += fault == 2 ? 1 : 0;
    }
    const PartitionAudit got = copy.compare(compare_in_order, {}, {.window = 4});
    EXPECT_EQ(std::tie(got.missing, got.extra, got.changed, got.stopped_early),
              std::tie(want.missing, want.extra, want.changed, want.stopped_early))
        << "seed " << seed;
  }
}

TEST(CompareByKey, JudgesEachKeysLastRecord) {
  check_cases(compare_by_key, {{"a1 b2 a3", "b2 a3", ""},
                               {"b2 a3", "a1 b2 a3", ""},
                               {"a1 a1 b2", "a1 b2", ""},
                               {"a1 b2 a3-", "b2", ""},
                               {"b2", "a1 b2 a3-", ""},
                               {"b2", "a1 b2", "1 extra at -/0"},
                               {"a1 a2- b3", "a1 b3", "1 missing at 1/-"},
                               {"a1 b2 c3", "a1 b2' c3", "1 changed at 1/1"},
                               {"a1 b2", "a1 b2 a3", "1 extra at -/2"},
                               {"a1 a2", "a2 a1", "1 missing at 1/-"},
                               {"a1 b2", "a1", "1 missing at 1/- end"},
                               {"a1 b2 c3 d4 e5", "a1 | b2 c3 d4 e5", ""},
                               {"a1 b2 | a3", "b2 | a3", ""},
                               {"b2 | a3", "a1 b2 | a3", ""},
                               {"a1 b2 | b3", "| b3", "1 missing at 0/-"},
                               {"b2", "a1 b2", "", kOlder},
                               {"a1 b2 c3", "c3", "1 expired, 1 deleted", kLost}});
}

// Each side's cleaner has come to another point, and the copy lags.
TEST(CompareByKey, AgreesWithTheTablesOfSeededLogsInAnyNumberOfPasses) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> keys;
    std::map<std::string, std::size_t> last;
    while (keys.size() < 200) last[keys.emplace_back(std::to_string(random() % 60))] = 0;
    for (std::size_t at = 0; at < keys.size(); ++at) last[keys[at]] = at;
    const std::size_t damaged = seed % 3 == 0 ? keys.size() : last[keys[random() % keys.size()]];
    const auto fill = [&](FakeLog& log, bool is_copy) {
      const std::size_t cleaned = random() % keys.size();
      for (std::size_t at = 0; at < keys.size(); ++at) {
        const bool faulty = is_copy && at == damaged;
        if ((at < cleaned && last[keys[at]] != at) || (faulty && seed % 3 == 1)) continue;
        log.add(keys[at], std::to_string(at) + (faulty ? "!" : ""), static_cast<std::int64_t>(at));
      }
    };
    FakeCopy copy;
    fill(copy.source, false);
    fill(copy.destination, true);
    copy.destination.visible -= random() % 20;
    const PartitionAudit got = copy.compare(compare_by_key, {}, {.keys = 1 + random() % 70});
    EXPECT_EQ(std::tuple(got.missing, got.changed, got.extra, got.records),
              std::tuple(seed % 3 == 1, seed % 3 == 2, 0, std::ssize(copy.source.records)))
        << "seed " << seed;
  }
}

TEST(CompareByKey, TakesNoFurtherPassOverLogsThatAreFarApart) {
  FakeCopy copy;
  for (int key = 0; key < 1000; ++key) copy.source.add(std::to_string(key), "value", key);
  const PartitionAudit got = copy.compare(compare_by_key, {}, {.mismatches = 10, .keys = 100});
  EXPECT_TRUE(got.stopped_early);
  EXPECT_THAT(got.missing, testing::AllOf(testing::Gt(10), testing::Le(100)));
}

TEST(Fingerprint, TellsEveryFieldAndNullFromEmpty) {
  const std::vector<Header> two{{"a", "1"}, {"b", std::nullopt}};
  const std::vector<Header> swapped{two[1], two[0]};
  const std::vector<Header> marked{two[0], two[1], {"weir.origin", "east"}};
  const Record record{.timestamp_ms = 5, .key = "", .value = "v", .headers = two};
  const auto fields = [&](auto field, auto value, const FingerprintRules& rules = {}) {
    Record other = record;
    other.*field = value;
    const Fingerprint one = fingerprint_of(record, rules);
    const Fingerprint changed = fingerprint_of(other, rules);
    EXPECT_EQ(one.whole == changed.whole, differing_fields(one, changed).empty());
    return fmt::to_string(fmt::join(differing_fields(one, changed), ","));
  };
  EXPECT_EQ(fields(&Record::key, Bytes{}), "key");
  EXPECT_EQ(fields(&Record::value, Bytes{"w"}), "value");
  EXPECT_EQ(fields(&Record::timestamp_ms, 6), "timestamp");
  EXPECT_EQ(fields(&Record::timestamp_ms, 6, {.ignores_timestamp = true}), "");
  EXPECT_EQ(fields(&Record::headers, std::span(swapped)), "headers");
  EXPECT_EQ(fields(&Record::headers, std::span(swapped), {.ignores_headers = true}), "");
  EXPECT_EQ(fields(&Record::headers, std::span(marked), {.source_cluster_id = "east"}), "");
  EXPECT_EQ(fields(&Record::headers, std::span(marked), {.source_cluster_id = "west"}), "headers");
}

}  // namespace
}  // namespace weir::kafka
