#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/balancer/capacity/pools.h"
#include "connectors/balancer/capacity/shape.h"

namespace weir::balancer::capacity {

// What a pool has to carry, apart from where it is now, and the broker that is to carry it.
struct Workload {
  Racks racks;

  // After growth, with estimates for missing figures. Of `replicas`, only the number counts.
  std::vector<Topic> topics;
  std::optional<CpuFit> cpu;

  std::array<bool, kSupplies.size()> measured{};
  std::array<double, kSupplies.size()> per_broker{};  // What each uses without any partition.
  std::array<double, kSupplies.size()> hidden{};      // Of topics that ACLs hide, in all.

  Amounts broker_size;
  std::array<double, kSupplies.size()> usable{};   // The fraction of that which may be used.
  std::vector<double> disks{1};                    // Each one's part of a broker's space.
  std::map<std::string, std::int32_t> full_sized;  // By rack: the live brokers that are no smaller.

  // What a broker may use; none unless both the load and the size are known.
  [[nodiscard]] std::optional<double> limit(Supply supply) const {
    if (!measured[supply] || !broker_size[supply]) return std::nullopt;
    return *broker_size[supply] * usable[supply];
  }
};

// Adds to `report` what is unknown or estimated.
[[nodiscard]] Workload workload_of(const Snapshot& snapshot, const Pool& pool,
                                   const DirSet& removed_dirs, const CapacityRequest& request,
                                   PoolCapacity& report);

}  // namespace weir::balancer::capacity
