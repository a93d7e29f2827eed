#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/pin.h"
#include "connectors/balancer/model/snapshot.h"

// What survives each failure, with acks=all. Where F is the replicas that are lost or cut off and m
// is min.insync.replicas, a partition is writable if m replicas are outside F, and can lose
// acknowledged data if m replicas are inside F.
namespace weir::balancer {

using SiteCounts = std::map<std::string, std::int32_t>;

[[nodiscard]] std::int64_t total(const SiteCounts& counts);

// A cluster that does not exist yet.
struct Design {
  SiteCounts brokers;
  std::int32_t replication_factor = 0;
  std::int32_t min_isr = 0;
};

inline constexpr std::string_view kOffsetsTopic = "__consumer_offsets";

enum class Failure { kBroker, kSplit, kSite, kRack };  // A rack only where it is part of a site.

constexpr std::string_view name_of(Failure failure) {
  constexpr std::array<std::string_view, 4> kNames{"broker", "split", "site", "rack"};
  return kNames[static_cast<std::size_t>(failure)];
}

// Each from best to worst.
enum class Availability { kAll, kUnknown, kSome, kNone };
enum class Safety { kSafe, kUnknown, kLost };

struct TopicPartitions {
  std::string topic;
  std::vector<std::int32_t> partitions;
  bool operator==(const TopicPartitions&) const = default;
};

// Where several brokers or sites could be the one that fails, the verdicts are the worst of them,
// and the lists hold what any of them puts at risk.
struct Scenario {
  Failure failure{};
  std::string site;  // Or the rack. It is dead, or cut off in the worst case.
  Availability available{};
  Safety data{};
  Safety quorum{};
  std::vector<TopicPartitions> unwritable;  // These two are for a cluster only.
  std::vector<TopicPartitions> can_lose_data;
  bool stops_commits = false;  // __consumer_offsets is not wholly writable.
};

struct Resilience {
  std::vector<Scenario> scenarios;
  std::vector<std::string> notes;  // Assumptions and advice, as whole sentences.
};

// `voters` is the ZooKeeper or KRaft quorum, if known. Both throw InputError for a request that
// makes no sense. A design stands for every placement that rack-aware assignment can make.
[[nodiscard]] Resilience assess(const Design& design, const SiteCounts& voters);
[[nodiscard]] Resilience assess(const Snapshot& cluster, const SiteCounts& voters,
                                const std::vector<Pin>& pins = {});

// "any one broker fails", "dc1 is dead".
[[nodiscard]] std::string describe(const Scenario& scenario);

// A warning for each failure that puts more partitions at risk after a change than before it.
[[nodiscard]] std::vector<std::string> resilience_warnings(const Snapshot& before,
                                                           const Snapshot& after);

}  // namespace weir::balancer
