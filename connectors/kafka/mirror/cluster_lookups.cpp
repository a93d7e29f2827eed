#include "connectors/kafka/mirror/cluster_lookups.h"

#include "connectors/kafka/mirror/topic_settings.h"

namespace weir::kafka {
namespace {

std::map<std::string, TopicDescription> describe_topics(Admin& admin,
                                                        const std::vector<std::string>& names) {
  std::map<std::string, std::string> refused;
  const Metadata metadata = admin.metadata(names, refused);
  std::map<std::string, TopicDescription> found;
  for (const std::string& name : names) found[name] = {metadata.cluster_id, refused[name]};
  std::vector<std::string> existing;
  for (const TopicMetadata& topic : metadata.topics) {
    found[topic.name].partitions = static_cast<std::int32_t>(topic.partitions.size());
    found[topic.name].id = topic.id;
    existing.push_back(topic.name);
  }
  try {
    for (auto& [name, settings] : admin.topic_configs(existing, deciding_settings())) {
      found[name].settings = std::move(settings);
    }
  } catch (const UnsupportedRequest&) {
    for (const std::string& name : existing) found[name].settings.emplace();
  }
  return found;
}

}  // namespace

struct ClusterLookups::Shared {
  explicit Shared(std::shared_ptr<ClusterClient> owner) : client(std::move(owner)) {}

  const std::shared_ptr<ClusterClient> client;
  SharedLookup<TopicDescription> topics{client->clock()};
  SharedLookup<TopicConfig> settings{client->clock()};
  SharedLookup<std::vector<TopicReader>> running_readers{client->clock()};  // By topic.
  SharedLookup<TopicReaders> all_readers{client->clock()};                  // Under one key.
  ApplicationGroups applications;
};

ClusterLookups::ClusterLookups(const Cluster& cluster)
    : admin_(cluster),
      survey_(cluster, Millis{10'000}),
      shared_(ClusterClient::shared(cluster)->part<Shared>()) {}

void ClusterLookups::announce(const std::string& topic) { shared_->topics.announce(topic); }

ClusterLookups::Topics ClusterLookups::describe(const std::vector<std::string>& topics,
                                                const Freshness& freshness) {
  return shared_->topics.get(topics, freshness,
                             [&](const auto& names) { return describe_topics(admin_, names); });
}

SharedLookup<TopicConfig>::Values ClusterLookups::settings(const std::vector<std::string>& topics,
                                                           const Freshness& freshness) {
  return shared_->settings.get(topics, freshness, [&](const auto& names) {
    std::map<std::string, TopicConfig> found = admin_.topic_configs(names);
    for (auto& [name, settings] : found) {
      std::erase_if(settings, [](const auto& each) {
        return !each.second.set_on_topic &&
               std::ranges::count(deciding_settings(), each.first) == 0;
      });
    }
    return found;
  });
}

std::shared_ptr<const TopicReaders> ClusterLookups::readers(
    const std::optional<std::vector<std::string>>& topics, const Freshness& freshness) {
  if (!topics) {
    const auto of_all = [&](const auto&) {
      return std::map<std::string, TopicReaders>{
          {"", survey_.find(std::nullopt, shared_->applications)}};
    };
    return shared_->all_readers.get({""}, freshness, of_all).at("");
  }
  const auto of_these = [&](const std::vector<std::string>& names) {
    return survey_.find(std::set(names.begin(), names.end()), shared_->applications);
  };
  const auto found = std::make_shared<TopicReaders>();
  for (const auto& [topic, readers] : shared_->running_readers.get(*topics, freshness, of_these)) {
    (*found)[topic] = *readers;
  }
  return found;
}

void ClusterLookups::cancel() {
  admin_.cancel();
  survey_.cancel();
}

}  // namespace weir::kafka
