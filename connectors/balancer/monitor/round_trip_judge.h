#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/balancer/monitor/probe_verdicts.h"
#include "weir/units.h"

namespace weir::balancer {

struct BrokerTrip {
  BrokerId id{};
  std::string rack;
  std::optional<Millis> time;  // None if the connection failed.
  bool timed_out = false;      // `time` is then how long weir waited.
};

// One request to every live broker at once.
struct TripProbe {
  std::vector<BrokerTrip> brokers;
  Millis stall{};  // For how much of that time weir itself did not run.
};

// Compares each broker's round trip with its peers': those of its rack, or else all others. A
// broker's own past is no measure, since it may have been slow all along.
class RoundTripJudge {
 public:
  // No round trip up to `floor` is slow.
  explicit RoundTripJudge(Millis floor) : floor_(floor) {}

  [[nodiscard]] ProbeVerdicts judge(const TripProbe& probe, const std::set<BrokerId>& named);

 private:
  struct Known {
    std::string rack;
    Millis least = Millis::max();  // No distance can add more than this.
    std::optional<Millis> peers;   // What they took when it was last slow.
  };
  struct Comparison {
    Millis peers{};
    Millis distance{};
    bool within_rack = false;
  };

  [[nodiscard]] std::optional<Comparison> compare(const BrokerTrip& trip,
                                                  const std::vector<BrokerTrip>& timed,
                                                  bool named) const;
  [[nodiscard]] Millis distance_of(const BrokerTrip& trip, Millis peers) const;

  Millis floor_;
  std::map<BrokerId, Known> known_;  // Those that have ever answered.
};

}  // namespace weir::balancer
