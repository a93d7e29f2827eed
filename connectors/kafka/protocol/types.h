#pragma once

#include <stdexcept>
#include <string_view>

#include "weir/kafka/metadata.h"

// What requests carry and replies hold, beyond the types of the SDK.
namespace weir::kafka {

struct Log {
  TopicPartition partition;
  std::int64_t size_bytes = 0;
  bool future = false;  // A copy on its way between directories: it takes disk but is no replica.
};

struct LogDirReport {
  std::string path;
  std::string error;  // Set for a failed disk.
  std::optional<std::int64_t> total_bytes;
  std::optional<std::int64_t> usable_bytes;
  std::vector<Log> logs;
  bool cordoned = false;  // Kafka 4.3 on.
};

struct BrokerLogDirs {
  std::string error;  // Why the broker gave no answer; empty if it did.
  std::vector<LogDirReport> dirs;
};

struct Reassignment {
  std::vector<std::int32_t> replicas;
  std::vector<std::int32_t> adding;
  std::vector<std::int32_t> removing;
};

struct BrokerConfig {
  std::string error;  // Why the broker gave no answer; empty if it did.
  TopicConfig values;
};

struct ConfigEdit {
  enum class Op : std::int8_t { kSet, kDelete, kAppend, kSubtract };  // The last two are for lists.
  std::string key;
  Op op = Op::kSet;
  std::string value;
};
using ConfigEdits = std::vector<ConfigEdit>;

// When a new topic may go without a setting that the cluster refuses.
enum class Leeway {
  kNone,          // Only if its default is known to be the same.
  kAtLeast,       // Only if its default is known to keep as much.
  kUnlessWeaker,  // Unless its default is known to keep less.
  kOptional,
};
using TopicLeeway = std::map<std::string, Leeway, std::less<>>;  // Any other key has none.

// Why one item of a change was not made, or may not have been.
struct ChangeFailure {
  enum class Kind {
    kNotNow,   // It took no effect, but asking again may work.
    kFinal,    // It took no effect, and asking again will not help.
    kUnknown,  // It may have taken effect, or may yet.
  };
  Kind kind = Kind::kUnknown;
  std::string reason;          // It names the missing ACL where that is the cause.
  bool value_refused = false;  // The cluster takes no such setting, from anyone.
};
template <typename Item>
using ChangeFailures = std::map<Item, ChangeFailure>;

// No list cancels the partition's reassignment.
using ReplicaTargets = std::map<TopicPartition, std::optional<std::vector<std::int32_t>>>;

struct MemberDescription {
  std::string member_id;
  std::string client_id;
  std::string host;
  std::vector<std::string> topics;  // Its subscription; unknown during a rebalance.
};

struct CommittedOffset {
  std::int64_t offset = 0;  // The next to read.
  std::string metadata;
  bool operator==(const CommittedOffset&) const = default;
};
using CommittedOffsets = std::map<TopicPartition, CommittedOffset>;
using Offsets = std::map<TopicPartition, std::int64_t>;

// Whether both ids are known and differ.
[[nodiscard]] inline bool ids_differ(std::string_view one, std::string_view other) {
  return !one.empty() && !other.empty() && one != other;
}

// The broker offers no version of a request that weir speaks. It is thrown at once.
class UnsupportedRequest : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace weir::kafka
