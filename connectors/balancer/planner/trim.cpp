#include <algorithm>
#include <utility>

#include "connectors/balancer/planner/merge_moves.h"
#include "connectors/balancer/planner/search.h"
#include "connectors/balancer/planner/steps.h"

namespace weir::balancer::planning {
namespace {

// With this weight, no saving outweighs a required goal.
constexpr double kRequiredWeight = 1e6;

constexpr std::int64_t kTrimWork = 8'000'000;
constexpr std::int64_t kLargeTrimWork = 400'000;  // Each trial there saves a smaller part.
constexpr std::size_t kRepairSample = 96;
constexpr std::size_t kRepairPartners = 2;
constexpr int kRepairSteps = 6;

// Trials end once this much work saves less than this fraction of the expense.
constexpr std::int64_t kReviewWork = 500'000;
constexpr double kLeastSaving = 0.0015;

// They also end after this many in a row without a saving, for each move of the plan.
constexpr std::size_t kIdleTrialsPerMove = 30;

// Takes back each move and each election whose gain is less than its cost.
void prune(SearchState& state, const Objective& objective) {
  const Problem& problem = state.problem();
  state.score().weigh(weights_for(problem, objective, kRequiredWeight));
  const auto take_if_better = [&](const Step& step) {
    if (state.score().gain(step) > kMinGainPerCost * state.placement().cost_of(step) &&
        !state.piles_up(step))
      state.apply(step);
  };
  for (const PartitionIndex partition : changed_partitions(problem, state.layout())) {
    const PartitionInfo& info = problem.partitions[partition];
    for (SlotIndex slot = info.first; objective.may_copy && slot < info.end(); ++slot) {
      const BrokerIndex now = state.layout().broker[slot];
      const BrokerIndex origin = problem.start.broker[slot];
      if (now == origin || now == kNone || origin == kNone) continue;
      if (state.can_move(partition, now, origin))
        take_if_better(state.move(partition, now, origin));
    }
    const BrokerIndex first = problem.start.leader[partition];
    if (first != state.layout().leader[partition] && may_lead(problem, partition, first) &&
        holds(state.layout().brokers_of(info), first)) {
      take_if_better({.partition = partition, .leader = first});
    }
  }
}

// Takes back a few related moves, restores the balance at a lower cost, and keeps the result if
// that works.
class MoveReplacer {
 public:
  MoveReplacer(SearchState& state, const Objective& objective)
      : state_(state), objective_(objective) {}

  void run() {
    const Problem& problem = state_.problem();
    state_.score().weigh(weights_for(problem, objective_, 4));
    const std::int64_t work_limit =
        state_.work() + (is_small(problem) ? kTrimWork : kLargeTrimWork);
    std::size_t idle = 0;
    std::size_t trials = list_moves();
    double expense = rate(state_, objective_).expense;
    std::int64_t review_at = state_.work() + kReviewWork;
    for (; state_.work() < work_limit; --trials) {
      if (trials == 0) trials = list_moves();
      if (idle >= kIdleTrialsPerMove * moves_.size()) return;
      idle = try_once() ? 0 : idle + 1;
      if (state_.work() < review_at) continue;
      const double before = std::exchange(expense, rate(state_, objective_).expense);
      if (before - expense < kLeastSaving * before) return;
      review_at = state_.work() + kReviewWork;
    }
  }

 private:
  struct Move {
    PartitionIndex partition;
    BrokerIndex origin;
    BrokerIndex now;
  };

  std::size_t list_moves() {
    moves_.clear();
    for (const BrokerIndex broker : state_.problem().members) {
      for (const Replica& replica : state_.placement().group(broker, kArrived)) {
        moves_.push_back({replica.partition, replica.origin, broker});
      }
    }
    std::ranges::stable_sort(moves_, {}, &Move::origin);
    state_.add_work(4 * std::ssize(moves_));
    return moves_.size();
  }

  bool try_once() {
    const Rating before = rate(state_, objective_);
    const double cost = state_.placement().cost();
    const SearchState::Mark mark = state_.mark();
    state_.add_work(16);
    take_back_some();
    if (state_.mark() == mark) return false;
    repair(mark, cost);
    // A result that is no worse is kept too, since it varies the start of later trials.
    if (!before.beats(rate(state_, objective_))) {
      state_.refresh_bands();
      const Rating after = rate(state_, objective_);
      if (!before.beats(after)) return after.beats(before);
      state_.roll_back(mark);
      state_.refresh_bands();
      return false;
    }
    state_.roll_back(mark);
    return false;
  }

  void take_back_some() {
    const Move first = moves_[state_.random_below(moves_.size())];
    take_back(first);
    for (std::size_t more = state_.random_below(3); more > 0; --more) {
      const std::vector<Replica>& arrived = state_.placement().group(first.now, kArrived);
      if (state_.random_below(2) == 0 && !arrived.empty()) {
        const Replica& replica = arrived[state_.random_below(arrived.size())];
        take_back({replica.partition, replica.origin, first.now});
      } else {
        const auto same_origin = std::ranges::equal_range(moves_, first.origin, {}, &Move::origin);
        take_back(same_origin[state_.random_below(same_origin.size())]);
      }
    }
  }

  // A rack repair cannot be taken back, but another replica of the partition may leave instead.
  void take_back(const Move& move) {
    const std::span<const BrokerIndex> brokers =
        state_.layout().brokers_of(state_.problem().partitions[move.partition]);
    if (move.origin == kNone || !holds(brokers, move.now)) return;
    const bool straight = state_.can_move(move.partition, move.now, move.origin);
    const BrokerIndex source = straight ? move.now : brokers[state_.random_below(brokers.size())];
    if (source == kNone || !state_.can_move(move.partition, source, move.origin)) return;
    state_.apply(state_.move(move.partition, source, move.origin));
  }

  void repair(SearchState::Mark mark, double cost_limit) {
    const Score& score = state_.score();
    for (int step = 0; step < kRepairSteps; ++step) {
      BrokerIndex worst = kNone;
      state_.for_touched(mark, [&](BrokerIndex broker) {
        if (score.weighted(broker) > (worst == kNone ? 0 : score.weighted(worst))) worst = broker;
      });
      if (worst == kNone) return;
      BestStep best_step(cost_limit - state_.placement().cost() + 1e-9);
      offer_leader_changes(state_, worst, kRepairSample, best_step);
      offer_moves(state_, routes_for(state_, worst, kRepairPartners, false), kRepairSample,
                  best_step);
      if (!best_step.take(state_)) return;
    }
  }

  SearchState& state_;
  const Objective objective_;
  std::vector<Move> moves_;  // By origin. Trials leave some of them out of date.
};

// Pruning holds the bands still. If they shift under it, the search must make up for that.
void prune_safely(SearchState& state, const Objective& objective) {
  const Rating before = rate(state, objective);
  const SearchState::Mark mark = state.mark();
  prune(state, objective);
  if (objective.may_copy) merge_moves(state);
  state.refresh_bands();
  if (rate(state, objective).shortfall > before.shortfall)
    search(state, {.required = objective.required});
  if (before.beats(rate(state, objective))) state.roll_back(mark);
  state.refresh_bands();
}

}  // namespace

void trim(SearchState& state, const Objective& objective) {
  prune_safely(state, objective);
  if (!objective.may_copy) return;
  MoveReplacer(state, objective).run();
  state.refresh_bands();
  if (is_small(state.problem())) prune_safely(state, objective);
}

}  // namespace weir::balancer::planning
