#include "connectors/kafka/base/login.h"

#include <fmt/format.h>

#include "weir/errors.h"

namespace weir::kafka {
namespace {

bool logs_in(const Cluster& cluster) {
  return cluster.uses_sasl() || (cluster.uses_tls() && cluster.client.contains("ssl.key.pem"));
}

}  // namespace

Cluster resolve_unlisted(const Clusters& clusters, const ConnectionString& where,
                         const Properties& settings, std::string_view prefix,
                         std::string_view home_key) {
  Cluster cluster = clusters.resolve(where, settings);
  if (!logs_in(cluster) || logs_in(clusters.resolve(where))) return cluster;
  throw InputError(fmt::format(
      "{0}* has a login, but no setting says that it is for Kafka at {1}, so weir does not connect "
      "there. List these brokers in {2}, or give them a cluster.<name>.* block.",
      prefix, cluster.address(), home_key));
}

}  // namespace weir::kafka
