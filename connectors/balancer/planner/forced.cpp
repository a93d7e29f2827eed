#include "connectors/balancer/planner/forced.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "connectors/balancer/planner/failed_disks.h"
#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {
namespace {

// The destinations that all forced moves examine together, and the fewest that one examines.
constexpr std::size_t kTotalDestinations = 2'000'000;
constexpr std::size_t kMinDestinations = 16;

// A pass stops making room after this many failures. Each attempt tries this many brokers.
constexpr int kFailedEvictions = 16;
constexpr std::size_t kEvictionSites = 8;

bool any_removed(const Problem& problem, std::span<const BrokerIndex> brokers) {
  return std::ranges::any_of(brokers, [&](BrokerIndex broker) {
    return broker != kNone && problem.brokers[broker].removed;
  });
}

// A broker that keeps its replica, or gets it back, may need less than a new copy does.
double least_size(const Problem& problem, const PartitionInfo& partition) {
  double size = partition.size;
  for (const SlotIndex slot : partition.slots())
    size = std::min(size, problem.size_on(partition, slot, problem.start.broker[slot]));
  return size;
}

// The loads once the removed brokers are empty and the factors are changed, to set the bands by.
ByBroker<Loads> expected_loads(const SearchState& state,
                               const std::vector<PartitionIndex>& partitions) {
  const Problem& problem = state.problem();
  Loads incoming{};
  ByBroker<Loads> loads = state.placement().loads();
  ByRack<BrokerIndex> representative(problem.eligible.rack_members.size());
  for (const BrokerIndex broker : problem.members)
    representative[problem.brokers[broker].rack] = broker;
  for (const PartitionIndex partition : partitions) {
    const PartitionInfo& info = problem.partitions[partition];
    int placed = 0;
    for (const BrokerIndex broker : state.layout().brokers_of(info)) {
      if (broker == kNone || representative[problem.brokers[broker].rack] == kNone) continue;
      ++placed;
      if (problem.brokers[broker].member) continue;
      add_replica(loads[representative[problem.brokers[broker].rack]], info, info.size, +1);
    }
    add_replica(incoming, info, info.size, info.factor - placed);
  }
  for (const BrokerIndex broker : problem.members) {
    for (const Measure measure : kBrokerMeasures) {
      loads[broker][measure] += incoming[measure] / static_cast<double>(problem.members.size());
    }
  }
  return loads;
}

class Repair {
 public:
  Repair(SearchState& state, std::size_t max_destinations)
      : state_(state), problem_(state.problem()), max_destinations_(max_destinations) {}

  void run(PartitionIndex partition) {
    partition_ = partition;
    const SearchState::Mark mark = state_.mark();
    while (must_change(problem_, state_.layout(), partition) && (take_best() || make_room())) {
    }
    const int count = replica_count(brokers());
    const std::span<const BrokerIndex> start = problem_.start.brokers_of(info());
    const bool halfway = count != info().factor && count != replica_count(start);
    // Only a removal that is carried through forces a rack to hold more.
    const bool crowds_needlessly =
        spread_of(problem_, brokers()).most > spread_of(problem_, start).most &&
        any_removed(problem_, brokers());
    // A reassignment does not end while its list has a replica that cannot catch up.
    const bool would_hang = holds_failed_disk(problem_, brokers());
    if (halfway || crowds_needlessly || would_hang ||
        !keeps_racks(problem_, info(), start, brokers()))
      state_.roll_back(mark);
  }

 private:
  // Racks come first, and the score only chooses among equals.
  struct Candidate {
    Step step;
    int moves_left = 0;
    bool frees_removed = false;
    double gain = 0;

    [[nodiscard]] auto rank() const { return std::tuple(-moves_left, frees_removed, gain); }
  };

  [[nodiscard]] const PartitionInfo& info() const { return problem_.partitions[partition_]; }
  [[nodiscard]] std::span<const BrokerIndex> brokers() const {
    return state_.layout().brokers_of(info());
  }

  // The brokers whose replica may leave. kNone stands for an addition.
  [[nodiscard]] std::vector<BrokerIndex> sources() const {
    const int surplus = replica_count(brokers()) - info().factor;
    if (surplus < 0) return {kNone};
    const bool repairs = problem_.options.rack_repair && info().mobility == Mobility::kMovable;
    std::vector<BrokerIndex> found;
    for (const BrokerIndex broker : brokers()) {
      if (broker == kNone) continue;
      const BrokerInfo& source = problem_.brokers[broker];
      const bool crowded =
          repairs && source.gives && count_in_rack(problem_, brokers(), source.rack) > 1;
      if (surplus > 0 || source.removed || crowded) found.push_back(broker);
    }
    return found;
  }

  // With fewer racks than replicas, a well-spread partition replaces a replica within its rack.
  [[nodiscard]] bool must_stay_in_rack(BrokerIndex from) const {
    const EligibleBrokers& eligible = problem_.eligible_for(info());
    if (from == kNone || info().factor <= eligible.live_racks) return false;
    const std::span<const BrokerIndex> start = problem_.start.brokers_of(info());
    const RackSpread spread = spread_of(problem_, start);
    if (replica_count(start) != info().factor || spread.racks < eligible.live_racks ||
        spread.most > eligible.rack_limit[info().factor]) {
      return false;
    }
    const RackIndex rack = problem_.brokers[from].rack;
    return eligible.rack_members[rack] >= count_in_rack(problem_, start, rack);
  }

  // The candidate, if the rules allow the step and it helps. Room is not checked.
  std::optional<Candidate> consider(BrokerIndex from, BrokerIndex to) {
    if (to != kNone && (!problem_.brokers[to].receives || holds(brokers(), to)))
      return std::nullopt;
    if (holds(problem_.eligible_for(info()).excluded, to)) return std::nullopt;
    after_.assign(brokers().begin(), brokers().end());
    *std::ranges::find(after_, from) = to;
    Candidate candidate{.moves_left = moves_to_comply(problem_, info(), after_),
                        .frees_removed = from != kNone && problem_.brokers[from].removed};
    if (to != kNone) {
      const bool progress = candidate.moves_left < moves_to_comply(problem_, info(), brokers());
      if (!progress && from != kNone && !candidate.frees_removed) return std::nullopt;
      if (from != kNone && !keeps_racks(problem_, info(), brokers(), after_)) return std::nullopt;
    } else if (std::ranges::none_of(after_, [&](BrokerIndex broker) {
                 return broker != kNone && problem_.brokers[broker].alive;
               })) {
      return std::nullopt;
    }
    candidate.step = state_.move(partition_, from, to);
    return candidate;
  }

  // Notes the most room in each rack. That stays true until the next step.
  void measure_room() {
    if (measured_at_ == state_.work()) return;
    measured_at_ = state_.work();
    most_room_.assign(problem_.eligible.rack_members.size(), -kUnlimited);
    for (const BrokerIndex broker : problem_.members) {
      const BrokerInfo& destination = problem_.brokers[broker];
      // A byte more than there is, so that rounding never hides a place.
      const double room = destination.arrival_limit - state_.placement().loads()[broker][kDisk] + 1;
      most_room_[destination.rack] =
          std::max(most_room_[destination.rack], std::min(room, destination.largest_arrival));
    }
  }

  [[nodiscard]] bool any_rack_fits(PartitionIndex partition, auto&& suits) const {
    const double size = least_size(problem_, problem_.partitions[partition]);
    for (const RackIndex rack : most_room_.indexes()) {
      if (size <= most_room_[rack] && suits(rack)) return true;
    }
    return false;
  }

  // Avoids a scan of all brokers for each of many blocked partitions in a row.
  [[nodiscard]] bool is_known_to_be_blocked(BrokerIndex from, bool stays, int too_many) const {
    return measured_at_ == state_.work() && !any_rack_fits(partition_, [&](RackIndex rack) {
             return (!stays || rack == problem_.brokers[from].rack) &&
                    count_in_rack(problem_, brokers(), rack) < too_many;
           });
  }

  void for_candidates(BrokerIndex from, bool with_room, auto&& visit) {
    if (replica_count(brokers()) > info().factor) {
      if (const auto drop = consider(from, kNone)) visit(*drop);
      return;
    }
    const bool stays = must_stay_in_rack(from);
    const bool repairs = from != kNone && !problem_.brokers[from].removed;
    const int crowd = repairs ? count_in_rack(problem_, brokers(), problem_.brokers[from].rack) : 0;
    const int moves_left = moves_to_comply(problem_, info(), brokers());
    const std::vector<BrokerIndex>& members = problem_.members;
    std::size_t useful = 0;
    const std::size_t first = state_.random_below(members.size());
    if (with_room && is_known_to_be_blocked(from, stays, repairs ? crowd - 1 : info().width + 1))
      return;
    for (std::size_t turn = 0; turn < members.size() && useful < max_destinations_; ++turn) {
      const BrokerIndex to = members[(first + turn) % members.size()];
      if (stays && problem_.brokers[to].rack != problem_.brokers[from].rack) continue;
      if (repairs && count_in_rack(problem_, brokers(), problem_.brokers[to].rack) >= crowd - 1)
        continue;
      if (with_room && !state_.placement().has_room(to, state_.placement().size_on(partition_, to)))
        continue;
      if (const auto candidate = consider(from, to)) {
        useful += candidate->moves_left < moves_left;
        visit(*candidate);
      }
    }
  }

  bool take_best() {
    std::optional<Candidate> best;
    for (const BrokerIndex from : sources()) {
      for_candidates(from, true, [&](Candidate candidate) {
        const Step& step = candidate.step;
        candidate.gain =
            state_.score().gain(step) - kMinGainPerCost * state_.placement().cost_of(step);
        if (!best || candidate.rank() > best->rank()) best = candidate;
      });
    }
    best ? state_.apply(best->step) : measure_room();
    return best.has_value();
  }

  // Where only a full broker could take the replica, moves some of its others away first.
  bool make_room() {
    if (failed_evictions_ == kFailedEvictions) return false;
    std::vector<Step> steps;
    for (const BrokerIndex from : sources()) {
      for_candidates(from, false, [&](const Candidate& each) { steps.push_back(each.step); });
    }
    if (steps.empty()) return false;

    std::ranges::stable_sort(steps, {}, [&](const Step& step) {
      return state_.placement().loads()[step.to][kDisk] - problem_.brokers[step.to].arrival_limit;
    });
    steps.resize(std::min(steps.size(), kEvictionSites));
    const bool made = std::ranges::any_of(steps, [&](const Step& step) { return evict_for(step); });
    failed_evictions_ += !made;
    return made;
  }

  bool evict_for(const Step& step) {
    const Placement& placement = state_.placement();
    const SearchState::Mark mark = state_.mark();
    measure_room();
    std::vector<Replica> replicas;
    for (const ReplicaGroup group : {kArrived, kOriginal}) {
      for (const Replica& replica : placement.group(step.to, group)) {
        const auto suits = [&](RackIndex rack) {
          return may_change_rack(problem_, state_.layout(), replica.partition, step.to, rack);
        };
        if (any_rack_fits(replica.partition, suits)) replicas.push_back(replica);
      }
    }
    std::ranges::stable_sort(replicas, std::greater{}, &Replica::size);
    for (const Replica& replica : replicas) {
      if (placement.has_room(step.to, info().size) || replica.size == 0) break;
      const auto destination = std::ranges::find_if(problem_.members, [&](BrokerIndex broker) {
        return placement.has_room(broker, replica.size) &&
               state_.can_move(replica.partition, step.to, broker);
      });
      if (destination != problem_.members.end())
        state_.apply(state_.move(replica.partition, step.to, *destination));
    }
    const bool fits = placement.has_room(step.to, info().size);
    fits ? state_.apply(step) : state_.roll_back(mark);
    return fits;
  }

  SearchState& state_;
  const Problem& problem_;
  const std::size_t max_destinations_;
  int failed_evictions_ = 0;
  PartitionIndex partition_ = kNone;
  std::vector<BrokerIndex> after_;
  ByRack<double> most_room_;
  std::int64_t measured_at_ = -1;  // The work done by then, which every step adds to.
};

}  // namespace

bool must_change(const Problem& problem, const Layout& layout, PartitionIndex partition) {
  const PartitionInfo& info = problem.partitions[partition];
  const std::span<const BrokerIndex> brokers = layout.brokers_of(info);
  return replica_count(brokers) != info.factor || forced_moves(problem, info, brokers) > 0;
}

void force_moves(SearchState& state) {
  const Problem& problem = state.problem();
  std::vector<PartitionIndex> partitions;
  for (const PartitionIndex partition : problem.partitions.indexes()) {
    if (must_change(problem, state.layout(), partition)) partitions.push_back(partition);
  }
  if (partitions.empty()) return;
  std::ranges::stable_sort(partitions, std::greater{}, [&](PartitionIndex partition) {
    return problem.partitions[partition].size;
  });
  // Where room is short, it goes to the removal that was asked for before any repair.
  std::ranges::stable_partition(partitions, [&](PartitionIndex partition) {
    return any_removed(problem, state.layout().brokers_of(problem.partitions[partition]));
  });
  state.score().weigh(weights_for(problem, {.required = ~kLeadership}, 1));
  state.score().level_to(expected_loads(state, partitions));
  Repair repair(state, std::max(kMinDestinations, kTotalDestinations / partitions.size()));
  for (const PartitionIndex partition : partitions) repair.run(partition);
  state.refresh_bands();
}

void force_leaders(SearchState& state) {
  const Problem& problem = state.problem();
  if (problem.options.demote_brokers.empty()) return;
  const auto leaders_on = [&](BrokerIndex broker) {
    return broker != kNone && problem.brokers[broker].leads
               ? state.placement().loads()[broker][kLeaders]
               : kUnlimited;
  };
  for (const PartitionIndex partition : problem.partitions.indexes()) {
    if (!led_by_demoted(problem, state.layout(), partition)) continue;
    const BrokerIndex leader =
        std::ranges::min(state.layout().brokers_of(problem.partitions[partition]), {}, leaders_on);
    state.apply({.partition = partition, .leader = leader});
  }
  state.refresh_bands();
}

}  // namespace weir::balancer::planning
