#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/metrics/cluster_feed.h"
#include "connectors/balancer/metrics/rate_history.h"
#include "connectors/balancer/metrics/reading.h"
#include "connectors/balancer/metrics/reporter_cpu.h"

namespace weir::balancer {

// The stream of Cruise Control's metrics reporter, where each broker reports on its own schedule
// and nothing marks an end. A round is complete when every live replica of the topology has
// reported a size since the last one.
class ReporterFeed final : public ClusterFeed {
 public:
  // Starting a balancer creates topics, which the brokers report only a minute later. So it does
  // not wait for a housekeeping topic whose size the topology has.
  ReporterFeed(Millis window, std::vector<std::string> own_topics);

  // Whether the reading is one of the sizes, rates and CPU figures that this feed takes.
  [[nodiscard]] static bool uses(const Reading& reading);

  [[nodiscard]] Refusal add(const Reading& reading);
  void set_topology(Snapshot topology);
  void flush_cpu() { cpu_.flush(); }  // As a new snapshot does.
  [[nodiscard]] bool has_samples() const { return latest_ms_ >= 0; }

  [[nodiscard]] std::optional<std::int64_t> newest_round_ms() const override { return newest_ms_; }
  [[nodiscard]] std::int64_t complete_rounds() const override { return complete_rounds_; }
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() override;
  [[nodiscard]] Shortfall shortfall(bool idle) override;

 private:
  struct Replica {
    Fingerprint key = 0;  // With the topic spelt as it was last reported.
    std::int64_t time_ms = -1;
    double bytes = 0;
    std::optional<float> growth;  // Bytes a millisecond, between deletions.
    bool awaited = false;
  };
  struct LiveReplica {
    std::uint32_t topic;  // In the topology.
    std::int32_t partition;
    BrokerId broker;
  };
  struct Spellings {
    Fingerprint exact;
    Fingerprint reported;
    bool ambiguous;  // Its reports cannot be told from another topic's.
  };

  void add_size(const Reading& reading);
  [[nodiscard]] bool fresh(const Replica& replica) const;
  void complete_round_if_fresh();
  void index_topology();
  [[nodiscard]] const Replica* find(std::size_t topic, std::int32_t partition, BrokerId id) const;
  void add_sizes(std::size_t topic, Partition& partition) const;
  void add_rates(std::size_t topic, BrokerId leader, const std::vector<Partition*>& led) const;
  void add_requests(std::size_t topic, BrokerId leader, std::optional<double>& requests) const;

  std::int64_t fresh_ms_;
  std::vector<std::string> own_topics_;
  std::optional<Snapshot> topology_;
  std::vector<Spellings> spellings_;  // By topic.
  std::vector<LiveReplica> live_;
  std::vector<Replica> replicas_;  // First those of live_, in its order.
  FingerprintIndex index_;
  std::size_t awaited_ = 0;
  RateHistory rates_;
  RateHistory produces_;  // Requests, by topic and broker.
  RateHistory fetches_;
  ReporterCpu cpu_{cpu_history_};
  std::int64_t latest_ms_ = -1;

  std::optional<std::int64_t> newest_ms_;
  bool snapshot_due_ = false;
  std::int64_t complete_rounds_ = 0;
};

}  // namespace weir::balancer
