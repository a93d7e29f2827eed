#include <array>
#include <optional>
#include <utility>

#include "connectors/balancer/planner/steps.h"

namespace weir::balancer::planning {
namespace {

// What passing one replica, or only its leadership, along a route does to the two ends.
struct Transfer {
  Step step;
  double leaving = 0;  // Bytes.
  double arriving = 0;
  Loads loads{};
  double replicas = 0;
  double leaders = 0;
  double topic_gain = 0;
  double cost = 0;
};

Transfer transfer_of(const SearchState& state, Route route, const Step& step) {
  const PartitionInfo& info = state.problem().partitions[step.partition];
  Transfer transfer{.step = step,
                    .topic_gain = state.score().topic_gain(step),
                    .cost = state.placement().cost_of(step)};
  if (step.from != kNone) {
    transfer.leaving = state.placement().size_on(step.partition, route.from);
    transfer.arriving = state.placement().size_on(step.partition, route.to);
    for (const Measure measure : kFollowerResources)
      transfer.loads[measure] = info.follower_load(measure);
    transfer.replicas = 1;
  }
  if (state.layout().leader[step.partition] == route.from) {
    transfer.leaders = 1;
    for (const Measure measure : kLeaderResources)
      transfer.loads[measure] += info.leader_load(measure, info.factor);
  }
  return transfer;
}

std::vector<Transfer> transfers_along(SearchState& state, Route route, std::size_t sample) {
  const Problem& problem = state.problem();
  std::vector<Transfer> transfers;
  transfers.reserve(2 * sample);
  for (const ReplicaGroup group : {kArrived, kOriginal}) {
    state.sample(state.placement().group(route.from, group), sample, [&](const Replica& replica) {
      const PartitionIndex partition = replica.partition;
      const auto add = [&](const Step& step) {
        if (!state.piles_up(step)) transfers.push_back(transfer_of(state, route, step));
      };
      if (may_move(problem, state.layout(), partition, route.from, route.to)) {
        add(state.move(partition, route.from, route.to));
      } else if (state.score().weighs_leadership() &&
                 state.layout().leader[partition] == route.from &&
                 holds(state.layout().brokers_of(problem.partitions[partition]), route.to) &&
                 may_lead(problem, partition, route.to)) {
        add({.partition = partition, .leader = route.to});
      }
    });
  }
  state.add_work(8 * std::ssize(transfers));
  return transfers;
}

// Keeps an upper bound above the gain, whatever the rounding.
constexpr double kHeadroom = 1 + 1e-9;

// One measure at both ends of a route.
struct RoutePenalty {
  LoadPenalty from;
  LoadPenalty to;

  [[nodiscard]] double gain(double sent) const { return from.gain(-sent) + to.gain(sent); }
  [[nodiscard]] double most_gain() const { return (from.now + to.now) * kHeadroom; }
};

RoutePenalty route_penalty(const Score& score, Route route, Measure measure) {
  return {score.penalty_of(route.from, measure), score.penalty_of(route.to, measure)};
}

template <std::size_t Count>
std::array<RoutePenalty, Count> route_penalty(const Score& score, Route route,
                                              const std::array<Measure, Count>& measures) {
  return [&]<std::size_t... At>(std::index_sequence<At...>) {
    return std::array<RoutePenalty, Count>{route_penalty(score, route, measures[At])...};
  }(std::make_index_sequence<Count>());
}

class SwapScore {
 public:
  SwapScore(const Score& score, Route route)
      : disk_limit_(score.penalty_of(route.from, kDiskLimit)),
        disk_(route_penalty(score, route, kDisk)),
        data_resources_(route_penalty(score, route, kDataResources)),
        replicas_(route_penalty(score, route, kReplicas)),
        leaders_(route_penalty(score, route, kLeaders)),
        leader_resources_(route_penalty(score, route, kLeaderResources)),
        weighs_leadership_(score.weighs_leadership()),
        most_of_rest_(disk_limit_.now * kHeadroom + replicas_.most_gain() + leaders_.most_gain()) {
    for (const RoutePenalty& resource : leader_resources_) most_of_rest_ += resource.most_gain();
  }

  // Nothing if the first few terms already show that the swap cannot beat the best step.
  [[nodiscard]] std::optional<double> gain(const Transfer& out, const Transfer& back,
                                           const BestStep& best_step) const {
    const auto sent = [&](Measure measure) { return out.loads[measure] - back.loads[measure]; };
    double sum =
        disk_.from.gain(back.arriving - out.leaving) + disk_.to.gain(out.arriving - back.leaving);
    for (std::size_t at = 0; at < kDataResources.size(); ++at) {
      sum += data_resources_[at].gain(sent(kDataResources[at]));
    }
    sum = sum + out.topic_gain + back.topic_gain;
    if (!best_step.is_beaten_by(sum + most_of_rest_, out.cost + back.cost)) return std::nullopt;
    if (out.replicas != back.replicas) sum += replicas_.gain(out.replicas - back.replicas);
    if (weighs_leadership_) {
      double leadership = leaders_.gain(out.leaders - back.leaders);
      for (std::size_t at = 0; at < kLeaderResources.size(); ++at) {
        leadership += leader_resources_[at].gain(sent(kLeaderResources[at]));
      }
      sum += leadership;
    }
    return sum + disk_limit_.gain(back.arriving - out.leaving);
  }

 private:
  LoadPenalty disk_limit_;
  RoutePenalty disk_;
  std::array<RoutePenalty, kDataResources.size()> data_resources_;
  RoutePenalty replicas_;
  RoutePenalty leaders_;
  std::array<RoutePenalty, kLeaderResources.size()> leader_resources_;
  bool weighs_leadership_;
  double most_of_rest_;
};

// The most that leadership and topics can add to a move's gain. Leadership passes to a third broker
// only where some may not lead.
double most_partition_gain(const SearchState& state, Route route) {
  const PlanOptions& options = state.problem().options;
  const Score& score = state.score();
  if (score.weighs_topics() || !options.demote_brokers.empty() || !options.remove_brokers.empty())
    return kUnlimited;
  double most = 0;
  for (const Measure measure : kLeaderMeasures)
    most += route_penalty(score, route, measure).most_gain();
  return most;
}

constexpr int kScansBeforeHeap = 4;
constexpr double kNearEstimate = 0.93;

struct MoveCandidate {
  double efficiency = 0;
  Replica replica;
  std::int32_t route = 0;
  std::uint32_t order = 0;  // Among equals, the first one seen is the best.
};

constexpr auto kIsWorse = [](const MoveCandidate& a, const MoveCandidate& b) {
  return a.efficiency < b.efficiency || (a.efficiency == b.efficiency && a.order > b.order);
};

// False if the move would pile up its topic.
bool add_spread_cost(const SearchState& state, const Replica& replica, Route route, double& cost) {
  const LargeTopicIndex topic = state.problem().large_topic_of(replica.partition);
  if (topic == kNone) return true;
  const SpreadChange spread = state.placement().topic_counts().of_move(topic, route.from, route.to);
  cost += spread.cost;
  return spread.piled <= 0 || state.may_pile();
}

void add_candidates(SearchState& state, std::span<const Route> routes, std::int32_t at,
                    std::size_t sample, const BestStep& best_step,
                    std::vector<MoveCandidate>& candidates) {
  const Route route = routes[at];
  const Score& score = state.score();
  const Placement& placement = state.placement();
  const bool needs_partition = score.weighs_leadership() || score.weighs_topics();
  const double most_added = needs_partition ? most_partition_gain(state, route) : 0;
  const double count_gain =
      score.gain(route.from, kReplicas, -1) + score.gain(route.to, kReplicas, +1);
  const BrokerInfo& destination = state.problem().brokers[route.to];
  // A little more than there is, since a `Replica` has its size as a float.
  const double room = (destination.arrival_limit - placement.loads()[route.to][kDisk]) * (1 + 1e-6);
  const Problem& problem = state.problem();
  const bool costs_by_size = problem.copy_sizes.empty() && !problem.removes_dirs;
  const double cost_of_byte = 1 / problem.unit[kDisk];
  const double charge = problem.move_charge;
  const bool ranks_by_topic = !problem.large.all.empty() && is_small(problem);
  const LoadPenalty fill = score.penalty_of(route.from, kDiskLimit);
  const LoadPenalty from_disk = score.penalty_of(route.from, kDisk);
  const LoadPenalty to_disk = score.penalty_of(route.to, kDisk);
  const std::array resources = route_penalty(score, route, kDataResources);

  double highest = 0;
  for (const ReplicaGroup group : {kArrived, kOriginal}) {
    state.sample(placement.group(route.from, group), sample, [&](const Replica& replica) {
      if (replica.size > room) return;
      double gain = count_gain + from_disk.gain(-replica.size) + to_disk.gain(replica.size);
      for (std::size_t each = 0; each < resources.size(); ++each) {
        gain += resources[each].from.gain(-replica.loads[each]);
        gain += resources[each].to.gain(replica.loads[each]);
      }
      if (fill.now > 0) gain += fill.gain(-replica.size);
      const double price =
          costs_by_size
              ? replica.size * cost_of_byte + charge  // move_cost(), faster.
              : problem.departure_cost(problem.partitions[replica.partition], replica.slot);
      double cost = group == kOriginal ? price : replica.origin == route.to ? -price : 0;
      if (ranks_by_topic && !add_spread_cost(state, replica, route, cost)) return;
      if (needs_partition) {
        state.add_work(2);
        if (!best_step.is_beaten_by(gain + most_added, cost)) return;
        const Step step = state.move(replica.partition, route.from, route.to);
        gain += score.leader_gain(step) + score.topic_gain(step);
      }
      if (!best_step.is_beaten_by(gain, cost)) return;
      const double efficiency = BestStep::efficiency_of(gain, cost);
      candidates.push_back(
          {efficiency, replica, at, static_cast<std::uint32_t>(candidates.size())});
      if (efficiency <= highest) return;
      highest = efficiency;
      placement.prefetch(replica);  // It is likely to be checked against the rules.
    });
  }
}

// Whether there is room for `first` to go along the route and then for `second` to come back.
bool fits_in_turn(const Placement& placement, Route route, const Transfer& first,
                  const Transfer& second) {
  return (first.replicas == 0 || placement.has_room(route.to, first.arriving)) &&
         (second.replicas == 0 || placement.has_room(route.from, second.arriving, first.leaving));
}

}  // namespace

bool BestStep::take(SearchState& state) const {
  if (!found()) return false;
  if (second_.partition == kNone) {
    state.apply(first_);
    return true;
  }
  // A pair's gain is an estimate: it leaves out third brokers, and steps within one topic.
  const SearchState::Mark mark = state.mark();
  const int piled = state.placement().piled();
  double net = 0;
  for (const Step& step : {first_, second_}) {
    net += state.score().gain(step) - kMinGainPerCost * state.placement().cost_of(step);
    state.apply(step);
  }
  const bool helps = net > 0 && (state.may_pile() || state.placement().piled() <= piled);
  if (!helps) state.roll_back(mark);
  return helps;
}

// The planner's inner loop. Candidates are ranked from their `Replica` alone. The partition is
// a cache miss, so it is read only when every better candidate has been refused.
void offer_moves(SearchState& state, std::span<const Route> routes, std::size_t sample,
                 BestStep& best_step) {
  std::vector<MoveCandidate> candidates;
  candidates.reserve(2 * sample * routes.size());
  for (std::int32_t at = 0; at < std::ssize(routes); ++at)
    add_candidates(state, routes, at, sample, best_step, candidates);
  // The racks may forbid nearly all of one route, which is then given up.
  std::vector<std::size_t> refusals;
  bool is_heap = false;  // A scan is quicker for the first few, and they mostly suffice.
  int scans = 0;
  while (!candidates.empty()) {
    const auto best = is_heap
                          ? candidates.begin()
                          : std::ranges::max_element(candidates, {}, &MoveCandidate::efficiency);
    const auto [efficiency, replica, at, order] = *best;
    if (efficiency <= best_step.efficiency()) return;
    const Route route = routes[at];
    state.placement().prefetch(replica);
    state.add_work(8 + std::ssize(candidates) / 16);
    if (state.fits(replica.partition, route.from, route.to)) {
      const Step step = state.move(replica.partition, route.from, route.to);
      // A move that is much worse than it seemed makes its topic uneven, so the next may be better.
      if (!state.piles_up(step) &&
          best_step.offer(state.score().gain(step), state.placement().cost_of(step), step) &&
          best_step.efficiency() > kNearEstimate * efficiency)
        return;
    }
    if (is_heap) std::ranges::pop_heap(candidates, kIsWorse);
    candidates.erase(is_heap ? candidates.end() - 1 : best);
    refusals.resize(routes.size());
    const bool closes = ++refusals[at] >= sample / 8 + 4;
    if (closes)
      std::erase_if(candidates,
                    [closed = at](const MoveCandidate& each) { return each.route == closed; });
    if (is_heap ? closes : ++scans == kScansBeforeHeap) {
      std::ranges::make_heap(candidates, kIsWorse);
      is_heap = true;
    }
  }
}

void offer_swaps(SearchState& state, Route route, std::size_t sample, BestStep& best_step) {
  const Route reverse{route.to, route.from};
  const std::vector<Transfer> outs = transfers_along(state, route, sample);
  const std::vector<Transfer> backs = transfers_along(state, reverse, sample);
  state.add_work(std::ssize(outs) * std::ssize(backs));
  const SwapScore swap(state.score(), route);
  for (const Transfer& out : outs) {
    for (const Transfer& back : backs) {
      const std::optional<double> gain = swap.gain(out, back, best_step);
      const double cost = out.cost + back.cost;
      if (!gain || !best_step.is_beaten_by(*gain, cost)) continue;
      if (fits_in_turn(state.placement(), route, out, back) ||
          fits_in_turn(state.placement(), reverse, back, out)) {
        best_step.offer(*gain, cost, out.step, back.step);
      }
    }
  }
}

}  // namespace weir::balancer::planning
