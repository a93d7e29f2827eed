#include "connectors/kafka/store/store.h"

#include <fmt/core.h>

#include <map>

#include "config/text.h"
#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/exact/map_format.h"
#include "connectors/kafka/store/kafka_map.h"
#include "connectors/kafka/store/kafka_membership.h"
#include "framework/api/mutex.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

// weir's own settings only keep the topic small. The user's, and compaction, must hold.
bool create_state_topic(Admin& admin, const StoreSettings& settings) {
  TopicLeeway leeway;
  for (const auto& [key, value] : state_topic_defaults()) {
    if (!settings.topic_configs.contains(key)) leeway[key] = Leeway::kOptional;
  }
  return admin.create_topic({.name = settings.topic,
                             .partitions = settings.partitions,
                             .replication_factor = settings.replication_factor,
                             .configs = overlay(state_topic_defaults(), settings.topic_configs)},
                            leeway);
}

std::string topic_id(const Metadata& one_topic) {
  return one_topic.topics.empty() ? "" : one_topic.topics.front().id;
}

// Half of the topic's limit leaves room for a record's key and framing.
void fit_chunks(Admin& admin, StoreSettings& settings) {
  const std::string key = "max.message.bytes";
  const auto fit = [&](std::string_view text) {
    const std::int64_t limit = to_integer(text).value_or(0);
    if (limit > 1) settings.chunk_bytes = std::min<std::size_t>(settings.chunk_bytes, limit / 2);
  };
  if (settings.topic_configs.contains(key)) return fit(settings.topic_configs.at(key));
  for (const auto& [name, current] : admin.topic_configs({settings.topic}, {key})) {
    if (current.contains(key)) fit(current.at(key).value);
  }
}

// Changes only what differs, so that a topic made beforehand needs no Alter permission.
void apply_topic_settings(Admin& admin, const TopicMetadata& topic, const StoreSettings& settings,
                          const KafkaMap& content) {
  Properties changes;
  for (const auto& [name, current] : admin.topic_configs({topic.name})) {
    for (const auto& [key, value] : settings.topic_configs) {
      const auto found = current.find(key);
      if (found == current.end() || found->second.value != value) changes[key] = value;
    }
  }
  if (changes.contains("cleanup.policy") && content.has_foreign_records()) {
    throw InputError(fmt::format(
        "the topic {} holds records that are not weir's, and compacting it could destroy them. "
        "Set persisted.data.kafka.topic.name to another topic",
        topic.name));
  }
  if (!changes.empty()) admin.set_topic_configs(topic.name, changes);
  if (std::ssize(topic.partitions) < settings.partitions) {
    admin.grow_topic(topic.name, settings.partitions);
  }
}

// Hands out one map for each state topic, under however many addresses it is asked for.
class StoreOpener {
 public:
  std::shared_ptr<PersistedMap> open(const Properties& host_settings, std::string_view location,
                                     StoreAccess access) {
    const Cluster cluster = store_cluster(host_settings, location);
    StoreSettings settings = read_store_settings(host_settings, cluster);
    Admin admin(cluster);
    const Metadata metadata = admin.metadata({settings.topic});
    const bool exists = !metadata.topics.empty();
    if (access == StoreAccess::kReadOnly) {
      if (!exists) return make_memory_map();
      return std::make_shared<KafkaMap>(cluster, settings, topic_id(metadata));
    }

    const std::string identity = metadata.cluster_id + '/' + settings.topic;
    if (auto shared = share(identity, nullptr)) return shared;
    if (!exists && create_state_topic(admin, settings)) {
      log::info(fmt::format("created the state topic {} on {}", settings.topic, cluster.address()));
    }
    fit_chunks(admin, settings);
    const auto map = std::make_shared<KafkaMap>(
        cluster, settings, topic_id(exists ? metadata : admin.metadata({settings.topic})));
    if (exists) apply_topic_settings(admin, metadata.topics.front(), settings, *map);
    return share(identity, map);
  }

 private:
  // The map that is open under this identity; else `offer`, which becomes that.
  std::shared_ptr<PersistedMap> share(const std::string& identity,
                                      std::shared_ptr<PersistedMap> offer) {
    const MutexLock lock(mutex_);
    if (auto existing = open_[identity].lock()) return existing;
    open_[identity] = offer;
    return offer;
  }

  Mutex mutex_;
  std::map<std::string, std::weak_ptr<PersistedMap>> open_ GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<PersistedMap> open_map_topic(const Cluster& cluster) {
  StoreSettings settings{
      .topic = std::string(kMapTopic),
      .topic_configs = {{"cleanup.policy", "compact"}},
      // Whatever the transport's settings ask for records.
      .producer = {{"socket.timeout.ms", "10000"},
                   {"message.max.bytes", "100000000"},
                   {"batch.num.messages", "10000"}},
      .noun = "map topic",
      .after_deletion = "The offsets of the records that were copied so far cannot be translated"};
  Admin admin(cluster);
  Metadata metadata = admin.metadata({settings.topic});
  if (metadata.topics.empty()) {
    if (create_state_topic(admin, settings)) {
      log::info(fmt::format("created the map topic {} on {}", settings.topic, cluster.address()));
    }
    metadata = admin.metadata({settings.topic});
  }
  for (const auto& [name, configs] : admin.topic_configs({settings.topic}, {"cleanup.policy"})) {
    for (const auto& [key, config] : configs) {
      if (config.value == "compact") continue;
      throw std::runtime_error(
          fmt::format("topic {} on {} would lose its records, since it has cleanup.policy={}. Set "
                      "that to compact",
                      name, cluster.address(), config.value));
    }
  }
  fit_chunks(admin, settings);
  return std::make_shared<KafkaMap>(cluster, settings, topic_id(metadata));
}

void add_store(Registry& registry) {
  registry.add_settings({.keys = store_keys(), .check = check_store_settings});
  registry.add_store({.method = "kafka",
                      .open = std::bind_front(&StoreOpener::open, std::make_shared<StoreOpener>()),
                      .join = join_hosts});
}

}  // namespace weir::kafka
