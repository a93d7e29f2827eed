#include <gmock/gmock.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <set>

#include "config/files.h"
#include "config/syntax.h"
#include "connectors/kafka/base/clusters.h"
#include "connectors/kafka/config/client_keys.h"
#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/config/cluster_settings.h"
#include "connectors/kafka/config/key_store.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::ThrowsMessage;

const std::string kStores = WEIR_FIXTURES "/security/";
const std::string kPlain = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n";
const std::string kJaas = kPlain + "sasl.jaas.config=a.b.PlainLoginModule ";

Properties parsed(const std::string& text) { return parse_properties(text, "test"); }
Properties translated(const std::string& text) {
  return translate_client_settings(parsed(text), "consumer.");
}

// SECRET marks what no message may show.
auto refused_with(const std::string& words) {
  return ThrowsMessage<InputError>(AllOf(HasSubstr(words), Not(HasSubstr("SECRET"))));
}

TEST(ConnectionStrings, HaveOneCanonicalForm) {
  for (const auto& [text, want] : Properties{{"kafka://b2:9092 , b1:10000,b1:9092/ orders",
                                              "kafka://b1:9092,b1:10000,b2:9092/orders"},
                                             {"kafka://[::1]:9092/t", "kafka://[::1]:9092/t"},
                                             {"kafkassl://b:1/^a.*$", "kafkassl://b:1/^a.*$"},
                                             {"kafka://b:1,/t", "kafka://b:1/t"},
                                             {"kafka://b:1,b:01/t", "kafka://b:1,b:1/t"}}) {
    EXPECT_EQ(parse_connection_string(text, "source").canonical(), want);
  }
  EXPECT_THAT(parse_brokers("SASL_SSL://b:2,a:1", "flag"), ElementsAre("a:1", "b:2"));
}

TEST(ConnectionStrings, AreRefusedByTheFieldsName) {
  for (const char* text :
       {"", "kafka://b/t", "kafka://b:0/t", "kafka://b:65536/t", "kafka://b:1/", "kafka://b:1",
        "kafka:///t", "KAFKA://b:1/t", "kafka://b:1/a/b", "kafka://::1:9092/t", "kafka://a:1 b:2/t",
        "kafka://u:SECRET@b:1/t", "kafka://u:SECRET/,x@b:1/t"}) {
    EXPECT_THAT([&] { (void)parse_connection_string(text, "source"); }, refused_with("source: "))
        << text;
  }
  check_topic_name(std::string(246, 'a') + "._-", "topic");
  for (const std::string& name : {std::string(250, 'a'), {}, {"."}, {".."}, {"a b"}, {"é"}}) {
    EXPECT_THAT([&] { check_topic_name(name, "topic"); }, refused_with("topic: ")) << name;
  }
}

TEST(ClientSettings, TakeLibrdkafkasNamesAndUnits) {
  for (const auto& [java, want] : Properties{
           {"buffer.memory=33554432", "queue.buffering.max.kbytes=32768"},
           {"max.request.size=2000000", "message.max.bytes=2000000"},
           {"max.request.size=2000000\nmessage.max.bytes=5000", "message.max.bytes=5000"},
           {"send.buffer.bytes=-1\nbatch.size=0", "socket.send.buffer.bytes=0\nbatch.size=1"},
           {"fetch.min.bytes=0\nretry.backoff.ms=0", "fetch.min.bytes=1\nretry.backoff.ms=1"},
           {"max.partition.fetch.bytes=2147483647", "max.partition.fetch.bytes=1000000000"},
           {"socket.connection.setup.timeout.ms=500", "socket.connection.setup.timeout.ms=1000"},
           {"broker.address.family=V4", "broker.address.family=v4"},
           {"request.timeout.ms=600000", "socket.timeout.ms=300000"},
           {"metadata.max.age.ms=5000", "topic.metadata.refresh.interval.ms=5000"},
           {"compression.type=gzip\ncompression.gzip.level=2\ncompression.zstd.level=9",
            "compression.type=gzip\ncompression.level=2"},
           {"compression.type=zstd\ncompression.zstd.level=19",
            "compression.type=zstd\ncompression.level=12"},
           {"compression.type=gzip\ncompression.gzip.level=-1", "compression.type=gzip"},
           {"auto.offset.reset=none", "auto.offset.reset=error"},
           {"partition.assignment.strategy=a.RangeAssignor,a.CooperativeStickyAssignor",
            "partition.assignment.strategy=range,roundrobin"},
           {"acks=all\nlinger.ms=5\nclient.id=", "acks=all\nlinger.ms=5"},
           {"key.deserializer=x\nmax.poll.records=9\nssl.protocol=TLSv1.3\nbootstrap.servers=a:1",
            ""},
           {"ssl.endpoint.identification.algorithm=", "ssl.endpoint.identification.algorithm=none"},
           {"ssl.cipher.suites=TLS_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
            "ssl.cipher.suites=ECDHE-RSA-AES256-GCM-SHA384"},
           {"security.protocol=PLAINTEXT\nssl.truststore.location=/absent\nsasl.jaas.config=left "
            "over",
            "security.protocol=plaintext"}}) {
    EXPECT_EQ(translated(java), parsed(want)) << java;
  }
}

TEST(ClientSettings, IncludeAllOfLibrdkafkasWithItsDefaults) {
  Properties defaults;
  std::size_t count = 0;
  const auto take = [&](const char** dump) {
    for (std::size_t at = 0; at < count; at += 2) defaults[dump[at]] = dump[at + 1];
    rd_kafka_conf_dump_free(dump, count);
  };
  rd_kafka_conf_t* client = rd_kafka_conf_new();
  take(rd_kafka_conf_dump(client, &count));
  rd_kafka_conf_destroy(client);
  rd_kafka_topic_conf_t* topic = rd_kafka_topic_conf_new();
  take(rd_kafka_topic_conf_dump(topic, &count));
  rd_kafka_topic_conf_destroy(topic);

  // Callbacks, keys that its manual leaves out, those of logins, and names that are read as Java's.
  const std::array others{
      "_cb",   "test.mock.", "enable_sasl_queue",   "enable.sparse.connections", "ssl.",
      "sasl.", "security.",  "metadata.max.age.ms", "request.timeout.ms",        "group.protocol"};
  std::erase_if(defaults, [&](const auto& entry) {
    return std::ranges::any_of(
        others, [&](const char* part) { return entry.first.find(part) != std::string::npos; });
  });
  EXPECT_GT(defaults.size(), 70U);
  for (const auto& [key, value] : defaults) {
    EXPECT_TRUE(is_client_key(key)) << key;
    EXPECT_EQ(client_value_fault(key, value), std::nullopt) << key;
  }
}

TEST(ClientSettings, UndoPropertiesEscapesAndThenJaasQuotes) {
  const struct {
    std::string options, user, password;
  } cases[] = {{R"(required username="u" password="a\\"b";)", "u", "a\"b"},
               {R"(required username="$ConnectionString" password="k=v;x=y=";)",
                "$ConnectionString", "k=v;x=y="},
               {R"(required username="u" password="back\\\\slash";)", "u", "back\\slash"},
               {R"(REQUIRED password = 'it"s' username=svc-weir ;)", "svc-weir", "it\"s"},
               {R"(required /* note */ username=u password=" //a\\tb\\101 ";)", "u", " //a\tbA "},
               {"required \\\n  username=\"u\"\\\n  password=\"p\";", "u", "p"}};
  for (const auto& c : cases) {
    const Properties want{{"security.protocol", "sasl_ssl"},
                          {"sasl.mechanism", "PLAIN"},
                          {"sasl.username", c.user},
                          {"sasl.password", c.password}};
    EXPECT_EQ(translated(kJaas + c.options), want);
    EXPECT_EQ(translate_client_settings(want, ""), want);
  }
}

TEST(ClientSettings, AreRefusedByNameWithoutTheirValues) {
  const std::string sasl = "security.protocol=SASL_SSL\n";
  const std::string jks = "ssl.truststore.location=" + kStores + "trust.jks\n";
  for (const auto& [java, words] : Properties{
           {kJaas + R"(required username="u" password="SECRET")", "the final ; at character 61"},
           {kJaas + R"(required username="u" password="SECRET;)", "a closing quote"},
           {kJaas + R"(required username="u" password="a"SECRET";)", "expected = at"},
           {kJaas + R"(SECRET username="u";)", "the word required"},
           {kJaas + R"(required password="p"; SECRET)", "the end of the line"},
           {kJaas + R"(required password="SECRET";)", "needs a username"},
           {kJaas + R"(required username=u password=SECRET tokenauth=true;)", "delegation tokens"},
           {kPlain + "sasl.jaas.config=SECRET required;",
            "needs the login module PlainLoginModule"},
           {sasl, "consumer.sasl.mechanism: it is not set, which means GSSAPI"},
           {sasl + "sasl.mechanism=SECRET", "does not offer this mechanism"},
           {"sasl.password=SECRET", "consumer.security.protocol: it is not set"},
           {"security.protocol=SECRET", "it must be PLAINTEXT, SSL"},
           {"linger.ms=SECRET", "consumer.linger.ms: it must be a number"},
           {"compression.codec=SECRET", "it must be one of none, gzip, snappy"},
           {"linger.ms=999999999", "from 0 to 900000."},
           {"fetch.max.wait.ms=1.5", "consumer.fetch.max.wait.ms: it must be a number"},
           {"check.crcs=SECRET", "it must be one of true, false"},
           {"partitioner=SECRET", "it must be one of murmur2"},
           {"plugin.library.paths=SECRET", "does not offer"},
           {"ssl.truststore.location=/absent/trust.jks", "/absent/trust.jks"},
           {jks + "ssl.truststore.password=SECRET", "trust.jks: the password of this JKS store"},
           {"ssl.keystore.location=SECRET" + std::string(2000, 'A'), "If it is base64"},
           {"ssl.truststore.certificates=SECRET", "not PEM, PKCS12 or JKS"},
           {"ssl.keystore.key=-----BEGIN PRIVATE KEY----- SECRET", "damaged"},
           {"ssl.key.location=-----BEGIN PRIVATE KEY----- SECRET -----END PRIVATE KEY-----",
            "its private key is damaged"},
           {"ssl.certificate.location=" + kStores + "trust.pem", "no private key"}}) {
    const std::string& text = java;
    EXPECT_THAT([&] { (void)translated(text); }, refused_with(words)) << text;
  }
}

// keytool made each store from the two certificates of trust.pem.
TEST(TrustStores, GiveTheSameCertificatesInEveryFormat) {
  const auto trusted = [](const std::string& settings) {
    const std::string pem = translated(settings).at("ssl.ca.pem");
    const auto second = pem.rfind("-----BEGIN");
    return std::set{pem.substr(0, second), pem.substr(second)};
  };
  const auto want = trusted("ssl.ca.location=" + kStores + "trust.pem");
  std::string one_line = read_file(kStores + "trust.pem");
  EXPECT_EQ(translated("ssl.ca.location=" + kStores + "trust.pem").at("ssl.ca.pem"), one_line);
  std::string utf16 = "\xFF\xFE";
  for (const char c : one_line) utf16 += {c, '\0'};
  EXPECT_EQ(read_key_store(utf16, StoreUse::kTrust, {}, "").trusted, one_line);
  std::ranges::replace(one_line, '\n', ' ');
  EXPECT_EQ(trusted("ssl.truststore.certificates=" + one_line), want);
  EXPECT_EQ(trusted("ssl.truststore.location=" + kStores + "trust.jks"), want);
  for (const char* file : {"trust.jks", "trust.jceks", "trust.p12"}) {
    EXPECT_EQ(
        trusted("ssl.truststore.password=changeit\nssl.truststore.location=" + kStores + file),
        want);
  }
}

TEST(TrustStores, OneThatIsCutShortIsRefused) {
  for (const char* file : {"trust.jks", "trust.p12"}) {
    const std::string whole = read_file(kStores + file);
    for (std::size_t size = 0; size < whole.size(); size += 7) {
      EXPECT_THROW((void)read_key_store(whole.substr(0, size), StoreUse::kTrust, {"changeit"}, ""),
                   InputError);
    }
  }
}

struct Blocks : ::testing::Test {
  std::string settings = R"(
    cluster.east.bootstrap.servers=east1:9092,east2:9092
    cluster.east.security.protocol=SASL_SSL
    cluster.east.sasl.mechanism=PLAIN
    cluster.east.sasl.username=east
    cluster.east.sasl.password=SECRET
    cluster.east.group.id=someone-elses
    cluster.west.bootstrap.servers=west1:9092
    cluster.west.linger.ms=7
  )";
  const Properties consumer =
      translated(kJaas + "required username=c password=c;\nlinger.ms=1\nacks=1");

  [[nodiscard]] Cluster resolve(const char* text, const Properties& fallback = {}) const {
    return Clusters(parsed(settings)).resolve(parse_connection_string(text, ""), fallback);
  }
};

TEST_F(Blocks, CredentialsGoOnlyToTheBrokersThatTheyWereWrittenFor) {
  const Cluster east = resolve("kafka://EAST2:9092,elsewhere:9092/t", consumer);
  EXPECT_EQ(east.address(), "east1:9092,east2:9092");
  EXPECT_EQ(east.setting("sasl.username"), "east");
  EXPECT_EQ(east.setting("group.id"), "");
  EXPECT_EQ(resolve("kafka://west1:9092/t", consumer).client, parsed("linger.ms=7\nacks=1"));
  EXPECT_EQ(resolve("kafka://east1:9093/t", consumer).client, consumer);
  EXPECT_THAT(resolve("kafka://elsewhere:9092/t").client, IsEmpty());
}

TEST_F(Blocks, TheFlagsShareABlockOfTheSameClusterUnlessTheyBringALogin) {
  settings += "cluster.default.bootstrap.servers=east1:9092,elsewhere:1\n";
  Cluster flags = *Clusters(parsed(settings)).named("default");
  EXPECT_EQ(flags.address(), "east1:9092,east2:9092");
  EXPECT_EQ(flags.setting("sasl.username"), "east");
  settings += "cluster.default.security.protocol=SSL\n";
  EXPECT_EQ(resolve("kafka://east1:9092/t").client, parsed("security.protocol=ssl"));
}

TEST_F(Blocks, KafkasslNeverFallsBackToPlainText) {
  EXPECT_TRUE(resolve("kafkassl://west1:9092/t").uses_tls());
  EXPECT_TRUE(resolve("kafkassl://east1:9092/t").uses_sasl());
  settings += "cluster.west.security.protocol=PLAINTEXT\n";
  EXPECT_THAT([&] { (void)resolve("kafkassl://west1:9092/t"); }, refused_with("asks for TLS"));
}

TEST_F(Blocks, AmbiguityIsRefused) {
  EXPECT_THAT([&] { (void)resolve("kafka://east1:9092,west1:9092/t"); },
              refused_with("two clusters, east and west"));
  for (const auto& [line, words] :
       Properties{{"cluster.north.bootstrap.servers=west1:9092", "both list west1:9092"},
                  {"cluster.north.linger.ms=1", "Give cluster.north.bootstrap.servers"},
                  {"cluster.north=SECRET", "cluster.<name>.<key>"}}) {
    const Properties all = parsed(settings + line);
    EXPECT_THAT([&] { (void)Clusters(all); }, refused_with(words));
  }
}

}  // namespace
}  // namespace weir::kafka
