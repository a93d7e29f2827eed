#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/balancer/execution/cluster_admin.h"
#include "connectors/balancer/execution/progress.h"
#include "connectors/balancer/health/finding.h"
#include "connectors/balancer/health/fix_commands.h"
#include "connectors/balancer/history/disk_history.h"
#include "connectors/balancer/restart/roll.h"
#include "weir/units.h"

// All that the rules of `weir check` judge. Only the snapshot is needed: a rule whose facts are
// missing reports an unknown.
namespace weir::balancer {

// Each is the subject of an unknown.
enum class FactKind {
  kTopics,
  kIsr,
  kTopicSettings,
  kMoves,
  kLogDirs,
  kDiskSpace,
  kDiskGrowth,
  kRacks,
  kSizes,
  kRecordSizes,
  kQuorum,
  kBrokerSettings,
  kThrottles,
  kGroups,
  kState,
};

// Why a live cluster did not give some facts.
struct FactGap {
  std::string why;     // A sentence, which names a missing ACL.
  bool failed = true;  // It refused or did not answer. Otherwise it has no such facts.
};

struct QuorumFacts {
  bool has_controller = true;
  std::map<BrokerId, std::optional<Millis>> voters_behind;  // None: it has never caught up.
};

struct BrokerSetting {
  std::string value;
  bool set_on_broker = false;  // At run time, and on that broker alone.
};
using BrokerSettings = std::map<std::string, BrokerSetting, std::less<>>;

// The settings that should be the same on every broker.
[[nodiscard]] std::vector<std::string> compared_broker_settings();

// The throttles that are set on brokers and topics themselves. Those without any are left out.
struct ThrottleFacts {
  std::map<BrokerId, OwnSettings> brokers;
  std::map<std::string, OwnSettings, std::less<>> topics;
};

// The cluster's running or last execution.
struct RunFacts {
  Progress progress;
  bool handed_over = false;
  std::set<PartitionName> partitions;  // Of its plan, unless it has ended.
};

// What several looks show of the brokers that receive replicas. See CopyWatch.
struct CopyFacts {
  BrokerSet undecided;  // A later look will tell.
  BrokerSet advancing;
  std::map<BrokerId, Millis> stuck_for;
  BrokerSet outpaced;  // Those of the stuck that do copy, but no faster than producers write.
};

// Whether a running roll's process has been seen to renew its lease.
enum class RollRunner { kUndecided, kAlive, kLost };

// A record is near deletion once this part of its topic's retention lies behind it.
inline constexpr double kRetentionUsedUp = 0.8;

struct RetainedLog {
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::int64_t recent_from = 0;  // The records before this offset are near deletion by their age.
  std::optional<std::int64_t> retention_bytes;
  std::optional<std::int64_t> size_bytes;
};

enum class RetentionRisk { kNone, kNearDeletion, kLost };
[[nodiscard]] RetentionRisk retention_risk(std::int64_t committed, const RetainedLog& log);

struct GroupFacts {
  bool has_members = false;
  std::set<std::string> subscribed;  // Empty if unknown.
  std::map<PartitionName, std::int64_t> committed;
};

// Groups and partitions without lag, and topics that are only compacted, may be left out.
struct ConsumerFacts {
  std::map<std::string, GroupFacts> groups;
  std::map<PartitionName, RetainedLog> logs;
};

// Kafka does not tell a group's topics while it rebalances, so those of the look before stand.
void recall_subscriptions(ConsumerFacts& now, const ConsumerFacts& before);

// Of one large partition of a topic.
struct RecordCount {
  std::int64_t records = 0;
  std::int64_t bytes = 0;
};
inline constexpr std::int64_t kLargeRecordBytes = 600'000;
inline constexpr std::int64_t kRecordsForAMean = 100;

struct HealthFacts {
  Snapshot snapshot;  // Normalized.
  bool live = false;
  bool caps_min_isr = false;  // At the replication factor, as Kafka does from 3.7 on.
  FixCommands commands;

  std::map<FactKind, FactGap> gaps;
  std::map<BrokerId, std::string> silent;  // Brokers that are listed and do not answer, and how.

  std::optional<QuorumFacts> quorum;
  std::map<BrokerId, BrokerSettings> broker_settings;
  ThrottleFacts throttles;
  bool copies_between_dirs = false;
  CopyFacts copies;
  std::optional<ConsumerFacts> consumers;
  std::map<std::string, RecordCount> record_counts;  // By topic.
  std::shared_ptr<const DiskHistory> disk_history;   // Null unless there are rounds of metrics.

  // From the state topic.
  std::optional<RunFacts> run;
  std::optional<Roll> roll;
  RollRunner roll_runner = RollRunner::kUndecided;
  PlanOptions intent;  // Its pins and removed brokers count.
  std::vector<HealthFinding>
      found_elsewhere;  // Such as a monitor's. They are reported as they are.
};

}  // namespace weir::balancer
