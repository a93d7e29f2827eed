#include "connectors/balancer/cluster/managed_cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/base/clusters.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Millis kMetadataTimeout{5'000};

std::string connection_string_of(const kafka::Cluster& cluster) {
  return kafka::ConnectionString{
      .tls = cluster.uses_tls(), .brokers = cluster.brokers, .topic = "*"}
      .canonical();
}

bool on_one_machine(const std::vector<kafka::BrokerMetadata>& brokers) {
  return std::ranges::all_of(brokers, [&](const kafka::BrokerMetadata& broker) {
    return broker.host == brokers.front().host;
  });
}

}  // namespace

std::string ask_cluster_id(const kafka::Cluster& cluster) {
  try {
    return kafka::Admin(cluster, kMetadataTimeout).metadata(std::vector<std::string>{}).cluster_id;
  } catch (const kafka::UnsupportedRequest&) {
    return "";
  }
}

ManagedCluster ManagedClusters::find(const std::string& cluster_id, const kafka::Cluster& source) {
  const auto key = std::pair(cluster_id, source.address());
  {
    const MutexLock lock(mutex_);
    if (const auto known = found_.find(key); known != found_.end()) return known->second;
  }
  ManagedCluster managed = search(cluster_id, source);
  const MutexLock lock(mutex_);
  return found_.try_emplace(key, std::move(managed)).first->second;
}

ManagedCluster ManagedClusters::search(const std::string& cluster_id,
                                       const kafka::Cluster& source) {
  std::vector<kafka::Cluster> candidates{source};
  const kafka::Clusters configured(context_.settings());
  for (const auto& [name, cluster] : configured.all()) {
    if (cluster.brokers != source.brokers) candidates.push_back(cluster);
  }

  std::string silence;
  for (const kafka::Cluster& cluster : candidates) {
    kafka::Metadata metadata;
    try {
      metadata = kafka::Admin(cluster, kMetadataTimeout).metadata(std::vector<std::string>{});
    } catch (const kafka::UnsupportedRequest&) {
      continue;
    } catch (const std::runtime_error& error) {
      silence = error.what();
      continue;
    }
    if (metadata.cluster_id != cluster_id) continue;
    return {.store = context_.store(connection_string_of(cluster), StoreAccess::kReadWrite),
            .cluster = cluster,
            .on_one_machine = on_one_machine(metadata.brokers)};
  }
  if (!silence.empty()) {
    throw RetriableError(fmt::format("cannot tell where the broker marks of cluster {} are: {}",
                                     cluster_id, silence));
  }
  return {.store = context_.store("", StoreAccess::kReadWrite)};
}

}  // namespace weir::balancer
