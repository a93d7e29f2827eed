#include "connectors/kafka/store/store_settings.h"

#include <algorithm>

#include "config/placeholders.h"
#include "connectors/kafka/base/clusters.h"
#include "connectors/kafka/config/cluster_settings.h"
#include "connectors/kafka/config/security_source.h"
#include "connectors/kafka/config/state_topic_key.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr Key kCluster{.name = "persisted.data.kafka.cluster",
                       .help =
                           "The `cluster.<name>` block, or the brokers, that keep the host's "
                           "state when there is no --bootstrap-server."};
constexpr Key kPartitions{.name = "persisted.data.kafka.topic.partition.count",
                          .type = KeyType::kInteger,
                          .fallback = "1",
                          .min = 1,
                          .max = 10'000,
                          .help = "The fewest partitions that the topic should have."};
constexpr Key kReplicationFactor{.name = "persisted.data.kafka.topic.replication.factor",
                                 .type = KeyType::kInteger,
                                 .min = 1,
                                 .max = 32'767,
                                 .help =
                                     "Replicas of a new topic; by default the smaller of 3 and the "
                                     "number of brokers, with those that are down."};
constexpr Key kTopicConfigs{.name = "persisted.data.kafka.topic.additional.configs.map",
                            .help = "Settings for the topic, as key=value;key=value."};
constexpr Key kProducerConfigs{.name = "persisted.data.kafka.producer.additional.configs.map",
                               .help = "Settings for its producer, as key=value;key=value."};
constexpr Key kConsumerConfigs{.name = "persisted.data.kafka.consumer.additional.configs.map",
                               .help = "Settings for its consumer, as key=value;key=value."};

Properties read_map(const Settings& settings, const Key& key) {
  return parse_settings_map(settings.text(key), settings.spelling(key));
}

Properties read_client_map(const Settings& settings, const Key& key) {
  const SecuritySource source{.label = settings.spelling(key) + ": ",
                              .prefix = std::string(key.name),
                              .map = settings.text(key)};
  Properties client = translate_client_settings(read_map(settings, key), source.label);
  if (is_followed(source.prefix, source.map)) source.attach_to(client);
  return client;
}

std::optional<Cluster> default_transport_cluster(const Properties& host, const Clusters& clusters) {
  const std::string name =
      Settings(host).text({.name = "coordinator.defaultTransportProviderName"});
  const std::string prefix = "transportProvider." + name + ".";
  const Properties transport = with_prefix(host, prefix);
  const std::string brokers = Settings(transport).text({.name = "bootstrap.servers"});
  if (brokers.empty()) return std::nullopt;
  return clusters.resolve({.brokers = parse_brokers(brokers, prefix + "bootstrap.servers")},
                          translate_client_settings(only_security(transport), prefix));
}

bool keeps_own_state(const Properties& host_settings, const Cluster& cluster) {
  try {
    const Cluster own = store_cluster(host_settings, "");
    return std::ranges::all_of(cluster.brokers, [&](const std::string& broker) {
      return std::ranges::count(own.brokers, broker) > 0;
    });
  } catch (const InputError&) {
    return false;  // No cluster is given for it.
  }
}

}  // namespace

Keys store_keys() {
  return {kCluster,      kStateTopicKey,   kPartitions,     kReplicationFactor,
          kTopicConfigs, kProducerConfigs, kConsumerConfigs};
}

StoreSettings read_store_settings(const Properties& host_settings) {
  const Settings settings(host_settings);
  StoreSettings store{.topic = settings.text(kStateTopicKey),
                      .partitions = static_cast<std::int32_t>(settings.integer(kPartitions)),
                      .topic_configs = read_map(settings, kTopicConfigs),
                      .producer = read_client_map(settings, kProducerConfigs),
                      .consumer = read_client_map(settings, kConsumerConfigs)};
  check_topic_name(store.topic, kStateTopicKey.name);
  if (settings.given(kReplicationFactor)) {
    store.replication_factor = static_cast<std::int32_t>(settings.integer(kReplicationFactor));
  }
  if (store.topic_configs.try_emplace("cleanup.policy", "compact").first->second != "compact") {
    settings.refuse(kTopicConfigs, "cleanup.policy must be compact, or Kafka would delete state");
  }
  return store;
}

StoreSettings read_store_settings(const Properties& host_settings, const Cluster& cluster) {
  StoreSettings store = read_store_settings(host_settings);
  if (keeps_own_state(host_settings, cluster)) return store;
  store.producer = without_security(std::move(store.producer));
  store.consumer = without_security(std::move(store.consumer));
  return store;
}

void check_store_settings(const Properties& host_settings) {
  (void)read_store_settings(host_settings);
  if (!Settings(host_settings).text(kCluster).empty()) (void)store_cluster(host_settings, "");
}

Cluster store_cluster(const Properties& host_settings, std::string_view location) {
  const Clusters clusters(host_settings);
  if (!location.empty()) return clusters.resolve(parse_connection_string(location, "the cluster"));
  if (const auto given = clusters.named("default")) return *given;

  const Settings settings(host_settings);
  if (const std::string name = settings.text(kCluster); !name.empty()) {
    if (const auto block = clusters.named(name)) return *block;
    if (name.find(':') == std::string::npos) {
      settings.refuse(kCluster, "there is no cluster." + name + ".bootstrap.servers");
    }
    return clusters.resolve({.brokers = parse_brokers(name, kCluster.name)});
  }
  if (const auto transport = default_transport_cluster(host_settings, clusters)) return *transport;
  throw InputError(
      "weir keeps its state in Kafka, and no cluster is given. Pass --bootstrap-server HOST:PORT, "
      "set persisted.data.kafka.cluster, or try it out with "
      "--override persisted.data.backing.method=memory");
}

}  // namespace weir::kafka
