#include "connectors/kafka/failover/failover_connector.h"
#include "connectors/kafka/failover/failover_routes.h"
#include "connectors/kafka/mirror/kafka_transport.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "connectors/kafka/plugin/parts.h"
#include "connectors/kafka/store/store.h"

namespace weir::kafka {
namespace {

Factory<Connector> copying(bool mirror, std::string_view type, std::string_view java_class,
                           std::string_view help) {
  return {.type = type,
          .class_names = {java_class},
          .help = help,
          .keys = CopyConnector::keys(mirror),
          .metadata_keys = copying_metadata_keys(mirror),
          .metrics = KafkaConnector::metrics(),
          .make = [mirror](Context& context, const std::string& name, const Settings& settings) {
            return std::make_unique<FailoverConnector>(context, name, settings, mirror);
          }};
}

}  // namespace

void add_copying(Registry& registry) {
  registry.add_transport(kafka_transport(open_map_topic));
  registry.add_connector(copying(false, "kafka",
                                 "com.linkedin.datastream.connectors.kafka.KafkaConnectorFactory",
                                 "Copies one topic."));
  registry.add_connector(copying(
      true, "mirror",
      "com.linkedin.datastream.connectors.kafka.mirrormaker.KafkaMirrorMakerConnectorFactory",
      "Copies the topics that match a pattern."));
  add_failover_routes(registry);
}

}  // namespace weir::kafka
