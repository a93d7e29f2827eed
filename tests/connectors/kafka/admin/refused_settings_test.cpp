#include "connectors/kafka/admin/refused_settings.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

namespace weir::kafka {
namespace {

DryRun refusing(const std::set<std::string>& keys, const std::optional<Properties>& defaults) {
  return [=](const Properties& settings) -> wire::Result<Properties> {
    for (const auto& [key, value] : settings) {
      if (keys.contains(key)) return {{wire::Code::kPolicyViolation}};
    }
    return {{}, defaults ? overlay(*defaults, settings) : Properties{}};
  };
}

TEST(RefusedSettings, OneIsLeftOutOnlyWhereItsDefaultWillDo) {
  using enum Leeway;
  const struct {
    const char* key;
    const char* wanted;
    const char* given;  // Null if the cluster does not tell.
    Leeway leeway;
    bool left_out;
  } cases[] = {
      {"segment.ms", "5", nullptr, kOptional, true},
      {"retention.ms", "5", "9", kAtLeast, true},
      {"retention.ms", "5", "-1", kAtLeast, true},
      {"retention.ms", "5", "4", kAtLeast, false},
      {"retention.ms", "-1", "9", kAtLeast, false},
      {"retention.ms", "5", nullptr, kAtLeast, false},
      {"retention.ms", "5", "5", kNone, true},
      {"retention.ms", "5", "9", kNone, false},
      {"min.insync.replicas", "2", "2", kUnlessWeaker, true},
      {"min.insync.replicas", "2", "1", kUnlessWeaker, false},
      {"min.insync.replicas", "2", nullptr, kUnlessWeaker, true},
      {"unclean.leader.election.enable", "false", "false", kUnlessWeaker, true},
      {"unclean.leader.election.enable", "false", "true", kUnlessWeaker, false},
      {"message.timestamp.type", "CreateTime", "LogAppendTime", kUnlessWeaker, false},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(std::string(c.key) + " in case " + std::to_string(&c - cases));
    const auto defaults =
        c.given != nullptr ? std::optional(Properties{{c.key, c.given}}) : std::nullopt;
    const auto choose = [&] {
      return choose_settings({{"cleanup.policy", "delete"}, {c.key, c.wanted}}, {{c.key, c.leeway}},
                             refusing({c.key}, defaults), "Kafka");
    };
    if (c.left_out) {
      EXPECT_EQ(choose().settings, (Properties{{"cleanup.policy", "delete"}}));
      EXPECT_EQ(choose().in_doubt.size(), c.leeway == kUnlessWeaker && !defaults ? 1U : 0U);
    } else {
      EXPECT_THAT(choose,
                  ::testing::ThrowsMessage<EssentialSettingRefused>(::testing::HasSubstr(c.key)));
    }
  }
}

TEST(RefusedSettings, AllThatTheClusterTakesIsKeptAndEachTrialHasTheCleanupPolicy) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    Properties wanted{{"cleanup.policy", "compact"}};
    Properties taken = wanted;
    TopicLeeway leeway;
    std::set<std::string> refused;
    for (const char* key : {"a", "b", "c", "d", "e", "f"}) {
      wanted[key] = "1";
      leeway[key] = random() % 2 == 0 ? Leeway::kOptional : Leeway::kUnlessWeaker;
      random() % 3 == 0 ? (void)refused.insert(key) : (void)taken.emplace(key, "1");
    }
    const DryRun dry_run = [&](const Properties& settings) {
      EXPECT_TRUE(settings.contains("cleanup.policy"));
      return refusing(refused, std::nullopt)(settings);
    };
    const SettingsChoice choice = choose_settings(wanted, leeway, dry_run, "");
    EXPECT_EQ(choice.settings, taken);
    EXPECT_EQ(choice.left_out.size(), refused.size());
  }
}

TEST(RefusedSettings, AnOlderKafkaGetsItsOwnLimitOnTimestamps) {
  const std::string key = "message.timestamp.before.max.ms";
  const SettingsChoice choice =
      choose_settings({{key, "7"}}, {{key, Leeway::kOptional}}, refusing({key}, {}), "");
  EXPECT_EQ(choice.settings, (Properties{{"message.timestamp.difference.max.ms", "7"}}));
  EXPECT_TRUE(choice.left_out.empty());
}

TEST(RefusedSettings, AnotherCauseIsPassedOn) {
  for (const wire::Code code :
       {wire::Code::kPolicyViolation, wire::Code::kInvalidReplicationFactor}) {
    const DryRun always = [&](const Properties&) { return wire::Result<Properties>{{code}}; };
    EXPECT_EQ(choose_settings({{"a", "1"}}, {}, always, "").status.code, code);
  }
}

}  // namespace
}  // namespace weir::kafka
