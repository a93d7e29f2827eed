#include "connectors/balancer/planner/pinned_shares.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "connectors/balancer/planner/bands.h"
#include "connectors/balancer/planner/pools.h"

namespace weir::balancer::planning {
namespace {

using Brokers = std::vector<BrokerIndex>;

// Pinned topics set their brokers apart if they are this much of their usual share.
constexpr double kHeavilyPinned = 0.5;

// Shares that are this near the usual ones, as a fraction of the mean, are left as they are.
constexpr double kSameShare = 1e-3;

constexpr double kRoundingError = 1e-12;
constexpr int kMaxSweeps = 100;
constexpr int kBisections = 50;

// Load that must go to some of these brokers.
struct Demand {
  Brokers brokers;
  Loads each{};       // Of one replica, or the leader, of every partition. No broker gets more.
  double copies = 0;  // How many times that.
  const Brokers* pinned_to = nullptr;  // All brokers that its pins allow for it, if it has any.
  bool by_site = false;
  int most = 0;  // The copies that one rack, or site, may get. 0 is any number.
};

// The topics that have the same pins.
struct PinnedTopics {
  Brokers holders;
  Brokers leaders;
  std::map<int, Loads> replica_loads;  // By replication factor.
  Loads leader_loads{};
};

// The least x from `low` up at which a rising function reaches the amount.
double level_for(double amount, double low, double high, auto&& amount_at) {
  for (int round = 0; round < kBisections; ++round) {
    const double middle = (low + high) / 2;
    (amount_at(middle) < amount ? low : high) = middle;
  }
  return high;
}

std::int32_t place_number(const Problem& problem, BrokerIndex broker, bool by_site) {
  const RackIndex rack = problem.brokers[broker].rack;
  return by_site ? problem.site_of[rack].value() : rack.value();
}

// Partitions that span all their racks or sites give each an equal part, as far as it has brokers.
void add_spanning(const Problem& problem, const Demand& whole, bool by_rack,
                  std::vector<Demand>& demands) {
  std::map<std::int32_t, Brokers> places;
  for (const BrokerIndex broker : whole.brokers)
    places[place_number(problem, broker, !by_rack)].push_back(broker);
  const auto taken = [](const Brokers& place, double most) {
    return std::min(most, static_cast<double>(place.size()));
  };
  const double most = level_for(whole.copies, 0, whole.copies, [&](double limit) {
    double sum = 0;
    for (const auto& [number, place] : places) sum += taken(place, limit);
    return sum;
  });
  for (const auto& [number, place] : places) {
    Demand& part = demands.emplace_back(whole);
    part.brokers = place;
    part.copies = taken(place, most);
  }
}

void add_demands(const Problem& problem, const EligibleBrokers& eligible,
                 const PinnedTopics& topics, std::vector<Demand>& demands) {
  const Brokers* holders = eligible.permits.empty() ? nullptr : &topics.holders;
  const Brokers* leaders = eligible.pins_leaders ? &topics.leaders : holders;
  for (const auto& [factor, loads] : topics.replica_loads) {
    Demand whole{topics.holders, loads,
                 std::min<double>(factor, static_cast<double>(topics.holders.size())), holders};
    const RackSpread& best = eligible.best[factor];
    whole.by_site = factor < eligible.live_sites;
    whole.most = best.most;
    if (best.racks == eligible.live_racks) {
      add_spanning(problem, whole, true, demands);
      continue;
    }
    if (eligible.leader_racks.empty() && best.sites == eligible.live_sites) {
      add_spanning(problem, whole, false, demands);
      continue;
    }
    if (!eligible.leader_racks.empty()) {
      demands.push_back({topics.leaders, loads, 1, leaders});
      whole.copies -= 1;
    }
    if (eligible.leader_racks.size() == 1) {
      std::erase_if(whole.brokers, [&](BrokerIndex broker) { return eligible.may_lead(broker); });
    }
    demands.push_back(std::move(whole));
  }
  Brokers leading = topics.leaders;
  std::erase_if(leading, [&](BrokerIndex broker) { return !problem.brokers[broker].leads; });
  demands.push_back({std::move(leading), topics.leader_loads, 1, leaders});
}

std::map<std::uint16_t, PinnedTopics> topics_by_pins(const Problem& problem) {
  std::map<std::uint16_t, PinnedTopics> all;
  for (const TopicInfo& topic : problem.topics) {
    PinnedTopics& topics = all[topic.reduced_eligible];
    for (const PartitionInfo& partition : problem.partitions.slice(topic.partitions)) {
      add_replica(topics.replica_loads[partition.factor], partition, partition.size, +1);
      add_leader(topics.leader_loads, partition, partition.factor, +1);
    }
  }
  for (auto& [number, topics] : all) {
    const EligibleBrokers& eligible = problem.eligible_at(number);
    topics.holders = topics.leaders = eligible.members;
    if (eligible.leader_racks.empty()) continue;
    std::erase_if(topics.leaders, [&](BrokerIndex broker) { return !eligible.may_lead(broker); });
  }
  return all;
}

// One measure on brokers that are levelled with each other.
class Levelling {
 public:
  Levelling(Problem& problem, const Brokers& brokers, Measure measure,
            const std::vector<Demand>& demands)
      : problem_(problem), brokers_(brokers), measure_(measure) {
    ByBroker<std::int32_t> position(problem.brokers.size(), -1);
    for (std::int32_t at = 0; at < std::ssize(brokers); ++at) {
      position[brokers[at]] = at;
      total_ += info(at).other[measure];
    }
    for (const Demand& demand : demands) add(demand, position);
    for (const Band& band : pool_bands(problem, brokers, measure, total_, 0))
      usual_.push_back(band.share);
  }

  // The brokers of each pin that takes up much of their usual share.
  [[nodiscard]] std::vector<const Brokers*> heavily_pinned() const {
    std::map<const Brokers*, double> amounts;
    for (const Flow& flow : flows_) {
      if (flow.pinned_to != nullptr) amounts[flow.pinned_to] += flow.amount;
    }
    std::vector<const Brokers*> heavy;
    for (const auto& [pinned_to, amount] : amounts) {
      double share = 0;
      for (std::size_t at = 0; at < brokers_.size(); ++at) {
        if (std::ranges::binary_search(*pinned_to, brokers_[at])) share += usual_[at];
      }
      if (amount > kHeavilyPinned * share) heavy.push_back(pinned_to);
    }
    return heavy;
  }

  void set_shares() {
    if (std::ranges::none_of(flows_, &Flow::pinned_to)) return;
    spread_evenly();
    const double same = kSameShare * total_ / static_cast<double>(brokers_.size());
    const auto is_same = [&](double a, double b) { return std::abs(a - b) <= same; };
    if (std::ranges::equal(loads_, usual_, is_same)) return;
    problem_.shares_follow_pins = true;
    for (std::size_t at = 0; at < brokers_.size(); ++at) {
      if (levels_free_space()) {
        info(at).empty_bytes += loads_[at] - usual_[at];
      } else {
        info(at).weight[measure_] = loads_[at] > kRoundingError * total_ ? loads_[at] : 0;
      }
    }
  }

 private:
  struct Flow {
    std::vector<std::int32_t> brokers;  // Positions.
    double amount = 0;
    double limit = 0;                    // For one broker.
    const Brokers* pinned_to = nullptr;  // Only if its pins keep it off some of these brokers.
    std::vector<double> given;
    std::map<std::int32_t, std::vector<std::size_t>> places;  // Racks or sites, into `brokers`.
    double place_limit = kUnlimited;
  };

  [[nodiscard]] BrokerInfo& info(std::size_t at) const { return problem_.brokers[brokers_[at]]; }
  [[nodiscard]] bool levels_free_space() const {
    return measure_ == kDisk && problem_.levels_free_space;
  }

  // A demand that other brokers can take too is divided by their number.
  void add(const Demand& demand, const ByBroker<std::int32_t>& position) {
    Flow flow{.limit = demand.each[measure_]};
    for (const BrokerIndex broker : demand.brokers) {
      if (position[broker] < 0) continue;
      if (demand.most > 0)
        flow.places[place_number(problem_, broker, demand.by_site)].push_back(flow.brokers.size());
      flow.brokers.push_back(position[broker]);
    }
    if (flow.brokers.empty() || demand.copies * flow.limit <= 0) return;
    flow.amount = demand.copies * flow.limit * static_cast<double>(flow.brokers.size()) /
                  static_cast<double>(demand.brokers.size());
    if (demand.most > 0) {
      flow.place_limit = demand.most * flow.limit;
      flow.amount =
          std::min(flow.amount, flow.place_limit * static_cast<double>(flow.places.size()));
    }
    flow.given.resize(flow.brokers.size());
    if (demand.pinned_to != nullptr && !std::ranges::includes(*demand.pinned_to, brokers_))
      flow.pinned_to = demand.pinned_to;
    total_ += flow.amount;
    flows_.push_back(std::move(flow));
  }

  // Takes each flow off its brokers in turn, and gives it to the emptiest again, until none shifts.
  void spread_evenly() {
    Flow excess{.limit = kUnlimited, .given = std::vector<double>(brokers_.size())};
    for (std::int32_t at = 0; at < std::ssize(brokers_); ++at) {
      // Other data that is over a broker's share is no reason to raise the share.
      loads_.push_back(std::min(info(at).other[measure_], usual_[at]));
      excess.amount += info(at).other[measure_] - loads_.back();
      excess.brokers.push_back(at);
    }
    if (excess.amount > 0) flows_.push_back(std::move(excess));
    std::ranges::stable_sort(flows_, {}, [](const Flow& flow) { return flow.brokers.size(); });
    const double settled = kSameShare * kSameShare * total_ / static_cast<double>(brokers_.size());
    for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
      double shifted = 0;
      for (Flow& flow : flows_) shifted = std::max(shifted, pour(flow));
      if (shifted <= settled) return;
    }
  }

  // Returns the most that a broker's load changes.
  double pour(Flow& flow) {
    const auto weight = [&](std::size_t at) {
      return levels_free_space() ? 1 : info(flow.brokers[at]).weight[measure_];
    };
    // How far the broker is above its usual share without this flow.
    const auto above = [&](std::size_t at) {
      return loads_[flow.brokers[at]] - flow.given[at] - usual_[flow.brokers[at]];
    };
    std::vector<double> ceiling(flow.brokers.size(), kUnlimited);  // The level that fills its rack.
    const auto taken = [&](std::size_t at, double level) {
      return std::clamp(std::min(level, ceiling[at]) * weight(at) - above(at), 0.0, flow.limit);
    };
    double low = kUnlimited;
    double high = -kUnlimited;
    for (std::size_t at = 0; at < flow.brokers.size(); ++at) {
      low = std::min(low, above(at) / weight(at));
      high = std::max(high, (above(at) + flow.amount) / weight(at));
    }
    for (const auto& entry : flow.places) {
      const std::vector<std::size_t>& place = entry.second;
      const double full = level_for(flow.place_limit, low, high, [&](double tried) {
        double sum = 0;
        for (const std::size_t at : place) sum += taken(at, tried);
        return sum;
      });
      for (const std::size_t at : place) ceiling[at] = full;
    }
    const double level = level_for(flow.amount, low, high, [&](double tried) {
      double sum = 0;
      for (std::size_t at = 0; at < flow.brokers.size(); ++at) sum += taken(at, tried);
      return sum;
    });
    double shifted = 0;
    for (std::size_t at = 0; at < flow.brokers.size(); ++at) {
      const double change = taken(at, level) - flow.given[at];
      loads_[flow.brokers[at]] += change;
      flow.given[at] += change;
      shifted = std::max(shifted, std::abs(change));
    }
    return shifted;
  }

  Problem& problem_;
  const Brokers& brokers_;
  const Measure measure_;
  std::vector<Flow> flows_;
  double total_ = 0;
  std::vector<double> usual_;  // The shares without pins.
  std::vector<double> loads_;
};

class ShareFitter {
 public:
  explicit ShareFitter(Problem& problem) : problem_(problem), topics_(topics_by_pins(problem)) {
    for (const auto& [number, topics] : topics_)
      add_demands(problem, problem.eligible_at(number), topics, demands_);
    for (const BrokerInfo& broker : problem.brokers) set_of_.push_back(broker.pin_set[kDisk]);
  }

  void run() {
    fit_goals(false);
    std::vector<Brokers> leaders;
    for (const auto& [number, topics] : topics_) leaders.push_back(topics.leaders);
    divide_by(connected(problem_, leaders));
    lead_as_held();
    fit_goals(true);
  }

 private:
  void divide_by(const ByBroker<std::int32_t>& kinds) {
    std::map<std::pair<std::int32_t, std::int32_t>, std::int32_t> numbers;
    for (const BrokerIndex broker : problem_.members) {
      const std::pair key(set_of_[broker], kinds[broker]);
      set_of_[broker] = numbers.emplace(key, numbers.size()).first->second;
    }
  }

  void note_sets(Measure measure) {
    std::map<std::pair<std::int32_t, PoolIndex>, Brokers> sets;
    for (const BrokerIndex broker : problem_.members) {
      BrokerInfo& info = problem_.brokers[broker];
      info.pin_set[measure] = set_of_[broker];
      if (follows_leader(measure) && !info.leads) continue;
      sets[{set_of_[broker], follows_leader(measure) ? PoolIndex() : info.pool}].push_back(broker);
    }
    problem_.pin_sets[measure].clear();
    for (auto& [key, set] : sets) problem_.pin_sets[measure].push_back(std::move(set));
  }

  void set_apart_heavily_pinned(Measure measure) {
    note_sets(measure);
    for (const Brokers& set : problem_.pin_sets[measure]) {
      for (const Brokers* pinned : Levelling(problem_, set, measure, demands_).heavily_pinned()) {
        ByBroker<std::int32_t> is_pinned(problem_.brokers.size());
        for (const BrokerIndex broker : *pinned) is_pinned[broker] = 1;
        divide_by(is_pinned);
      }
    }
  }

  // Where each partition has one replica that may lead, a broker leads just what it holds.
  void lead_as_held() {
    ByBroker<bool> has_choice(problem_.brokers.size());
    for (const auto& [number, topics] : topics_) {
      const EligibleBrokers& eligible = problem_.eligible_at(number);
      const bool is_dictated = eligible.leader_racks.size() == 1 &&
                               std::ranges::all_of(topics.replica_loads, [&](const auto& loads) {
                                 return eligible.best[loads.first].most == 1;
                               });
      for (const BrokerIndex broker : topics.leaders) {
        if (!is_dictated) has_choice[broker] = true;
      }
    }
    note_sets(kLeaders);
    for (const Brokers& set : problem_.pin_sets[kLeaders]) {
      const auto is_free = [&](BrokerIndex broker) {
        return has_choice[broker] || problem_.brokers[broker].weight[kReplicas] == 0;
      };
      if (std::ranges::any_of(set, is_free)) continue;
      for (const BrokerIndex broker : set)
        problem_.brokers[broker].weight[kLeaders] = problem_.brokers[broker].weight[kReplicas];
    }
  }

  void fit_goals(bool of_leaders) {
    bool first = true;
    for (const Measure measure : problem_.measures) {
      if (measure == kDiskLimit || measure >= kBrokerMeasures.size()) continue;
      if (follows_leader(measure) != of_leaders) continue;
      set_apart_heavily_pinned(measure);
      if (!std::exchange(first, false)) note_sets(measure);
      for (const Brokers& set : problem_.pin_sets[measure])
        Levelling(problem_, set, measure, demands_).set_shares();
    }
  }

  Problem& problem_;
  const std::map<std::uint16_t, PinnedTopics> topics_;
  std::vector<Demand> demands_;
  ByBroker<std::int32_t> set_of_;
};

}  // namespace

void fit_shares_to_pins(Problem& problem) {
  if (problem.has_pins) ShareFitter(problem).run();
}

}  // namespace weir::balancer::planning
