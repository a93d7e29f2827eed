#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <random>

#include "config/files.h"
#include "config/placeholders.h"
#include "config/syntax.h"
#include "config/text.h"
#include "tests/support/input_error.h"
#include "weir/errors.h"
#include "weir/settings.h"

namespace weir {
namespace {

using namespace std::literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string scratch(std::string_view name, std::string_view content) {
  std::string path = testing::TempDir() + std::to_string(::getpid()) + std::string(name);
  write_file(path, content);
  return path;
}

TEST(Properties, FollowJavasSyntax) {
  const struct {
    std::string_view text;
    Properties want;
  } cases[] = {
      {"a=1\nb : 2\n  c   3  \nd", {{"a", "1"}, {"b", "2"}, {"c", "3"}, {"d", ""}}},
      {"a=1\r\nb=2\rc=3", {{"a", "1"}, {"b", "2"}, {"c", "3"}}},
      {"# one \\\na=1\n! two\n\n", {{"a", "1"}}},
      {"a=1\na=2", {{"a", "2"}}},
      {"a==b:c #d", {{"a", "=b:c #d"}}},
      {"a=one \\\r\n    # two\\\n", {{"a", "one # two"}}},
      {"a=ends in \\\\\nb=2", {{"a", "ends in \\"}, {"b", "2"}}},
      {"a\\ b\\=c=x\\ty\\q", {{"a b=c", "x\tyq"}}},
      {"a=\\u00e9\\uD83D\\uDE00", {{"a", "é😀"}}},
      {"# caf\xE9\na=1", {{"a", "1"}}},
      {"a=café", {{"a", "café"}}},
  };
  for (const auto& c : cases) EXPECT_EQ(parse_properties(c.text, "f"), c.want) << c.text;
}

TEST(Properties, ErrorsNameTheLineAndNoValue) {
  EXPECT_THAT(error_of([] { (void)parse_properties("a=1\\\n2\npassword=hunter\\user", "f"); }),
              AllOf(HasSubstr("f:3"), Not(HasSubstr("hunter"))));
  EXPECT_THAT(error_of([] { (void)parse_properties("a=1\npassword=hunter\xE9", "f"); }),
              AllOf(HasSubstr("f:2: the line is not UTF-8"), Not(HasSubstr("hunter"))));
  EXPECT_THAT(error_of([] { (void)read_properties(scratch("zip", "PK\0\3"sv)); }),
              HasSubstr("zero byte"));
  EXPECT_THAT(error_of([] { (void)parse_assignment("hunter", "--override"); }),
              AllOf(HasSubstr("--override"), Not(HasSubstr("hunter"))));
}

TEST(Properties, PlaceholdersAreFilledOnce) {
  ::setenv("WEIR_TEST_PORT", "80${HOME}", 1);
  const std::string secrets = scratch("secrets", "trust=s3cret");
  const std::string file = scratch(
      "main", "a=:${WEIR_TEST_PORT}\nb=${file:" + secrets + ":trust}\nc=$${HOME} ${ ${a-b} ^x$");
  EXPECT_EQ(read_properties(file),
            (Properties{{"a", ":80${HOME}"}, {"b", "s3cret"}, {"c", "${HOME} ${ ${a-b} ^x$"}}));

  const auto error_for = [](const std::string& text) {
    return error_of([&] { (void)read_properties(scratch("bad", text)); });
  };
  EXPECT_THAT(error_for("port=${WEIR_UNSET}"), AllOf(HasSubstr("port"), HasSubstr("WEIR_UNSET")));
  EXPECT_THAT(error_for("password=a${hunter}"),
              AllOf(HasSubstr("password"), Not(HasSubstr("hunter"))));
  EXPECT_THAT(error_for("a=${file:" + secrets + ":other}"), HasSubstr("has no key other"));
}

TEST(Properties, AWholeFileIsAValueAlsoUnderAnotherProvidersName) {
  const std::string path = scratch("whole", "a=b\n");
  const std::size_t slash = path.rfind('/');
  const std::string where = path.substr(0, slash) + ':' + path.substr(slash + 1);
  const Properties filled =
      fill_placeholders({{"config.providers.secrets.class", "a.DirectoryConfigProvider"},
                         {"value", "${dir:" + where + "} ${secrets:" + where + "} ${other:a:b}"}},
                        "test");
  EXPECT_EQ(filled.at("value"), "a=b a=b ${other:a:b}");
  EXPECT_THAT(error_of([] { (void)fill_placeholders({{"a", "${dir:/tmp}"}}, "test"); }),
              HasSubstr("test: a: write ${dir:PATH:FILE}"));
}

TEST(Properties, AFollowedValueChangesWithItsOwnFileAlone) {
  const Properties written{{"east", "${file:" + scratch("east", "key=same") + ":key}"},
                           {"west", "${file:" + scratch("west", "key=same") + ":key}"}};
  follow_placeholders(written, fill_placeholders(written, "test"));
  (void)scratch("east", "key=new");
  EXPECT_EQ(current_value("east", "same"), "new");
  EXPECT_EQ(current_value("west", "same"), "same");
  EXPECT_EQ(current_value("east", "from a flag"), "from a flag");
}

TEST(Properties, SecretsAreMasked) {
  for (const char* key : {"sasl.jaas.config", "consumer.ssl.truststore.password", "httpToken",
                          "ssl.key.pem", "sasl.oauthbearer.client.secret", "ssl.keystore.key"}) {
    EXPECT_EQ(masked(key, "hunter"), "[hidden]") << key;
  }
  EXPECT_EQ(masked("url", "https://me:p@ss/w@host/x"), "https://[hidden]@host/x");
  EXPECT_EQ(masked("ssl.key.location", "/etc/key"), "/etc/key");
}

TEST(Units, AreParsed) {
  EXPECT_EQ(parse_size("500GiB"), 500LL << 30);
  EXPECT_EQ(parse_size(" 1.5 TB "), 1'500'000'000'000);
  EXPECT_EQ(parse_size("2gb"), 2'000'000'000);
  EXPECT_EQ(parse_size("0"), 0);
  EXPECT_EQ(parse_rate("50MiB/s"), 50 << 20);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("1.5h"), 90min);
  EXPECT_EQ(parse_duration("14d"), 14 * 24h);
  EXPECT_EQ(parse_fraction("5%"), 0.05);
  EXPECT_EQ(parse_fraction("0.05"), 0.05);
}

TEST(Units, AreNeverGuessed) {
  for (const char* text : {"", "500", "5G", "-1GB", "GB", "1e30PB", "nanGB", "1,5GB", "10Gb"}) {
    EXPECT_THROW((void)parse_size(text), InputError) << text;
  }
  for (const char* text : {"10000", "10MB", "100Mb/s"}) {
    EXPECT_THROW((void)parse_rate(text), InputError) << text;
  }
  for (const char* text : {"10", "1h30m", "-5s"}) {
    EXPECT_THROW((void)parse_duration(text), InputError) << text;
  }
}

TEST(Units, AreFormatted) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(1.5 * (1 << 30)), "1.5 GiB");
  EXPECT_EQ(format_size((1 << 20) - 1), "1.0 MiB");
  EXPECT_EQ(format_duration(999ms), "999ms");
  EXPECT_EQ(format_duration(125min), "2h 05m");
  EXPECT_EQ(format_duration(49h), "2d 01h");
}

TEST(Text, SuggestsOnlyNearWords) {
  const std::vector<std::string> known{"tolerance", "topics", "topicsExclude", "maxDisk"};
  EXPECT_EQ(nearest("tolernace", known), "tolerance");
  EXPECT_EQ(nearest("topic", known), "topics");
  EXPECT_EQ(nearest("MAXDISK", known), "maxDisk");
  EXPECT_EQ(nearest("bootstrap", known), std::nullopt);
}

TEST(Text, IsQuotedAsValidJson) {
  EXPECT_EQ(json_quote("a\"b\\\n\x01é\xFF"), "\"a\\\"b\\\\\\n\\u0001é\uFFFD\"");
  for (const char* bad : {"\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    EXPECT_FALSE(is_utf8(bad));
  }
}

TEST(Files, EveryEncodingOfATextDecodesAlike) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string utf8 = "ab";
    std::u16string utf16 = u"ab";
    for (int i = 0; i < 20; ++i) {
      const auto code = static_cast<char32_t>(1 + random() % (i % 2 == 0 ? 0xD7FF : 0x10FFFF));
      if (code >= 0xD800 && code <= 0xDFFF) continue;
      append_utf8(code, utf8);
      if (code > 0xFFFF) utf16 += static_cast<char16_t>(0xD800 + ((code - 0x10000) >> 10));
      utf16 += static_cast<char16_t>(code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : code);
    }
    std::string little;
    std::string big;
    for (const char16_t unit : utf16) {
      little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
      big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
    }
    ASSERT_TRUE(is_utf8(utf8));
    for (const auto& bytes : {"\xEF\xBB\xBF" + utf8, "\xFF\xFE" + little, "\xFE\xFF" + big}) {
      ASSERT_EQ(decode_text(bytes, "f"), utf8) << "round " << round;
    }
    for (const std::string& unmarked : {little, big}) {
      ASSERT_THAT(error_of([&] { (void)decode_text(unmarked, "f"); }),
                  HasSubstr("UTF-16 without a byte order mark"));
    }
  }
  EXPECT_THAT(error_of([] { (void)decode_text("\xFF\xFEx", "f"); }), HasSubstr("f: the UTF-16"));
}

TEST(Files, AreReplacedThroughLinksAndKeepTheirMode) {
  const std::string path = scratch("target", "old");
  const std::string link = path + ".link";
  ASSERT_EQ(::chmod(path.c_str(), 0600), 0);
  ASSERT_EQ(::symlink(path.c_str(), link.c_str()), 0);
  write_file(link, "new");
  struct stat status{};
  ::stat(path.c_str(), &status);
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(status.st_mode & 0777, 0600);
  EXPECT_THROW(write_file(path + ".missing/file", "x"), std::runtime_error);
}

TEST(Files, ErrorsNameThePathAndTheLimit) {
  EXPECT_THAT(error_of([] { (void)read_file("/no/such"); }), HasSubstr("/no/such: No such file"));
  EXPECT_THAT(error_of([] { (void)read_file("/"); }), HasSubstr("Is a directory"));
  const std::string sparse = scratch("sparse", "");
  ASSERT_EQ(::truncate(sparse.c_str(), kMaxInputBytes + 1), 0);
  EXPECT_THAT(error_of([&] { (void)read_file(sparse); }), HasSubstr("2 GiB"));
  ::unlink(sparse.c_str());
}

constexpr Key kDisk{.name = "maxDisk", .type = KeyType::kFraction, .fallback = "85%", .max = 1};
constexpr Key kTimeout{
    .name = "commitTimeoutMs", .type = KeyType::kDuration, .min = 10, .alias = "commitTimeout"};
constexpr Key kGoals{.name = "goals", .type = KeyType::kList, .choices = "disk,leaders"};
constexpr Key kIds{.name = "brokers", .type = KeyType::kIdList};
constexpr Key kOn{.name = "on", .type = KeyType::kBoolean};
constexpr Key kPassword{.name = "password", .type = KeyType::kInteger};
constexpr Key kConsumer{.name = "consumer.*"};
const Keys kKeys{kDisk, kTimeout, kGoals, kIds, kOn, kPassword, kConsumer};

TEST(Settings, ReadValuesThroughTheirRows) {
  const Settings settings({{"x.commitTimeout", "250"},
                           {"x.goals", "Leaders, disk"},
                           {"x.brokers", "3,1"},
                           {"x.consumer.acks", "all"},
                           {"x.maxDisc", "1"},
                           {"y.on", "true"}},
                          "x.");
  EXPECT_EQ(settings.number(kDisk), 0.85);
  EXPECT_EQ(settings.duration(kTimeout), 250ms);
  EXPECT_THAT(settings.list(kGoals), ElementsAre("leaders", "disk"));
  EXPECT_THAT(settings.ids(kIds), ElementsAre(3, 1));
  EXPECT_FALSE(settings.boolean(kOn));
  EXPECT_EQ(settings.family(kConsumer), (Properties{{"acks", "all"}}));
  EXPECT_THAT(settings.unknown(kKeys),
              ElementsAre("Unknown setting x.maxDisc. Did you mean x.maxDisk?"));
}

TEST(Settings, TheLongestTimeCanBeAddedToNow) {
  const auto now = std::chrono::steady_clock::now();
  const Settings settings(Properties{{"commitTimeoutMs", "9223372036854775807"}});
  EXPECT_GT(now + settings.duration(kTimeout), now + std::chrono::years{99});
}

TEST(Settings, ErrorsNameTheSettingAsItWasSpelt) {
  const struct {
    Properties given;
    std::string_view want;
  } cases[] = {
      {{{"x.maxDisk", "85"}}, "\"85\" for x.maxDisk: it must be at most 100%. Did you mean 85%?"},
      {{{"x.commitTimeout", "5"}}, "for x.commitTimeout: it must be at least 10ms"},
      {{{"x.commitTimeout", "50"}, {"x.commitTimeoutMs", "60"}}, "once as x.commitTimeout"},
      {{{"x.goals", "disc"}}, "not one of disk, leaders. Did you mean disk?"},
      {{{"x.brokers", "1,-2"}}, "\"-2\" is not an id"},
      {{{"x.on", "yes"}}, "true or false"},
      {{{"x.password", "hunter"}}, "\"[hidden]\" for x.password"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(error_of([&] { Settings(c.given, "x.").check(kKeys); }), HasSubstr(c.want));
  }
  EXPECT_THAT(error_of([] { Settings::from_flags({{"maxDisk", "x"}}).check(kKeys); }),
              HasSubstr("for --max-disk"));
}

TEST(Settings, RepeatsOfAListFlagAreJoined) {
  const auto flags = Settings::from_flags({{"brokers", "1,2"}, {"brokers", "3"}});
  EXPECT_THAT(flags.ids(kIds), ElementsAre(1, 2, 3));
}

}  // namespace
}  // namespace weir
