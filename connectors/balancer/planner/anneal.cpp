#include "connectors/balancer/planner/anneal.h"

#include <algorithm>
#include <cmath>

#include "connectors/balancer/planner/chain.h"

namespace weir::balancer::planning {
namespace {

constexpr std::int64_t kTrialsPerSlot = 500;
constexpr std::int64_t kMinTrials = 20'000;
constexpr std::int64_t kMaxTrials = 900'000;

// There are far fewer ways to choose leaders than to place replicas.
constexpr std::int64_t kFewerForLeaders = 4;

// A chain may lose about this fraction of its scale, at the start and at the end.
constexpr double kFirstTemperature = 0.3;
constexpr double kLastTemperature = 0.005;

// After each round, a limit that is broken weighs more, and one that is kept weighs less.
constexpr std::int64_t kTrialsPerRound = 500;
constexpr double kRise = 1.15;
constexpr double kFall = 0.97;
constexpr double kFirstWeight = 0.2;
constexpr double kLeastWeight = 0.005;
constexpr double kMostWeight = 5;

// Over this part of the rounds, the most that a limit may weigh rises from `kFirstCeiling` to
// `kMostWeight`, so that cheap moves are used up before costly ones are made.
constexpr double kRisingPart = 0.6;
constexpr double kFirstCeiling = 0.02;

// A search for the bands ends once this part of its rounds has not brought it this much nearer.
constexpr std::int64_t kPatience = 4;
constexpr double kNearer = 0.85;

// With very few replicas, every way into band may lead through placements that are far worse. A
// search that fails there is repeated at this many times the temperature.
constexpr std::int64_t kMaxSlotsReheated = 40;
constexpr double kReheating = 20;

class Annealer {
 public:
  Annealer(SearchState& state, const Objective& objective)
      : state_(state), problem_(state.problem()), objective_(objective) {
    state.refresh_bands();
    state.score().weigh(weights_for(problem_, objective, kFirstWeight), true);
    best_ = rate(state, objective);
    best_mark_ = state.mark();
    Loads first;
    first.fill(kFirstWeight);
    weights_.assign(problem_.brokers.size(), first);
  }

  bool run(bool until_in_band, double heat = 1) {
    const std::int64_t rounds = trials_allowed() / kTrialsPerRound;
    Chain chain(state_, objective_.may_copy);
    double shortfall = best_.shortfall;
    for (std::int64_t round = 0, progress_at = 0; round < rounds; ++round) {
      if (best_.shortfall < kNearer * shortfall) {
        shortfall = best_.shortfall;
        progress_at = round;
      }
      const double done = static_cast<double>(round) / static_cast<double>(rounds);
      const double risen = objective_.may_copy ? std::min(1.0, done / kRisingPart) : 1;
      const bool stalled = risen == 1 && round - progress_at > rounds / kPatience;
      if (until_in_band && (shortfall == 0 || stalled)) break;
      // No function of the maths library, whose rounding differs between machines.
      temperature_ = kLastTemperature + heat * kFirstTemperature * (1 - done) * (1 - done);
      reweigh(kFirstCeiling + kMostWeight * risen * risen * risen * risen);
      for (std::int64_t trial = 0; trial < kTrialsPerRound; ++trial) try_once(chain);
      state_.add_trials(kTrialsPerRound);
    }
    state_.roll_back(best_mark_);
    state_.refresh_bands();
    return best_.shortfall == 0;
  }

 private:
  // All the annealing of one pass takes about twice the trials of a single run, at most.
  [[nodiscard]] std::int64_t trials_allowed() const {
    const std::int64_t usual =
        std::min(kTrialsPerSlot * std::ssize(state_.layout().broker), kMaxTrials);
    const std::int64_t left = std::max(2 * usual - state_.trials(), usual / kFewerForLeaders);
    return std::max(kMinTrials,
                    std::min(usual, left) / (objective_.may_copy ? 1 : kFewerForLeaders));
  }

  void reweigh(double ceiling) {
    state_.refresh_bands();
    outside_.clear();
    for (const BrokerIndex broker : problem_.members) {
      bool outside = false;
      for (const Measure measure : kBrokerMeasures) {
        if (!objective_.required[measure]) continue;
        const bool broken = state_.score().penalty_of(broker, measure).now > 0;
        double& weight = weights_[broker][measure];
        const double next = std::clamp(weight * (broken ? kRise : kFall), kLeastWeight, ceiling);
        if (next != weight) state_.score().boost(broker, measure, next / weight);
        weight = next;
        outside |= broken;
      }
      if (outside) outside_.push_back(broker);
    }
    if (objective_.required[kLargeTopics])
      pile_weight_ = std::min(pile_weight_ * kRise, kMostWeight);
  }

  void try_once(Chain& chain) {
    const std::vector<BrokerIndex>& brokers =
        !outside_.empty() && state_.random_below(2) == 0 ? outside_ : problem_.members;
    if (!chain.draw(brokers[state_.random_below(brokers.size())])) return chain.drop();
    const double loss =
        kMinGainPerCost * chain.cost() + pile_weight_ * chain.piled() - chain.gain();
    const double luck = state_.random_fraction();
    if (loss > kMinGainPerCost * temperature_ * chain.scale() * 4 * luck * luck * luck)
      return chain.drop();
    chain.take();
    if (!rate(state_, objective_).beats(best_)) return;
    state_.refresh_bands();
    if (const Rating now = rate(state_, objective_); now.beats(best_)) {
      best_ = now;
      best_mark_ = state_.mark();
    }
  }

  SearchState& state_;
  const Problem& problem_;
  const Objective objective_;
  ByBroker<Loads> weights_;
  double pile_weight_ = kFirstWeight;
  std::vector<BrokerIndex> outside_;  // At the start of the round.
  double temperature_ = 0;
  Rating best_;
  SearchState::Mark best_mark_ = 0;
};

}  // namespace

bool anneal_into_band(SearchState& state, const Objective& objective) {
  if (Annealer(state, objective).run(true)) return true;
  return objective.may_copy && std::ssize(state.layout().broker) <= kMaxSlotsReheated &&
         Annealer(state, objective).run(true, kReheating);
}

void anneal_for_cost(SearchState& state, const Objective& objective) {
  Annealer(state, objective).run(false);
}

}  // namespace weir::balancer::planning
