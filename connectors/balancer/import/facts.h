#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "connectors/balancer/metrics/load_model.h"
#include "connectors/balancer/model/snapshot.h"

// What one input says about a cluster. Readers only transcribe; the merge decides what to believe.
namespace weir::balancer::input {

// Stands for the exabytes that elastic file systems report.
inline constexpr std::int64_t kUnlimitedBytes = 2 * kMaxDiskBytes;

// What an input shows of a broker's state.
enum class LivenessEvidence {
  kNone,
  kMeasured,  // It has metrics, which may outlive it.
  kAlive,
  kDown,
};

struct BrokerFact {
  Broker broker;  // `alive` is ignored.
  LivenessEvidence liveness = LivenessEvidence::kNone;
  std::string host;
  std::size_t line = 0;  // Here and below: 0 if the place is not a line.
};

struct Placement {
  std::string topic;
  Partition partition;
  std::size_t line = 0;
};

struct TopicFact {
  std::string name;
  std::optional<std::int32_t> min_isr;
  bool unclean_election = false;
  std::size_t line = 0;
  bool constrained = false;
  std::int32_t observers = 0;
  std::optional<double> requests_per_sec;
  std::map<std::string, std::string, std::less<>> throttles;  // By key. None is empty.
};

struct LogLocation {
  std::optional<BrokerId> broker;
  std::string dir;  // Empty in metrics.
  std::string pod;  // Set if `broker` is only the number in this name.
};

struct Log {
  std::int32_t partition = 0;
  std::uint32_t location = 0;  // In `Facts::log_locations`.
  std::int64_t bytes = 0;
  bool future = false;  // A copy on its way to another directory: it takes disk but is no replica.
};

struct Mount {
  std::string path;
  std::string device;
  std::optional<std::int64_t> capacity_bytes;
  std::optional<std::int64_t> free_bytes;
};

// A Kubernetes volume that nothing but its name gives to a broker.
struct Claim {
  std::string name_space;
  Mount mount;  // Its path is the claim's name.
  std::size_t line = 0;
};

// The file systems of one machine, of which only some hold Kafka's logs.
struct Volumes {
  std::optional<BrokerId> broker;
  std::string host;
  std::string pod;  // As a location's.
  std::vector<Mount> mounts;
  std::vector<std::string> chosen;  // Empty: the merge has to tell.
  std::size_t line = 0;
};

enum class Coverage {
  kWhole,
  kFiltered,  // Known to leave partitions out.
  kMovesOnly,
};

// The id of the entry that stands for every broker without one of its own.
inline constexpr BrokerId kAnyBroker{-1};

struct Facts {
  std::string source;
  bool live = false;
  bool is_snapshot = false;
  std::string cluster;
  std::optional<std::int64_t> taken_at_ms;

  std::vector<BrokerFact> brokers;
  bool lists_all_brokers = false;  // So a broker that it lacks was down.
  std::vector<Volumes> volumes;
  std::vector<Claim> claims;
  std::optional<BrokerId> claims_of;  // The broker that the user gave the file for.
  std::vector<Broker> capacities;     // Written by hand, so no evidence that such a broker exists.

  std::vector<TopicFact> topics;
  std::list<Placement> placements;  // The merge frees them as it goes.
  Coverage coverage = Coverage::kWhole;
  bool shows_moves = false;  // A running reassignment would be marked.
  std::vector<LogLocation> log_locations;
  // By topic, not as listed: merging broker by broker would miss the processor's cache at each log.
  std::unordered_map<std::string, std::vector<Log>> logs;

  std::optional<CpuFit> cpu;
  std::shared_ptr<const CpuHistory> cpu_history;
  std::shared_ptr<const DiskHistory> disk_history;

  std::vector<std::string> warnings;

  std::uint32_t add_log_location(LogLocation location) {
    log_locations.push_back(std::move(location));
    return static_cast<std::uint32_t>(log_locations.size() - 1);
  }
};

static_assert(std::is_nothrow_move_constructible_v<Facts>);  // Or a growing vector copies them.

[[nodiscard]] Facts facts_of(Snapshot snapshot, std::string source);
[[nodiscard]] Facts facts_of(Measurements measured, std::string source);

// "FILE, line N", or the file alone for line 0.
[[nodiscard]] std::string place(std::string_view source, std::size_t line);

// Throws InputError.
[[noreturn]] void refuse(std::string_view source, std::size_t line, std::string_view cause);

// The start of some text from a file, in quotes and safe to print.
[[nodiscard]] std::string excerpt(std::string_view text);

[[nodiscard]] bool is_topic_name(std::string_view name);

// A broker id or a partition number.
[[nodiscard]] std::optional<std::int32_t> to_index(std::string_view text);

// Ids between commas; an empty text is an empty list.
[[nodiscard]] std::optional<BrokerList> to_brokers(std::string_view text);

// "topic-7". The topic may have hyphens of its own.
struct PartitionName {
  std::string_view topic;
  std::int32_t index = 0;
};
[[nodiscard]] std::optional<PartitionName> to_partition_name(std::string_view text);

// The host of "host:port", in lower case.
[[nodiscard]] std::string host_of(std::string_view address);

[[nodiscard]] bool has(const BrokerList& brokers, BrokerId id);

// Adds the placement, or refuses it if its lists cannot all be true.
void add_placement(Facts& facts, Placement placement);

}  // namespace weir::balancer::input
