#include "connectors/kafka/connect/diagnosis.h"

#include <gmock/gmock.h>

#include <cerrno>

#include "connectors/kafka/connect/jobs.h"

// The faults that no test can set up on loopback, or only by waiting.
namespace weir::kafka::connect {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Diagnosis, EndsAtTheStepThatFails) {
  const BrokerAddress address{"kafka1", 9092};
  const Lookup found{{"10.0.0.1", "10.0.0.2"}};
  const struct {
    AddressFacts facts;
    std::size_t steps;
    const char* step;
    const char* words;
  } cases[] = {
      {{address, {.error = "Name or service not known"}},
       1,
       "lookup",
       "kafka1 has no address here: Name or service not known"},
      {{.address = address, .lookup = found, .error = "x", .port = {ETIMEDOUT}},
       2,
       "tcp",
       "10.0.0.1 or 10.0.0.2 cannot be reached"},
      {{.address = address, .lookup = found, .error = "x", .port = {.plain = Answer::kSilent}},
       3,
       "kafka",
       "does not answer"},
      {{.address = address, .lookup = found, .error = "x", .port = {.plain = Answer::kClosed}},
       3,
       "kafka",
       "hangs up"},
      {{.address = address,
        .lookup = found,
        .error = "no live broker",
        .versions = {{3, {0, 12}}},
        .port = {.plain = Answer::kKafka}},
       3,
       "kafka",
       "no live broker"},
  };
  for (const auto& c : cases) {
    const Steps steps = diagnose(c.facts, {});
    ASSERT_EQ(steps.size(), c.steps) << c.words;
    EXPECT_EQ(steps.back().name, c.step);
    EXPECT_EQ(steps.back().outcome, Outcome::kFailed);
    EXPECT_THAT(steps.back().details, ElementsAre(HasSubstr(c.words)));
  }
}

TEST(Diagnosis, ABrokersNameThatOnlyItsOwnNetworkKnowsPointsToAdvertisedListeners) {
  const Step step =
      diagnose_broker(2, {{"kafka-2.internal", 9092}, {.error = "unknown"}}, {}, "id");
  EXPECT_EQ(step.outcome, Outcome::kFailed);
  EXPECT_THAT(step.details, ElementsAre(HasSubstr("kafka-2.internal has no address"),
                                        HasSubstr("advertised.listeners")));
}

TEST(Jobs, OneBrokerWithoutACommonVersionFailsThem) {
  const Job job{"job", {{{"Fetch", 1, 4, 13, 12}}}};
  EXPECT_EQ(judge_requests(job, {{{1, {0, 6}}}}).outcome, Outcome::kOk);
  const Step step = judge_requests(job, {{{1, {0, 6}}}, {{1, {0, 3}}}});
  EXPECT_EQ(step.outcome, Outcome::kFailed);
  EXPECT_THAT(
      step.details,
      ElementsAre("The cluster offers Fetch in versions 0 to 3, where this needs 4 to 13."));
}

TEST(Jobs, ARollNeedsToSeeTheQuorumOnlyWithKRaft) {
  const Job job = job_named("roll", {"state"});
  wire::Versions offered;
  for (const NeededRequest& need : job.requests) offered[need.api.key] = {0, 20};
  constexpr std::int16_t kDescribeQuorum = 55;
  constexpr std::int16_t kLeaderAndIsr = 4;
  offered.erase(kDescribeQuorum);
  EXPECT_EQ(judge_requests(job, {offered}).outcome, Outcome::kFailed);
  offered[kLeaderAndIsr] = {0, 5};
  EXPECT_EQ(judge_requests(job, {offered}).outcome, Outcome::kOk);
}

TEST(Jobs, PlanningNeedsToReadTheStateTopicOnlyOnceItExists) {
  using enum AclBinding::Operation;
  const Job job = job_named("plan", {"state"});
  Accesses accesses;
  for (const NeededAcls& need : job.acls)
    accesses[need.resource] = {bit_of(kDescribe) | bit_of(kDescribeConfigs)};
  EXPECT_EQ(judge_acls(job, accesses).outcome, Outcome::kOk);
  accesses.at({AclResource::kTopic, "state"}).present = true;
  EXPECT_THAT(judge_acls(job, accesses).details,
              ElementsAre(HasSubstr("lacks Read on topic state")));
}

TEST(Reports, ABrokersWordsStayText) {
  const Steps steps{{"login", "a:1", Outcome::kFailed, {"\x1b[2J\n\"ok\""}}};
  EXPECT_THAT(report_text(steps), HasSubstr(R"(\x1b[2J\x0a"ok")"));
  EXPECT_THAT(report_json(steps), HasSubstr(R"(\"ok\"")"));
}

}  // namespace
}  // namespace weir::kafka::connect
