#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/broker_lookup.h"
#include "connectors/balancer/model/removed_dirs.h"
#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// Rule 4: what each broker and log directory holds while a plan is replayed. Each change is counted
// even if it is refused, and returns why it is unsafe, or an empty string.
class DiskUsage {
 public:
  DiskUsage(const Snapshot& snapshot, const BrokerLookup& index, double max_disk,
            DirSet removed = {});

  // An empty `dir` leaves the choice among the open directories to Kafka. The broker must be in the
  // snapshot.
  [[nodiscard]] std::string arrive(BrokerId broker, std::string_view dir, std::int64_t bytes);
  [[nodiscard]] std::string enter_dir(BrokerId broker, std::string_view dir, std::int64_t bytes);
  void depart(BrokerId broker, std::string_view dir, std::int64_t bytes);
  void leave_dir(BrokerId broker, std::string_view dir, std::int64_t bytes);

  // The directory that arrive() would take for an empty `dir`; empty if there is none.
  [[nodiscard]] std::string_view assumed_dir(BrokerId broker, std::int64_t bytes) const;

  // Why a replica cannot be in this directory, if it cannot.
  [[nodiscard]] std::string check_dir(BrokerId broker, std::string_view dir) const;

  // Whether the directory is cordoned or being emptied, and so takes no log.
  [[nodiscard]] bool is_closed(BrokerId broker, std::string_view dir) const;

  // A directory of the broker that is being emptied, and that Kafka may still choose; or none.
  [[nodiscard]] std::string_view uncordoned_removed_dir(BrokerId broker) const;

  // A sentence for each live broker or directory that is above the limit.
  [[nodiscard]] std::vector<std::string> overfull() const;

 private:
  struct Volume {
    std::optional<std::int64_t> capacity;
    std::optional<std::int64_t> free;  // At the start.
    std::int64_t log_bytes = 0;        // At the start; stands in where `free` is unknown.
    std::int64_t growth = 0;
    std::int64_t logs = 0;
    bool closed = false;

    // The part of the capacity that is used with `extra` more bytes; 0 if that is unknown.
    [[nodiscard]] double fill(std::int64_t extra = 0) const;
  };
  struct Disks {
    const Broker* broker;
    Volume whole;
    std::vector<Volume> dirs;  // As in Broker::log_dirs.

    [[nodiscard]] std::optional<std::size_t> find(std::string_view dir) const;
    [[nodiscard]] std::optional<std::size_t> kafkas_choice(std::int64_t bytes) const;
  };

  void count_logs(const Snapshot& snapshot);
  [[nodiscard]] std::string excess(const Volume& volume) const;

  const BrokerLookup& index_;
  double max_disk_;
  DirSet removed_;
  std::vector<Disks> disks_;
};

}  // namespace weir::balancer
