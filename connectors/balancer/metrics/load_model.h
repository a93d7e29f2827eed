#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/balancer/history/cpu_history.h"
#include "connectors/balancer/history/disk_history.h"
#include "connectors/balancer/model/snapshot.h"
#include "weir/record.h"
#include "weir/serde.h"
#include "weir/units.h"

namespace weir::balancer {

// Whether a topic is Kafka's or weir's rather than a user's. `own_topics` are a balancer's source
// and destination.
[[nodiscard]] bool is_housekeeping(const std::string& topic,
                                   std::span<const std::string> own_topics);

// On the last record of a round that a collector wrote to the very cluster that it measured. In a
// topic of any other cluster, that round is a copy.
inline constexpr std::string_view kLocalHeader = "weir-local";

// What tells a balancer's cluster from others in its topic. Each is empty if there is none.
struct ClusterIds {
  std::string source;     // Of the cluster that has the topic.
  std::string last_used;  // Of the last round that the balancer took.
  bool operator==(const ClusterIds&) const = default;
};

struct LoadModelStatus {
  std::string waiting_for;  // Why the newest round is not complete; empty if it is.
  BrokerList brokers_without_data;
  std::int64_t complete_rounds = 0;
  std::int64_t samples = 0;
  std::int64_t unknown_series = 0;
  std::int64_t undecodable_records = 0;
  std::int64_t fenced_records = 0;  // From a collector that had lost its lease.
  std::string last_decode_error;
  std::string dropping;  // Why the newest records are not used; empty if they are.
};

// For commands, which have no setting for it.
inline constexpr Millis kUsualRateWindow = std::chrono::minutes(15);

// All that a stream has told of its cluster.
struct Measurements {
  Snapshot snapshot;
  std::shared_ptr<const CpuHistory> cpu;
  std::shared_ptr<const DiskHistory> disks;  // Null unless the model keeps sizes.
};

// Turns a metrics stream into snapshots. It reads no clock, and its memory does not grow with the
// number of rounds. One thread at a time.
class LoadModel {
 public:
  struct Options {
    std::string cluster;                                    // Empty: see keep_to().
    Millis window{};                                        // Rates are the mean over this long.
    std::vector<std::string> own_topics;                    // See is_housekeeping.
    bool keeps_sizes = false;                               // For Measurements::disks.
    std::string_view cluster_setting = "balancer.cluster";  // For messages.
  };

  LoadModel(const SampleSerde& serde, Options options);
  ~LoadModel();

  // Tells it the time, so that samples dated in the future cannot displace real ones.
  void set_now(std::int64_t epoch_ms);

  // Unless a cluster is named, the model takes the source's as soon as that has any sample. Without
  // one it takes the stream's only cluster, if that is no copy and no other was used before.
  void keep_to(const ClusterIds& clusters);

  // Records may come in any order and with any repeats. A bad one is counted and skipped.
  void add(const Record& record);
  void add_all(std::span<const Record> records);

  // Cruise Control's stream has no topology; the caller supplies it, and again now and then.
  // It is needed from that stream's first sample on.
  [[nodiscard]] bool needs_topology() const;
  void set_topology(Snapshot topology);

  // The time of the newest complete round. It goes back after a round that was dated in the
  // future, and there is none while the stream holds several clusters and none is chosen.
  [[nodiscard]] std::optional<std::int64_t> newest_round_ms() const;

  // That round as a normalized snapshot; null before there is one. Built once for each round.
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot();

  // None before there is a snapshot.
  [[nodiscard]] std::optional<Measurements> measurements();

  // One model can read the topic's older records for another. None while no cluster is chosen.
  [[nodiscard]] std::optional<CpuHistory> cpu_history();
  void add_cpu_history(const CpuHistory& earlier);

  [[nodiscard]] LoadModelStatus status() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::balancer
