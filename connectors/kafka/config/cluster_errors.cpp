#include <fmt/format.h>
#include <librdkafka/rdkafka.h>

#include "config/shell.h"
#include "connectors/kafka/config/cluster.h"

namespace weir::kafka {
namespace {

// Earlier releases repeat the client's nonce in a SCRAM login, which Kafka 4.0 stopped tolerating.
constexpr int kFirstSoundScram = 0x02060100;

struct ResourceWords {
  std::string_view noun;
  std::string_view flag;
};

ResourceWords words_for(AclResource resource) {
  switch (resource) {
    case AclResource::kTopic:
      return {"topic ", "--topic "};
    case AclResource::kGroup:
      return {"group ", "--group "};
    case AclResource::kTransactionalId:
      return {"transactional id ", "--transactional-id "};
    case AclResource::kCluster:
      break;
  }
  return {"the cluster", "--cluster"};
}

}  // namespace

std::string missing_acl(const Cluster& cluster, std::string_view operation, AclResource resource,
                        std::string_view name) {
  const auto [noun, flag] = words_for(resource);
  // A user name can be half of a secret, as with API keys, so the principal stays a placeholder.
  return fmt::format(
      "Kafka at {0} denies access: the ACL {1} on {2}{4} is missing. Grant it with `kafka-acls "
      "--add --allow-principal User:NAME --operation {1} {3}{5}`.",
      cluster.address(), operation, noun, flag, name, name.empty() ? "" : shell_quote(name));
}

std::string explain_client_error(const Cluster& cluster, std::string_view reason) {
  const bool scram = cluster.uses_sasl() && cluster.setting("sasl.mechanism").starts_with("SCRAM");
  if (!scram || rd_kafka_version() >= kFirstSoundScram ||
      reason.find("SASL authentication error") == std::string_view::npos) {
    return std::string(reason);
  }
  return fmt::format(
      "{}. The loaded librdkafka {} cannot log in to Kafka 4.0 or later with SCRAM, even with the "
      "right password. Put librdkafka 2.6.1 or later on LD_LIBRARY_PATH, run weir's tarball, which "
      "carries one, or use PLAIN over TLS or mutual TLS",
      reason, rd_kafka_version_str());
}

}  // namespace weir::kafka
