#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/plan.h"

namespace weir::balancer::testing {

inline constexpr std::int64_t kGiB = std::int64_t{1} << 30;

// Gives the same numbers with every standard library.
class SeededRandom {
 public:
  explicit SeededRandom(std::uint64_t seed) : state_(seed) {}
  int between(int low, int high);
  bool one_in(int count) { return between(1, count) == 1; }

  // Mostly near `typical`, and now and then ten times as much, or a tenth.
  std::int64_t skewed(std::int64_t typical);

  void shuffle(auto& items) {
    for (int at = static_cast<int>(items.size()) - 1; at > 0; --at) {
      std::swap(items[at], items[between(0, at)]);
    }
  }

 private:
  std::uint64_t state_;
};

[[nodiscard]] BrokerList ids(const std::vector<int>& numbers);
[[nodiscard]] BrokerSet id_set(const std::vector<int>& numbers);

// Brokers 1, 2, ... with a rack for each letter; '-' is no rack.
[[nodiscard]] Snapshot cluster_of(std::string_view racks);

// Adds partitions to the topic, which is made if need be, and returns the last.
Partition& add(Snapshot& snapshot, const std::string& topic, const std::vector<int>& replicas,
               std::int64_t size, int count = 1);

// Normalizes the snapshot and gives every broker this capacity.
[[nodiscard]] Snapshot with_disks(Snapshot snapshot, std::int64_t capacity);

// `partitions` skewed partitions with traffic, spread over the racks, that favour the low ids.
[[nodiscard]] Snapshot skewed_cluster(SeededRandom& rng, std::string_view racks, int partitions,
                                      const std::vector<int>& factors);

struct Case {
  Snapshot snapshot;
  PlanOptions options;
};

// A small cluster with any mix of troubles, and a request with any mix of flags.
[[nodiscard]] Case awkward_case(std::uint64_t seed);

// The same, where one or two brokers have lost a disk.
[[nodiscard]] Case failed_disk_case(std::uint64_t seed);

// A cluster so small that all its placements can be tried, with goals that concern only data.
[[nodiscard]] Case tiny_case(std::uint64_t seed);

}  // namespace weir::balancer::testing
