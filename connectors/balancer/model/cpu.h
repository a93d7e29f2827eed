#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>

// What a snapshot knows of CPU. Kafka measures none for a partition, so that is worked out from its
// traffic and from costs that were fitted to the brokers' use.
namespace weir::balancer {

// What uses CPU. The first four are amounts a second.
enum CpuTerm : std::size_t {
  kLeaderBytesIn,
  kFollowerBytesIn,
  kBytesSent,  // To consumers and followers.
  kRequestsServed,
  kReplicasHeld,
};

// An amount of each term, or the cores that one unit of each costs.
using CpuTerms = std::array<double, kReplicasHeld + 1>;

[[nodiscard]] inline double cores_for(const CpuTerms& amounts, const CpuTerms& costs) {
  return std::inner_product(amounts.begin(), amounts.end(), costs.begin(), 0.0);
}

// More cores than this are a mistake, such as nanoseconds taken for seconds.
inline constexpr std::int64_t kMaxCores = 100'000;

struct BrokerCpu {
  std::optional<double> capacity_cores;
  std::optional<double> used_cores;

  // The use that the costs do not explain, which cannot move. It is below zero where they explain
  // too much, as on a faster machine.
  std::optional<double> fixed_cores;

  bool operator==(const BrokerCpu&) const = default;
};

struct CpuFit {
  std::optional<CpuTerms> costs;  // None if the fit is poor.
  std::string why_off;            // Why cpu is not a default goal; empty if it is.
  std::int32_t windows = 0;
  std::optional<double> error;  // As a fraction of the mean use.

  // What the snapshot's traffic costs, as a multiple of the mean over those windows.
  std::optional<double> traffic_level;

  [[nodiscard]] bool is_on() const { return costs && why_off.empty(); }
  bool operator==(const CpuFit&) const = default;
};

}  // namespace weir::balancer
