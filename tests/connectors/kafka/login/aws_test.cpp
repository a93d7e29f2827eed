#include <gmock/gmock.h>

#include "connectors/kafka/login/aws_profiles.h"
#include "connectors/kafka/login/aws_services.h"
#include "connectors/kafka/login/jwt.h"
#include "weir/version.h"

// Nothing here opens a connection.
namespace weir::kafka {
namespace {

constexpr std::int64_t kNewYear2025 = 1'735'689'600'000;

// botocore gives the same signatures.
TEST(AwsSignature, MatchesTheVectors) {
  for (const auto& [session, signature] :
       Properties{{"", "9468e44814f75b6ab84dcb01004533a72c5cd77b869e9ef1a6b40e89d85c820c"},
                  {"a/b+c=", "1f610686767225b9a5de537674906139eace526d622a2927ca2d781d0734dbc0"}}) {
    const std::string url =
        "https://kafka.us-east-1.amazonaws.com/?Action=kafka-cluster%3AConnect"
        "&X-Amz-Algorithm=AWS4-HMAC-SHA256"
        "&X-Amz-Credential=AKIDEXAMPLE%2F20250101%2Fus-east-1%2Fkafka-cluster%2Faws4_request"
        "&X-Amz-Date=20250101T000000Z&X-Amz-Expires=900" +
        std::string(session.empty() ? "" : "&X-Amz-Security-Token=a%2Fb%2Bc%3D") +
        "&X-Amz-SignedHeaders=host&X-Amz-Signature=" + signature + "&User-Agent=weir%2F" +
        std::string(version());
    const AwsKeys keys{"AKIDEXAMPLE", "secret", session};
    EXPECT_EQ(msk_token(keys, "us-east-1", kNewYear2025), to_base64url(url));
    EXPECT_THAT(msk_message(keys, "us-east-1", "kafka.us-east-1.amazonaws.com", kNewYear2025),
                ::testing::HasSubstr(R"("x-amz-signature":")" + signature));
  }
}

TEST(AwsRegion, IsInTheNamesOfMskAlone) {
  for (const auto& [host, region] :
       Properties{{"b-1.my-app-1.abc.c2.kafka.us-east-1.amazonaws.com", "us-east-1"},
                  {"boot-x.c1.kafka-serverless.EU-west-2.amazonaws.com", "eu-west-2"},
                  {"b-1.a.kafka.cn-north-1.amazonaws.com.cn", "cn-north-1"},
                  {"b-1.a.kafka.us-gov-west-1.on.aws", "us-gov-west-1"},
                  {"kafka.us-east-1.example.com", ""},
                  {"balancer.elb.amazonaws.com", ""},
                  {".amazonaws.com", ""}}) {
    EXPECT_EQ(aws_region_in(host), region) << host;
  }
}

TEST(AwsProfiles, AreReadAsAwsWritesThem) {
  const AwsProfiles profiles = parse_aws_profiles(
      "[default]\r\nregion = a # note\r\ns3 =\r\n  region = nested\r\nOutput=json\r\n"
      "; note\n[ profile  two ] # note\n  region=b\n  key = old\n[sso-session two]\nregion=c\n",
      "stray=1\n[two]\nkey = a=b#c\n");
  EXPECT_EQ(profiles, (AwsProfiles{{"default", {{"region", "a"}, {"s3", ""}, {"output", "json"}}},
                                   {"two", {{"region", "b"}, {"key", "a=b#c"}}}}));
}

TEST(AwsSessions, AreReadFromJsonAndXml) {
  for (const std::string time :
       {"2025-01-01T00:00:00Z", "2025-01-01T00:00:00.123Z", "2025-01-01T02:00:00+02:00"}) {
    for (const std::string& reply :
         {R"({"AccessKeyId": "a", "SecretAccessKey": "b", "Token": "c", "Expiration": ")" + time +
              "\"}",
          "<R><AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey><SessionToken>\n c\n"
          "</SessionToken><Expiration>" +
              time + "</Expiration></R>"}) {
      const AwsSession session = read_aws_session(reply, "", 0);
      EXPECT_EQ(session.keys.id + session.keys.secret + session.keys.session_token, "abc");
      EXPECT_EQ(session.validity.value_or(Validity()).until_ms, kNewYear2025) << reply;
    }
  }
  for (const char* reply :
       {"", "[]", "<html>", R"({"AccessKeyId": "a"})",
        R"({"AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": "soon"})"}) {
    EXPECT_THROW((void)read_aws_session(reply, "", 0), std::runtime_error) << reply;
  }
}

TEST(AwsServices, AreWhereTheEnvironmentSays) {
  EXPECT_EQ(aws_sts_url("", {}), "https://sts.amazonaws.com");
  EXPECT_EQ(aws_sts_url("cn-north-1", {}), "https://sts.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(aws_sts_url("a", {{"AWS_ENDPOINT_URL", "http://localhost/"}}), "http://localhost");
  EXPECT_EQ(aws_instance_url({{"AWS_EC2_METADATA_DISABLED", "TRUE"},
                              {"AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://localhost"}}),
            "");
  const auto container = [](const char* url) {
    return aws_container_url({{"AWS_CONTAINER_CREDENTIALS_FULL_URI", url}});
  };
  EXPECT_EQ(aws_container_url({}), "");
  EXPECT_THAT(aws_container_url({{"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/a"}}),
              ::testing::EndsWith(".2/v2/a"));
  for (const char* url : {"http://127.0.0.2/a", "http://[::1]:1/", "https://agent.invalid/"}) {
    EXPECT_EQ(container(url), url);
  }
  for (const char* url : {"http://agent.invalid/", "http://127.0.0.1.invalid/", "file:///a"}) {
    EXPECT_THROW((void)container(url), std::runtime_error) << url;
  }
}

}  // namespace
}  // namespace weir::kafka
