#include <gmock/gmock.h>

#include "config/syntax.h"
#include "connectors/kafka/config/cluster_settings.h"
#include "connectors/kafka/config/jaas.h"
#include "connectors/kafka/config/security_source.h"
#include "connectors/kafka/login/bearer.h"
#include "connectors/kafka/login/issuer.h"
#include "connectors/kafka/login/jwt.h"
#include "connectors/kafka/protocol/codec.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

const std::string kOauth = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n";
const std::string kServer = kOauth + "sasl.oauthbearer.token.endpoint.url=http://127.0.0.1:1/\n";
const std::string kModule = "sasl.jaas.config=a.OAuthBearerLoginModule required ";
const std::string kStrimzi =
    kOauth + "sasl.login.callback.handler.class=a.JaasClientOauthLoginCallbackHandler\n" + kModule;

Properties login_settings(const std::string& text) {
  return translate_client_settings(parse_properties(text, "test"), "");
}

TEST(OauthExchange, SendsTheExtensionsOfEachSpellingAndAcknowledgesARefusal) {
  const std::string token =
      "sasl.oauthbearer.token.endpoint.url=file:" WEIR_FIXTURES "/security/token.txt\n";
  for (const std::string& text :
       {kOauth + token + kModule + "extension_logicalCluster=lkc-1 extension_identityPoolId=p;",
        kOauth + token + "sasl.oauthbearer.extensions=logicalCluster=lkc-1,identityPoolId=p",
        kStrimzi + "oauth.access.token=opaque-token oauth.sasl.extension.logicalCluster=lkc-1 "
                   "oauth.sasl.extension.identityPoolId=p;"}) {
    const auto login = make_oauth_login({{"b:1"}, login_settings(text)});
    const auto exchange = login->begin("b", system_clock().now() + Millis{60'000});
    EXPECT_EQ(
        exchange->first_message(),
        "n,,\001auth=Bearer opaque-token\001identityPoolId=p\001logicalCluster=lkc-1\001\001");
    EXPECT_EQ(exchange->answer(""), std::nullopt);
    EXPECT_EQ(exchange->answer("opaque-token is old"), "\001");
    EXPECT_THROW((void)exchange->answer(""), wire::MalformedReply);
    EXPECT_THAT(exchange->refused("no"), ::testing::StartsWith("no: [hidden] is old. Check"));
  }
}

TEST(Tokens, LastAsTheirClaimsOrTheirServerSays) {
  const auto jwt = [](const std::string& claims) {
    return "e30." + to_base64url(claims) + ".c2ln";
  };
  const struct {
    std::string token, expires_in;
    std::int64_t from, until;
  } cases[] = {{jwt(R"({"iat": 90, "exp": 200})"), "", 90, 200},
               {jwt(R"({"exp": 200.0, "a": "???>>>"})"), "3600", 100, 200},
               {jwt(R"({"exp": 9000})"), "60", 100, 160},
               {jwt(R"({"exp": 50})"), "60", 100, 160},  // This machine's clock is ahead.
               {jwt(R"({"exp": 50})"), "", 50, 50},
               {"opaque", "60", 100, 160},
               {"opaque", "", 0, 0},
               {"a.!.c", "never", 0, 0}};
  for (const auto& c : cases) {
    const Validity found = token_validity(c.token, c.expires_in, 100'000).value_or(Validity());
    EXPECT_EQ(found.from_ms, c.from * 1000) << c.token;
    EXPECT_EQ(found.until_ms, c.until * 1000) << c.token;
  }
}

TEST(Issuers, AreQuotedWithoutSecrets) {
  EXPECT_EQ(without_secrets("a/b, a%2Fb, YS9i \x1b.\nmore", {"a/b", ""}),
            "[hidden], [hidden], [hidden] ?");
  EXPECT_EQ(shown_url("https://me:SECRET@a/token?key=SECRET"), "https://[hidden]@a/token");
  EXPECT_EQ(json_field(R"({"a": {"b": "inner"}, "b": "outer"})", "b"), "outer");
  EXPECT_EQ(json_field(std::string(100'000, '['), "b"), "");
}

TEST(LoginSettings, AreRefusedByNameWithoutTheirValues) {
  const std::string sasl = "security.protocol=SASL_SSL\n";
  const std::string kerberos = sasl + "sasl.jaas.config=a.Krb5LoginModule required ";
  const std::string iam =
      sasl + "sasl.mechanism=AWS_MSK_IAM\nsasl.jaas.config=a.IAMLoginModule required ";
  const std::string bearer =
      kServer + "sasl.oauthbearer.jwt.retriever.class=a.JwtBearerJwtRetriever\n";
  for (const auto& [text, words] : Properties{
           {kOauth, "token.endpoint.url: OAUTHBEARER needs the URL"},
           {kOauth + "sasl.oauthbearer.token.endpoint.url=ftp://SECRET", "must be an https://"},
           {kOauth + "sasl.oauthbearer.token.endpoint.url=file:/absent", "cannot read /absent"},
           {kOauth + "sasl.login.callback.handler.class=a.GcpLoginCallbackHandler", "runs no Java"},
           {kServer + kModule + "clientSecret=SECRET;", "or as the JAAS option clientId"},
           {kServer + kModule + "clientId=a;", "or as the JAAS option clientSecret"},
           {kServer + kModule + "extension_a1=SECRET;", "a name of letters only"},
           {kServer + kModule + R"(extension_a="SECRET\\1auth=x";)", "a value of ASCII text"},
           {kServer + "sasl.jaas.config=a.PlainLoginModule required password=SECRET;",
            "OAUTHBEARER needs the login module OAuthBearerLoginModule"},
           {bearer, "an assertion needs a key"},
           {bearer + "sasl.oauthbearer.assertion.file=eyJSECRET", "must be the path of a file"},
           {bearer + "sasl.oauthbearer.assertion.private.key.pem=SECRET", "holds no private key"},
           {kStrimzi + "oauth.client.secret=SECRET;", "sasl.jaas.config: oauth.token.endpoint.uri"},
           {"sasl.oauthbearer.token.endpoint.url=http://SECRET",
            "security.protocol: it is not set"},
           {iam + "awsRoleSecretAccessKey=SECRET;", "Set both"},
           {kerberos + "principal=a;", "Set this or useTicketCache to true"},
           {kerberos + "useKeyTab=true;", "principal: a keytab needs one"},
           {kerberos + "useKeyTab=true principal=a keyTab=/absent;", "keyTab: cannot read /absent"},
           {kerberos + "useTicketCache=true serviceName=a;\nsasl.kerberos.service.name=b",
            "differs"},
           {sasl + "sasl.jaas.file=" WEIR_FIXTURES "/security/jaas.txt", "expected { at"},
           {sasl + "sasl.jaas.file=/dev/null", "it has no entry KafkaClient"}}) {
    const std::string& settings = text;
    EXPECT_THAT([&] { (void)login_settings(settings); },
                ::testing::ThrowsMessage<InputError>(::testing::AllOf(
                    ::testing::HasSubstr(words), ::testing::Not(::testing::HasSubstr("SECRET")))))
        << text;
  }
}

TEST(LoginSettings, AJaasFileGivesTheModuleOfTheMechanism) {
  const std::string file =
      "security.protocol=SASL_SSL\nsasl.jaas.file=" WEIR_FIXTURES "/security/jaas.conf\n";
  EXPECT_EQ(login_settings(file + "sasl.mechanism=PLAIN").at("sasl.password"), "a};b");
  EXPECT_EQ(login_settings(file).at("sasl.kerberos.principal"), "app@WEIR.TEST");
  EXPECT_EQ(
      parse_jaas_file("// a\rA { /* b */ M required // c\r k=v; };", "A").at(0).options.at("k"),
      "v");
}

TEST(LoginSettings, AJaasFileHasJavasPropertiesFilledIn) {
  const auto value = [](const std::string& text) {
    return parse_jaas_file("A { M required k=\"" + text + "\"; };", "A").at(0).options.at("k");
  };
  EXPECT_EQ(value("a${/}b${file.separator}c$${{d}}"), "a/b/c$${{d}}");
  if (const char* home = std::getenv("HOME")) {
    EXPECT_EQ(value("${user.home}/app.keytab"), std::string(home) + "/app.keytab");
  }
  EXPECT_THAT(
      [&] { (void)value("${SECRET}"); },
      ::testing::ThrowsMessage<InputError>(::testing::AllOf(
          ::testing::HasSubstr("KAFKA_OPTS"), ::testing::Not(::testing::HasSubstr("SECRET")))));
  EXPECT_EQ(parse_jaas("M required k=\"${/}\";").options.at("k"), "${/}");
}

TEST(LoginSettings, AreNotReloadedOverAPluginsChange) {
  Properties settings = login_settings("ssl.ca.location=" WEIR_FIXTURES "/security/trust.pem");
  settings["security.protocol"] = "ssl";
  settings["client.id"] = "other";
  EXPECT_EQ(SecuritySource::of(settings).value_or(SecuritySource()).read().size(), 1);
  EXPECT_EQ(without_security(settings), (Properties{{"client.id", "other"}}));
  settings["ssl.ca.pem"] += "\n";
  EXPECT_FALSE(SecuritySource::of(settings));
}

}  // namespace
}  // namespace weir::kafka
