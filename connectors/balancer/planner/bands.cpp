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

std::vector<Band> pool_bands(const Problem& problem, const std::vector<Node>& pool, Measure measure,
                             double total, double tolerance) {
  double weights = 0;
  double empty_bytes = 0;
  for (const Node node : pool) {
    weights += problem.nodes[node].weight[measure];
    empty_bytes += problem.nodes[node].empty_bytes;
  }
  std::vector<Band> bands;
  bands.reserve(pool.size());
  for (const Node node : pool) {
    const NodeInfo& info = problem.nodes[node];
    const double share = total * info.weight[measure] / weights;
    Band band = band_around(share, std::abs(share), tolerance);
    if (measure == kDisk && problem.levels_free_space) {
      const double free = (empty_bytes - total) / static_cast<double>(pool.size());
      band = band_around(info.empty_bytes - free, std::abs(free), tolerance);
    } else if (measure == kReplicas || measure == kLeaders) {
      band.low = std::floor(share * (1 - tolerance) + 1e-9);
      band.high = std::ceil(share * (1 + tolerance) - 1e-9);
    } else {
      // Sums that are kept up step by step drift a little, which matters where a share is zero.
      band.low -= problem.unit[measure] * kSlack;
      band.high += problem.unit[measure] * kSlack;
    }
    bands.push_back(band);
  }
  return bands;
}

std::vector<NodeBands> bands_of(const Problem& problem, const std::vector<Loads>& loads,
                                double tolerance) {
  std::vector<NodeBands> bands(problem.nodes.size());
  const auto level = [&](const std::vector<Node>& pool, Measure measure) {
    if (pool.size() < 2) return;
    double total = 0;
    for (const Node node : pool) total += loads[node][measure];
    const std::vector<Band> found = pool_bands(problem, pool, measure, total, tolerance);
    for (std::size_t at = 0; at < pool.size(); ++at) bands[pool[at]][measure] = found[at];
  };
  std::vector<Node> leaders;
  for (const Node node : problem.members) {
    const NodeInfo& info = problem.nodes[node];
    if (info.leads) leaders.push_back(node);
    if (info.fill_limit == kUnlimited) continue;
    bands[node][kFill] = {
        .high = info.fill_limit, .share = info.fill_limit, .scale = std::abs(info.fill_limit)};
  }
  for (const Measure measure : problem.measures) {
    if (measure == kFill || measure >= kBrokerMeasures.size()) continue;
    if (follows_leader(measure)) {
      level(leaders, measure);
    } else {
      for (const std::vector<Node>& pool : problem.pools) level(pool, measure);
    }
  }
  return bands;
}

Band dir_band(const Problem& problem, const std::vector<double>& used, Dir dir, double tolerance) {
  if (!problem.dirs[dir].usable) return {};
  const NodeInfo& node = problem.nodes[problem.dirs[dir].node];
  double total = 0;
  double weights = 0;
  for (Dir each = node.first_dir; each < node.end_dir; ++each) {
    if (!problem.dirs[each].usable) continue;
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
