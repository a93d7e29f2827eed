#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "connectors/balancer/metrics/cluster_feed.h"
#include "connectors/balancer/metrics/cpu_counters.h"
#include "connectors/balancer/metrics/rate_history.h"
#include "connectors/balancer/metrics/round.h"

namespace weir::balancer {

// Sorts one cluster's samples into rounds. Only the newest rounds can matter for anything but their
// rates, so when those under way outgrow two and a half whole ones, the oldest is given up.
class RoundFeed final : public ClusterFeed {
 public:
  // A time after `horizon_ms`, which must outlive the feed, lies in the future. Such a round can
  // complete, but it displaces no other and the next one with a real time replaces it.
  RoundFeed(std::string cluster, Millis window, const std::int64_t& horizon_ms);

  // Takes a checked reading.
  [[nodiscard]] Refusal add(const Reading& reading);

  [[nodiscard]] const std::string& cluster() const { return cluster_; }

  // How much would be lost with this feed: nothing if none of its series is known.
  [[nodiscard]] std::int64_t eviction_cost() const;

  [[nodiscard]] std::optional<std::int64_t> newest_round_ms() const override { return newest_ms_; }
  [[nodiscard]] std::int64_t complete_rounds() const override { return complete_rounds_; }
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() override;
  [[nodiscard]] Shortfall shortfall(bool idle) override;

 private:
  using Rounds = std::map<std::int64_t, Round>;
  struct Rack {
    std::string name;
    std::int64_t seen_ms = 0;
  };
  struct Fault {
    std::int64_t time_ms = 0;
    std::string cause;
  };

  [[nodiscard]] bool in_future(std::int64_t time_ms) const { return time_ms > horizon_ms_; }
  [[nodiscard]] bool finished(std::int64_t time_ms) const;
  [[nodiscard]] Round take(Rounds::iterator open);
  void remember(const Reading& reading);
  void remember(const Round& round);
  void give_up(Rounds::iterator open);
  void finish(Rounds::iterator open);
  void adopt(Round round);
  [[nodiscard]] bool measures_cpu(const Round& round) const;
  [[nodiscard]] Snapshot snapshot_noting_cpu(const Round& round);
  void add_memories(Snapshot& snapshot);
  [[nodiscard]] const Round* awaited_round() const;
  [[nodiscard]] std::string describe(const Round& round, bool idle) const;

  std::string cluster_;
  const std::int64_t& horizon_ms_;

  Rounds open_;
  std::int64_t open_series_ = 0;
  std::int64_t whole_series_ = 0;      // The size of a whole round, as far as is known.
  std::int64_t closed_to_ms_ = -1;     // No round up to this time can complete any more.
  std::deque<std::int64_t> finished_;  // The latest rounds that did.
  std::optional<Fault> fault_;

  RateHistory rates_;
  RateHistory requests_;  // By topic.
  CpuCounters cpu_counters_;
  std::map<BrokerId, Rack> racks_;

  std::optional<std::int64_t> newest_ms_;
  std::optional<Round> newest_;  // Until it is made into the snapshot.
  BrokerList brokers_without_data_;
  std::int64_t complete_rounds_ = 0;
};

}  // namespace weir::balancer
