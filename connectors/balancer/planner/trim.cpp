#include <algorithm>
#include <utility>

#include "connectors/balancer/planner/search.h"
#include "connectors/balancer/planner/steps.h"

namespace weir::balancer::planning {
namespace {

// As a weight, this makes what is required a wall that no saving gets through.
constexpr double kWall = 1e6;

constexpr std::int64_t kTrimWork = 8'000'000;
constexpr std::size_t kRepairSample = 96;
constexpr std::size_t kRepairPartners = 2;
constexpr int kRepairSteps = 6;

// Trials end once this much work saves less than this fraction of the expense.
constexpr std::int64_t kReviewWork = 500'000;
constexpr double kLeastSaving = 0.0015;

// They also end after this many in a row without a saving, for each move of the plan.
constexpr std::size_t kIdleTrialsPerMove = 30;

// Takes back each move and each election that is not worth its cost.
void prune(Workspace& space, const Aim& aim) {
  const Problem& problem = space.problem();
  space.score().weigh(weights_for(problem, aim, kWall));
  const auto take_if_it_pays = [&](const Step& step) {
    if (space.score().gain(step) > kWorth * space.placement().cost_of(step)) space.apply(step);
  };
  for (const Part part : changed_parts(problem, space.layout())) {
    const PartInfo& info = problem.parts[part];
    for (Slot slot = info.first; aim.may_copy && slot < info.end(); ++slot) {
      const Node now = space.layout().node[slot];
      const Node home = problem.start.node[slot];
      if (now == home || now == kNone || home == kNone) continue;
      if (space.can_move(part, now, home)) take_if_it_pays(space.move(part, now, home));
    }
    const Node first = problem.start.leader[part];
    if (first != space.layout().leader[part] && problem.nodes[first].leads &&
        holds(space.layout().nodes_of(info), first)) {
      take_if_it_pays({.part = part, .leader = first});
    }
  }
}

// Takes back a few related moves, repairs the damage for less, and keeps the result if that works.
class Rework {
 public:
  Rework(Workspace& space, const Aim& aim) : space_(space), aim_(aim) {}

  void run() {
    const Problem& problem = space_.problem();
    space_.score().weigh(weights_for(problem, aim_, 4));
    const std::int64_t work_limit = space_.work() + kTrimWork;
    std::size_t idle = 0;
    std::size_t trials = list_moves();
    double expense = rate(space_, aim_).expense;
    std::int64_t review_at = space_.work() + kReviewWork;
    for (; space_.work() < work_limit; --trials) {
      if (trials == 0) trials = list_moves();
      if (idle >= kIdleTrialsPerMove * moves_.size()) return;
      idle = try_once() ? 0 : idle + 1;
      if (space_.work() < review_at) continue;
      const double before = std::exchange(expense, rate(space_, aim_).expense);
      if (before - expense < kLeastSaving * before) return;
      review_at = space_.work() + kReviewWork;
    }
  }

 private:
  struct Move {
    Part part;
    Node home;
    Node now;
  };

  std::size_t list_moves() {
    moves_.clear();
    for (const Node node : space_.problem().members) {
      for (const Replica& replica : space_.placement().shelf(node, kArrived)) {
        moves_.push_back({replica.part, replica.home, node});
      }
    }
    std::ranges::stable_sort(moves_, {}, &Move::home);
    space_.spend(4 * std::ssize(moves_));
    return moves_.size();
  }

  bool try_once() {
    const Rating before = rate(space_, aim_);
    const double cost = space_.placement().cost();
    const Workspace::Mark mark = space_.mark();
    space_.spend(16);
    take_back_some();
    if (space_.mark() == mark) return false;
    repair(mark, cost);
    // A result that is no worse is kept too, since it gives later trials other ground.
    if (!before.beats(rate(space_, aim_))) {
      space_.refresh_bands();
      const Rating after = rate(space_, aim_);
      if (!before.beats(after)) return after.beats(before);
      space_.roll_back(mark);
      space_.refresh_bands();
      return false;
    }
    space_.roll_back(mark);
    return false;
  }

  void take_back_some() {
    const Move first = moves_[space_.pick(moves_.size())];
    take_back(first);
    for (std::size_t more = space_.pick(3); more > 0; --more) {
      const std::vector<Replica>& arrived = space_.placement().shelf(first.now, kArrived);
      if (space_.pick(2) == 0 && !arrived.empty()) {
        const Replica& replica = arrived[space_.pick(arrived.size())];
        take_back({replica.part, replica.home, first.now});
      } else {
        const auto same_home = std::ranges::equal_range(moves_, first.home, {}, &Move::home);
        take_back(same_home[space_.pick(same_home.size())]);
      }
    }
  }

  // A rack repair cannot be taken back, but another replica of the partition may leave instead.
  void take_back(const Move& move) {
    const std::span<const Node> nodes = space_.layout().nodes_of(space_.problem().parts[move.part]);
    if (move.home == kNone || !holds(nodes, move.now)) return;
    const bool straight = space_.can_move(move.part, move.now, move.home);
    const Node giver = straight ? move.now : nodes[space_.pick(nodes.size())];
    if (giver == kNone || !space_.can_move(move.part, giver, move.home)) return;
    space_.apply(space_.move(move.part, giver, move.home));
  }

  void repair(Workspace::Mark mark, double cost_limit) {
    const Score& score = space_.score();
    for (int step = 0; step < kRepairSteps; ++step) {
      Node worst = kNone;
      space_.for_touched(mark, [&](Node node) {
        if (score.weighted(node) > (worst == kNone ? 0 : score.weighted(worst))) worst = node;
      });
      if (worst == kNone) return;
      Choice choice(cost_limit - space_.placement().cost() + 1e-9);
      offer_handovers(space_, worst, kRepairSample, choice);
      offer_moves(space_, routes_for(space_, worst, kRepairPartners, false), kRepairSample, choice);
      if (!choice.take(space_)) return;
    }
  }

  Workspace& space_;
  const Aim aim_;
  std::vector<Move> moves_;  // By home. Trials leave some of them out of date.
};

// Pruning holds the bands still. If they shift under it, the search must make up for that.
void prune_safely(Workspace& space, const Aim& aim) {
  const Rating before = rate(space, aim);
  const Workspace::Mark mark = space.mark();
  prune(space, aim);
  space.refresh_bands();
  if (rate(space, aim).shortfall > before.shortfall) search(space, {.required = aim.required});
  if (before.beats(rate(space, aim))) space.roll_back(mark);
  space.refresh_bands();
}

}  // namespace

void trim(Workspace& space, const Aim& aim) {
  prune_safely(space, aim);
  if (!aim.may_copy) return;
  Rework(space, aim).run();
  space.refresh_bands();
  prune_safely(space, aim);
}

}  // namespace weir::balancer::planning
