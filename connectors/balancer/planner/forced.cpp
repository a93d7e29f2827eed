#include "connectors/balancer/planner/forced.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "connectors/balancer/planner/failed_disks.h"
#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {
namespace {

// All forced moves together look at about this many destinations, and each at no fewer than that.
constexpr std::size_t kAllTakers = 2'000'000;
constexpr std::size_t kFewestTakers = 16;

// A pass stops making room after this many failures. Each attempt tries this many brokers.
constexpr int kFailedEvictions = 16;
constexpr std::size_t kEvictionSites = 8;

bool any_removed(const Problem& problem, std::span<const Node> nodes) {
  return std::ranges::any_of(
      nodes, [&](Node node) { return node != kNone && problem.nodes[node].removed; });
}

// A broker that keeps its replica, or gets it back, may need less than a new copy does.
double least_size(const Problem& problem, const PartInfo& part) {
  double size = part.size;
  for (Slot slot = part.first; slot < part.end(); ++slot)
    size = std::min(size, problem.size_on(part, slot, problem.start.node[slot]));
  return size;
}

// The loads once the removed brokers are empty and the factors are changed, to set the bands by.
std::vector<Loads> expected_loads(const Workspace& space, const std::vector<Part>& parts) {
  const Problem& problem = space.problem();
  Loads incoming{};
  std::vector<Loads> loads = space.placement().loads();
  std::vector<Node> heir(problem.takers.rack_members.size(), kNone);
  for (const Node node : problem.members) heir[problem.nodes[node].rack] = node;
  for (const Part part : parts) {
    const PartInfo& info = problem.parts[part];
    int placed = 0;
    for (const Node node : space.layout().nodes_of(info)) {
      if (node == kNone || heir[problem.nodes[node].rack] == kNone) continue;
      ++placed;
      if (problem.nodes[node].member) continue;
      add_replica(loads[heir[problem.nodes[node].rack]], info, info.size, +1);
    }
    add_replica(incoming, info, info.size, info.factor - placed);
  }
  for (const Node node : problem.members) {
    for (const Measure measure : kBrokerMeasures) {
      loads[node][measure] += incoming[measure] / static_cast<double>(problem.members.size());
    }
  }
  return loads;
}

class Repair {
 public:
  Repair(Workspace& space, std::size_t takers)
      : space_(space), problem_(space.problem()), takers_(takers) {}

  void run(Part part) {
    part_ = part;
    const Workspace::Mark mark = space_.mark();
    while (must_change(problem_, space_.layout(), part) && (take_best() || make_room())) {
    }
    const int count = replica_count(nodes());
    const std::span<const Node> start = problem_.start.nodes_of(info());
    const bool halfway = count != info().factor && count != replica_count(start);
    // Only a removal that is carried through forces a rack to hold more.
    const bool crowds_in_vain =
        spread_of(problem_, nodes()).most > spread_of(problem_, start).most &&
        any_removed(problem_, nodes());
    // A reassignment does not end while its list has a replica that cannot catch up.
    const bool would_hang = holds_failed_disk(problem_, nodes());
    if (halfway || crowds_in_vain || would_hang || !keeps_racks(problem_, info(), start, nodes()))
      space_.roll_back(mark);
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

  [[nodiscard]] const PartInfo& info() const { return problem_.parts[part_]; }
  [[nodiscard]] std::span<const Node> nodes() const { return space_.layout().nodes_of(info()); }

  // Who may leave. kNone stands for an addition.
  [[nodiscard]] std::vector<Node> givers() const {
    const int surplus = replica_count(nodes()) - info().factor;
    if (surplus < 0) return {kNone};
    const bool repairs = problem_.options.rack_repair && info().freedom == Freedom::kFree;
    std::vector<Node> found;
    for (const Node node : nodes()) {
      if (node == kNone) continue;
      const NodeInfo& giver = problem_.nodes[node];
      const bool crowded =
          repairs && giver.gives && count_in_rack(problem_, nodes(), giver.rack) > 1;
      if (surplus > 0 || giver.removed || crowded) found.push_back(node);
    }
    return found;
  }

  // With fewer racks than replicas, a sound partition replaces a replica within its rack.
  [[nodiscard]] bool must_stay_in_rack(Node from) const {
    const Takers& takers = problem_.takers_of(info());
    if (from == kNone || info().factor <= takers.live_racks) return false;
    const std::span<const Node> start = problem_.start.nodes_of(info());
    const RackSpread spread = spread_of(problem_, start);
    if (replica_count(start) != info().factor || spread.racks < takers.live_racks ||
        spread.most > takers.rack_limit[info().factor]) {
      return false;
    }
    const int rack = problem_.nodes[from].rack;
    return takers.rack_members[rack] >= count_in_rack(problem_, start, rack);
  }

  // The candidate, if the rules allow the step and it is of use. Room is not checked.
  std::optional<Candidate> consider(Node from, Node to) {
    if (to != kNone && (!problem_.nodes[to].receives || holds(nodes(), to))) return std::nullopt;
    if (holds(problem_.takers_of(info()).barred, to)) return std::nullopt;
    after_.assign(nodes().begin(), nodes().end());
    *std::ranges::find(after_, from) = to;
    Candidate candidate{.moves_left = moves_to_sound(problem_, info(), after_),
                        .frees_removed = from != kNone && problem_.nodes[from].removed};
    if (to != kNone) {
      const bool progress = candidate.moves_left < moves_to_sound(problem_, info(), nodes());
      if (!progress && from != kNone && !candidate.frees_removed) return std::nullopt;
      if (from != kNone && !keeps_racks(problem_, info(), nodes(), after_)) return std::nullopt;
    } else if (std::ranges::none_of(after_, [&](Node node) {
                 return node != kNone && problem_.nodes[node].alive;
               })) {
      return std::nullopt;
    }
    candidate.step = space_.move(part_, from, to);
    return candidate;
  }

  // Notes the most room in each rack. That stays true until the next step.
  void survey_room() {
    if (surveyed_at_ == space_.work()) return;
    surveyed_at_ = space_.work();
    roomiest_.assign(problem_.takers.rack_members.size(), -kUnlimited);
    for (const Node node : problem_.members) {
      const NodeInfo& taker = problem_.nodes[node];
      // A byte more than there is, so that rounding never hides a place.
      const double room = taker.arrival_limit - space_.placement().loads()[node][kDisk] + 1;
      roomiest_[taker.rack] =
          std::max(roomiest_[taker.rack], std::min(room, taker.largest_arrival));
    }
  }

  [[nodiscard]] bool any_rack_fits(Part part, auto&& suits) const {
    const double size = least_size(problem_, problem_.parts[part]);
    for (int rack = 0; rack < std::ssize(roomiest_); ++rack) {
      if (size <= roomiest_[rack] && suits(rack)) return true;
    }
    return false;
  }

  // Spares a run of blocked partitions the look at every broker.
  [[nodiscard]] bool is_known_to_be_blocked(Node from, bool stays, int too_many) const {
    return surveyed_at_ == space_.work() && !any_rack_fits(part_, [&](int rack) {
             return (!stays || rack == problem_.nodes[from].rack) &&
                    count_in_rack(problem_, nodes(), rack) < too_many;
           });
  }

  void for_candidates(Node from, bool with_room, auto&& visit) {
    if (replica_count(nodes()) > info().factor) {
      if (const auto drop = consider(from, kNone)) visit(*drop);
      return;
    }
    const bool stays = must_stay_in_rack(from);
    const bool repairs = from != kNone && !problem_.nodes[from].removed;
    const int crowd = repairs ? count_in_rack(problem_, nodes(), problem_.nodes[from].rack) : 0;
    const int moves_left = moves_to_sound(problem_, info(), nodes());
    const std::vector<Node>& members = problem_.members;
    std::size_t useful = 0;
    const std::size_t first = space_.pick(members.size());
    if (with_room && is_known_to_be_blocked(from, stays, repairs ? crowd - 1 : info().width + 1))
      return;
    for (std::size_t turn = 0; turn < members.size() && useful < takers_; ++turn) {
      const Node to = members[(first + turn) % members.size()];
      if (stays && problem_.nodes[to].rack != problem_.nodes[from].rack) continue;
      if (repairs && count_in_rack(problem_, nodes(), problem_.nodes[to].rack) >= crowd - 1)
        continue;
      if (with_room && !space_.placement().has_room(to, space_.placement().size_on(part_, to)))
        continue;
      if (const auto candidate = consider(from, to)) {
        useful += candidate->moves_left < moves_left;
        visit(*candidate);
      }
    }
  }

  bool take_best() {
    std::optional<Candidate> best;
    for (const Node from : givers()) {
      for_candidates(from, true, [&](Candidate candidate) {
        const Step& step = candidate.step;
        candidate.gain = space_.score().gain(step) - kWorth * space_.placement().cost_of(step);
        if (!best || candidate.rank() > best->rank()) best = candidate;
      });
    }
    best ? space_.apply(best->step) : survey_room();
    return best.has_value();
  }

  // Where only a full broker could take the replica, moves some of its others away first.
  bool make_room() {
    if (failed_evictions_ == kFailedEvictions) return false;
    std::vector<Step> steps;
    for (const Node from : givers()) {
      for_candidates(from, false, [&](const Candidate& each) { steps.push_back(each.step); });
    }
    if (steps.empty()) return false;

    std::ranges::stable_sort(steps, {}, [&](const Step& step) {
      return space_.placement().loads()[step.to][kDisk] - problem_.nodes[step.to].arrival_limit;
    });
    steps.resize(std::min(steps.size(), kEvictionSites));
    const bool made = std::ranges::any_of(steps, [&](const Step& step) { return evict_for(step); });
    failed_evictions_ += !made;
    return made;
  }

  bool evict_for(const Step& step) {
    const Placement& placement = space_.placement();
    const Workspace::Mark mark = space_.mark();
    survey_room();
    std::vector<Replica> replicas;
    for (const Shelf shelf : {kArrived, kSettled}) {
      for (const Replica& replica : placement.shelf(step.to, shelf)) {
        const auto suits = [&](int rack) {
          return may_change_rack(problem_, space_.layout(), replica.part, step.to, rack);
        };
        if (any_rack_fits(replica.part, suits)) replicas.push_back(replica);
      }
    }
    std::ranges::stable_sort(replicas, std::greater{}, &Replica::size);
    for (const Replica& replica : replicas) {
      if (placement.has_room(step.to, info().size) || replica.size == 0) break;
      const auto taker = std::ranges::find_if(problem_.members, [&](Node node) {
        return placement.has_room(node, replica.size) &&
               space_.can_move(replica.part, step.to, node);
      });
      if (taker != problem_.members.end()) space_.apply(space_.move(replica.part, step.to, *taker));
    }
    const bool fits = placement.has_room(step.to, info().size);
    fits ? space_.apply(step) : space_.roll_back(mark);
    return fits;
  }

  Workspace& space_;
  const Problem& problem_;
  const std::size_t takers_;
  int failed_evictions_ = 0;
  Part part_ = kNone;
  std::vector<Node> after_;
  std::vector<double> roomiest_;   // By rack.
  std::int64_t surveyed_at_ = -1;  // The work done by then, which every step adds to.
};

}  // namespace

bool must_change(const Problem& problem, const Layout& layout, Part part) {
  const PartInfo& info = problem.parts[part];
  const std::span<const Node> nodes = layout.nodes_of(info);
  return replica_count(nodes) != info.factor || forced_moves(problem, info, nodes) > 0;
}

void force_moves(Workspace& space) {
  const Problem& problem = space.problem();
  std::vector<Part> parts;
  for (Part part = 0; part < problem.part_count(); ++part) {
    if (must_change(problem, space.layout(), part)) parts.push_back(part);
  }
  if (parts.empty()) return;
  std::ranges::stable_sort(parts, std::greater{},
                           [&](Part part) { return problem.parts[part].size; });
  // Where room is short, it goes to the removal that was asked for before any repair.
  std::ranges::stable_partition(parts, [&](Part part) {
    return any_removed(problem, space.layout().nodes_of(problem.parts[part]));
  });
  space.score().weigh(weights_for(problem, {.required = ~kLeadership}, 1));
  space.score().level_to(expected_loads(space, parts));
  Repair repair(space, std::max(kFewestTakers, kAllTakers / parts.size()));
  for (const Part part : parts) repair.run(part);
  space.refresh_bands();
}

void force_leaders(Workspace& space) {
  const Problem& problem = space.problem();
  if (problem.options.demote_brokers.empty()) return;
  const auto leaders_on = [&](Node node) {
    return node != kNone && problem.nodes[node].leads ? space.placement().loads()[node][kLeaders]
                                                      : kUnlimited;
  };
  for (Part part = 0; part < problem.part_count(); ++part) {
    if (!led_by_demoted(problem, space.layout(), part)) continue;
    const Node leader =
        std::ranges::min(space.layout().nodes_of(problem.parts[part]), {}, leaders_on);
    space.apply({.part = part, .leader = leader});
  }
  space.refresh_bands();
}

}  // namespace weir::balancer::planning
