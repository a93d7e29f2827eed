#pragma once

#include <algorithm>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/container/vector.hpp>

#include "connectors/balancer/model/cpu.h"
#include "connectors/balancer/model/resource.h"

// A cluster at one moment. Unknown is never zero: it is an empty optional, string or list.
namespace weir::balancer {

enum class BrokerId : std::int32_t {};

// A third smaller than a std::vector, and each of a million partitions has five.
using BrokerList = boost::container::vector<
    BrokerId, void,
    boost::container::vector_options_t<boost::container::stored_size<std::uint32_t>>>;

template <class Predicate>
void erase_if(BrokerList& brokers, Predicate unwanted) {
  brokers.erase(std::remove_if(brokers.begin(), brokers.end(), unwanted), brokers.end());
}

// Also lets fmt print an id.
constexpr std::int32_t format_as(BrokerId id) { return static_cast<std::int32_t>(id); }
std::ostream& operator<<(std::ostream& out, BrokerId id);

// Figures beyond these are mistakes, and would overflow the sums that planning needs.
inline constexpr std::int64_t kMaxReplicaBytes = std::int64_t{1} << 50;
inline constexpr std::int64_t kMaxDiskBytes = std::int64_t{1} << 53;

struct LogDir {
  std::string path;
  std::optional<std::int64_t> capacity_bytes;
  std::optional<std::int64_t> free_bytes;
  bool failed = false;

  // The directories on its volume, of whose space the figures above are this one's equal part.
  // 0 if sharing has not been checked.
  std::int32_t shared_by = 0;

  bool cordoned = false;  // By `cordoned.log.dirs`. It keeps its logs and takes no others.

  bool operator==(const LogDir&) const = default;
};

struct Broker {
  BrokerId id{};
  std::string rack;
  bool alive = true;
  std::optional<std::int64_t> capacity_bytes;
  std::optional<std::int64_t> free_bytes;
  std::vector<LogDir> log_dirs;  // By path.
  PerResource<std::optional<double>> rate_capacities;

  // Logs on its disks whose partitions ACLs hide from the metadata: load that cannot move.
  std::int64_t hidden_replicas = 0;
  std::int64_t hidden_bytes = 0;

  BrokerCpu cpu;

  bool operator==(const Broker&) const = default;
};

struct Partition {
  std::int32_t index = 0;
  std::optional<BrokerId> leader;  // The actual one; the preferred one is first in `replicas`.
  BrokerList replicas;
  std::optional<BrokerList> isr;
  BrokerList adding;
  BrokerList removing;
  std::optional<std::int64_t> size_bytes;  // The largest replica's.
  PerResource<std::optional<double>> rates;

  // Each is empty, or in the order of `replicas`.
  std::vector<std::optional<std::int64_t>> replica_size_bytes;
  std::vector<std::string> log_dirs;

  // The brokers that are up, but whose replica was on a disk that has failed.
  BrokerList offline;

  // What a new replica fetches, where it leaves the rest in tiered storage. It grows to the size.
  std::optional<std::int64_t> copy_bytes;

  [[nodiscard]] std::int64_t bytes_to_copy() const {
    return std::min(size_bytes.value_or(0), copy_bytes.value_or(kMaxReplicaBytes));
  }
  [[nodiscard]] bool reassigning() const { return !adding.empty() || !removing.empty(); }
  [[nodiscard]] bool on_failed_disk(BrokerId id) const {
    return std::find(offline.begin(), offline.end(), id) != offline.end();
  }

  // What the replica at this position takes of its broker's working disks: its own size if known,
  // else the partition's.
  [[nodiscard]] std::optional<std::int64_t> replica_size(std::size_t position) const {
    if (!offline.empty() && on_failed_disk(replicas[position])) return 0;
    const bool own = position < replica_size_bytes.size() && replica_size_bytes[position];
    return own ? replica_size_bytes[position] : size_bytes;
  }

  bool operator==(const Partition&) const = default;
};

struct Topic {
  std::string name;
  std::optional<std::int32_t> min_isr;
  bool unclean_election = false;  // Known to allow unclean leader elections.
  std::vector<Partition> partitions;

  // Confluent's placement constraints, which weir does not plan by, so it leaves the topic alone.
  bool constrained = false;
  std::int32_t observers = 0;  // The last replicas of each list. They are never in sync.

  std::optional<double> requests_per_sec;  // Produce and fetch requests, at all its leaders.

  [[nodiscard]] const Partition* find_partition(std::int32_t index) const;  // As Snapshot's.

  bool operator==(const Topic&) const = default;
};

struct Snapshot {
  std::string cluster;
  std::optional<std::int64_t> taken_at_ms;
  std::vector<Broker> brokers;
  std::vector<Topic> topics;
  std::optional<CpuFit> cpu;  // None if nothing measures the brokers' CPU.

  // Binary searches, null if there is none. They need a normalized snapshot.
  [[nodiscard]] const Broker* find_broker(BrokerId id) const;
  [[nodiscard]] const Topic* find_topic(std::string_view name) const;
  [[nodiscard]] const Partition* find_partition(std::string_view topic, std::int32_t index) const;

  // Whether the broker is up, and the disk with its replica of this partition works.
  [[nodiscard]] bool is_live(const Partition& partition, BrokerId id) const;

  bool operator==(const Snapshot&) const = default;
};

// A broker that the list has twice, if any.
[[nodiscard]] std::optional<BrokerId> repeated_broker(const BrokerList& brokers);

// Brings a snapshot into the form that the planner, the verifier and the writers expect: brokers,
// topics and partitions sorted; a down broker for each id known only from replica lists;
// `size_bytes` from the replicas' sizes; `offline` from the failed directories; a broker's disk
// from its working directories', and never more if they were measured. Throws InputError for a
// duplicate, an empty replica list, or lists of unequal length.
void normalize(Snapshot& snapshot);

// Gives every broker of a normalized snapshot this much disk, in equal parts for its working
// directories, and counts only its logs as used. Free space is left unknown where they do not fit.
void assume_capacity(Snapshot& snapshot, std::int64_t capacity_bytes);

// The same with a capacity for each broker, in the snapshot's order.
void assume_capacities(Snapshot& snapshot, const std::vector<std::int64_t>& capacities);

// What is left of a broker's capacity without the equal parts of its failed directories.
[[nodiscard]] std::int64_t working_part(const Broker& broker, std::int64_t capacity_bytes);

}  // namespace weir::balancer
