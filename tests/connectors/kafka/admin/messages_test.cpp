#include <fmt/core.h>
#include <gmock/gmock.h>

#include "config/files.h"
#include "connectors/kafka/net/sasl.h"
#include "tests/connectors/kafka/admin/recorded_reply.h"

namespace weir::kafka::wire {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Ids = std::vector<std::int32_t>;

// Kafka 4.1 sent these from brokers in racks a, b and c, while broker 3 was down and partition 0 of
// "orders" was moving from [1, 2] to [1, 3]. The values expected are those that Kafka's tools gave.
std::string recorded(std::string_view name, int version) {
  return read_file(fmt::format("{}/wire/{}-v{}.bin", WEIR_FIXTURES, name, version));
}

auto replay(std::string_view name, int version, auto read) {
  const std::string bytes = recorded(name, version);
  Reader in = open_recorded(bytes);
  return read(in);
}

TEST(Replies, MetadataIsTheSameInEveryVersion) {
  for (const int version : {2, 8, 9, 12}) {
    SCOPED_TRACE(version);
    const Metadata found = replay("metadata", version, read_metadata).metadata;
    ASSERT_EQ(found.brokers.size(), 2);
    EXPECT_EQ(found.brokers[1].rack, "b");
    ASSERT_EQ(found.topics.size(), 2);
    EXPECT_EQ(found.topics[0].partitions.at(0).leader, std::nullopt);
    EXPECT_EQ(found.topics[1].id, version < 10 ? "" : "f0VODbKpQzq82E8J6FMeSg");
    const PartitionMetadata& moving = found.topics[1].partitions.at(0);
    EXPECT_EQ(moving.leader, 1);
    EXPECT_EQ(moving.replicas, (Ids{1, 3, 2}));
    EXPECT_EQ(moving.isr, (Ids{1, 2}));
    EXPECT_EQ(moving.offline, version < 5 ? Ids{} : Ids{3});
  }
}

TEST(Replies, DiskSizeIsUnknownBeforeKafkaReportedIt) {
  for (const int version : {1, 2, 3, 4}) {
    SCOPED_TRACE(version);
    const auto [status, dirs] = replay("log-dirs", version, read_log_dirs);
    EXPECT_TRUE(status.ok());
    ASSERT_EQ(dirs.size(), 2);
    EXPECT_EQ(dirs[0].path, "/tmp/kafka-sample/node-1/data-1");
    EXPECT_EQ(dirs[0].logs.at(0).partition.name(), "orders-0");
    EXPECT_EQ(dirs[0].logs.at(0).size_bytes, 1070);
    EXPECT_EQ(dirs[0].total_bytes.has_value(), version == 4);
  }
}

TEST(Replies, ADirectoryIsCordonedFromVersionFiveOn) {
  EXPECT_FALSE(replay("log-dirs", 4, read_log_dirs).value.at(0).cordoned);
  const std::string bytes =
      "\0\x23\0\5\0\0\0\1\0\0\0\0\0\0\0\2\0\0\3/a\1"s + std::string(16, '\xff') + "\1\0\0"s;
  Reader in = open_recorded(bytes);
  const LogDirReport dir = read_log_dirs(in).value.at(0);
  EXPECT_EQ(dir.path, "/a");
  EXPECT_TRUE(dir.cordoned);
}

TEST(Replies, AnOldBrokerThatListsNoDirectoryHasDeniedAccess) {
  const std::string empty = "\0\x23\0\2\0\0\0\1\0\0\0\0\0\1\0"s;
  Reader in = open_recorded(empty);
  EXPECT_TRUE(read_log_dirs(in).status.denied());
}

TEST(Replies, MovesFencedBrokersOffsetsAndSettings) {
  const auto moves = replay("reassignments", 0, read_reassignments).value;
  EXPECT_EQ(moves.size(), 1);
  EXPECT_EQ(moves.at({"orders", 0}).adding, Ids{3});
  EXPECT_EQ(moves.at({"orders", 0}).removing, Ids{2});

  const auto fenced = replay("cluster", 2, read_fenced_brokers).value;
  ASSERT_EQ(fenced.size(), 1);
  EXPECT_EQ(fenced[0].rack, "c");

  // Partition 1 was asked for too, but is led by another broker.
  EXPECT_THAT(replay("offsets", 3, read_offsets),
              ElementsAre(std::pair{TopicPartition{"orders", 0}, 1L}));

  for (const int version : {1, 4}) {
    auto config = replay("configs", version, read_configs).at("orders").value;
    EXPECT_EQ(config["retention.ms"].value, "1234");
    EXPECT_TRUE(config["retention.ms"].set_on_topic);
    EXPECT_EQ(config["segment.ms"].value, "604800000");
    EXPECT_FALSE(config["segment.ms"].set_on_topic);
  }
}

// Of the voters 1, 2 and 1000, the second had been stopped three seconds before.
TEST(Replies, TheQuorumTellsHowFarEachVoterIsBehind) {
  for (const int version : {1, 2}) {
    SCOPED_TRACE(version);
    const auto [status, quorum] = replay("quorum", version, read_quorum);
    EXPECT_TRUE(status.ok());
    EXPECT_EQ(quorum.leader, 1000);
    EXPECT_EQ(quorum.epoch, 1);
    ASSERT_EQ(quorum.voters.size(), 3);
    EXPECT_EQ(quorum.voters[0].behind, Millis{version == 1 ? 109 : 116});
    EXPECT_EQ(quorum.voters[1].behind, Millis{version == 1 ? 3'138 : 3'145});
    EXPECT_EQ(quorum.voters[2].behind, Millis{0});
    EXPECT_EQ(quorum.voters[2].host, version == 1 ? "" : "127.0.0.1");
  }
}

// Kafka 4.1 refused these changes to a topic of two partitions, each for another reason.
TEST(Replies, EachItemOfAChangeHasItsOwnOutcome) {
  const std::string topic = "sample-moves";
  const auto moves = replay("reassigned", 0, read_altered_reassignments);
  EXPECT_TRUE(moves.status.ok());
  EXPECT_EQ(moves.value.at({topic, 0}).code, Code::kNoReassignmentInProgress);
  EXPECT_THAT(moves.value.at({topic, 1}).text(), HasSubstr("no such broker"));
  EXPECT_EQ(moves.value.at({topic, 7}).code, Code::kUnknownTopic);

  const auto elections = replay("elected", 2, read_elections).value;
  EXPECT_EQ(elections.at({topic, 0}).code, Code::kElectionNotNeeded);
  EXPECT_EQ(elections.at({topic, 7}).code, Code::kUnknownTopic);

  EXPECT_THAT(replay("dirs-altered", 2, read_altered_log_dirs).at({topic, 1}).text(),
              HasSubstr("Kafka error 57"));

  const auto edits = replay("configs-edited", 1, read_config_edits);
  EXPECT_THAT(edits.at(topic).text(), HasSubstr("Invalid value soon"));
  EXPECT_EQ(edits.at("sample-gone").code, Code::kUnknownTopic);
}

TEST(Replies, OneThatIsCutShortIsRefused) {
  constexpr std::size_t kUnreadTail = 5;  // Fields after the last that weir needs.
  for (const auto& [name, version] : {std::pair{"metadata", 2},
                                      {"metadata", 12},
                                      {"log-dirs", 4},
                                      {"configs", 4},
                                      {"cluster", 2},
                                      {"reassigned", 0},
                                      {"elected", 2},
                                      {"dirs-altered", 2},
                                      {"configs-edited", 1},
                                      {"versions", 2}}) {
    const std::string whole = recorded(name, version);
    for (std::size_t size = 0; size + kUnreadTail < whole.size(); ++size) {
      EXPECT_THROW(read_recorded(whole.substr(0, size)), MalformedReply) << name << " at " << size;
    }
  }
}

TEST(Codec, LengthsOfEverySizeSurviveBothEncodings) {
  for (const std::int16_t version : {std::int16_t{0}, std::int16_t{1}}) {
    for (const std::size_t size : {0, 1, 126, 127, 128, 16'382, 16'383, 32'767}) {
      const Api api{.flexible_from = 1};
      Writer out(api, version, 7, "");
      out.string(std::string(size, 'x'));
      out.int64(-2);
      std::string frame = std::move(out).finish();
      frame.erase(12, 2).erase(0, 8);  // A reply's header has only the correlation id and tags.
      Reader in(api, version, frame);
      EXPECT_EQ(in.correlation_id(), 7);
      EXPECT_EQ(in.string().size(), size);
      EXPECT_EQ(in.int64(), -2);
    }
  }
}

TEST(Codec, SkipsTaggedFieldsThatItDoesNotKnow) {
  const std::string frame = "\0\0\0\1\2\x09\3abc\x0a\0\x2a"s;
  EXPECT_EQ(Reader(Api{}, 0, frame).int8(), 42);
}

TEST(Versions, TheNewestThatBothSidesSpeakIsChosen) {
  const Api api{.key = 3, .oldest = 2, .newest = 12};
  EXPECT_EQ(agree_version(api, {{3, {0, 13}}}), 12);
  EXPECT_EQ(agree_version(api, {{3, {0, 11}}}), 11);
  EXPECT_EQ(agree_version(api, {{3, {0, 1}}}), std::nullopt);
  EXPECT_EQ(agree_version(api, {{3, {13, 14}}}), std::nullopt);
  EXPECT_EQ(agree_version(api, {{4, {0, 13}}}), std::nullopt);
}

TEST(Versions, ALastResortIsChosenOnlyWhereNoOtherIsOffered) {
  const Api api{.key = 2, .oldest = 2, .newest = 3, .last_resort = 7};
  EXPECT_EQ(agree_version(api, {{2, {1, 10}}}), 3);
  EXPECT_EQ(agree_version(api, {{2, {5, 6}}}), 5);
  EXPECT_EQ(agree_version(api, {{2, {8, 10}}}), std::nullopt);
}

// The worked example of RFC 7677.
struct Scram : ::testing::Test {
  SaslLogin login{"SCRAM-SHA-256", "user", "pencil", "rOprNGfwEbeRWgbNEkqO"};
  const std::string nonce = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
  const std::string salt = ",s=W22ZaJ0SNY7soEsUEjb6gQ==";
};

TEST_F(Scram, ProvesThePasswordAndChecksTheBrokersProof) {
  EXPECT_EQ(login.first_message(), "n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
  EXPECT_EQ(login.answer(nonce + salt + ",i=4096"),
            "c=biws," + nonce + ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
  EXPECT_THROW((void)login.answer("v=AAAA"), MalformedReply);
  EXPECT_EQ(login.answer("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="), std::nullopt);
}

TEST_F(Scram, RefusesAChallengeThatWouldWeakenOrStallIt) {
  for (const auto& [challenge, cause] :
       std::map<std::string, std::string>{{"r=other" + salt + ",i=4096", "another login"},
                                          {nonce + salt + ",i=1", "iteration count"},
                                          {nonce + salt + ",i=2000000000", "iteration count"},
                                          {nonce + ",s=!,i=4096", "not base64"},
                                          {"", "has no r="}}) {
    const std::string& sent = challenge;
    EXPECT_THAT([&] { (void)login.answer(sent); }, ThrowsMessage<MalformedReply>(HasSubstr(cause)));
  }
  EXPECT_EQ(SaslLogin("SCRAM-SHA-512", "a=b,c", "", "n").first_message(), "n,,n=a=3Db=2Cc,r=n");
}

}  // namespace
}  // namespace weir::kafka::wire
