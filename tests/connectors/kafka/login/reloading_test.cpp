#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "config/files.h"
#include "config/placeholders.h"
#include "connectors/kafka/base/clusters.h"
#include "connectors/kafka/net/credentials.h"
#include "connectors/kafka/store/store_settings.h"

namespace weir::kafka {
namespace {

class Reloading : public ::testing::Test {
 protected:
  ~Reloading() override { std::filesystem::remove(file_); }

  [[nodiscard]] Cluster cluster_of(const std::string& text, bool tls = false) const {
    write_file(file_, text);
    return Clusters({{"cluster.a.bootstrap.servers", "127.0.0.1:1"}, {"cluster.a.config", file_}})
        .resolve({.tls = tls, .brokers = {"127.0.0.1:1"}});
  }

  // A process reads a block once, so each test needs a name of its own.
  const std::string file_ = ::testing::TempDir() + "weir-" + std::to_string(getpid()) +
                            ::testing::UnitTest::GetInstance()->current_test_info()->name();
  const std::string trust_ = "ssl.ca.location=" WEIR_FIXTURES "/security/trust.pem\n";
};

TEST_F(Reloading, KeepsItsTrustWhileAFileIsHalfWritten) {
  const std::string whole = "ssl.curves.list=P-256\nsecurity.protocol=SSL\n" + trust_;
  wire::Credentials credentials(cluster_of(whole));
  const auto first = credentials.choice().newest;
  for (const std::string& text : {std::string(), whole.substr(0, whole.find('\n')),
                                  whole.substr(0, whole.find("ssl.ca")), whole}) {
    write_file(file_, text);
    credentials.reload();
    EXPECT_EQ(credentials.choice().newest, first) << text;
    EXPECT_EQ(credentials.status().front().failing, text != whole) << text;
  }
}

TEST_F(Reloading, KeepsTheTlsThatAConnectionStringAskedFor) {
  wire::Credentials credentials(cluster_of(trust_, true));
  write_file(file_, "");
  credentials.reload();
  EXPECT_TRUE(credentials.choice().newest->authority);
  write_file(file_, trust_ + "ssl.curves.list=P-256");
  credentials.reload();
  EXPECT_EQ(credentials.choice().newest->cluster.setting("ssl.curves.list"), "P-256");
  EXPECT_TRUE(credentials.choice().newest->tls);
}

// A named pipe would make the second reading wait for ever.
TEST_F(Reloading, LeavesOutSettingsThatNameWhatIsNoRegularFile) {
  const std::string tls = "security.protocol=SSL\n" + trust_;
  EXPECT_FALSE(SecuritySource::of(cluster_of(tls + "ssl.crl.location=/dev/null").client));
}

TEST_F(Reloading, LeavesOutSettingsThatAreFilledFromWhatIsNoRegularFile) {
  const std::string tls = "security.protocol=SSL\n" + trust_;
  EXPECT_FALSE(SecuritySource::of(cluster_of(tls + "ssl.key.password=${dir:/dev:null}").client));
}

TEST_F(Reloading, FollowsAFileThatAMapOfTheStateTopicNames) {
  write_file(file_, "secret=first");
  const Properties written{{"persisted.data.kafka.producer.additional.configs.map",
                            "security.protocol=SASL_PLAINTEXT;sasl.mechanism=PLAIN;sasl.username=a;"
                            "sasl.password=${file:" +
                                file_ + ":secret}"}};
  const Properties host = fill_placeholders(written, "test");
  follow_placeholders(written, host);
  wire::Credentials credentials({{"127.0.0.1:1"}, read_store_settings(host).producer});
  write_file(file_, "secret=second");
  credentials.reload();
  EXPECT_EQ(credentials.choice().newest->cluster.setting("sasl.password"), "second");
}

TEST_F(Reloading, ReplacesLoginsThatOtherThreadsUse) {
  const auto settings = [](int token) {
    return "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n"
           "sasl.login.callback.handler.class=a.JaasClientOauthLoginCallbackHandler\n"
           "sasl.jaas.config=a.OAuthBearerLoginModule required oauth.access.token=t" +
           std::to_string(token) + ';';
  };
  wire::Credentials credentials(cluster_of(settings(0)));
  const auto log_in = [&] {
    const auto secrets = credentials.choice().newest;
    const auto exchange = secrets->login->begin("b", system_clock().now() + Millis{60'000});
    credentials.note_accepted(*secrets);
    (void)credentials.status();
    return exchange->first_message();
  };
  const std::jthread user([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_THAT(log_in(), ::testing::HasSubstr("Bearer t"));
  });
  for (int token = 1; token <= 20; ++token) {
    write_file(file_, settings(token));
    credentials.reload();
    EXPECT_THAT(log_in(), ::testing::HasSubstr("Bearer t" + std::to_string(token) + '\1'));
  }
}

}  // namespace
}  // namespace weir::kafka
