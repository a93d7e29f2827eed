#include "connectors/balancer/resilience/exposure.h"

#include <algorithm>
#include <set>

#include "connectors/balancer/model/sites.h"

namespace weir::balancer {
namespace {

// Notes what losing more replicas changes for one partition.
void add_loss(Exposure& exposure, PartitionRef ref, const PartitionCounts& before,
              const PartitionCounts& after) {
  exposure.counts.add(after);
  exposure.counts.add(before, -1);
  if (after.unwritable > before.unwritable) exposure.unwritable.push_back(ref);
  if (after.lossy > before.lossy) exposure.lossy.push_back(ref);
}

void add_partition_exposure(const Snapshot& cluster, const std::vector<std::string_view>& sites,
                            std::size_t topic, const Partition& partition, Exposures& exposures) {
  const BrokerList replicas = counted_replicas(cluster.topics[topic], partition);
  std::vector<const Broker*> live;
  for (const BrokerId id : replicas) {
    const Broker* broker = cluster.find_broker(id);
    if (broker->alive && !partition.on_failed_disk(id)) live.push_back(broker);
  }
  const auto losing = [&](std::ptrdiff_t more) {
    const auto lost = std::ssize(replicas) - std::ssize(live) + more;
    return PartitionCounts::of(static_cast<std::int32_t>(replicas.size()),
                               static_cast<std::int32_t>(lost), cluster.topics[topic].min_isr);
  };
  const PartitionRef ref{topic, partition.index};
  const PartitionCounts now = losing(0);
  add_loss(exposures.current, ref, {}, now);
  const auto lose_with = [&](const Broker* broker, auto place_of, auto& places) {
    const auto is_there = [&](const Broker* other) { return place_of(other) == place_of(broker); };
    if (places.empty() || *std::ranges::find_if(live, is_there) != broker) return;
    const auto place = places.find(std::string(place_of(broker)));
    if (place == places.end()) return;
    add_loss(place->second, ref, now, losing(std::ranges::count_if(live, is_there)));
  };
  const auto site_of = [&](const Broker* broker) { return sites[broker - cluster.brokers.data()]; };
  const auto rack_of = [](const Broker* broker) { return std::string_view(broker->rack); };
  for (const Broker* broker : live) {
    add_loss(exposures.brokers[broker - cluster.brokers.data()], ref, now, losing(1));
    lose_with(broker, site_of, exposures.sites);
    lose_with(broker, rack_of, exposures.racks);
  }
}

}  // namespace

PartitionCounts PartitionCounts::of(std::int32_t replicas, std::int32_t lost,
                                    std::optional<std::int32_t> min_isr) {
  // Kafka caps min ISR at the number of replicas. An unknown one is anything up to that.
  const std::int32_t least = std::min(min_isr.value_or(1), replicas);
  const std::int32_t most = std::min(min_isr.value_or(replicas), replicas);
  const std::int32_t left = replicas - lost;
  return {.writable = left >= most,
          .unwritable = left < least,
          .maybe_writable = left >= least && left < most,
          .lossy = lost >= most,
          .maybe_lossy = lost >= least && lost < most};
}

void PartitionCounts::add(const PartitionCounts& other, std::int64_t times) {
  writable += times * other.writable;
  unwritable += times * other.unwritable;
  maybe_writable += times * other.maybe_writable;
  lossy += times * other.lossy;
  maybe_lossy += times * other.maybe_lossy;
}

Availability PartitionCounts::available() const {
  if (unwritable == 0) return maybe_writable == 0 ? Availability::kAll : Availability::kUnknown;
  return writable + maybe_writable == 0 ? Availability::kNone : Availability::kSome;
}

Safety PartitionCounts::data() const {
  if (lossy > 0) return Safety::kLost;
  return maybe_lossy > 0 ? Safety::kUnknown : Safety::kSafe;
}

// Kafka assigns a partition's replicas to the sites in turn, from any start, skipping full sites.
std::map<std::string, ReplicaRange> replica_ranges(const Design& design) {
  const auto assigned_in = [&](std::int32_t rounds) {
    std::int64_t assigned = 0;
    for (const auto& [site, brokers] : design.brokers) assigned += std::min(brokers, rounds);
    return assigned;
  };
  std::int32_t rounds = 0;
  while (rounds < design.replication_factor &&
         assigned_in(rounds + 1) <= design.replication_factor) {
    ++rounds;
  }
  const std::int32_t partial = assigned_in(rounds) < design.replication_factor ? 1 : 0;
  std::map<std::string, ReplicaRange> ranges;
  for (const auto& [site, brokers] : design.brokers) {
    ranges[site] = {std::min(brokers, rounds), std::min(brokers, rounds + partial)};
  }
  return ranges;
}

BrokerList counted_replicas(const Topic& topic, const Partition& partition) {
  BrokerList replicas = partition.replicas;
  erase_if(replicas, [&](BrokerId id) { return std::ranges::count(partition.adding, id) > 0; });
  if (topic.observers < std::ssize(replicas)) replicas.resize(replicas.size() - topic.observers);
  return replicas.empty() ? partition.replicas : replicas;
}

Exposures exposures_of(const Design& design) {
  const auto losing = [&](std::int32_t fewest, std::int32_t most) {
    Exposure exposure;
    for (std::int32_t lost = fewest; lost <= most; ++lost) {
      exposure.counts.add(PartitionCounts::of(design.replication_factor, lost, design.min_isr));
    }
    return exposure;
  };
  Exposures exposures{.site_brokers = design.brokers, .current = losing(0, 0)};
  for (const auto& [site, range] : replica_ranges(design)) {
    exposures.sites[site] = losing(range.fewest, range.most);
    const bool on_every_broker = range.fewest == design.brokers.at(site);
    exposures.brokers.push_back(losing(on_every_broker ? 1 : 0, 1));
  }
  return exposures;
}

Exposures exposures_of(const Snapshot& cluster) {
  Exposures exposures;
  exposures.brokers.resize(cluster.brokers.size());
  const std::vector<std::string_view> sites = sites_of(cluster.brokers);
  std::map<std::string, std::set<std::string>> racks_by_site;
  for (std::size_t at = 0; at < sites.size(); ++at) {
    if (sites[at].empty()) continue;
    ++exposures.site_brokers[std::string(sites[at])];
    racks_by_site[std::string(sites[at])].insert(cluster.brokers[at].rack);
  }
  for (const auto& [site, racks] : racks_by_site) {
    exposures.sites.try_emplace(site);
    if (racks.size() < 2) continue;
    for (const std::string& rack : racks) exposures.racks.try_emplace(rack);
  }
  for (std::size_t topic = 0; topic < cluster.topics.size(); ++topic) {
    for (const Partition& partition : cluster.topics[topic].partitions) {
      add_partition_exposure(cluster, sites, topic, partition, exposures);
    }
  }
  for (Exposure& broker : exposures.brokers) broker.counts.add(exposures.current.counts);
  for (auto& [name, site] : exposures.sites) site.counts.add(exposures.current.counts);
  for (auto& [name, rack] : exposures.racks) rack.counts.add(exposures.current.counts);
  return exposures;
}

}  // namespace weir::balancer
