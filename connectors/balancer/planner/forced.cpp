#include "connectors/balancer/planner/forced.h"

#include <algorithm>
#include <map>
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

// The loads once the removed brokers are empty and the factors are changed, to set the bands by.
ByBroker<Loads> expected_loads(const SearchState& state,
                               const std::vector<PartitionIndex>& partitions) {
  const Problem& problem = state.problem();
  Loads incoming{};
  ByBroker<Loads> loads = state.placement().loads();
  ByRack<BrokerIndex> representative(problem.eligible.rack_members.size());
  for (const BrokerIndex broker : problem.members)
    representative[problem.brokers[broker].rack] = broker;
  std::map<std::uint16_t, Loads> pinned;  // What the brokers of each set of pins get.
  for (const PartitionIndex partition : partitions) {
    const PartitionInfo& info = problem.partitions[partition];
    int placed = 0;
    if (const std::uint16_t pins = problem.topics[info.topic].reduced_eligible; pins != 0) {
      for (const BrokerIndex broker : state.layout().brokers_of(info)) {
        if (must_leave(problem, info, broker)) {
          add_replica(loads[broker], info, info.size, -1);
        } else {
          placed += broker != kNone;
        }
      }
      add_replica(pinned[pins], info, info.size, info.factor - placed);
      continue;
    }
    for (const BrokerIndex broker : state.layout().brokers_of(info)) {
      if (broker == kNone || representative[problem.brokers[broker].rack] == kNone) continue;
      ++placed;
      if (problem.brokers[broker].member) continue;
      add_replica(loads[representative[problem.brokers[broker].rack]], info, info.size, +1);
    }
    add_replica(incoming, info, info.size, info.factor - placed);
  }
  const auto share_out = [&](const Loads& load, const std::vector<BrokerIndex>& brokers) {
    for (const BrokerIndex broker : brokers) {
      for (const Measure measure : kBrokerMeasures)
        loads[broker][measure] += load[measure] / static_cast<double>(brokers.size());
    }
  };
  share_out(incoming, problem.members);
  for (const auto& [pins, load] : pinned) share_out(load, problem.eligible_at(pins).members);
  return loads;
}

class Repair {
 public:
  Repair(SearchState& state, std::size_t max_destinations)
      : state_(state), problem_(state.problem()), max_destinations_(max_destinations) {}

  void run(PartitionIndex partition) {
    partition_ = partition;
    SearchState::Mark mark = state_.mark();
    while (must_change(problem_, state_.layout(), partition) && (take_best() || make_room())) {
      // A pin that can be kept only in part must not undo a removal.
      if (!eligible().permits.empty() && is_sound()) mark = state_.mark();
    }
    if (!is_sound()) state_.roll_back(mark);
  }

 private:
  // Racks come first, and the score only chooses among equals.
  struct Candidate {
    Step step;
    int moves_left = 0;
    bool frees_removed = false;
    bool obeys_pin = false;  // It takes a replica off a broker that is outside the pins.
    bool has_pinned_leader = false;
    int piled = 0;
    double gain = 0;

    [[nodiscard]] auto rank() const {
      return std::tuple(-moves_left, frees_removed, obeys_pin, has_pinned_leader, -piled, gain);
    }
  };

  // Whether the list, as it is now, may be the partition's entry.
  [[nodiscard]] bool is_sound() const {
    const int count = replica_count(brokers());
    const std::span<const BrokerIndex> start = problem_.start.brokers_of(info());
    const bool halfway = count != info().factor && count != replica_count(start);
    // Only a removal that is carried through forces a rack to hold more.
    const bool crowds_needlessly =
        spread_of(problem_, brokers()).most > spread_of(problem_, start).most &&
        any_removed(problem_, brokers());
    // A reassignment does not end while its list has a replica that cannot catch up.
    const bool would_hang = holds_failed_disk(problem_, brokers());
    return !halfway && !crowds_needlessly && !would_hang &&
           keeps_racks(problem_, info(), start, brokers());
  }

  [[nodiscard]] const EligibleBrokers& eligible() const { return problem_.eligible_for(info()); }
  [[nodiscard]] bool repairs_racks() const {
    return problem_.options.rack_repair && info().mobility == Mobility::kMovable;
  }
  [[nodiscard]] SiteIndex site_of(BrokerIndex broker) const {
    return problem_.site_of[problem_.brokers[broker].rack];
  }
  [[nodiscard]] const PartitionInfo& info() const { return problem_.partitions[partition_]; }
  [[nodiscard]] std::span<const BrokerIndex> brokers() const {
    return state_.layout().brokers_of(info());
  }

  // The brokers whose replica may leave. kNone stands for an addition.
  [[nodiscard]] std::vector<BrokerIndex> sources() const {
    const int surplus = replica_count(brokers()) - info().factor;
    if (surplus < 0) return {kNone};
    const bool needs_leader = lacks_leader_rack(problem_, info(), brokers());
    std::vector<BrokerIndex> found;
    for (const BrokerIndex broker : brokers()) {
      if (broker == kNone) continue;
      const bool crowded =
          repairs_racks() && count_in_site(problem_, brokers(), site_of(broker)) > 1;
      const bool goes = must_leave(problem_, info(), broker) || crowded || needs_leader;
      if (surplus > 0 || (goes && problem_.brokers[broker].gives)) found.push_back(broker);
    }
    return found;
  }

  // With fewer sites than replicas, a well-spread partition replaces a replica within its site.
  [[nodiscard]] bool must_stay_in_site(BrokerIndex from) const {
    if (from == kNone || info().factor <= eligible().live_sites) return false;
    const std::span<const BrokerIndex> start = problem_.start.brokers_of(info());
    const RackSpread spread = spread_of(problem_, start);
    if (replica_count(start) != info().factor || spread.sites < eligible().live_sites ||
        spread.most_in_site > eligible().best[info().factor].most_in_site) {
      return false;
    }
    if (problem_.has_sites) {
      // One move to another site may both repair the racks and reach the leader's.
      const bool needs_both = lacks_leader_rack(problem_, info(), start) &&
                              !spread.is_as_good_as(eligible().best[info().factor]);
      return !needs_both && can_keep_site_counts(problem_, eligible(), start);
    }
    const RackIndex rack = problem_.brokers[from].rack;
    return eligible().rack_members[rack] >= count_in_rack(problem_, start, rack);
  }

  // The candidate, if the rules allow the step and it helps. Room is not checked.
  std::optional<Candidate> consider(BrokerIndex from, BrokerIndex to) {
    if (to != kNone && (!problem_.brokers[to].receives || holds(brokers(), to)))
      return std::nullopt;
    if (holds(eligible().excluded, to)) return std::nullopt;
    after_.assign(brokers().begin(), brokers().end());
    *std::ranges::find(after_, from) = to;
    Candidate candidate{.moves_left = moves_to_comply(problem_, info(), after_),
                        .frees_removed = from != kNone && problem_.brokers[from].removed,
                        .obeys_pin = from != kNone && !eligible().may_hold(from)};
    if (to != kNone) {
      const bool progress = candidate.moves_left < moves_to_comply(problem_, info(), brokers()) &&
                            (repairs_racks() || eligible().may_lead(to));
      if (!progress && from != kNone && !must_leave(problem_, info(), from)) return std::nullopt;
      if (from != kNone && !keeps_racks(problem_, info(), brokers(), after_, false))
        return std::nullopt;
    } else if (std::ranges::none_of(after_, [&](BrokerIndex broker) {
                 return broker != kNone && problem_.brokers[broker].alive;
               })) {
      return std::nullopt;
    }
    candidate.step = state_.move(partition_, from, to);
    candidate.has_pinned_leader = eligible().may_lead(candidate.step.leader);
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
    const double size = problem_.least_size(problem_.partitions[partition]);
    for (const RackIndex rack : most_room_.indexes()) {
      if (size <= most_room_[rack] && suits(rack)) return true;
    }
    return false;
  }

  // Avoids a scan of all brokers for each of many blocked partitions in a row.
  [[nodiscard]] bool is_known_to_be_blocked(BrokerIndex from, bool stays, int too_many) const {
    return measured_at_ == state_.work() && !any_rack_fits(partition_, [&](RackIndex rack) {
             return (!stays || problem_.site_of[rack] == site_of(from)) &&
                    count_in_rack(problem_, brokers(), rack) < too_many;
           });
  }

  void for_candidates(BrokerIndex from, bool with_room, auto&& visit) {
    if (replica_count(brokers()) > info().factor) {
      if (const auto drop = consider(from, kNone)) visit(*drop);
      return;
    }
    const bool stays = must_stay_in_site(from);
    // A plain rack repair can only go to a rack that holds at least two fewer.
    const bool repairs = from != kNone && !must_leave(problem_, info(), from) &&
                         !problem_.has_sites && !eligible().pins_leaders;
    const int crowd = repairs ? count_in_rack(problem_, brokers(), problem_.brokers[from].rack) : 0;
    const int moves_left = moves_to_comply(problem_, info(), brokers());
    const std::vector<BrokerIndex>& members = eligible().members;
    std::size_t useful = 0;
    const std::size_t first = state_.random_below(members.size());
    if (with_room && is_known_to_be_blocked(from, stays, repairs ? crowd - 1 : info().width + 1))
      return;
    for (std::size_t turn = 0; turn < members.size() && useful < max_destinations_; ++turn) {
      const BrokerIndex to = members[(first + turn) % members.size()];
      if (stays && site_of(to) != site_of(from)) continue;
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
        candidate.piled = state_.placement().spread_change(step).piled;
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

bool must_change_leader(const Problem& problem, const Layout& layout, PartitionIndex partition) {
  return led_by_demoted(problem, layout, partition) || led_against_pin(problem, layout, partition);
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
  if (problem.options.demote_brokers.empty() && !problem.has_pins) return;
  for (const PartitionIndex partition : problem.partitions.indexes()) {
    if (!must_change_leader(problem, state.layout(), partition)) continue;
    const PartitionInfo& info = problem.partitions[partition];
    const BrokerIndex leader =
        std::ranges::min(state.layout().brokers_of(info), {}, [&](BrokerIndex broker) {
          if (broker == kNone || !problem.brokers[broker].leads) return std::pair(true, kUnlimited);
          return std::pair(!problem.eligible_for(info).may_lead(broker),
                           state.placement().loads()[broker][kLeaders]);
        });
    state.apply({.partition = partition, .leader = leader});
  }
  state.refresh_bands();
}

}  // namespace weir::balancer::planning
