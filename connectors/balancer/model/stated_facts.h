#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// What the user says of the brokers: --rack, --capacity and --assume-brokers. A plan carries it.
struct StatedFacts {
  std::map<BrokerId, std::string> racks;
  std::optional<std::int64_t> capacity_bytes;
  std::map<BrokerId, std::string> assumed_brokers;  // With their racks, which may be empty.
  bool operator==(const StatedFacts&) const = default;
};

// How far stated facts may depart from what the cluster says.
enum class Basis {
  kWhatIf,       // They all hold, so that a user can try out larger disks.
  kLiveCluster,  // No broker gets more disk than it reports.
  kExecution,    // Nor is an assumed broker added: replicas can go only to a real one.
};

// Changes a normalized snapshot, and returns warnings. An assumed broker that the cluster has by
// now is taken as it is, and gets the assumed rack only if it has none.
std::vector<std::string> apply_stated_facts(const StatedFacts& stated, Basis basis,
                                            Snapshot& snapshot);

}  // namespace weir::balancer
