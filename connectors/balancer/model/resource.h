#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>

// The kinds of load that are measured as a rate for each partition. Goals, snapshots, plans,
// series and the planner all read this table, so a new kind is a new row.
namespace weir::balancer {

struct Resource {
  std::string_view name;    // Of its goal.
  std::string_view device;  // What it loads, for messages.
  std::string (*format)(double amount);

  std::string_view rate_key;  // A partition's rate, in a snapshot and as a series.
  std::string_view rate_series;
  std::string_view capacity_key;  // A broker's capacity, which sets its fair share.
  std::string_view capacity_series;
  std::string_view load_key;  // A broker's load, in a plan.

  // What a replica adds to its broker's load, as a multiple of the partition's rate.
  double leader_cost = 0;
  double follower_cost = 0;

  // What each follower adds to the leader's load, as a multiple of the partition's bytes in.
  double replication_cost = 0;

  // Without capacities, it is a default goal only where equal disks suggest equal machines.
  bool needs_capacity = false;

  // Whether a change of leader moves any of this load.
  [[nodiscard]] constexpr bool follows_leader() const {
    return leader_cost != follower_cost || replication_cost != 0;
  }
};

// "1.5 MiB/s".
[[nodiscard]] std::string format_byte_rate(double bytes_per_sec);

// In the order of the default goals and of the JSON keys.
inline constexpr std::array kResources{
    Resource{.name = "network-in",
             .device = "network",
             .format = format_byte_rate,
             .rate_key = "bytesInPerSec",
             .rate_series = "kafka_partition_in_bytes_per_second",
             .capacity_key = "networkInCapacityBytesPerSec",
             .capacity_series = "kafka_broker_network_in_capacity_bytes_per_second",
             .load_key = "networkInBytesPerSec",
             .leader_cost = 1,
             .follower_cost = 1,
             .needs_capacity = true},
    Resource{.name = "network-out",  // Its rate is what consumers read.
             .device = "network",
             .format = format_byte_rate,
             .rate_key = "bytesOutPerSec",
             .rate_series = "kafka_partition_out_bytes_per_second",
             .capacity_key = "networkOutCapacityBytesPerSec",
             .capacity_series = "kafka_broker_network_out_capacity_bytes_per_second",
             .load_key = "networkOutBytesPerSec",
             .leader_cost = 1,
             .replication_cost = 1},
};

// A row's position, which indexes `kResources` and `PerResource`.
enum ResourceId : std::size_t {};

template <typename T>
using PerResource = std::array<T, kResources.size()>;

inline constexpr PerResource<ResourceId> kResourceIds = [] {
  PerResource<ResourceId> ids{};
  for (std::size_t row = 0; row < ids.size(); ++row) ids[row] = ResourceId{row};
  return ids;
}();

// Does not compile for a name that no row has.
consteval ResourceId resource_named(std::string_view name) {
  return kResourceIds.at(std::ranges::find(kResources, name, &Resource::name) - kResources.begin());
}

// For code that is about one resource, such as a reader of Kafka's own metrics.
inline constexpr ResourceId kNetworkIn = resource_named("network-in");
inline constexpr ResourceId kNetworkOut = resource_named("network-out");

}  // namespace weir::balancer
