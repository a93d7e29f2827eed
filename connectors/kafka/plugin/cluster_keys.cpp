#include "connectors/kafka/base/clusters.h"
#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/plugin/parts.h"

namespace weir::kafka {

void add_cluster_keys(Registry& registry) {
  constexpr Key kClusters{
      .name = "cluster.*",
      .help =
          "Client settings for one cluster: cluster.<name>.bootstrap.servers, "
          "cluster.<name>.config for a client.properties file, and cluster.<name>.<client key>."};
  registry.add_settings(
      {.keys = {kClusters}, .check = [](const Properties& settings) { (void)Clusters(settings); }});
}

}  // namespace weir::kafka
