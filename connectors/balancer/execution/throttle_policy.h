#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/balancer/execution/lag_watch.h"

namespace weir::balancer::executing {

// What the moves under way do on one side of a broker.
struct CopyLoad {
  std::int64_t copied = 0;  // Bytes since the last decision.
  double writes = 0;        // Bytes a second that Kafka counts towards the rate besides.
  bool heals = false;       // One of them replaces an offline replica.
};
using CopyLoads = std::map<BrokerSide, CopyLoad>;

// The rate at which each broker sends and receives copies. Values and a time in, values out.
//
// A rate falls while its broker is strained, ever faster if that does not help. It then closes in
// on the rate that was too much, and goes on from there in steps that start small and grow.
class ThrottlePolicy {
 public:
  struct Decision {
    std::vector<BrokerRate> changes;
    std::vector<BrokerSide> futile;  // At their least for a while, and no less strained for it.
  };

  // The user's choice, before each decision. The first call goes on from `stored`.
  void choose(std::int64_t throttle, bool automatic, const std::vector<BrokerRate>& stored);

  void count(const CopyLoads& loads);  // Of every decision of the executor.
  [[nodiscard]] bool due(Instant now) const;
  [[nodiscard]] std::set<BrokerSide> copying() const;
  [[nodiscard]] Decision decide(const std::map<BrokerSide, Strain>& strains,
                                const BrokerSet& silent, Instant now);

  [[nodiscard]] TimeLeft time_for(BrokerSide side, std::int64_t bytes) const;
  [[nodiscard]] BrokerRate rate(BrokerSide side) const;
  [[nodiscard]] std::vector<BrokerRate> rates() const;  // But for those that are a fixed throttle.
  [[nodiscard]] std::string setting(BrokerSide side) const;  // As Kafka is to have it.

 private:
  // From the first cut until the strain is gone.
  struct BackOff {
    double rate_before = 0;
    std::array<double, 2> strains{};  // At the last looks.
    int cuts = 0;
    Instant cut_at;
    bool futile = false;
  };
  struct State {
    BrokerRate rate;
    CopyLoad load;
    bool has_moves = false;
    std::deque<std::pair<Instant, std::int64_t>> copied;  // Running totals.
    std::int64_t total = 0;
    double speed = 0;
    std::optional<double> too_much;
    double step = 0;
    std::optional<BackOff> back_off;
    Instant looked_at;
    bool calm = false;  // At some time since then.
  };

  [[nodiscard]] std::int64_t first_rate() const;
  [[nodiscard]] std::int64_t least_rate() const;
  State& state_of(BrokerSide side);
  void set(State& state, double rate, std::string why) const;
  [[nodiscard]] bool slow_down(State& state, const Strain& strain, Instant now) const;
  void speed_up(State& state) const;
  void allow_for_writes(State& state) const;

  std::int64_t throttle_ = 0;
  bool automatic_ = false;
  std::map<BrokerSide, State> sides_;
  Instant decided_at_;
};

}  // namespace weir::balancer::executing
