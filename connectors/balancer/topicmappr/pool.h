#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/model/plan_options.h"
#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer::topicmappr {

// topicmappr's units.
inline constexpr double kGb = 1 << 30;
inline constexpr std::int64_t kMb = 1 << 20;

struct Options {
  std::vector<std::string> topics;
  std::vector<std::string> topics_exclude;
  BrokerSet brokers;
  bool all_mapped = false;  // -1 in --brokers
  bool all_live = false;    // -2
  bool scale = false;
  double storage_threshold = 0;
  double storage_threshold_gb = 0;
  double tolerance = 0;  // 0 searches for the best.
  std::size_t partition_limit = 30;
  std::int64_t min_partition_bytes = 0;
  bool locality_scoped = false;
  bool optimize_leadership = false;
  PlanOptions rules;  // The disk limit, the broker marks and the pins.
};

inline constexpr std::size_t kNoRack = 0;

struct PoolBroker {
  const Broker* broker = nullptr;
  std::size_t rack = kNoRack;  // A number, which is cheaper to compare than the name.
  std::size_t site = kNoRack;  // The same as the rack, unless that lies in a site.
  std::int64_t free = 0;
  bool mapped = false;  // Holds a replica of the chosen topics; else it is new.
  bool target = false;  // Gives and never receives. The others only receive.
};

struct PoolPartition {
  const Topic* topic = nullptr;
  const Partition* partition = nullptr;
  bool untouchable = false;  // Pinned, being reassigned, or with a replica on a down broker.
};

// The brokers and partitions that a run concerns. It points into the snapshot.
struct Pool {
  std::vector<PoolBroker> brokers;        // By id.
  std::vector<PoolPartition> partitions;  // By topic and number.
  std::vector<std::string> topics;
  std::vector<std::string> excluded_topics;
  BrokerList down;      // Mapped, yet outside the pool.
  BrokerSet dedicated;  // To pinned topics, which are not moved.
  double mean = 0;
  double harmonic_mean = 0;

  // The broker's position in `brokers`.
  [[nodiscard]] std::optional<std::size_t> find(BrokerId id) const;
};

// Where only a disk's capacity is known, takes all that its logs leave to be free.
void infer_free_space(Snapshot& snapshot);

// The items of `topics` and `topics_exclude` that select nothing, and so may be typos.
[[nodiscard]] std::vector<std::string> unmatched_topics(const Snapshot& snapshot,
                                                        const Options& options);

// Throws InputError where the topics or the broker list do not fit the cluster.
[[nodiscard]] Pool make_pool(const Snapshot& snapshot, const Options& options);

}  // namespace weir::balancer::topicmappr
