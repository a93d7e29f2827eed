#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/history/disk_history.h"
#include "connectors/balancer/model/plan_options.h"

// How many brokers, or how large ones, a cluster's load needs.
namespace weir::balancer {

// What a broker has only so much of. They index `Amounts`.
enum Supply : std::size_t { kDiskSpace, kInbound, kOutbound, kCores, kReplicaPlaces };
inline constexpr std::array kSupplies{kDiskSpace, kInbound, kOutbound, kCores, kReplicaPlaces};

// The goal that levels each, and lends it its name.
inline constexpr std::array kSupplyGoals{Goal::kDisk, goal_of(kNetworkIn), goal_of(kNetworkOut),
                                         Goal::kCpu, Goal::kReplicas};

// Bytes, bytes a second, cores or replicas, as far as known.
using Amounts = std::array<std::optional<double>, kSupplies.size()>;

[[nodiscard]] std::string format_amount(Supply supply, double amount);

struct CapacityRequest {
  double growth = 0;  // Of every size and rate, as a fraction.
  double max_disk = 0.85;
  double max_use = 0.7;  // Of network and CPU.
  std::optional<std::int64_t> max_replicas;
  std::optional<std::int32_t> brokers;  // The count to find a size for; by default the present one.
};

enum class Loss { kNone, kBroker, kRack, kSite };

// Brokers of the present size.
struct BrokerCount {
  std::int32_t brokers = 0;
  std::map<std::string, std::int32_t> by_rack;  // Empty without racks.
  // By rack, or under no name: those that no live broker of at least that size stands for.
  std::map<std::string, std::int32_t> missing;
  std::string bound_by;  // What one fewer lacks: a supply, "racks" or "replication-factor".
  Amounts fullest;       // The most that a broker uses of each known supply, as a fraction.
};

struct Sizing {
  Loss loss = Loss::kNone;
  std::optional<BrokerCount> count;
  std::optional<Amounts> size;  // None if that many cannot hold a partition's replicas.
};

// Why the counts are missing.
enum class NoCount {
  kNoLimit,     // Nothing is known that could bind.
  kImpossible,  // Proven.
  kNotFound,
};

struct DiskForecast {
  DiskName disk;
  std::optional<std::int64_t> free_bytes;
  double growth_bytes_per_day = 0;
  std::optional<double> days_until_full;  // None if it does not grow, or its space is unknown.
};

// What some brokers need for the load that only they may take.
struct PoolCapacity {
  BrokerList brokers;  // The live ones.
  std::string pins;    // Why they are a pool; empty if they are the whole cluster.
  std::int32_t sized_for_brokers = 0;
  Amounts broker_size;
  std::vector<Sizing> sizings;
  std::optional<NoCount> no_count;
  std::string why_no_count;
  std::map<Supply, std::string> unknown;  // Why each of these was not judged.
  std::vector<std::string> notes;
};

// Its own figures are those of the largest pool, which without pins is the only one.
struct Capacity : PoolCapacity {
  std::string cluster;
  CapacityRequest request;
  std::int32_t live_brokers = 0;  // Without removed ones.
  std::vector<PoolCapacity> other_pools;
  std::optional<Millis> history;    // What the forecasts rest on.
  std::vector<DiskForecast> disks;  // The first to fill comes first.
};

// Pure. The snapshot must be normalized, and `history` may be null. Of `stored`, the pins and the
// removed brokers and directories count. Throws InputError for a cluster without partitions or live
// brokers, or with racks on only some.
[[nodiscard]] Capacity assess_capacity(const Snapshot& snapshot, const DiskHistory* history,
                                       const CapacityRequest& request,
                                       const PlanOptions& stored = {});

}  // namespace weir::balancer
