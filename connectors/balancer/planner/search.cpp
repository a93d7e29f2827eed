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
constexpr std::size_t kHandoverSample = 64;

// A search ends after this many rounds, or this much work, without real progress.
constexpr int kPatientRounds = 200;
constexpr std::int64_t kPatientWork = 4'000'000;
constexpr double kRealProgress = 0.98;

// Patience pays for the last few replicas. A search that stalls at this penalty is not near them.
constexpr double kBeyondLuck = 50;

// Where luck cannot help, a small cluster has soon shown all that it has to offer.
constexpr std::int64_t kVainWorkPerSlot = 4000;

constexpr std::int64_t kMostWorkPerSlot = 1000;

// Boosts start afresh this often, which shakes the search up and keeps them finite.
constexpr int kRoundsOfBoosts = 12;

class Search {
 public:
  Search(Workspace& space, const Aim& aim)
      : space_(space),
        score_(space.score()),
        aim_(aim),
        by_size_(!(aim.required | aim.desired)[kReplicas]),
        queued_(space.problem().nodes.size()) {}

  bool run() {
    const PerMeasure<double> weights =
        weights_for(space_.problem(), aim_, aim_.desired.any() ? 2 : 1);
    space_.refresh_bands();
    best_ = milestone_ = rate(space_, aim_);
    best_mark_ = space_.mark();
    milestone_work_ = space_.work();
    for (int round = 0; !is_level() && !is_tired(); ++round, ++idle_rounds_) {
      if (round % kRoundsOfBoosts == 0) score_.weigh(weights, by_size_ && aim_.desired.none());
      if (round % kRoundsOfBoosts == 0 && idle_rounds_ > kRoundsOfBoosts && aim_.may_copy) kick();
      if (round == 0 && score_.weighs_leadership()) reelect_in_moved_parts();
      even_out_topics();
      descend();
      keep_if_best();
      if (aim_.one_round || is_level()) break;
      if (round == 0) milestone_work_ = space_.work();
      widen();
      keep_if_best();
    }
    space_.roll_back(best_mark_);
    space_.refresh_bands();
    return rate(space_, aim_).shortfall == 0;
  }

 private:
  [[nodiscard]] bool is_level() const {
    return std::ranges::none_of(space_.problem().measures, [&](Measure measure) {
      return (aim_.required[measure] || aim_.desired[measure]) && score_.outside(measure) > 0;
    });
  }

  [[nodiscard]] bool is_far(const MeasureSet& measures) const {
    double penalty = 0;
    for (const Measure measure : space_.problem().measures) {
      if (measures[measure]) penalty += score_.plain(measure);
    }
    return penalty > kBeyondLuck;
  }

  [[nodiscard]] std::int64_t patience() const {
    const std::int64_t usual =
        is_far(aim_.required | aim_.desired) ? kPatientWork / 8 : kPatientWork;
    return aim_.in_vain ? std::min(usual, kVainWorkPerSlot * std::ssize(space_.layout().node))
                        : usual;
  }

  [[nodiscard]] bool is_tired() const {
    // Where some of the aim is only desired, the boosts need time to win back what is required.
    const bool recovering = aim_.desired.any() && rate(space_, aim_).shortfall > 0;
    return idle_rounds_ > kPatientRounds ||
           (idle_rounds_ > (recovering ? 12 : 2) && space_.work() - milestone_work_ > patience());
  }

  void keep_if_best() {
    space_.refresh_bands();
    const Rating now = rate(space_, aim_);
    if (!now.beats(best_)) return;
    best_ = now;
    best_mark_ = space_.mark();
    if (!now.beats({milestone_.shortfall * kRealProgress, milestone_.expense * kRealProgress}))
      return;
    milestone_ = now;
    milestone_work_ = space_.work();
    idle_rounds_ = 0;
  }

  // One move by chance. It finds what gains cannot show, such as a move that shifts a pool's bands.
  void kick() {
    const Problem& problem = space_.problem();
    for (int attempt = 0; attempt < 16 && !problem.parts.empty(); ++attempt) {
      const auto part = static_cast<Part>(space_.pick(problem.parts.size()));
      const std::span<const Node> nodes = space_.layout().nodes_of(problem.parts[part]);
      const Node from = nodes[space_.pick(nodes.size())];
      const Node to = problem.members[space_.pick(problem.members.size())];
      if (from == kNone || problem.parts[part].freedom != Freedom::kFree ||
          !space_.can_move(part, from, to))
        continue;
      space_.apply(space_.move(part, from, to));
      space_.refresh_bands();
      return;
    }
  }

  // A partition that has an entry anyway can change its leader for nothing.
  void reelect_in_moved_parts() {
    const std::vector<Part> moved = changed_parts(space_.problem(), space_.layout());
    for (const Part part : moved) {
      Choice choice;
      offer_leaders(space_, part, choice);
      choice.take(space_);
    }
  }

  // Serves the worst broker first, until no quick look finds a step for any.
  void descend() {
    std::priority_queue<std::pair<double, Node>> worst;
    const auto enqueue = [&](Node node) {
      if (queued_[node] || score_.weighted(node) == 0) return;
      queued_[node] = true;
      worst.emplace(score_.weighted(node), node);
    };
    for (const Node node : space_.problem().members) enqueue(node);
    // Every step lowers the score, so this limit only matters if rounding ever lets steps cycle.
    const std::int64_t work_limit =
        space_.work() + kPatientWork + kMostWorkPerSlot * std::ssize(space_.layout().node);
    while (!worst.empty() && space_.work() < work_limit) {
      const auto [penalty, node] = worst.top();
      worst.pop();
      queued_[node] = false;
      if (penalty > score_.weighted(node)) {
        enqueue(node);
        continue;
      }
      const Workspace::Mark mark = space_.mark();
      serve(node);
      space_.for_touched(mark, enqueue);
    }
    queued_.assign(queued_.size(), false);
  }

  void serve(Node node) {
    Choice handover;
    offer_handovers(space_, node, kHandoverSample, handover);
    if (handover.take(space_) || !aim_.may_copy) return;
    if (!by_size_ && score_.weighted(node) > kFar && serve_roughly(node)) return;
    Choice choice;
    offer_moves(space_, routes_for(space_, node, kNearPartners, false),
                by_size_ ? kSizeSample : kNearSample, choice);
    choice.take(space_);
  }

  // Finding partners costs more than a step, so a far broker takes several with each.
  bool serve_roughly(Node node) {
    const Workspace::Mark mark = space_.mark();
    for (const Route route : routes_for(space_, node, 2, false)) {
      for (int step = 0; step < kFarSteps && score_.weighted(node) > kFar; ++step) {
        Choice choice;
        offer_moves(space_, {&route, 1}, kFarSample, choice);
        if (!choice.take(space_)) break;
      }
    }
    return space_.mark() != mark;
  }

  // Gives each broker that is still out of band a thorough look, and boosts it if that fails.
  void widen() {
    const std::vector<Node>& members = space_.problem().members;
    const std::int64_t work_limit = space_.work() + patience() / 2;
    const MeasureSet boosted = is_far(aim_.desired) ? aim_.required : aim_.required | aim_.desired;
    const std::size_t first = space_.pick(members.size());
    for (std::size_t turn = 0; turn < members.size(); ++turn) {
      const Node node = members[(first + turn) % members.size()];
      if (score_.weighted(node) == 0) continue;
      const bool served = space_.work() < work_limit && serve_thoroughly(node);
      if (served && aim_.desired.none()) continue;
      for (const Measure measure : kBrokerMeasures) {
        if (boosted[measure] && score_.gauge(node, measure).now > 0)
          score_.boost(node, measure, boost(measure));
      }
    }
  }

  bool serve_thoroughly(Node node) {
    Choice choice;
    offer_handovers(space_, node, kWideSample, choice);
    if (!choice.found() && aim_.may_copy) {
      for (const Route route : routes_for(space_, node, kWidePartners, true)) {
        offer_moves(space_, {&route, 1}, kWideSample, choice);
        offer_swaps(space_, route, kSwapSample, choice);
      }
    }
    return choice.take(space_);
  }

  void even_out_topics() {
    for (TopicSpread& spread : score_.topics()) {
      if (score_.weight(spread.measure()) == 0) continue;
      for (std::int32_t topic = 0; topic < space_.problem().topic_count(); ++topic) {
        for (const Node node : spread.uneven_nodes(space_.layout(), topic)) {
          even_out(spread, topic, node);
        }
      }
    }
  }

  void even_out(TopicSpread& spread, std::int32_t topic, Node node) {
    while (spread.band(topic).distance(spread.count(topic, node)) > 0) {
      Choice choice;
      offer_topic_steps(space_, spread, topic, node, aim_.may_copy, choice);
      if (choice.take(space_)) continue;
      spread.boost(topic, node, boost(spread.measure()));
      return;
    }
  }

  // Equal boosts would leave two broken limits in the same tie as before.
  double boost(Measure measure) {
    return 1 + (aim_.required[measure] ? 1 : 0.2) * (0.25 + space_.fraction());
  }

  Workspace& space_;
  Score& score_;
  const Aim aim_;
  const bool by_size_;  // No count needs small replicas, so the largest that fit are the cheapest.
  std::vector<bool> queued_;
  Rating best_;
  Workspace::Mark best_mark_ = 0;
  Rating milestone_;
  std::int64_t milestone_work_ = 0;
  int idle_rounds_ = 0;
};

}  // namespace

double priority_weight(const Problem& problem, Measure measure) {
  const auto rank = std::ranges::find(problem.measures, measure) - problem.measures.begin();
  return std::ldexp(2.0, -static_cast<int>(std::min<std::ptrdiff_t>(rank, 3)));
}

PerMeasure<double> weights_for(const Problem& problem, const Aim& aim, double required) {
  PerMeasure<double> weights{};
  for (const Measure measure : problem.measures) {
    if (aim.desired[measure]) weights[measure] = priority_weight(problem, measure);
    if (aim.required[measure]) weights[measure] = required;
  }
  return weights;
}

Rating rate(const Workspace& space, const Aim& aim) {
  Rating rating{.expense = kWorth * space.placement().cost()};
  for (const Measure measure : space.problem().measures) {
    const double penalty = space.score().plain(measure);
    if (aim.required[measure]) {
      rating.shortfall += penalty;
    } else if (aim.desired[measure]) {
      rating.expense += penalty * priority_weight(space.problem(), measure);
    }
  }
  return rating;
}

bool search(Workspace& space, const Aim& aim) { return Search(space, aim).run(); }

}  // namespace weir::balancer::planning
