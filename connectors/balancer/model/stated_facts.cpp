#include "connectors/balancer/model/stated_facts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "connectors/balancer/model/median.h"
#include "weir/units.h"

namespace weir::balancer {
namespace {

using Warnings = std::vector<std::string>;

// What an empty broker would have free, where only free space is known.
std::optional<std::int64_t> median_room(const Snapshot& snapshot) {
  std::map<BrokerId, std::int64_t> logs;
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t i = 0; i < partition.replicas.size(); ++i) {
        logs[partition.replicas[i]] += partition.replica_size(i).value_or(0);
      }
    }
  }
  return median_of_live(snapshot.brokers, [&](const Broker& broker) {
    return broker.free_bytes ? std::optional(*broker.free_bytes + logs[broker.id]) : std::nullopt;
  });
}

void set_racks(const StatedFacts& stated, Snapshot& snapshot, Warnings& warnings) {
  for (Broker& broker : snapshot.brokers) {
    const auto assumed = stated.assumed_brokers.find(broker.id);
    if (assumed != stated.assumed_brokers.end() && broker.rack.empty()) {
      broker.rack = assumed->second;
    }
    const auto given = stated.racks.find(broker.id);
    if (given == stated.racks.end()) continue;
    if (!broker.rack.empty() && broker.rack != given->second) {
      warnings.push_back(
          fmt::format("--rack puts broker {} in rack {}, although the input says {}.", broker.id,
                      given->second, broker.rack));
    }
    broker.rack = given->second;
  }
  for (const auto& [id, rack] : stated.racks) {
    if (snapshot.find_broker(id) != nullptr) continue;
    warnings.push_back(fmt::format(
        "--rack names broker {}, which the input does not have. --assume-brokers adds one.", id));
  }
}

// The most disk that the broker can have, if it was measured. Directories that are taken to share a
// volume count in full, since empty disks of one size look the same.
std::optional<std::int64_t> reported_capacity(const Broker& broker) {
  if (!broker.capacity_bytes || !broker.free_bytes) return std::nullopt;
  auto bytes = static_cast<double>(*broker.capacity_bytes);
  for (const LogDir& dir : broker.log_dirs) {
    if (dir.failed || dir.shared_by < 2) continue;
    bytes += static_cast<double>(dir.capacity_bytes.value_or(0)) * (dir.shared_by - 1);
  }
  return static_cast<std::int64_t>(std::min(bytes, static_cast<double>(kMaxDiskBytes)));
}

void set_capacity(std::int64_t stated, Basis basis, Snapshot& snapshot, Warnings& warnings) {
  std::vector<std::int64_t> capacities;
  BrokerList smaller;
  for (const Broker& broker : snapshot.brokers) {
    std::int64_t& capacity = capacities.emplace_back(working_part(broker, stated));
    const auto reported = reported_capacity(broker);
    if (!reported || *reported >= capacity) continue;
    smaller.push_back(broker.id);
    if (basis != Basis::kWhatIf) capacity = *reported;
  }
  assume_capacities(snapshot, capacities);
  if (smaller.empty()) return;
  warnings.push_back(fmt::format("--capacity {} is more than the disks of broker {}, {}.",
                                 format_size(static_cast<double>(stated)), fmt::join(smaller, ", "),
                                 basis == Basis::kWhatIf
                                     ? "so `weir apply` refuses a plan that needs the difference"
                                     : "so their own size is used"));
}

void add_assumed_brokers(const StatedFacts& stated, Snapshot& snapshot) {
  if (stated.assumed_brokers.empty()) return;
  auto capacity = median_of_live(snapshot.brokers, &Broker::capacity_bytes);
  if (stated.capacity_bytes) capacity = stated.capacity_bytes;
  Broker broker{.capacity_bytes = capacity,
                .free_bytes = capacity ? capacity : median_room(snapshot)};
  for (const ResourceId resource : kResourceIds) {
    broker.rate_capacities[resource] = median_of_live(
        snapshot.brokers, [&](const Broker& each) { return each.rate_capacities[resource]; });
  }
  std::vector<Broker> added;
  for (const auto& [id, rack] : stated.assumed_brokers) {
    broker.id = id;
    broker.rack = rack;
    if (snapshot.find_broker(id) == nullptr) added.push_back(broker);
  }
  snapshot.brokers.insert(snapshot.brokers.end(), added.begin(), added.end());
  std::ranges::sort(snapshot.brokers, {}, &Broker::id);
}

}  // namespace

std::vector<std::string> apply_stated_facts(const StatedFacts& stated, Basis basis,
                                            Snapshot& snapshot) {
  Warnings warnings;
  set_racks(stated, snapshot, warnings);
  if (stated.capacity_bytes) set_capacity(*stated.capacity_bytes, basis, snapshot, warnings);
  if (basis != Basis::kExecution) add_assumed_brokers(stated, snapshot);
  return warnings;
}

}  // namespace weir::balancer
