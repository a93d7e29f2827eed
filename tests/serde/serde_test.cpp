#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "config/files.h"
#include "framework/api/murmur2.h"
#include "serde/codec/partition_key.h"
#include "serde/codec/prometheus_json.h"
#include "serde/codec/prometheus_text.h"
#include "serde/codec/serdes.h"
#include "serde/codec/utc_time.h"

namespace weir::serde {
namespace {

using ::testing::HasSubstr;
using namespace std::string_literals;

constexpr std::int64_t kRecordTime = 7;
constexpr std::int64_t kHalfPastTen = 1'773'484'200'000;  // 2026-03-14T10:30:00Z

std::string fixture(const std::string& name) { return read_file(WEIR_FIXTURES "/metrics/" + name); }

std::string show(const Sample& sample) {
  std::set<std::string> labels;
  for (const Label& label : sample.labels)
    labels.insert(fmt::format("{}={}", label.name, label.value));
  return fmt::format("{}[{}] {} @{};", sample.name, fmt::join(labels, "|"), sample.value,
                     sample.time_ms);
}

// The samples, then "!" and the refusal if there is one.
std::string decoded(const SampleSerde& serde, std::string_view bytes) {
  std::string text;
  const Refusal refusal =
      serde.decode(bytes, kRecordTime, [&](const Sample& sample) { text += show(sample); });
  EXPECT_EQ(serde.validate(bytes), refusal);
  return refusal ? text + "!" + *refusal : text;
}

std::string random_text(std::mt19937_64& random, std::size_t least) {
  static const std::vector<std::string> kPieces{"a", "b", "_", "9", ":",  ",",  "=", "[",  "]",
                                                "{", "}", " ", "#", "\\", "\"", "n", "\n", "é"};
  std::string text;
  for (auto n = least + random() % 4; n > 0; --n) text += kPieces[random() % kPieces.size()];
  return text;
}

struct RandomSample {
  explicit RandomSample(std::mt19937_64& random) : name(random_text(random, 1)) {
    for (auto n = random() % 12; n > 0; --n) owned[random_text(random, 1)] = random_text(random, 1);
    for (const auto& [key, value] : owned) labels.push_back({key, value});
    std::ranges::shuffle(labels, random);
    const double value = std::bit_cast<double>(random());
    sample = {name, labels, static_cast<std::int64_t>(random() % 4'000'000'000'000),
              std::isnan(value) ? 1 : value};
  }
  std::string name;
  std::map<std::string, std::string> owned;
  std::vector<Label> labels;
  Sample sample;
};

using Cases = std::vector<std::pair<std::string, std::string>>;

TEST(PrometheusText, ReadsWhatExportersPrint) {
  const auto serde = make_prometheus_serde();
  for (const auto& [text, want] :
       Cases{{"up 1", "up[] 1 @7;"},
             {"up{} 1.000000 1700000000000\n", "up[] 1 @1700000000000;"},
             {R"(a:b{t="x.y",p="0",} 7.340032E10)", "a:b[p=0|t=x.y] 73400320000 @7;"},
             {" \ta { b = \"c\" , d=\"\" }\t+2  -5 \r\n", "a[b=c|d=] 2 @-5;"},
             {R"(a{b="q\"\\\n",c="C:\dir"} -0.5)", "a[b=q\"\\\n|c=C:\\dir] -0.5 @7;"},
             {"a NaN\nb +Inf\nc -Inf", "a[] nan @7;b[] inf @7;c[] -inf @7;"},
             {"a 18446744073709551616", "a[] 1.8446744073709552e+19 @7;"},
             {"a 999999999999999999 1234567890123456789", "a[] 1e+18 @1234567890123456789;"},
             {"a 9999999999999999999 007", "a[] 1e+19 @7;"},
             {"# HELP a b\n\n# TYPE a gauge\r\na 1\r\n", "a[] 1 @7;"},
             {R"({"a.b","c.d"="}"} 1)", "a.b[c.d=}] 1 @7;"},
             {R"(a 1 1700000000.25 # {id="x"} 0.6)", "a[] 1 @1700000000250;"},
             {"a 1 1700000000\n# EOF\n", "a[] 1 @1700000000000;"},
             {"a 1 1.7e12", "a[] 1 @1700000000000;"},
             {"# only a comment", ""}}) {
    EXPECT_EQ(decoded(*serde, text), want) << text;
  }
}

TEST(PrometheusText, EndsANameAtTheSameCharactersWhereverTheyStand) {
  const auto serde = make_prometheus_serde();
  for (int code = 0; code < 256; ++code) {
    const bool allowed = code < 128 && (std::isalnum(code) != 0 || code == '_' || code == ':');
    for (std::size_t length = 1; length < 36; ++length) {
      const std::string name = std::string(length, 'a') + static_cast<char>(code) + "z";
      EXPECT_EQ(!serde->validate(name + R"({b="c"} 1)"), allowed) << code << " at " << length;
    }
  }
}

TEST(PrometheusText, RefusesABadRecordWholeAndSaysWhere) {
  const auto serde = make_prometheus_serde();
  std::string wide = "a{";
  for (int i = 0; i <= 256; ++i) wide += fmt::format("l{}=\"\",", i);
  for (const auto& [text, want] :
       Cases{{"", "!the record is empty"},
             {"up", "!expected a number as the value at column 3"},
             {"up 1,5", "!expected a number as the value at column 4"},
             {"up 1 soon", "!expected a time in milliseconds at column 6"},
             {"up 1 1e30", "!expected a time in milliseconds at column 6"},
             {"up 1 2 3", "!expected the end of the line at column 8"},
             {"1up 1", "!expected a metric name at column 1"},
             {"up-1", "!expected { or a space after the metric name at column 3"},
             {"a{b=c} 1", "!expected a label value in double quotes at column 5"},
             {R"(a{b="c\"} 1)", "!a closing quote is missing at column 12"},
             {R"(a{b="c" d="e"} 1)", "!expected a comma or } after the label at column 9"},
             {R"(a{b="c",b="d"} 1)", "!a label is given twice at column 14"},
             {"a{", "!expected a label name or } at column 3"},
             {wide + "} 1", "!more than 256 labels at column 1948"},
             {"a 1\nb 2\nc\n", "!line 3: expected a number as the value at column 2"}}) {
    EXPECT_EQ(decoded(*serde, text), want) << text;
  }
}

TEST(PrometheusJson, ReadsAndWritesTheAdaptersRecords) {
  const auto serde = make_prometheus_json_serde();
  const std::string record = fixture("adapter.json");
  std::string again;
  EXPECT_FALSE(
      serde->decode(record, 0, [&](const Sample& s) { EXPECT_FALSE(serde->encode(s, again)); }));
  EXPECT_EQ(again + "\n", record);
  for (const auto& [text, want] :
       Cases{{record, "up[job=kafka] 12.5 @1773482400000;"},
             {R"({"labels":{"__name__":"a"},"value":3})", "a[] 3 @7;"},
             {R"({"name":"a","value":"+Inf","timestamp":5,"labels":null})", "a[] inf @5;"},
             {R"({"value":"1"})", "!\"name\" is missing"},
             {R"({"name":"a","value":"x"})", "!\"value\" is missing or not a number"},
             {R"({"name":"a","value":"1","labels":[]})", "!\"labels\" must be an object"},
             {R"({"name":"a","value":"1","labels":{"b":"","b":""}})", "!a label is given twice"}}) {
    EXPECT_EQ(decoded(*serde, text), want) << text;
  }
  for (const char* text : {"", "[]", "{", R"({"name":"a","value":"1","timestamp":"noon"})",
                           R"({"name":"a","value":"1","labels":{"b":1}})"}) {
    EXPECT_TRUE(decoded(*serde, text).starts_with('!')) << text;
  }
}

TEST(PrometheusJson, ReadsAQueryReply) {
  std::string seen;
  const SampleSink sink = [&](const Sample& sample) { seen += show(sample); };
  EXPECT_EQ(parse_query_reply(fixture("query-reply.json"), sink), std::nullopt);
  EXPECT_EQ(seen, "free[broker=1] 4096 @0;");
  EXPECT_EQ(parse_query_reply(R"({"status":"error","error":"parse error"})", sink), "parse error");
  EXPECT_EQ(parse_query_reply(R"({"data":{"resultType":"matrix"}})", sink),
            "the result is a matrix, not an instant vector");
  EXPECT_THAT(parse_query_reply("<html>", sink).value(), HasSubstr("not from Prometheus"));
}

TEST(SampleSerdes, GiveAnySampleBack) {
  for (const auto& serde : {make_prometheus_serde(), make_prometheus_json_serde()}) {
    for (unsigned seed = 0; seed < 2000; ++seed) {
      std::mt19937_64 random(seed);
      const RandomSample made(random);
      std::string record;
      ASSERT_FALSE(serde->encode(made.sample, record));
      ASSERT_EQ(decoded(*serde, record), show(made.sample)) << "seed " << seed << ": " << record;
    }
  }
}

std::string reencoded(const SampleSerde& serde, const std::string& record) {
  std::string again;
  (void)serde.decode(record, 0, [&](const Sample& s) { EXPECT_FALSE(serde.encode(s, again)); });
  return again;
}

TEST(CruiseControl, ReadsAndWritesTheReportersRecordsByteForByte) {
  const auto serde = make_cruise_control_serde();
  for (const auto& [scope, want] :
       Cases{{"broker", "BROKER_CPU_UTIL[broker=1] 0.25 @1700000000000;"},
             {"topic", "TOPIC_BYTES_IN[broker=2|topic=a_b] 1048576 @1700000000000;"},
             {"partition",
              "PARTITION_SIZE[broker=3|partition=7|topic=orders] 1073741824 @1700000000000;"}}) {
    const std::string record = fixture("cruise-control-" + scope + ".bin");
    EXPECT_EQ(decoded(*serde, record), want);
    EXPECT_EQ(decoded(*serde, record + "trailing"), want);
    EXPECT_EQ(reencoded(*serde, record), record);
    for (std::size_t size = 0; size < record.size(); ++size) {
      EXPECT_EQ(decoded(*serde, record.substr(0, size)), "!the Cruise Control record is cut off");
    }
  }
}

TEST(CruiseControl, KnowsEachOfThe63TypesInItsOwnClassAlone) {
  const auto serde = make_cruise_control_serde();
  const std::set<int> of_topic{2, 3, 11, 12, 13, 14, 15};
  std::map<std::string, int> ids;
  for (int type = 0; type < 256; ++type) {
    const std::string own = type == 4 ? "partition" : of_topic.contains(type) ? "topic" : "broker";
    for (const std::string scope : {"broker", "topic", "partition"}) {
      std::string record = fixture("cruise-control-" + scope + ".bin");
      record[2] = static_cast<char>(type);
      const bool valid = type < 63 && scope == own;
      EXPECT_EQ(reencoded(*serde, record), valid ? record : "") << type << ' ' << scope;
      const std::string text = decoded(*serde, record);
      if (valid) ids[text.substr(0, text.find('['))] = type;
    }
  }
  EXPECT_EQ(ids.size(), 63U);
  EXPECT_EQ(ids["BROKER_RESPONSE_QUEUE_SIZE"], 21);
  EXPECT_EQ(ids["BROKER_LOG_FLUSH_RATE"], 40);
  EXPECT_EQ(ids["BROKER_LOG_FLUSH_TIME_MS_999TH"], 62);
}

TEST(CruiseControl, RefusesCorruptRecordsAndForeignSamples) {
  const auto serde = make_cruise_control_serde();
  const struct {
    std::size_t at;
    std::string bytes;
    const char* why;
  } cases[] = {{0, "\x03", "unknown metric class 3"},
               {1, "\x01", "record version 1"},
               {11, "\xff", "negative"},
               {15, "\xff", "cut off"},
               {19, "\xff", "not UTF-8"},
               {29, "\x7f\xf0", "not finite"}};
  for (const auto& c : cases) {
    std::string record = fixture("cruise-control-partition.bin");
    EXPECT_THAT(decoded(*serde, record.replace(c.at, c.bytes.size(), c.bytes)), HasSubstr(c.why));
  }
  std::string out;
  EXPECT_THAT(serde->encode({.name = "up"}, out).value(), HasSubstr("no metric type up"));
  EXPECT_THAT(serde->encode({.name = "PARTITION_SIZE"}, out).value(), HasSubstr("needs valid"));
  EXPECT_EQ(out, "");
}

TEST(PlainSerdes, AcceptExactlyTheirFormat) {
  const struct {
    std::string bytes;
    bool string;
    bool json;
  } cases[] = {{R"( {"a":[1,-0.5e+3,{},[],true,null],"é":"\n\u00e9"} )", true, true},
               {"340282366920938463463374607431768211455", true, true},
               {"[1e999]", true, true},
               {R"("\ud800")", true, true},
               {std::string(100'000, '[') + std::string(100'000, ']'), true, true},
               {"", true, false},
               {"1 2", true, false},
               {"[1,]", true, false},
               {"[1}", true, false},
               {R"({"a":1,})", true, false},
               {R"({"a"})", true, false},
               {"{1:2}", true, false},
               {"01", true, false},
               {"1.", true, false},
               {"NaN", true, false},
               {"\"a\nb\"", true, false},
               {R"("\x")", true, false},
               {R"("\u12")", true, false},
               {"1\0"s, true, false},
               {"\"\xff\"", false, false},
               {"\xc0\x80", false, false},
               {"\xed\xa0\x80", false, false}};
  for (const auto& c : cases) {
    EXPECT_FALSE(make_bytes_serde()->validate(c.bytes));
    EXPECT_EQ(!make_string_serde()->validate(c.bytes), c.string) << c.bytes;
    EXPECT_EQ(!make_json_serde()->validate(c.bytes), c.json) << c.bytes;
  }
  EXPECT_EQ(make_string_serde()->validate("é\xe2\x82"), "not valid UTF-8 at byte 2");
  EXPECT_EQ(make_json_serde()->validate("[1,x]"), "not valid JSON at byte 3");
}

TEST(UtcTime, ReadsAnyOffsetAndRefusesImpossibleDates) {
  EXPECT_EQ(parse_utc("2026-03-14T10:30:00Z"), kHalfPastTen);
  EXPECT_EQ(parse_utc("2026-03-14 12:00:00.123456789+01:30"), kHalfPastTen + 123);
  EXPECT_EQ(parse_utc("2026-03-14T05:30:00.5-05:00"), kHalfPastTen + 500);
  for (const char* text : {"2026-02-29T00:00:00Z", "2026-03-14T24:00:00Z", "2026-03-14T10:30:00",
                           "2026-03-14T10:30:00.Z", "2026-03-14", ""}) {
    EXPECT_EQ(parse_utc(text), std::nullopt) << text;
  }
  EXPECT_EQ(format_utc(-1), "1969-12-31T23:59:59.999Z");
  EXPECT_EQ(format_utc(INT64_MAX), "9999-12-31T23:59:59.999Z");
}

TEST(PartitionKeys, FollowTheFourSchemas) {
  const std::vector<Label> labels{
      {"topic", "t"}, {"broker", "1"}, {"le", "5"}, {"quantile", "0.5"}, {"rack", ""}};
  const Sample sample{"lag_bucket", labels, kHalfPastTen};
  EXPECT_EQ(KeyMaker(KeySchema{'A'}, "prod").key(sample), "prod:20260314");
  EXPECT_EQ(KeyMaker(KeySchema{'B'}, "prod").key(sample),
            "prod:20260314:lag_bucket:[broker=1,topic=t]");
  EXPECT_EQ(KeyMaker(KeySchema{'C'}, "prod").key(sample), "prod:20260314:lag_bucket");
  EXPECT_EQ(KeyMaker(KeySchema{'D'}, "prod").key(sample), "prod:2026031410");

  const std::vector<Label> odd{{"k", R"(\:,=[])"}};
  EXPECT_EQ(KeyMaker(KeySchema::kSeries, "a:b").key({"c:d", odd, kHalfPastTen}),
            R"(a\:b:20260314:c\:d:[k=\\\:\,\=\[\]])");

  KeyMaker hours(KeySchema::kHour, "");
  const std::int64_t midnight = *parse_utc("2027-01-01T00:00:00Z");
  EXPECT_EQ(hours.key({.time_ms = midnight - 1}), ":2026123123");
  EXPECT_EQ(hours.key({.time_ms = midnight}), ":2027010100");
}

TEST(PartitionKeys, DifferentSeriesNeverShareOne) {
  std::map<std::string, std::vector<std::string>> series_by_key;
  std::mt19937_64 random(1);
  for (int i = 0; i < 50'000; ++i) {
    const std::vector parts{random_text(random, 0).substr(0, 2),
                            random_text(random, 1).substr(0, 2),
                            random_text(random, 1).substr(0, 1), random_text(random, 1)};
    const std::vector<Label> labels{{parts[2], parts[3]}};
    const std::string key(KeyMaker(KeySchema::kSeries, parts[0]).key({parts[1], labels}));
    ASSERT_EQ(series_by_key.try_emplace(key, parts).first->second, parts) << key;
  }
}

TEST(PartitionKeys, HashAsKafkasJavaClientDoes) {
  for (const auto& [key, hash] :
       std::map<std::string, std::int32_t>{{"21", -973932308},
                                           {"abc", 479470107},
                                           {"foobar", -790332482},
                                           {"a-little-bit-long-string", -985981536}}) {
    EXPECT_EQ(static_cast<std::int32_t>(murmur2(key)), hash) << key;
  }
  EXPECT_EQ(partition_for_key("21", 1000), 340);  // The sign bit is masked, not negated.
}

}  // namespace
}  // namespace weir::serde
