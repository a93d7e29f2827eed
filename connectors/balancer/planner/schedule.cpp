#include "connectors/balancer/planner/schedule.h"

#include <algorithm>
#include <future>
#include <queue>
#include <utility>

#include "connectors/balancer/planner/reassignments.h"
#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {
namespace {

constexpr std::array<std::string_view, 9> kForcedReasonNames{
    "failed-disk",        "remove", "remove",    "remove-dir", "pin", "rack",
    "replication-factor", "demote", "leader-pin"};

constexpr std::size_t kLookAhead = 64;
constexpr double kAboutAsLarge = 0.9;

// Applies the reassignments to the brokers' loads, each as soon as it has room.
class Scheduler {
 public:
  Scheduler(const Problem& problem, const GoalStatus& start, const GoalStatus& end,
            const Reassignments& reassignments, const Budget& budget)
      : problem_(problem),
        reassignments_(reassignments),
        bands_(end.bands),
        usage_(start.usage),
        left_(budget),
        starts_level_(is_complete(problem, start)),
        done_(reassignments.all.size()),
        by_broker_(problem.brokers.size()) {
    for (const Measure measure : problem.measures) {
      if (measure < weights_.size()) weights_[measure] = priority_weight(problem, measure);
    }
    for (const Reassignment& reassignment : reassignments.all) {
      for (const ReplicaMove& move : reassignments.moves_of(reassignment)) {
        if (move.from != kNone) by_broker_[move.from].push_back(&reassignment);
        if (move.to != kNone) by_broker_[move.to].push_back(&reassignment);
      }
    }
    taken_.reserve(reassignments.all.size());
  }

  std::vector<Change> by_benefit() && {
    take_in_turns([&](BrokerIndex broker) { return over_disk_limit(broker); },
                  [&](const Reassignment& reassignment, BrokerIndex broker) {
                    return relieves(reassignment, broker);
                  });
    take_all(
        [](const Reassignment& reassignment) { return reassignment.reason != MoveReason::kGoal; });
    take_in_turns(
        [&](BrokerIndex broker) { return urgency(broker); },
        [&](const Reassignment& reassignment, BrokerIndex) { return helps(reassignment); });
    // With the budget spent, what is left may be half of a swap, which would only do harm.
    take_all([&](const Reassignment& reassignment) {
      return reassignment.moves > 0 && (!over_budget_ || helps(reassignment));
    });
    take_all(
        [&](const Reassignment& reassignment) { return reassignment.moves == 0 && !over_budget_; });
    return std::move(taken_);
  }

  // Arrivals on a broker can always wait until its departures are over, so only reassignments that
  // both leave and enter a nearly full broker can block each other. This order gives them most
  // room.
  std::vector<Change> by_room() && {
    ByBroker<double> arriving(problem_.brokers.size());
    for (const ReplicaMove& move : reassignments_.replica_moves) {
      if (move.to != kNone) arriving[move.to] += move.arriving;
    }
    ByBroker<bool> tight;
    for (const BrokerIndex broker : problem_.brokers.indexes()) {
      const BrokerInfo& info = problem_.brokers[broker];
      tight.push_back(!info.dirs.empty() ||
                      usage_.brokers[broker][kDisk] + arriving[broker] > info.arrival_limit);
    }
    const auto has_tight = [&](const Reassignment& reassignment, BrokerIndex ReplicaMove::* end) {
      return std::ranges::any_of(
          reassignments_.moves_of(reassignment),
          [&](const ReplicaMove& move) { return move.*end != kNone && tight[move.*end]; });
    };
    take_all([&](const Reassignment& reassignment) {
      return !has_tight(reassignment, &ReplicaMove::to);
    });
    take_all([&](const Reassignment& reassignment) {
      return has_tight(reassignment, &ReplicaMove::from);
    });
    take_all([](const Reassignment&) { return true; });
    return std::move(taken_);
  }

 private:
  [[nodiscard]] bool has_room(const Reassignment& reassignment) const {
    return std::ranges::all_of(reassignments_.moves_of(reassignment), [&](const ReplicaMove& move) {
      const bool arrives = move.to != kNone && move.to != move.from;
      return (!arrives || usage_.brokers[move.to][kDisk] + move.arriving <=
                              problem_.brokers[move.to].disk_limit) &&
             (move.to_dir == kNone ||
              usage_.dirs[move.to_dir] + move.arriving <= problem_.dirs[move.to_dir].limit);
    });
  }

  // How far the broker would be from its band with this much more, as a fraction of its share.
  [[nodiscard]] double distance(BrokerIndex broker, Measure measure, double added = 0) const {
    const Band& band = bands_[broker][measure];
    const double away = band.distance(usage_.brokers[broker][measure] + added);
    return away > 0 ? away / std::max(band.scale, problem_.unit[measure]) : 0;
  }

  [[nodiscard]] double urgency(BrokerIndex broker) const {
    double sum = 0;
    for (const Measure measure : kDataMeasures) {
      const double weighted = weights_[measure] * distance(broker, measure);
      sum += weighted * weighted;
    }
    return sum;
  }

  [[nodiscard]] double over_disk_limit(BrokerIndex broker) const {
    double worst = distance(broker, kDiskLimit);
    for (const DirIndex dir : problem_.brokers[broker].dirs) {
      const DirInfo& info = problem_.dirs[dir];
      if (info.usable) worst = std::max(worst, usage_.dirs[dir] / std::max(info.limit, 1.0) - 1);
    }
    return worst;
  }

  [[nodiscard]] bool relieves(const Reassignment& reassignment, BrokerIndex broker) const {
    return std::ranges::any_of(reassignments_.moves_of(reassignment), [&](const ReplicaMove& move) {
      if (move.from != broker) return false;
      return (move.to != broker && distance(broker, kDiskLimit) > 0) ||
             (move.from_dir != kNone &&
              usage_.dirs[move.from_dir] > problem_.dirs[move.from_dir].limit);
    });
  }

  // Calls `visit` with each broker and measure that it changes, and the amount.
  void for_effects(const Reassignment& reassignment, auto&& visit) const {
    const auto replica = [&](BrokerIndex broker, double bytes, double sign) {
      if (broker == kNone) return;
      visit(broker, kDiskLimit, sign * bytes);
      visit(broker, kDisk, sign * bytes);
      visit(broker, kReplicas, sign);
      for (std::size_t at = 0; at < kFollowerResources.size(); ++at) {
        visit(broker, kFollowerResources[at], sign * reassignment.follower_loads[at]);
      }
    };
    const auto leader = [&](BrokerIndex broker, double sign) {
      visit(broker, kLeaders, sign);
      for (std::size_t at = 0; at < kLeaderResources.size(); ++at) {
        visit(broker, kLeaderResources[at], sign * reassignment.leader_loads[at]);
      }
    };
    for (const ReplicaMove& move : reassignments_.moves_of(reassignment)) {
      if (move.from == move.to) continue;
      replica(move.from, move.leaving, -1);
      replica(move.to, move.arriving, +1);
    }
    if (reassignment.old_leader == reassignment.new_leader) return;
    leader(reassignment.old_leader, -1);
    leader(reassignment.new_leader, +1);
  }

  // How much nearer to their bands the reassignment would bring its brokers.
  [[nodiscard]] const Loads& gains_of(const Reassignment& reassignment) const {
    // Most are asked about twice in a row: whether they help, and then why.
    Loads& gains = last_gains_;
    if (std::exchange(last_asked_, std::pair(&reassignment, taken_.size())) ==
        std::pair(&reassignment, taken_.size()))
      return gains;
    gains = {};
    for_effects(reassignment, [&](BrokerIndex broker, Measure measure, double added) {
      const double before = distance(broker, measure);
      const double after = distance(broker, measure, added);
      gains[measure] += weights_[measure] * (before * (1 + before) - after * (1 + after));
    });
    return gains;
  }

  [[nodiscard]] bool helps(const Reassignment& reassignment) const {
    const Loads& gains = gains_of(reassignment);
    double sum = 0;
    for (const Measure measure : kDataMeasures) sum += gains[measure];
    return sum > 0;
  }

  // The goal that gains most. One that only makes room for others gets the first of its kind.
  [[nodiscard]] std::string_view reason_for(const Reassignment& reassignment) const {
    if (reassignment.reason != MoveReason::kGoal)
      return kForcedReasonNames[static_cast<std::size_t>(reassignment.reason)];
    const bool moves =
        std::ranges::any_of(reassignments_.moves_of(reassignment),
                            [](const ReplicaMove& move) { return move.from != move.to; });
    if (!moves && reassignment.moves > 0)
      return label_of(problem_.wants(kLogDirs) ? kLogDirs : kDiskLimit);
    if (starts_level_) return label_of(kLargeTopics);
    const Loads& gains = gains_of(reassignment);
    if (gains[kDiskLimit] > 0) return label_of(kDiskLimit);
    return label_of(std::ranges::max(problem_.measures, {}, [&](Measure measure) {
      const bool of_its_kind =
          measure != kDiskLimit && measure != kLogDirs && follows_leader(measure) != moves;
      const bool by_topic = measure >= kTopicReplicas && measure != kLogDirs;
      const double gain = measure < gains.size() ? std::max(gains[measure], 0.0) : 0;
      return std::tuple(gain > 0 || (by_topic && of_its_kind), of_its_kind, gain,
                        measure != kDiskLimit);
    }));
  }

  [[nodiscard]] bool is_done(const Reassignment& reassignment) const {
    return done_[&reassignment - reassignments_.all.data()];
  }

  bool try_take(const Reassignment& reassignment) {
    if (reassignment.bytes > left_.bytes || reassignment.moves > left_.moves) {
      over_budget_ = true;
      return false;
    }
    if (!has_room(reassignment)) return false;
    left_.bytes -= reassignment.bytes;
    left_.moves -= reassignment.moves;
    done_[&reassignment - reassignments_.all.data()] = true;
    taken_.push_back(
        {reassignment.partition, reassignment.moves, reassignment.bytes, reason_for(reassignment)});
    for_effects(reassignment, [&](BrokerIndex broker, Measure measure, double added) {
      usage_.brokers[broker][measure] += added;
    });
    for (const ReplicaMove& move : reassignments_.moves_of(reassignment)) {
      if (move.from_dir != kNone) usage_.dirs[move.from_dir] -= move.leaving;
      if (move.to_dir != kNone) usage_.dirs[move.to_dir] += move.arriving;
    }
    return true;
  }

  // Goes round until no more can be taken, since each may make room for another.
  void take_all(auto&& wanted) {
    for (bool again = true; again;) {
      bool progress = false;
      bool blocked = false;
      for (const Reassignment& reassignment : reassignments_.all) {
        if (!is_done(reassignment) && wanted(reassignment))
          (try_take(reassignment) ? progress : blocked) = true;
      }
      again = progress && blocked;
    }
  }

  // Of the next few that are about as large as the first, the one between the most urgent brokers.
  void put_most_urgent_first(std::span<const Reassignment*> waiting) const {
    const Reassignment& first = *waiting.front();
    if (is_done(first)) return;
    const auto near = waiting.first(std::min(waiting.size(), kLookAhead));
    const auto best = std::ranges::max_element(near, {}, [&](const Reassignment* each) {
      double sum = 0;
      if (is_done(*each) || each->bytes < kAboutAsLarge * first.bytes) return -1.0;
      for (const ReplicaMove& move : reassignments_.moves_of(*each)) {
        for (const BrokerIndex end : {move.from, move.to}) sum += end == kNone ? 0 : urgency(end);
      }
      return sum;
    });
    std::rotate(near.begin(), best, best + 1);
  }

  // Gives the most urgent broker its next reassignment that `suits` it, until none is left.
  void take_in_turns(auto&& urgency_of, auto&& suits) {
    std::priority_queue<std::pair<double, BrokerIndex>> worst;
    ByBroker<std::size_t> next(problem_.brokers.size());
    const auto enqueue = [&](BrokerIndex broker) {
      const double now = urgency_of(broker);
      if (now > 0 && next[broker] < by_broker_[broker].size()) worst.emplace(now, broker);
    };
    for (const BrokerIndex broker : problem_.members) enqueue(broker);
    while (!worst.empty()) {
      const auto [was, broker] = worst.top();
      worst.pop();
      for (bool advanced = was > urgency_of(broker);
           !advanced && next[broker] < by_broker_[broker].size();) {
        if (is_small(problem_))
          put_most_urgent_first(std::span(by_broker_[broker]).subspan(next[broker]));
        const Reassignment& reassignment = *by_broker_[broker][next[broker]++];
        advanced = !is_done(reassignment) && suits(reassignment, broker) && try_take(reassignment);
      }
      enqueue(broker);
    }
  }

  const Problem& problem_;
  const Reassignments& reassignments_;
  const ByBroker<BrokerBands>& bands_;
  Loads weights_{};
  Usage usage_;
  Budget left_;
  const bool starts_level_;  // The changes then only spread leaders.
  bool over_budget_ = false;
  std::vector<bool> done_;
  ByBroker<std::vector<const Reassignment*>> by_broker_;
  std::vector<Change> taken_;
  mutable std::pair<const Reassignment*, std::size_t> last_asked_;
  mutable Loads last_gains_{};
};

}  // namespace

Schedule schedule(const Problem& problem, const GoalStatus& start, Layout target,
                  const Budget& budget) {
  std::future<GoalStatus> measured =
      std::async(launch_for(problem), [&] { return status_of(problem, target); });
  const Reassignments reassignments = reassignments_for(problem, start, target);
  GoalStatus end = measured.get();
  std::vector<Change> changes = Scheduler(problem, start, end, reassignments, budget).by_benefit();
  if (changes.size() < reassignments.all.size() && budget.bytes == kUnlimited &&
      budget.moves == kUnlimited) {
    std::vector<Change> other = Scheduler(problem, start, end, reassignments, budget).by_room();
    if (other.size() > changes.size()) changes = std::move(other);
  }
  const bool leaves_some_out = changes.size() < reassignments.all.size();
  if (leaves_some_out) {
    ByPartition<bool> taken(problem.partitions.size());
    for (const Change& change : changes) taken[change.partition] = true;
    for (const Reassignment& reassignment : reassignments.all) {
      if (!taken[reassignment.partition]) restore(problem, target, reassignment.partition);
    }
    end = status_of(problem, target);
  }
  return {std::move(target), std::move(changes), std::move(end), leaves_some_out};
}

}  // namespace weir::balancer::planning
