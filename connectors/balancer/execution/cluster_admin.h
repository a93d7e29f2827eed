#pragma once

#include <array>
#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/plan_options.h"
#include "connectors/balancer/model/snapshot.h"

// All that the executor sees of a cluster and does to it. Kafka and the simulation implement it.
namespace weir::balancer {

struct PartitionName {
  std::string topic;
  std::int32_t index = 0;
  auto operator<=>(const PartitionName&) const = default;
};

inline constexpr std::string_view kLeaderRate = "leader.replication.throttled.rate";
inline constexpr std::string_view kFollowerRate = "follower.replication.throttled.rate";
inline constexpr std::string_view kLogDirRate = "replica.alter.log.dirs.io.max.bytes.per.second";
inline constexpr std::string_view kLeaderReplicas = "leader.replication.throttled.replicas";
inline constexpr std::string_view kFollowerReplicas = "follower.replication.throttled.replicas";
inline constexpr std::array kBrokerThrottleKeys{kLeaderRate, kFollowerRate, kLogDirRate};
inline constexpr std::array kTopicThrottleKeys{kLeaderReplicas, kFollowerReplicas};

// The throttle keys that are set on a broker or topic itself (DYNAMIC_BROKER_CONFIG,
// DYNAMIC_TOPIC_CONFIG). A value that it inherits from a default or a file is left out.
using OwnSettings = std::map<std::string, std::string, std::less<>>;

// What to describe. The observation may hold more.
struct Scope {
  bool everything = false;                // Every partition of the cluster.
  std::vector<PartitionName> partitions;  // Otherwise these, sorted. There may be none.
  std::set<std::string> topic_throttles;
  BrokerSet broker_throttles;
  StatedFacts stated;      // They override what Kafka reports.
  bool copy_sizes = true;  // Each tiered partition's `copy_bytes`, which a run needs only to begin.
};

// A copy on its way between two directories of one broker.
struct FutureLog {
  BrokerId broker{};
  std::string dir;
  std::int64_t size_bytes = 0;
};
using FutureLogs = std::multimap<PartitionName, FutureLog>;

struct Observation {
  // Normalized. Always every live broker, with its directories and their space. Of each partition:
  // leader, ISR, `adding` and `removing`, and each replica's size and directory; of its topic, min
  // ISR. A topic that is left out does not exist.
  Snapshot snapshot;
  std::map<std::string, std::string, std::less<>> topic_ids;  // Empty where Kafka has none.
  FutureLogs future_logs;

  // One that was asked for and gave no answer is left out.
  std::map<BrokerId, OwnSettings> broker_throttles;
  std::map<std::string, OwnSettings, std::less<>> topic_throttles;
};

// The brokers to probe, each with the partitions whose logs' ends it is to tell.
using ProbeRequest = std::map<BrokerId, std::vector<PartitionName>>;

struct ProbeAnswer {
  std::chrono::microseconds round_trip{};
  std::map<PartitionName, std::int64_t> log_ends;  // Offsets, whether it leads or follows.
};
using Probe = std::map<BrokerId, ProbeAnswer>;  // What gave no answer is left out.

// One key of one IncrementalAlterConfigs resource. No call has a key of a resource twice.
struct SettingChange {
  enum class Op { kSet, kDelete, kAppend, kSubtract };  // In the order of Kafka's numbers.
  std::optional<BrokerId> broker;                       // Otherwise it is the topic's.
  std::string topic;
  std::string_view key;  // One of the constants above.
  Op op = Op::kSet;
  std::string value;
};

struct ReplicaChange {
  PartitionName partition;
  BrokerList replicas;  // Empty cancels the running reassignment.
};

// For a replica that the broker does not have yet, this says where to put it when it comes. Kafka
// then answers REPLICA_NOT_AVAILABLE, which counts as done.
struct DirChange {
  PartitionName partition;
  BrokerId broker{};
  std::string dir;
};

struct Reply {
  enum class Kind {
    kDone,     // Also where there was nothing to do: no reassignment to cancel, no election needed.
    kNotNow,   // It took no effect and never will, but asking again may work.
    kRefused,  // It took no effect, and asking again will not help, as for a missing ACL.
    kUnknown,  // No answer: it may have taken effect, or may yet.
  };
  Kind kind = Kind::kUnknown;
  std::string cause;  // For people; with the fix where there is one.
};

// Each change gets one reply, in order, and none throws. A request whose outcome is unknown must
// not be sent again: the executor observes the cluster first.
class ClusterAdmin {
 public:
  virtual ~ClusterAdmin() = default;

  [[nodiscard]] virtual Observation observe(const Scope& scope) = 0;   // Throws RetriableError.
  [[nodiscard]] virtual Probe probe(const ProbeRequest& request) = 0;  // Likewise.

  [[nodiscard]] virtual std::vector<Reply> change_settings(const std::vector<SettingChange>&) = 0;
  [[nodiscard]] virtual std::vector<Reply> reassign(const std::vector<ReplicaChange>&) = 0;
  [[nodiscard]] virtual std::vector<Reply> change_dirs(const std::vector<DirChange>&) = 0;
  [[nodiscard]] virtual std::vector<Reply> elect_preferred(const std::vector<PartitionName>&) = 0;
};

}  // namespace weir::balancer
