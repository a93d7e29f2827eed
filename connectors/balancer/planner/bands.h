#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "connectors/balancer/planner/layout.h"

namespace weir::balancer::planning {

// The range of loads that counts as balanced. The default holds every load.
struct Band {
  double low = -kUnlimited;
  double high = kUnlimited;
  double share = 0;
  double scale = 0;  // What the tolerance is a fraction of; 0 where nothing is levelled.

  // Positive outside the band.
  [[nodiscard]] double distance(double load) const { return std::max(load - high, low - load); }
};

using BrokerBands = std::array<Band, kBrokerMeasures.size()>;

[[nodiscard]] Band band_around(double share, double scale, double tolerance);

// The bands of one measure for a pool whose loads add up to `total`, in the order of the pool.
// They hold every load if pins divide the pool for this measure.
[[nodiscard]] std::vector<Band> pool_bands(const Problem& problem,
                                           const std::vector<BrokerIndex>& pool, Measure measure,
                                           double total, double tolerance);

// Every broker's bands. They follow the totals, so they shift when load enters or leaves a pool.
[[nodiscard]] ByBroker<BrokerBands> bands_of(const Problem& problem, const ByBroker<Loads>& loads,
                                             double tolerance);

// The band of a directory among those of its broker.
[[nodiscard]] Band dir_band(const Problem& problem, const ByDir<double>& used, DirIndex dir,
                            double tolerance);

// What it costs to be outside a band, in mean replicas. A fixed term rewards bringing a broker all
// the way in, and a square makes the furthest broker, and its furthest measure, count most.
class Penalty {
 public:
  Penalty() = default;
  Penalty(const Band& band, double unit);

  // Forced, since a whole folder is past the growth that GCC allows a unit from inlining.
  [[nodiscard, gnu::always_inline]] double at(double load) const {
    const double distance = std::max(load - high_, low_ - load);
    // No branch: in the inner loop, one would be mispredicted about half of the time.
    const double outside = std::max(distance, 0.0);
    return (distance > 0) * fixed_ + outside * (linear_ + outside * square_);
  }
  [[nodiscard]] Penalty times(double weight) const;
  [[nodiscard]] Penalty without_square() const {
    Penalty flat = *this;
    flat.square_ = 0;
    return flat;
  }

 private:
  double low_ = -kUnlimited;
  double high_ = kUnlimited;
  double fixed_ = 0;
  double linear_ = 0;
  double square_ = 0;
};

// For a goal that cannot be met, a change must remove this much penalty for each unit of its cost.
inline constexpr double kMinGainPerCost = 0.1;

}  // namespace weir::balancer::planning
