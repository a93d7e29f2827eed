#include <fmt/format.h>

#include "config/shell.h"
#include "connectors/kafka/config/cluster.h"

namespace weir::kafka {
namespace {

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

}  // namespace weir::kafka
