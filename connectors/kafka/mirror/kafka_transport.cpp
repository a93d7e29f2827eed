#include "connectors/kafka/mirror/kafka_transport.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "config/text.h"
#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/base/clusters.h"
#include "connectors/kafka/base/login.h"
#include "connectors/kafka/config/cluster_settings.h"
#include "connectors/kafka/exact/exact_sender.h"
#include "connectors/kafka/mirror/cancellable_map.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "connectors/kafka/mirror/topic_settings.h"
#include "connectors/kafka/net/workers.h"
#include "connectors/kafka/producer/kafka_sender.h"
#include "connectors/kafka/producer/partitioner.h"
#include "connectors/kafka/producer/producer_settings.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kDestinationField = "destination.connectionString";

constexpr Key kBrokers{
    .name = "bootstrap.servers",
    .help = "The destination cluster of every datastream, except a mirror that names another."};
constexpr Key kReplication{
    .name = "topic.replicationFactor",
    .type = KeyType::kInteger,
    .min = 1,
    .max = 32767,
    .help = "For new topics; by default the smaller of 3 and the number of brokers."};
constexpr Key kTopicSettings{.name = "topic.*",
                             .help = "Settings for new topics, over those of their source."};
constexpr Key kProducerSettings{.name = "*",
                                .help = "Producer settings, under Java's names or librdkafka's."};

// The host's own keys, and those that tune Brooklin's pool of producers.
constexpr std::array kNotForProducers{"type",
                                      "factoryClassName",
                                      "bootstrap.servers",
                                      "zookeeper.connect",
                                      "metricsNamesPrefix",
                                      "numProducersPerConnector",
                                      "producersPerTask",
                                      "producerCloseTimeoutMs",
                                      "producerFlushTimeoutMs",
                                      "producerRateLimiter",
                                      "send.failure.retry.wait.time.ms"};

bool is_topic_setting(std::string_view key) {
  return key.starts_with("topic.") && !key.starts_with("topic.metadata.");
}

Properties producer_settings(Properties given, const std::string& prefix) {
  given = overlay(with_prefix(given, "producer."), given);
  std::erase_if(given, [](const auto& entry) {
    return is_topic_setting(entry.first) || entry.first.starts_with("producer.") ||
           std::ranges::count(kNotForProducers, entry.first) > 0;
  });
  Properties client = translate_client_settings(given, prefix);
  check_producer_settings(client, prefix);
  return client;
}

struct TopicDefaults {
  std::optional<std::int32_t> replication_factor;
  Properties configs;
};

// What sessions have seen of max.message.bytes, for the senders.
class MessageSizeLimits {
 public:
  void note(const std::string& address, const std::string& topic, std::int64_t limit) {
    const MutexLock lock(mutex_);
    limits_[address][topic] = limit;
  }

  [[nodiscard]] std::optional<std::int64_t> find(const std::string& address,
                                                 std::string_view topic) {
    const MutexLock lock(mutex_);
    const auto& known = limits_[address];
    const auto found = known.find(topic);
    return found == known.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  Mutex mutex_;
  std::map<std::string, std::map<std::string, std::int64_t, std::less<>>> limits_
      GUARDED_BY(mutex_);
};

// One for each cluster and identity.
class MapStores {
 public:
  explicit MapStores(OpenMapTopic open) : open_(open) {}

  [[nodiscard]] std::shared_ptr<MapStore> of(const Cluster& cluster) {
    std::shared_ptr<ClusterClient> client = ClusterClient::shared(cluster);
    const MutexLock lock(mutex_);
    std::erase_if(stores_, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<MapStore>& known = stores_[client.get()];
    if (std::shared_ptr<MapStore> store = known.lock()) return store;
    // It keeps the client, so that no other gets that address.
    auto store = std::make_shared<MapStore>(
        [open = open_, cluster, kept = std::move(client)] { return open(cluster); },
        std::bind_front(run_on_worker, "map topic of " + cluster.address()));
    known = store;
    return store;
  }

 private:
  const OpenMapTopic open_;
  Mutex mutex_;
  std::map<const ClusterClient*, std::weak_ptr<MapStore>> stores_ GUARDED_BY(mutex_);
};

class TopicSession final : public KafkaDestination {
 public:
  TopicSession(const Cluster& cluster, const TopicDefaults& defaults, MessageSizeLimits& limits,
               MapStores& maps)
      : cluster_(cluster), lookups_(cluster), defaults_(defaults), limits_(limits), maps_(maps) {}

  const Cluster& cluster() const override { return cluster_; }
  ClusterLookups& lookups() override { return lookups_; }
  std::shared_ptr<MapStore> maps() override { return maps_.of(cluster_); }
  std::shared_ptr<PersistedMap> map_topic() override {
    return cancellable_content(maps(), "checks in the map topic of " + address_, stop_.get_token());
  }
  const Properties& chosen_settings() const override { return defaults_.configs; }

  std::string cluster_id() override {
    return admin_.metadata(std::vector<std::string>{}).cluster_id;
  }

  std::map<std::string, TopicState> find(const std::vector<std::string>& topics) override {
    std::map<std::string, TopicState> found;
    for (const auto& [name, topic] :
         lookups_.describe(topics, {system_clock().now(), {}, stop_.get_token()})) {
      if (!topic->error.empty()) throw std::runtime_error(topic->error);
      if (topic->partitions > 0) found[name] = take_state(name, *topic);
    }
    return found;
  }

  TopicState take_state(const std::string& topic, const TopicDescription& description) override {
    TopicState state{description.partitions, description.cluster_id, description.id};
    if (!description.settings) return state;
    for (const auto& [key, config] : *description.settings) state.configs[key] = config.value;
    if (const auto limit = state.configs.find("max.message.bytes"); limit != state.configs.end()) {
      if (const auto bytes = to_integer(limit->second)) limits_.note(address_, topic, *bytes);
    }
    return state;
  }

  void create(const TopicSpec& topic) override {
    create_copy(topic, leeway_of_copy(topic.configs));
  }

  void create_copy(const TopicSpec& topic, TopicLeeway leeway) override {
    for (const auto& [key, value] : defaults_.configs) leeway.erase(key);
    admin_.create_topic({topic.name, topic.partitions, defaults_.replication_factor,
                         overlay(topic.configs, defaults_.configs)},
                        leeway);
  }

  void grow(const std::string& topic, std::int32_t partitions) override {
    admin_.grow_topic(topic, partitions);
  }
  void cancel() override {
    stop_.request_stop();
    lookups_.cancel();
  }

 private:
  Cluster cluster_;
  const std::string address_ = cluster_.address();
  ClusterLookups lookups_;
  Admin& admin_ = lookups_.admin();
  std::stop_source stop_;
  const TopicDefaults& defaults_;
  MessageSizeLimits& limits_;
  MapStores& maps_;
};

class KafkaTransport final : public Transport, public ExactTransport {
 public:
  KafkaTransport(Context& context, const std::string& name, const Settings& settings,
                 OpenMapTopic open_map_topic)
      : clock_(context.clock()),
        clusters_(context.settings()),
        prefix_(fmt::format("transportProvider.{}.", name)),
        client_(producer_settings(with_prefix(context.settings(), prefix_), prefix_)),
        maps_(open_map_topic) {
    if (settings.given(kBrokers))
      brokers_ = parse_brokers(settings.text(kBrokers), settings.spelling(kBrokers));
    if (settings.given(kReplication)) {
      defaults_.replication_factor = static_cast<std::int32_t>(settings.integer(kReplication));
    }
    defaults_.configs = settings.family(kTopicSettings);
    std::erase_if(defaults_.configs, [](const auto& entry) {
      const std::string key = "topic." + entry.first;
      return key == kReplication.name || !is_topic_setting(key);
    });
  }

  void complete_destination(Datastream& stream) override {
    if (stream.destination.connection_string.empty()) {
      const ConnectionString made{.brokers = default_brokers(stream),
                                  .topic = new_topic_name(stream)};
      stream.destination.connection_string = made.canonical();
    }
    const ConnectionString where =
        parse_connection_string(stream.destination.connection_string, kDestinationField);
    if (where.topic != kEveryTopic) check_topic_name(where.topic, kDestinationField);
    (void)cluster_of(stream);
  }

  std::unique_ptr<Destination> destination(const Datastream& stream) override {
    return std::make_unique<TopicSession>(cluster_of(stream), defaults_, limits_, maps_);
  }

  std::unique_ptr<Sender> open(const Datastream& stream, std::function<void()> wake) override {
    const Cluster cluster = cluster_of(stream);
    return make_kafka_sender(
        ClusterClient::shared(cluster), cluster,
        {limits_of(cluster), partitioner_named(cluster.setting("partitioner"))}, std::move(wake));
  }

  std::unique_ptr<ExactSender> open_exact(const Datastream& stream,
                                          std::function<void()> wake) override {
    const Cluster cluster = cluster_of(stream);
    return std::make_unique<ExactSender>(ClusterClient::shared(cluster), cluster,
                                         limits_of(cluster), maps_.of(cluster), std::move(wake));
  }

 private:
  [[nodiscard]] SizeLimits limits_of(const Cluster& cluster) {
    return [this, address = cluster.address()](std::string_view topic) {
      return limits_.find(address, topic);
    };
  }

  // The brokers that outrank a destination's own.
  [[nodiscard]] std::vector<std::string> set_brokers(const Datastream& stream) const {
    const std::string listed = Settings(stream.metadata).text(kDestinationBrokers);
    if (!brokers_.empty() || listed.empty()) return brokers_;
    return parse_brokers(listed, kDestinationBrokers.name);
  }

  [[nodiscard]] std::vector<std::string> default_brokers(const Datastream& stream) const {
    if (auto brokers = set_brokers(stream); !brokers.empty()) return brokers;
    if (const auto cluster = clusters_.named("default")) return cluster->brokers;
    throw InputError(fmt::format("{} is missing, and the transport has no {}. Give one of them.",
                                 kDestinationField, kBrokers.name));
  }

  [[nodiscard]] std::string new_topic_name(const Datastream& stream) const {
    const Settings metadata(stream.metadata);
    if (metadata.boolean(kConnectorManaged)) return std::string(kEveryTopic);
    std::string suffix = metadata.text(kUid);
    if (suffix.empty())
      suffix = fmt::format("{:%Y%m%d%H%M%S}", fmt::gmtime(clock_.epoch_ms() / 1000));
    std::string name = fmt::format("{}_{}", stream.name.substr(0, 200), suffix);
    std::ranges::replace_if(
        name,
        [](unsigned char letter) {
          return std::isalnum(letter) == 0 && letter != '.' && letter != '-';
        },
        '_');
    return name;
  }

  [[nodiscard]] Cluster cluster_of(const Datastream& stream) const {
    ConnectionString where =
        parse_connection_string(stream.destination.connection_string, kDestinationField);
    const bool elsewhere =
        !brokers_.empty() && where.topic == kEveryTopic &&
        std::ranges::find_first_of(where.brokers, brokers_) == where.brokers.end();
    if (elsewhere) return clusters_.resolve(where, without_security(client_));
    if (auto brokers = set_brokers(stream); !brokers.empty()) where.brokers = std::move(brokers);
    if (!brokers_.empty()) return clusters_.resolve(where, client_);
    return resolve_unlisted(clusters_, where, client_, prefix_,
                            prefix_ + std::string(kBrokers.name));
  }

  const Clock& clock_;
  Clusters clusters_;
  std::string prefix_;
  Properties client_;
  std::vector<std::string> brokers_;
  TopicDefaults defaults_;
  MessageSizeLimits limits_;
  MapStores maps_;
};

}  // namespace

bool is_kafka_transport(const Transport& transport) {
  return dynamic_cast<const KafkaTransport*>(&transport) != nullptr;
}

Factory<Transport> kafka_transport(OpenMapTopic open_map_topic) {
  return {
      .type = "kafka",
      .class_names = {"com.linkedin.datastream.kafka.KafkaTransportProviderAdminFactory"},
      .help = "Writes to Kafka, in order, and without duplicates where partitions map one to one.",
      .keys = {kBrokers, kReplication, kTopicSettings, kProducerSettings},
      .make = [open_map_topic](Context& context, const std::string& name,
                               const Settings& settings) {
        return std::make_unique<KafkaTransport>(context, name, settings, open_map_topic);
      }};
}

}  // namespace weir::kafka
