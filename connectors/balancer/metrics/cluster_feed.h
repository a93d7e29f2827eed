#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "connectors/balancer/history/cpu_history.h"
#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

struct Shortfall {
  std::string waiting_for;
  BrokerList brokers_without_data;
};

// What a stream has told of one cluster so far.
class ClusterFeed {
 public:
  virtual ~ClusterFeed() = default;

  [[nodiscard]] virtual std::optional<std::int64_t> newest_round_ms() const = 0;
  [[nodiscard]] virtual std::int64_t complete_rounds() const = 0;
  [[nodiscard]] virtual std::shared_ptr<const Snapshot> snapshot() = 0;

  // To name what is missing takes a pass over the cluster, which for a large one is made only
  // when the stream is `idle`.
  [[nodiscard]] virtual Shortfall shortfall(bool idle) = 0;

  // As of the last call of snapshot().
  [[nodiscard]] const CpuHistory& cpu_history() const { return cpu_history_; }

  // Adds what was measured before the stream was joined, and fits the costs again.
  void add_cpu_history(const CpuHistory& earlier);

 protected:
  explicit ClusterFeed(CpuHistory::Unit cpu_unit) : cpu_history_(cpu_unit) {}

  // Sets `snapshot_`, with the CPU fit if there is anything to fit.
  void set_snapshot(Snapshot snapshot);

  static constexpr std::int64_t kSmallCluster = 5'000;  // In series.
  static constexpr std::size_t kExamples = 3;

  CpuHistory cpu_history_;
  std::shared_ptr<const Snapshot> snapshot_;

 private:
  bool cpu_was_on_ = false;
};

}  // namespace weir::balancer
