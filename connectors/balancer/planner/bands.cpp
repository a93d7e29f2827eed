#include "connectors/balancer/planner/bands.h"

#include <cmath>

namespace weir::balancer::planning {
namespace {

// Keeps a load that is exactly on an edge inside the band, whatever the rounding.
constexpr double kSlack = 1e-10;

constexpr double kFixedPenalty = 0.25;

// The penalty's slope doubles at this fraction of a share from the band.
constexpr double kSteepAt = 0.1;

}  // namespace

Band band_around(double share, double scale, double tolerance) {
  const double reach = scale * (tolerance + kSlack);
  return {.low = share - reach, .high = share + reach, .share = share, .scale = scale};
}

std::vector<Band> pool_bands(const Problem& problem, const std::vector<BrokerIndex>& pool,
                             Measure measure, double total, double tolerance) {
  double weights = 0;
  double empty_bytes = 0;
  for (const BrokerIndex broker : pool) {
    weights += problem.brokers[broker].weight[measure];
    empty_bytes += problem.brokers[broker].empty_bytes;
    // The pool's total does not tell those of its sets.
    if (problem.has_pins &&
        problem.brokers[broker].pin_set[measure] != problem.brokers[pool[0]].pin_set[measure])
      return std::vector<Band>(pool.size());
  }
  std::vector<Band> bands;
  bands.reserve(pool.size());
  for (const BrokerIndex broker : pool) {
    const BrokerInfo& info = problem.brokers[broker];
    const double share = total * info.weight[measure] / weights;
    Band band = band_around(share, std::abs(share), std::max(tolerance, problem.least_tolerance));
    if (measure == kDisk && problem.levels_free_space) {
      const double free = (empty_bytes - total) / static_cast<double>(pool.size());
      band = band_around(info.empty_bytes - free, std::abs(free),
                         std::max(tolerance, problem.least_tolerance));
    } else if (measure == kReplicas || measure == kLeaders) {
      band.low = std::floor(share * (1 - tolerance) + 1e-9);
      band.high = std::ceil(share * (1 + tolerance) - 1e-9);
    } else {
      // Sums that are updated step by step drift a little, which matters where a share is zero.
      band.low -= problem.unit[measure] * kSlack;
      band.high += problem.unit[measure] * kSlack;
    }
    bands.push_back(band);
  }
  return bands;
}

ByBroker<BrokerBands> bands_of(const Problem& problem, const ByBroker<Loads>& loads,
                               double tolerance) {
  ByBroker<BrokerBands> bands(problem.brokers.size());
  const auto level = [&](const std::vector<BrokerIndex>& pool, Measure measure) {
    if (pool.size() < 2) return;
    double total = 0;
    for (const BrokerIndex broker : pool) total += loads[broker][measure];
    const std::vector<Band> found = pool_bands(problem, pool, measure, total, tolerance);
    for (std::size_t at = 0; at < pool.size(); ++at) bands[pool[at]][measure] = found[at];
  };
  std::vector<BrokerIndex> leaders;
  for (const BrokerIndex broker : problem.members) {
    const BrokerInfo& info = problem.brokers[broker];
    if (info.leads) leaders.push_back(broker);
    if (info.disk_limit == kUnlimited) continue;
    bands[broker][kDiskLimit] = {
        .high = info.disk_limit, .share = info.disk_limit, .scale = std::abs(info.disk_limit)};
  }
  for (const Measure measure : problem.measures) {
    if (measure == kDiskLimit || measure >= kBrokerMeasures.size()) continue;
    if (problem.has_pins) {
      for (const std::vector<BrokerIndex>& set : problem.pin_sets[measure]) level(set, measure);
    } else if (follows_leader(measure)) {
      level(leaders, measure);
    } else {
      for (const std::vector<BrokerIndex>& pool : problem.pools) level(pool, measure);
    }
  }
  return bands;
}

Band dir_band(const Problem& problem, const ByDir<double>& used, DirIndex dir, double tolerance) {
  if (!problem.dirs[dir].receives) return {};
  const BrokerInfo& broker = problem.brokers[problem.dirs[dir].broker];
  double total = 0;
  double weights = 0;
  for (const DirIndex each : broker.dirs) {
    if (!problem.dirs[each].receives) continue;
    total += used[each];
    weights += problem.dirs[each].weight;
  }
  const double share = total * problem.dirs[dir].weight / weights;
  return band_around(share, std::abs(share), tolerance);
}

Penalty::Penalty(const Band& band, double unit)
    : low_(band.low),
      high_(band.high),
      fixed_(kFixedPenalty),
      linear_(1 / unit),
      square_(1 / (2 * unit * std::max(kSteepAt * band.scale, 2 * unit))) {}

Penalty Penalty::times(double weight) const {
  Penalty scaled = *this;
  scaled.fixed_ *= weight;
  scaled.linear_ *= weight;
  scaled.square_ *= weight;
  return scaled;
}

}  // namespace weir::balancer::planning
