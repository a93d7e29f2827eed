#include "connectors/balancer/planner/search.h"

#include <algorithm>
#include <cmath>
#include <queue>
#include <utility>

#include "connectors/balancer/planner/steps.h"

namespace weir::balancer::planning {
namespace {

// A broker with this much penalty is far from its bands, where nearly any replica helps.
constexpr double kFar = 24;
constexpr std::size_t kFarSample = 18;
constexpr int kFarSteps = 6;
constexpr std::size_t kNearSample = 96;
constexpr std::size_t kNearPartners = 3;
constexpr std::size_t kSizeSample = 2048;  // The largest replicas are rare.
constexpr std::size_t kWideSample = 512;
constexpr std::size_t kWidePartners = 6;
constexpr std::size_t kSwapSample = 24;
constexpr std::size_t kLeaderSample = 64;

// A search ends after this many rounds, or this much work, without real progress.
constexpr int kMaxStalledRounds = 200;
constexpr std::int64_t kMaxStalledWork = 4'000'000;
constexpr double kRealProgress = 0.98;

// A long search helps only with the last few replicas. One that stalls above this penalty ends
// sooner.
constexpr double kLargePenalty = 50;

// For goals that are out of reach, the work is also limited by the size of the cluster.
constexpr std::int64_t kUnreachableWorkPerSlot = 4000;

constexpr std::int64_t kMaxWorkPerSlot = 1000;

// Boosts are reset this often, which varies the search and keeps them finite.
constexpr int kRoundsOfBoosts = 12;

class Search {
 public:
  Search(SearchState& state, const Objective& objective)
      : state_(state),
        score_(state.score()),
        objective_(objective),
        by_size_(!(objective.required | objective.desired)[kReplicas]),
        queued_(state.problem().brokers.size()) {}

  bool run() {
    const PerMeasure<double> weights =
        weights_for(state_.problem(), objective_, objective_.desired.any() ? 2 : 1);
    state_.refresh_bands();
    best_ = last_progress_ = rate(state_, objective_);
    best_mark_ = state_.mark();
    last_progress_work_ = state_.work();
    for (int round = 0; !is_level() && !has_stalled(); ++round, ++idle_rounds_) {
      if (round % kRoundsOfBoosts == 0)
        score_.weigh(weights, by_size_ && objective_.desired.none());
      if (round % kRoundsOfBoosts == 0 && idle_rounds_ > kRoundsOfBoosts && objective_.may_copy)
        make_random_move();
      if (round == 0 && score_.weighs_leadership()) reelect_in_moved_partitions();
      even_out_topics();
      descend();
      keep_if_best();
      if (objective_.one_round || is_level()) break;
      if (round == 0) last_progress_work_ = state_.work();
      widen();
      keep_if_best();
    }
    state_.roll_back(best_mark_);
    state_.refresh_bands();
    return rate(state_, objective_).shortfall == 0;
  }

 private:
  [[nodiscard]] bool is_level() const {
    return std::ranges::none_of(state_.problem().measures, [&](Measure measure) {
      return (objective_.required[measure] || objective_.desired[measure]) &&
             score_.outside(measure) > 0;
    });
  }

  [[nodiscard]] bool is_far(const MeasureSet& measures) const {
    double penalty = 0;
    for (const Measure measure : state_.problem().measures) {
      if (measures[measure]) penalty += score_.plain(measure);
    }
    return penalty > kLargePenalty;
  }

  [[nodiscard]] std::int64_t max_stalled_work() const {
    const std::int64_t usual =
        is_far(objective_.required | objective_.desired) ? kMaxStalledWork / 8 : kMaxStalledWork;
    return objective_.unreachable
               ? std::min(usual, kUnreachableWorkPerSlot * std::ssize(state_.layout().broker))
               : usual;
  }

  [[nodiscard]] bool has_stalled() const {
    // Where some goals are only desired, the boosts need time to restore the required ones.
    const bool recovering = objective_.desired.any() && rate(state_, objective_).shortfall > 0;
    return idle_rounds_ > kMaxStalledRounds ||
           (idle_rounds_ > (recovering ? 12 : 2) &&
            state_.work() - last_progress_work_ > max_stalled_work());
  }

  void keep_if_best() {
    state_.refresh_bands();
    const Rating now = rate(state_, objective_);
    if (!now.beats(best_)) return;
    best_ = now;
    best_mark_ = state_.mark();
    if (!now.beats(
            {last_progress_.shortfall * kRealProgress, last_progress_.expense * kRealProgress}))
      return;
    last_progress_ = now;
    last_progress_work_ = state_.work();
    idle_rounds_ = 0;
  }

  // Finds what gains cannot show, such as a move that shifts a pool's bands.
  void make_random_move() {
    const Problem& problem = state_.problem();
    for (int attempt = 0; attempt < 16 && !problem.partitions.empty(); ++attempt) {
      const PartitionIndex partition(state_.random_below(problem.partitions.size()));
      const std::span<const BrokerIndex> brokers =
          state_.layout().brokers_of(problem.partitions[partition]);
      const BrokerIndex from = brokers[state_.random_below(brokers.size())];
      const BrokerIndex to = problem.members[state_.random_below(problem.members.size())];
      if (from == kNone || problem.partitions[partition].mobility != Mobility::kMovable ||
          !state_.can_move(partition, from, to))
        continue;
      state_.apply(state_.move(partition, from, to));
      state_.refresh_bands();
      return;
    }
  }

  // A partition that has an entry anyway can change its leader for nothing.
  void reelect_in_moved_partitions() {
    const std::vector<PartitionIndex> moved = changed_partitions(state_.problem(), state_.layout());
    for (const PartitionIndex partition : moved) {
      BestStep best_step;
      offer_leaders(state_, partition, best_step);
      best_step.take(state_);
    }
  }

  // Improves the worst broker first, until a small sample has no step for any.
  void descend() {
    std::priority_queue<std::pair<double, BrokerIndex>> worst;
    const auto enqueue = [&](BrokerIndex broker) {
      if (queued_[broker] || score_.weighted(broker) == 0) return;
      queued_[broker] = true;
      worst.emplace(score_.weighted(broker), broker);
    };
    for (const BrokerIndex broker : state_.problem().members) enqueue(broker);
    // Every step lowers the score, so this limit only matters if rounding ever lets steps cycle.
    const std::int64_t work_limit =
        state_.work() + kMaxStalledWork + kMaxWorkPerSlot * std::ssize(state_.layout().broker);
    while (!worst.empty() && state_.work() < work_limit) {
      const auto [penalty, broker] = worst.top();
      worst.pop();
      queued_[broker] = false;
      if (penalty > score_.weighted(broker)) {
        enqueue(broker);
        continue;
      }
      const SearchState::Mark mark = state_.mark();
      improve(broker);
      state_.for_touched(mark, enqueue);
    }
    queued_.assign(queued_.size(), false);
  }

  void improve(BrokerIndex broker) {
    BestStep leader_change;
    offer_leader_changes(state_, broker, kLeaderSample, leader_change);
    if (leader_change.take(state_) || !objective_.may_copy) return;
    if (!by_size_ && score_.weighted(broker) > kFar && improve_roughly(broker)) return;
    BestStep best_step;
    offer_moves(state_, routes_for(state_, broker, kNearPartners, false),
                by_size_ ? kSizeSample : kNearSample, best_step);
    best_step.take(state_);
  }

  // Finding partners costs more than a step, so a far broker takes several with each.
  bool improve_roughly(BrokerIndex broker) {
    const SearchState::Mark mark = state_.mark();
    for (const Route route : routes_for(state_, broker, 2, false)) {
      for (int step = 0; step < kFarSteps && score_.weighted(broker) > kFar; ++step) {
        BestStep best_step;
        offer_moves(state_, {&route, 1}, kFarSample, best_step);
        if (!best_step.take(state_)) break;
      }
    }
    return state_.mark() != mark;
  }

  // Tries more partners, larger samples and swaps for each broker that is still out of band. If
  // that fails, its penalty rises until the search accepts a move that overloads another broker.
  void widen() {
    const std::vector<BrokerIndex>& members = state_.problem().members;
    const std::int64_t work_limit = state_.work() + max_stalled_work() / 2;
    const MeasureSet boosted =
        is_far(objective_.desired) ? objective_.required : objective_.required | objective_.desired;
    const std::size_t first = state_.random_below(members.size());
    for (std::size_t turn = 0; turn < members.size(); ++turn) {
      const BrokerIndex broker = members[(first + turn) % members.size()];
      if (score_.weighted(broker) == 0) continue;
      const bool improved = state_.work() < work_limit && improve_thoroughly(broker);
      if (improved && objective_.desired.none()) continue;
      for (const Measure measure : kBrokerMeasures) {
        if (boosted[measure] && score_.penalty_of(broker, measure).now > 0)
          score_.boost(broker, measure, boost(measure));
      }
    }
  }

  bool improve_thoroughly(BrokerIndex broker) {
    BestStep best_step;
    offer_leader_changes(state_, broker, kWideSample, best_step);
    if (!best_step.found() && objective_.may_copy) {
      for (const Route route : routes_for(state_, broker, kWidePartners, true)) {
        offer_moves(state_, {&route, 1}, kWideSample, best_step);
        offer_swaps(state_, route, kSwapSample, best_step);
      }
    }
    return best_step.take(state_);
  }

  void even_out_topics() {
    for (TopicSpread& spread : score_.topics()) {
      if (score_.weight(spread.measure()) == 0) continue;
      for (const TopicIndex topic : state_.problem().topics.indexes()) {
        for (const BrokerIndex broker : spread.uneven_brokers(state_.layout(), topic)) {
          even_out(spread, topic, broker);
        }
      }
    }
  }

  void even_out(TopicSpread& spread, TopicIndex topic, BrokerIndex broker) {
    while (spread.band(topic).distance(spread.count(topic, broker)) > 0) {
      BestStep best_step;
      offer_topic_steps(state_, spread, topic, broker, objective_.may_copy, best_step);
      if (best_step.take(state_)) continue;
      spread.boost(topic, broker, boost(spread.measure()));
      return;
    }
  }

  // Equal boosts would leave two broken limits in the same tie as before.
  double boost(Measure measure) {
    return 1 + (objective_.required[measure] ? 1 : 0.2) * (0.25 + state_.random_fraction());
  }

  SearchState& state_;
  Score& score_;
  const Objective objective_;
  const bool by_size_;  // No count needs small replicas, so the largest that fit are the cheapest.
  ByBroker<bool> queued_;
  Rating best_;
  SearchState::Mark best_mark_ = 0;
  Rating last_progress_;
  std::int64_t last_progress_work_ = 0;
  int idle_rounds_ = 0;
};

}  // namespace

double priority_weight(const Problem& problem, Measure measure) {
  const std::span before(problem.measures.begin(), std::ranges::find(problem.measures, measure));
  const auto rank = std::ssize(before) - std::ranges::count(before, kLargeTopics);
  return std::ldexp(2.0, -static_cast<int>(std::min<std::ptrdiff_t>(rank, 3)));
}

PerMeasure<double> weights_for(const Problem& problem, const Objective& objective,
                               double required) {
  PerMeasure<double> weights{};
  for (const Measure measure : problem.measures) {
    if (objective.desired[measure]) weights[measure] = priority_weight(problem, measure);
    if (objective.required[measure]) weights[measure] = required;
  }
  return weights;
}

Rating rate(const SearchState& state, const Objective& objective) {
  Rating rating{.expense = kMinGainPerCost * state.placement().cost()};
  for (const Measure measure : state.problem().measures) {
    const double penalty = state.score().plain(measure);
    if (objective.required[measure]) {
      rating.shortfall += penalty;
    } else if (objective.desired[measure]) {
      rating.expense += penalty * priority_weight(state.problem(), measure);
    }
  }
  return rating;
}

bool search(SearchState& state, const Objective& objective) {
  return Search(state, objective).run();
}

}  // namespace weir::balancer::planning
