#pragma once

#include <cstdint>
#include <vector>

#include "connectors/balancer/topicmappr/pool.h"

// topicmappr's planner: the targets take turns to move their largest partition that fits.
// Brokers and partitions are positions in the pool.
namespace weir::balancer::topicmappr {

struct Relocation {
  std::size_t partition = 0;
  std::size_t from = 0;
  std::size_t to = 0;
  std::int64_t bytes = 0;
  const LogDir* dir = nullptr;  // Null if the destination's are unknown.
};

// What stopped each partition that a target looked at in its last turn.
struct Obstacles {
  std::int64_t too_small = 0;
  std::int64_t over_source_limit = 0;
  std::int64_t under_destination_limit = 0;
  std::int64_t no_destination = 0;
  std::int64_t over_max_disk = 0;
  std::int64_t beyond_partition_limit = 0;  // Not looked at.
};

struct Run {
  double tolerance = 0;
  std::vector<Relocation> relocations;  // In the order of planning.
  std::vector<std::int64_t> free;       // Of each broker afterwards.
  std::vector<Obstacles> obstacles;     // Of each broker.
  std::int64_t bytes = 0;
};

struct Spread {
  std::int64_t min = 0;
  std::int64_t max = 0;
  double deviation = 0;  // Of the population.
  [[nodiscard]] std::int64_t range() const { return max - min; }
};

// Equal for the same figures in any order.
[[nodiscard]] Spread spread_of(std::vector<std::int64_t> free);

// The targets in their order of turns: the least free space first.
[[nodiscard]] std::vector<std::size_t> targets_in_turn(const Pool& pool);

// The run at the given tolerance, or the best of those from 1% to 98%.
[[nodiscard]] Run relocate(const Pool& pool, const Options& options);

}  // namespace weir::balancer::topicmappr
