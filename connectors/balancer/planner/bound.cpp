#include "connectors/balancer/planner/bound.h"

#include <algorithm>
#include <cmath>

#include "connectors/balancer/planner/bands.h"
#include "connectors/balancer/planner/knapsack.h"
#include "connectors/balancer/planner/pool_totals.h"
#include "connectors/balancer/planner/rules.h"

namespace weir::balancer::planning {
namespace {

// What each unit of one measure that a broker must shed costs at the least.
struct ExcessPrice {
  Measure measure = kDisk;
  double price = 0;
  double excess = 0;
};

struct MovableReplica {
  double size;
  std::array<double, kDataResources.size()> loads;
};

class Bound {
 public:
  explicit Bound(const Problem& problem)
      : problem_(problem),
        loads_(usage_of(problem, problem.start).brokers),
        totals_(final_totals(problem)),
        excess_(problem.brokers.size()),
        deficit_(problem.brokers.size()) {
    for (const PoolIndex pool : problem.pools.indexes()) {
      find_needs(pool, kDisk);
      for (const Measure measure : kNonDiskDataMeasures) find_needs(pool, measure);
    }
    if (problem.has_pins) excuse_unsized_departures();
  }

  [[nodiscard]] double value() const {
    ByBroker<ExcessPrice> by_disk(problem_.brokers.size());
    for (const BrokerIndex broker : problem_.members)
      by_disk[broker] = {kDisk, 1, excess_[broker][kDisk]};
    ByBroker<double> shed(problem_.brokers.size());
    const ByBroker<std::vector<MovableReplica>> held = movable_replicas();
    const ByBroker<ExcessPrice> by_knapsack = best_prices(held, shed);
    // A price refunds the repairs that leave a full broker, so forced moves alone may cost more.
    const ByBroker<ExcessPrice> no_prices(problem_.brokers.size());
    return std::max({departures(no_prices), departures(by_disk), departures(by_knapsack),
                     arrivals(shed, fill_bytes(held))});
  }

 private:
  [[nodiscard]] std::vector<Band> bands_at(PoolIndex pool, Measure measure, double total) const {
    const std::vector<BrokerIndex>& brokers = problem_.pools[pool];
    std::vector<Band> bands(brokers.size());
    if (problem_.wants(measure) && brokers.size() > 1) {
      bands = pool_bands(problem_, brokers, measure, total, problem_.options.tolerance);
    }
    for (std::size_t at = 0; measure == kDisk && at < brokers.size(); ++at) {
      bands[at].high = std::min(bands[at].high, problem_.brokers[brokers[at]].disk_limit);
    }
    return bands;
  }

  // A band rises with its pool's total, so these needs hold whatever that total turns out to be.
  void find_needs(PoolIndex pool, Measure measure) {
    const std::vector<Band> lowest = bands_at(pool, measure, totals_[pool].least[measure]);
    const std::vector<Band> highest = bands_at(pool, measure, totals_[pool].most[measure]);
    for (std::size_t at = 0; at < lowest.size(); ++at) {
      const BrokerIndex broker = problem_.pools[pool][at];
      excess_[broker][measure] = std::max(0.0, loads_[broker][measure] - highest[at].high);
      deficit_[broker][measure] = lowest[at].low - loads_[broker][measure];
    }
  }

  // A pin moves partitions of unknown size too, and they take their load away for no known bytes.
  void excuse_unsized_departures() {
    for (const PartitionInfo& partition : problem_.partitions) {
      const std::span<const BrokerIndex> brokers = problem_.start.brokers_of(partition);
      if (partition.mobility != Mobility::kUnknownSize ||
          forced_moves(problem_, partition, brokers) == 0)
        continue;
      for (const BrokerIndex broker : brokers) {
        for (const Measure measure : kNonDiskDataMeasures) {
          double& excess = excess_[broker][measure];
          excess = std::max(0.0, excess - partition.data_load(measure, 0));
        }
      }
    }
  }

  // Whether the bytes that the broker must shed may take more of a resource than it can spare.
  [[nodiscard]] bool may_fall_short(BrokerIndex broker, Measure measure) const {
    const Loads& loads = loads_[broker];
    return excess_[broker][kDisk] > 0 && measure != kReplicas &&
           deficit_[broker][measure] + excess_[broker][kDisk] / loads[kDisk] * loads[measure] > 0;
  }

  // Only of the brokers that have too many replicas, or too much or too little of a resource.
  [[nodiscard]] ByBroker<std::vector<MovableReplica>> movable_replicas() const {
    ByBroker<std::vector<MovableReplica>> held(problem_.brokers.size());
    for (const BrokerIndex broker : problem_.members) {
      const auto in_excess = [&](Measure measure) {
        return excess_[broker][measure] > 0 || may_fall_short(broker, measure);
      };
      if (std::ranges::none_of(kNonDiskDataMeasures, in_excess)) continue;
      held[broker].reserve(static_cast<std::size_t>(loads_[broker][kReplicas]) + 1);
    }
    for (const PartitionInfo& partition : problem_.partitions) {
      if (partition.mobility != Mobility::kMovable) continue;
      for (const SlotIndex slot : partition.slots()) {
        const BrokerIndex broker = problem_.start.broker[slot];
        if (broker == kNone || held[broker].capacity() == 0) continue;
        held[broker].push_back({problem_.size_on(partition, slot, broker),
                                partition.follower_loads<double>(kDataResources)});
      }
    }
    return held;
  }

  // For each broker, the measure whose excess takes the most bytes to shed, and those bytes.
  ByBroker<ExcessPrice> best_prices(const ByBroker<std::vector<MovableReplica>>& held,
                                    ByBroker<double>& shed) const {
    ByBroker<ExcessPrice> prices(problem_.brokers.size());
    std::vector<Item> items;
    for (const BrokerIndex broker : problem_.members) {
      prices[broker] = {kDisk, 1, shed[broker] = excess_[broker][kDisk]};
      const auto consider = [&](Measure measure, auto load_of) {
        if (excess_[broker][measure] == 0) return;
        items.clear();
        for (const MovableReplica& replica : held[broker])
          items.push_back({replica.size, load_of(replica)});
        const Cover cover = cheapest_cover(items, excess_[broker][measure]);
        if (cover.bytes <= shed[broker]) return;
        shed[broker] = cover.bytes;
        prices[broker] = {measure, cover.price, excess_[broker][measure]};
      };
      consider(kReplicas, [](const MovableReplica&) { return 1.0; });
      for (std::size_t at = 0; at < kDataResources.size(); ++at) {
        consider(kDataResources[at], [at](const MovableReplica& each) { return each.loads[at]; });
      }
    }
    return prices;
  }

  // The Lagrangian bound: every broker is paid its price for what it sheds and is charged for what
  // it must shed, and each partition then does whatever is cheapest for itself.
  [[nodiscard]] double departures(const ByBroker<ExcessPrice>& prices) const {
    double sum = 0;
    for (const ExcessPrice& rate : prices) sum += rate.price * rate.excess;
    std::vector<double> crowded;
    for (const PartitionInfo& partition : problem_.partitions) {
      if (partition.mobility != Mobility::kMovable) continue;
      const std::span<const BrokerIndex> brokers = problem_.start.brokers_of(partition);
      const int forced = forced_moves(problem_, partition, brokers);
      const bool resized = replica_count(brokers) != partition.factor;
      int repairs = resized ? 0 : forced;
      crowded.clear();
      for (const SlotIndex slot : partition.slots()) {
        const BrokerIndex broker = problem_.start.broker[slot];
        if (broker == kNone) continue;
        const ExcessPrice& rate = prices[broker];
        const double size = problem_.size_on(partition, slot, broker);
        const double paid =
            rate.excess > 0 ? rate.price * partition.data_load(rate.measure, size) : 0;
        const double net = (resized ? 0 : partition.size) - paid;
        const bool removed = must_leave(problem_, partition, broker);
        sum += removed ? net : std::min(net, 0.0);
        repairs -= removed;
        if (forced > 0 && !removed &&
            (problem_.eligible_for(partition).pins_leaders ||
             count_in_site(problem_, brokers, problem_.site_of[problem_.brokers[broker].rack]) >
                 1)) {
          crowded.push_back(std::max(net, 0.0));
        }
      }
      if (resized) sum += forced * partition.size;
      std::ranges::sort(crowded);
      for (int at = 0; at < repairs && at < std::ssize(crowded); ++at) sum += crowded[at];
    }
    return sum;
  }

  // The bytes that must arrive in a pool that ends with this total: what its brokers lack, or what
  // they shed plus what the pool gains.
  [[nodiscard]] double arrivals_at(PoolIndex pool, double total, const ByBroker<double>& shed,
                                   const ByBroker<double>& fill) const {
    const std::vector<Band> bands = bands_at(pool, kDisk, total);
    double lacking = 0;
    double passing = total;
    for (std::size_t at = 0; at < bands.size(); ++at) {
      const BrokerIndex broker = problem_.pools[pool][at];
      const double load = loads_[broker][kDisk];
      const double in = std::max(fill[broker], bands[at].low - load);
      const double out = std::max(shed[broker], load - bands[at].high);
      // A broker that sheds more than its band allows must get the difference back.
      lacking += std::max(in, bands[at].low - load + out);
      passing += std::max(out, load + in - bands[at].high) - load;
    }
    return std::max(lacking, passing);
  }

  // What each broker lacks, with the least that leaves along with the bytes that it must shed.
  [[nodiscard]] ByBroker<Loads> needs(const ByBroker<std::vector<MovableReplica>>& held) const {
    ByBroker<Loads> needs = deficit_;
    std::vector<Item> items;
    for (const BrokerIndex broker : problem_.members) {
      for (std::size_t at = 0; at < kDataResources.size(); ++at) {
        if (!may_fall_short(broker, kDataResources[at])) continue;
        items.clear();
        for (const MovableReplica& replica : held[broker])
          items.push_back({replica.loads[at], replica.size});
        needs[broker][kDataResources[at]] += cheapest_cover(items, excess_[broker][kDisk]).bytes;
      }
    }
    return needs;
  }

  // The fewest bytes that make up each broker's need of replicas or of traffic.
  [[nodiscard]] ByBroker<double> fill_bytes(
      const ByBroker<std::vector<MovableReplica>>& held) const {
    const ByBroker<Loads> needed = needs(held);
    ByBroker<double> fill(problem_.brokers.size());
    for (const Measure measure : kNonDiskDataMeasures) {
      double most = 0;
      for (const Loads& need : needed) most = std::max(most, need[measure]);
      if (most == 0) continue;
      std::vector<Item> items;
      items.reserve(problem_.partitions.size());
      for (const PartitionInfo& partition : problem_.partitions) {
        if (partition.mobility != Mobility::kUntouchable)
          items.push_back({partition.size, partition.data_load(measure, partition.size)});
      }
      items.resize(cheapest_cover(items, most).items);
      for (const BrokerIndex broker : problem_.members) {
        if (needed[broker][measure] > 0)
          fill[broker] =
              std::max(fill[broker], cheapest_cover(items, needed[broker][measure]).bytes);
      }
    }
    return fill;
  }

  // `arrivals_at` is convex in the total, so a ternary search finds its least value.
  [[nodiscard]] double arrivals(const ByBroker<double>& shed, const ByBroker<double>& fill) const {
    double sum = 0;
    for (const PoolIndex pool : problem_.pools.indexes()) {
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
  const ByBroker<Loads> loads_;
  const ByPool<TotalRange> totals_;
  ByBroker<Loads> excess_;
  ByBroker<Loads> deficit_;  // Negative for a broker that has some to spare.
};

}  // namespace

double bytes_lower_bound(const Problem& problem) {
  constexpr double kRounding = 1e-11;  // Long sums may have rounded up by this fraction.
  return problem.has_sizes
             ? std::ceil(std::max(0.0, Bound(problem).value()) * (1 - kRounding) - 0.5)
             : 0;
}

}  // namespace weir::balancer::planning
