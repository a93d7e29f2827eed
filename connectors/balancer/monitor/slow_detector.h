#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "connectors/balancer/monitor/replication_judge.h"
#include "connectors/balancer/monitor/round_trip_judge.h"
#include "connectors/balancer/state/slow_brokers.h"
#include "weir/clock.h"

namespace weir::balancer {

// Names the brokers that a signal has shown as slow for long enough, until it shows that they have
// recovered. Time counts in periods of 12 intervals, which are minutes by default. Time without
// probes, as while weir is paused, neither names nor clears. Not thread-safe.
class SlowDetector {
 public:
  SlowDetector(Millis interval, Millis slow_round_trip);

  // Goes on from what an earlier monitor had named.
  void restore(const std::vector<SlowBroker>& brokers);

  void add(const TripProbe& probe, Instant now, std::int64_t epoch_ms);
  void add(const ReplicationProbe& probe, Instant now, std::int64_t epoch_ms);

  [[nodiscard]] std::vector<SlowBroker> slow_brokers() const;

 private:
  struct Signal {
    std::deque<std::pair<Instant, bool>> slow_at;  // The verdicts of the last periods.
    std::string evidence;                          // Empty unless it names the broker.

    void add(const std::string& verdict, Instant now, Millis period);
  };
  struct Watched {
    Signal round_trip;
    Signal replication;
    std::int64_t since_ms = 0;
    bool listed = false;  // In any probe of round trips.
    std::optional<Instant> away_since;
    int probes_away = 0;
    std::optional<Instant> started_at;
    bool catching_up = false;  // Since that start.

    void start(Instant now) {
      started_at = now;
      catching_up = true;
    }
    [[nodiscard]] bool named() const {
      return !round_trip.evidence.empty() || !replication.evidence.empty();
    }
  };

  void note_presence(const TripProbe& probe, Instant now);
  [[nodiscard]] bool starting(const Watched& broker, Instant now) const;
  [[nodiscard]] std::set<BrokerId> named_by(Signal Watched::* signal) const;
  void apply(const ProbeVerdicts& verdicts, Signal Watched::* signal, Instant now,
             std::int64_t epoch_ms);

  Millis period_;
  RoundTripJudge round_trips_;
  ReplicationJudge replication_;
  std::map<BrokerId, Watched> brokers_;
  bool probed_ = false;
  std::optional<Instant> last_replication_probe_;
};

}  // namespace weir::balancer
