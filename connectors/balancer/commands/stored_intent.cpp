#include "connectors/balancer/commands/stored_intent.h"

#include <fmt/format.h>

#include "connectors/kafka/base/clusters.h"
#include "weir/errors.h"

namespace weir::balancer {

Keys stored_intent_flags() {
  return {kBootstrapServerFlag, kCommandConfigFlag, kOverrideFlag, kJsonFlag};
}

kafka::Admin connect_to_keep(Invocation& invocation, std::string_view what,
                             std::string_view route) {
  const Properties& settings = invocation.context().settings();
  if (const auto method = settings.find("persisted.data.backing.method");
      method != settings.end() && method->second == "memory") {
    throw InputError(
        fmt::format("{} in memory would end with this command. Leave persisted.data.backing.method "
                    "out, or set them through the host's {}.",
                    what, route));
  }
  const auto cluster = kafka::Clusters(settings).named("default");
  if (!cluster) {
    throw InputError(fmt::format(
        "{} are kept in the cluster that they concern. Name it with --bootstrap-server.", what));
  }
  return kafka::Admin(*cluster);
}

std::string cluster_id_of(kafka::Admin admin) {
  return admin.metadata(std::vector<std::string>{}).cluster_id;
}

}  // namespace weir::balancer
