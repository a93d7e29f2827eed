#include "connectors/balancer/planner/bound.h"

#include <algorithm>
#include <cmath>

#include "connectors/balancer/planner/bands.h"
#include "connectors/balancer/planner/knapsack.h"
#include "connectors/balancer/planner/pool_totals.h"
#include "connectors/balancer/planner/rules.h"

namespace weir::balancer::planning {
namespace {

constexpr std::array kDataMeasures{kDisk, kReplicas, kNetworkIn};

// What each unit of one measure that a broker must shed costs at the least.
struct Toll {
  Measure measure = kDisk;
  double price = 0;
  double excess = 0;
};

class Bound {
 public:
  explicit Bound(const Problem& problem)
      : problem_(problem),
        loads_(usage_of(problem, problem.start).nodes),
        totals_(final_totals(problem)),
        excess_(problem.nodes.size()),
        deficit_(problem.nodes.size()) {
    for (std::size_t pool = 0; pool < problem.pools.size(); ++pool) {
      for (const Measure measure : kDataMeasures) find_needs(pool, measure);
    }
  }

  [[nodiscard]] double value() const {
    std::vector<Toll> by_disk(problem_.nodes.size());
    for (const Node node : problem_.members) by_disk[node] = {kDisk, 1, excess_[node][kDisk]};
    std::vector<double> shed(problem_.nodes.size());
    const std::vector<Toll> by_knapsack = best_tolls(shed);
    // A toll refunds the repairs that leave a full broker, so forced moves alone may cost more.
    const std::vector<Toll> no_tolls(problem_.nodes.size());
    return std::max(
        {departures(no_tolls), departures(by_disk), departures(by_knapsack), arrivals(shed)});
  }

 private:
  [[nodiscard]] std::vector<Band> bands_at(std::size_t pool, Measure measure, double total) const {
    const std::vector<Node>& nodes = problem_.pools[pool];
    std::vector<Band> bands(nodes.size());
    if (problem_.wants(measure) && nodes.size() > 1) {
      bands = pool_bands(problem_, nodes, measure, total, problem_.options.tolerance);
    }
    for (std::size_t at = 0; measure == kDisk && at < nodes.size(); ++at) {
      bands[at].high = std::min(bands[at].high, problem_.nodes[nodes[at]].fill_limit);
    }
    return bands;
  }

  // A band rises with its pool's total, so these needs hold whatever that total turns out to be.
  void find_needs(std::size_t pool, Measure measure) {
    const std::vector<Band> lowest = bands_at(pool, measure, totals_[pool].least[measure]);
    const std::vector<Band> highest = bands_at(pool, measure, totals_[pool].most[measure]);
    for (std::size_t at = 0; at < lowest.size(); ++at) {
      const Node node = problem_.pools[pool][at];
      excess_[node][measure] = std::max(0.0, loads_[node][measure] - highest[at].high);
      deficit_[node][measure] = std::max(0.0, lowest[at].low - loads_[node][measure]);
    }
  }

  [[nodiscard]] static double load_of(const PartInfo& part, double size, Measure measure) {
    return measure == kDisk ? size : measure == kReplicas ? 1 : part.bytes_in;
  }

  // For each broker, the measure whose excess takes the most bytes to shed, and those bytes.
  std::vector<Toll> best_tolls(std::vector<double>& shed) const {
    std::vector<Toll> tolls(problem_.nodes.size());
    std::vector<std::vector<std::pair<double, double>>> held(problem_.nodes.size());
    for (const Node node : problem_.members) {
      tolls[node] = {kDisk, 1, shed[node] = excess_[node][kDisk]};
      if (excess_[node][kReplicas] + excess_[node][kNetworkIn] == 0) continue;
      held[node].reserve(static_cast<std::size_t>(loads_[node][kReplicas]) + 1);
    }
    for (const PartInfo& part : problem_.parts) {
      for (Slot slot = part.first; slot < part.end() && part.freedom == Freedom::kFree; ++slot) {
        const Node node = problem_.start.node[slot];
        if (node == kNone || held[node].capacity() == 0) continue;
        held[node].emplace_back(problem_.size_on(part, slot, node), part.bytes_in);
      }
    }
    std::vector<Item> items;
    for (const Node node : problem_.members) {
      for (const Measure measure : {kReplicas, kNetworkIn}) {
        if (excess_[node][measure] == 0) continue;
        items.clear();
        for (const auto& [size, bytes_in] : held[node]) {
          items.push_back({size, measure == kReplicas ? 1 : bytes_in});
        }
        const Cover cover = cheapest_cover(items, excess_[node][measure]);
        if (cover.bytes <= shed[node]) continue;
        shed[node] = cover.bytes;
        tolls[node] = {measure, cover.price, excess_[node][measure]};
      }
    }
    return tolls;
  }

  // The Lagrangian bound: every broker is paid its toll for what it sheds and is charged for what
  // it must shed, and each partition then does whatever is cheapest for itself.
  [[nodiscard]] double departures(const std::vector<Toll>& tolls) const {
    double sum = 0;
    for (const Toll& toll : tolls) sum += toll.price * toll.excess;
    std::vector<double> crowded;
    for (const PartInfo& part : problem_.parts) {
      if (part.freedom != Freedom::kFree) continue;
      const std::span<const Node> nodes = problem_.start.nodes_of(part);
      const int forced = forced_moves(problem_, part, nodes);
      const bool resized = replica_count(nodes) != part.factor;
      int repairs = resized ? 0 : forced;
      crowded.clear();
      for (Slot slot = part.first; slot < part.end(); ++slot) {
        const Node node = problem_.start.node[slot];
        if (node == kNone) continue;
        const Toll& toll = tolls[node];
        const double size = problem_.size_on(part, slot, node);
        const double paid = toll.excess > 0 ? toll.price * load_of(part, size, toll.measure) : 0;
        const double net = (resized ? 0 : part.size) - paid;
        const bool removed = problem_.nodes[node].removed;
        sum += removed ? net : std::min(net, 0.0);
        repairs -= removed;
        if (forced > 0 && !removed &&
            count_in_rack(problem_, nodes, problem_.nodes[node].rack) > 1) {
          crowded.push_back(std::max(net, 0.0));
        }
      }
      if (resized) sum += forced * part.size;
      std::ranges::sort(crowded);
      for (int at = 0; at < repairs && at < std::ssize(crowded); ++at) sum += crowded[at];
    }
    return sum;
  }

  // The bytes that must arrive in a pool that ends with this total: what its brokers lack, or what
  // they shed plus what the pool gains.
  [[nodiscard]] double arrivals_at(std::size_t pool, double total, const std::vector<double>& shed,
                                   const std::vector<double>& fill) const {
    const std::vector<Band> bands = bands_at(pool, kDisk, total);
    double lacking = 0;
    double passing = total;
    for (std::size_t at = 0; at < bands.size(); ++at) {
      const Node node = problem_.pools[pool][at];
      const double load = loads_[node][kDisk];
      const double in = std::max(fill[node], bands[at].low - load);
      const double out = std::max(shed[node], load - bands[at].high);
      // A broker that sheds more than its band allows must get the difference back.
      lacking += std::max(in, bands[at].low - load + out);
      passing += std::max(out, load + in - bands[at].high) - load;
    }
    return std::max(lacking, passing);
  }

  // The fewest bytes that make up each broker's deficit of replicas or of traffic.
  [[nodiscard]] std::vector<double> fill_bytes() const {
    std::vector<double> fill(problem_.nodes.size());
    for (const Measure measure : {kReplicas, kNetworkIn}) {
      double most = 0;
      for (const Loads& deficit : deficit_) most = std::max(most, deficit[measure]);
      if (most == 0) continue;
      std::vector<Item> items;
      items.reserve(problem_.parts.size());
      for (const PartInfo& part : problem_.parts) {
        if (part.freedom != Freedom::kFrozen)
          items.push_back({part.size, load_of(part, 0, measure)});
      }
      items.resize(cheapest_cover(items, most).items);
      for (const Node node : problem_.members) {
        fill[node] = std::max(fill[node], cheapest_cover(items, deficit_[node][measure]).bytes);
      }
    }
    return fill;
  }

  // `arrivals_at` is convex in the total, so a ternary search finds its least value.
  [[nodiscard]] double arrivals(const std::vector<double>& shed) const {
    const std::vector<double> fill = fill_bytes();
    double sum = 0;
    for (std::size_t pool = 0; pool < problem_.pools.size(); ++pool) {
      double low = totals_[pool].least[kDisk];
      double high = totals_[pool].most[kDisk];
      for (int round = 0; round < 100 && high - low > 0.01; ++round) {
        const double third = (high - low) / 3;
        const bool falls = arrivals_at(pool, low + third, shed, fill) >
                           arrivals_at(pool, high - third, shed, fill);
        falls ? low += third : high -= third;
      }
      sum += std::max(0.0, arrivals_at(pool, low, shed, fill) - 4 * (high - low));
    }
    return sum;
  }

  const Problem& problem_;
  const std::vector<Loads> loads_;
  const std::vector<TotalRange> totals_;
  std::vector<Loads> excess_;
  std::vector<Loads> deficit_;
};

}  // namespace

double bytes_lower_bound(const Problem& problem) {
  constexpr double kRounding = 1e-11;  // Long sums may have rounded up by this fraction.
  return problem.has_sizes
             ? std::ceil(std::max(0.0, Bound(problem).value()) * (1 - kRounding) - 0.5)
             : 0;
}

}  // namespace weir::balancer::planning
