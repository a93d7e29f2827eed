#include "connectors/kafka/config/connection_string.h"
#include "connectors/kafka/config/jaas.h"
#include "connectors/kafka/config/key_store.h"
#include "connectors/kafka/login/aws_profiles.h"
#include "connectors/kafka/login/aws_services.h"
#include "connectors/kafka/login/issuer.h"
#include "connectors/kafka/login/jwt.h"
#include "connectors/kafka/net/sasl.h"
#include "tests/connectors/kafka/admin/recorded_reply.h"
#include "tests/fuzz/fuzz.h"

namespace weir::kafka {

WEIR_FUZZ(kafka_reply, "wire/*.bin") {
  try {
    wire::read_recorded(data);
  } catch (const wire::MalformedReply&) {
    return;
  }
}

WEIR_FUZZ(scram_challenge, "security/scram-challenge.txt") {
  try {
    (void)wire::SaslLogin("SCRAM-SHA-256", "user", "password", "nonce").answer(data);
  } catch (const wire::MalformedReply&) {
    return;
  }
}

WEIR_FUZZ(key_store, "security/trust.*") {
  (void)read_key_store(data, StoreUse::kIdentity, {}, "");
}

WEIR_FUZZ(jaas, "security/jaas.txt") { (void)parse_jaas(data); }

WEIR_FUZZ(jaas_file, "security/jaas.conf") { (void)parse_jaas_file(data, "KafkaClient"); }

WEIR_FUZZ(aws_profiles, "security/aws-config.txt") { (void)parse_aws_profiles(data, data); }

WEIR_FUZZ(issuer_reply, "security/issued-*") {
  const auto validity =
      token_validity(json_field(data, "access_token"), json_field(data, "expires_in"), 1);
  fuzz::check(!validity || validity->from_ms <= validity->until_ms, "a token ends after it begins");
  (void)without_secrets(std::string(data), {"a", "hidden"});
  try {
    (void)read_aws_session(data, "", 1);
  } catch (const std::runtime_error&) {
    return;
  }
}

WEIR_FUZZ(connection_string, "security/connection-string.txt") {
  const std::string canonical = parse_connection_string(data, "fuzz").canonical();
  fuzz::check(parse_connection_string(canonical, "fuzz").canonical() == canonical,
              "the canonical form is its own canonical form");
}

}  // namespace weir::kafka
