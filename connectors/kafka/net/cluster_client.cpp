#include "connectors/kafka/net/cluster_client.h"

#include <algorithm>
#include <array>
#include <utility>

namespace weir::kafka {
namespace {

// Each stands for the keys that start with it. Kafka's quotas go by the client id, so that is part
// of the identity.
constexpr std::array kConnectionKeys{"broker.address.", "client.dns.", "client.id", "connections.",
                                     "enable.sasl.",    "enable.ssl.", "sasl.",     "security.",
                                     "socket.",         "ssl."};

class ClusterClients {
 public:
  std::shared_ptr<ClusterClient> find_or_make(Cluster cluster) {
    std::erase_if(cluster.client, [](const auto& entry) {
      return std::ranges::none_of(
          kConnectionKeys, [&](const char* start) { return entry.first.starts_with(start); });
    });
    std::ranges::sort(cluster.brokers);
    const std::pair key{cluster.brokers, cluster.client};
    const MutexLock lock(mutex_);
    if (auto client = clients_[key].lock()) return client;
    std::erase_if(clients_, [](const auto& entry) { return entry.second.expired(); });
    const auto client = std::make_shared<ClusterClient>(cluster, wire::make_network(cluster));
    clients_[key] = client;
    return client;
  }

 private:
  Mutex mutex_;
  std::map<std::pair<std::vector<std::string>, Properties>, std::weak_ptr<ClusterClient>> clients_
      GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<ClusterClient> ClusterClient::shared(const Cluster& cluster) {
  static ClusterClients clients;
  return clients.find_or_make(cluster);
}

ClusterClient::ClusterClient(const Cluster& cluster, std::shared_ptr<wire::Network> network)
    : network_(std::move(network)), metadata_(std::make_shared<MetadataCache>(cluster, network_)) {}

std::optional<BrokerAddress> ClusterClient::responsive_broker() const {
  const MutexLock lock(mutex_);
  return clock().now() - responded_at_ < Millis{1000} ? responsive_ : std::nullopt;
}

void ClusterClient::set_responsive_broker(std::optional<BrokerAddress> broker) {
  const MutexLock lock(mutex_);
  responsive_ = std::move(broker);
  responded_at_ = clock().now();
}

}  // namespace weir::kafka
