#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "connectors/balancer/planner/bands.h"
#include "connectors/balancer/planner/placement.h"
#include "connectors/balancer/planner/topic_spread.h"

namespace weir::balancer::planning {

// One broker's weighted penalty for one measure, at its present load.
struct LoadPenalty {
  Penalty penalty;
  double load = 0;
  double now = 0;

  [[nodiscard, gnu::always_inline]] double gain(double added) const {
    return now - penalty.at(load + added);
  }
};

// How far a placement is from its bands, in two forms. The plain penalty of each measure says how
// good the placement is. The weighted one guides the search, which boosts the limits that stay
// broken until the search accepts a step that moves the excess to another broker.
class Score {
 public:
  using UnitGains = std::array<float, kBrokerMeasures.size()>;

  Score(const Problem& problem, const Placement& placement);

  // Starts to count by topic, which must wait until the forced moves have fixed the totals.
  void track_topics();

  // Sets the guiding weights, of which 0 ignores a measure, and clears the boosts. With `flat`
  // the guiding penalties have no square, which would favour several small moves over a large one.
  void weigh(const PerMeasure<double>& weights, bool flat = false);
  void boost(BrokerIndex broker, Measure measure, double factor);

  // Sets the bands as if the brokers had these loads.
  void level_to(const ByBroker<Loads>& loads);

  // Updates the score for a step that the placement has just taken.
  void follow(const Step& step, BrokerIndex old_leader);

  // Whether steps have changed the totals that the bands came from.
  [[nodiscard]] bool bands_are_stale() const { return stale_; }

  [[nodiscard]] double plain(Measure measure) const;
  [[nodiscard]] std::int64_t outside(Measure measure) const;

  [[nodiscard]] double weight(Measure measure) const { return weights_[measure]; }
  [[nodiscard]] bool weighs_leadership() const { return weighs_leadership_; }
  [[nodiscard]] bool weighs_topics() const { return weighs_topics_; }
  [[nodiscard]] const Band& band(BrokerIndex broker, Measure measure) const {
    return bands_[broker][measure];
  }
  [[nodiscard]] LoadPenalty penalty_of(BrokerIndex broker, Measure measure) const {
    return {brokers_[broker].weighted[measure], placement_.loads()[broker][measure],
            brokers_[broker].now[measure]};
  }
  [[nodiscard]] double weighted(BrokerIndex broker) const { return brokers_[broker].total; }
  [[nodiscard]] std::vector<TopicSpread>& topics() { return topics_; }

  // What each broker gains by taking, or by giving, one mean replica's worth of each measure.
  [[nodiscard]] const ByBroker<UnitGains>& unit_gains(bool for_taking) const {
    return for_taking ? to_take_ : to_give_;
  }

  // The weighted penalty that a step would remove: all of it, and some of its parts.
  [[nodiscard]] double gain(const Step& step) const;
  [[nodiscard]] double leader_gain(const Step& step) const;  // Of `kLeaderMeasures`.
  [[nodiscard]] double topic_gain(const Step& step) const;
  [[nodiscard]] double gain(BrokerIndex broker, Measure measure, double added) const {
    const BrokerScore& score = brokers_[broker];
    return score.now[measure] -
           score.weighted[measure].at(placement_.loads()[broker][measure] + added);
  }

 private:
  struct BrokerScore {
    std::array<Penalty, kBrokerMeasures.size()> weighted;
    Loads now{};  // Weighted.
    double total = 0;
    std::array<Penalty, kBrokerMeasures.size()> unweighted;
    Loads plain{};
    Loads boost{};
  };

  void reweigh(BrokerIndex broker);
  void rescore(BrokerIndex broker);

  const Problem& problem_;
  const Placement& placement_;
  std::vector<Measure> measures_;  // The problem's, of those that are one number for each broker.
  PerMeasure<double> weights_{};
  bool weighs_leadership_ = false;
  bool weighs_topics_ = false;
  bool flat_ = false;
  bool stale_ = false;
  ByBroker<BrokerBands> bands_;
  ByBroker<BrokerScore> brokers_;
  ByBroker<UnitGains> to_take_;
  ByBroker<UnitGains> to_give_;
  std::vector<TopicSpread> topics_;
  Loads plain_{};
  std::array<std::int64_t, kBrokerMeasures.size()> outside_{};
};

}  // namespace weir::balancer::planning
