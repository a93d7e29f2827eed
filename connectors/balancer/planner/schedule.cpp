#include "connectors/balancer/planner/schedule.h"

#include <algorithm>
#include <queue>

#include "connectors/balancer/planner/jobs.h"
#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {
namespace {

constexpr std::array<std::string_view, 6> kDutyNames{
    "failed-disk", "remove", "remove", "rack", "replication-factor", "demote"};

// Plays the jobs through on the brokers' loads, and takes each when it has room.
class Rehearsal {
 public:
  Rehearsal(const Problem& problem, const Standing& start, const Standing& end, const Jobs& jobs,
            const Budget& budget)
      : problem_(problem),
        jobs_(jobs),
        bands_(end.bands),
        usage_(start.usage),
        left_(budget),
        done_(jobs.all.size()),
        jobs_of_(problem.nodes.size()) {
    for (const Measure measure : problem.measures) {
      if (measure < weights_.size()) weights_[measure] = priority_weight(problem, measure);
    }
    for (const Job& job : jobs.all) {
      for (const Leg& leg : jobs.legs_of(job)) {
        if (leg.from != kNone) jobs_of_[leg.from].push_back(&job);
        if (leg.to != kNone) jobs_of_[leg.to].push_back(&job);
      }
    }
    taken_.reserve(jobs.all.size());
  }

  std::vector<Change> by_use() && {
    take_in_turns([&](Node node) { return overfill(node); },
                  [&](const Job& job, Node node) { return relieves(job, node); });
    take_all([](const Job& job) { return job.duty != Duty::kNothing; });
    take_in_turns([&](Node node) { return urgency(node); },
                  [&](const Job& job, Node) { return helps(job); });
    // With the budget spent, what is left may be half of a swap, which would only do harm.
    take_all([&](const Job& job) { return job.moves > 0 && (!over_budget_ || helps(job)); });
    take_all([&](const Job& job) { return job.moves == 0 && !over_budget_; });
    return std::move(taken_);
  }

  // Arrivals on a broker can always wait until its departures are over, so only jobs that both
  // leave and enter a nearly full broker can block each other. This order gives them most room.
  std::vector<Change> by_room() && {
    std::vector<double> arriving(problem_.nodes.size());
    for (const Leg& leg : jobs_.legs) {
      if (leg.to != kNone) arriving[leg.to] += leg.arriving;
    }
    std::vector<bool> tight;
    for (Node node = 0; node < problem_.node_count(); ++node) {
      const NodeInfo& info = problem_.nodes[node];
      tight.push_back(info.first_dir != info.end_dir ||
                      usage_.nodes[node][kDisk] + arriving[node] > info.arrival_limit);
    }
    const auto has_tight = [&](const Job& job, Node Leg::* end) {
      return std::ranges::any_of(
          jobs_.legs_of(job), [&](const Leg& leg) { return leg.*end != kNone && tight[leg.*end]; });
    };
    take_all([&](const Job& job) { return !has_tight(job, &Leg::to); });
    take_all([&](const Job& job) { return has_tight(job, &Leg::from); });
    take_all([](const Job&) { return true; });
    return std::move(taken_);
  }

 private:
  [[nodiscard]] bool has_room(const Job& job) const {
    return std::ranges::all_of(jobs_.legs_of(job), [&](const Leg& leg) {
      const bool arrives = leg.to != kNone && leg.to != leg.from;
      return (!arrives ||
              usage_.nodes[leg.to][kDisk] + leg.arriving <= problem_.nodes[leg.to].fill_limit) &&
             (leg.to_dir == kNone ||
              usage_.dirs[leg.to_dir] + leg.arriving <= problem_.dirs[leg.to_dir].limit);
    });
  }

  // How far the broker would be from its band with this much more, as a fraction of its share.
  [[nodiscard]] double distance(Node node, Measure measure, double added = 0) const {
    const Band& band = bands_[node][measure];
    const double away = band.distance(usage_.nodes[node][measure] + added);
    return away > 0 ? away / std::max(band.scale, problem_.unit[measure]) : 0;
  }

  [[nodiscard]] double urgency(Node node) const {
    double sum = 0;
    for (const Measure measure : {kFill, kDisk, kReplicas, kNetworkIn}) {
      const double weighted = weights_[measure] * distance(node, measure);
      sum += weighted * weighted;
    }
    return sum;
  }

  [[nodiscard]] double overfill(Node node) const {
    double worst = distance(node, kFill);
    for (Dir dir = problem_.nodes[node].first_dir; dir < problem_.nodes[node].end_dir; ++dir) {
      const DirInfo& info = problem_.dirs[dir];
      if (info.usable) worst = std::max(worst, usage_.dirs[dir] / std::max(info.limit, 1.0) - 1);
    }
    return worst;
  }

  [[nodiscard]] bool relieves(const Job& job, Node node) const {
    return std::ranges::any_of(jobs_.legs_of(job), [&](const Leg& leg) {
      if (leg.from != node) return false;
      return (leg.to != node && distance(node, kFill) > 0) ||
             (leg.from_dir != kNone &&
              usage_.dirs[leg.from_dir] > problem_.dirs[leg.from_dir].limit);
    });
  }

  // Calls `visit` with each broker and measure that the job changes, and the amount.
  void for_effects(const Job& job, auto&& visit) const {
    const auto replica = [&](Node node, double bytes, double sign) {
      if (node == kNone) return;
      visit(node, kFill, sign * bytes);
      visit(node, kDisk, sign * bytes);
      visit(node, kReplicas, sign);
      visit(node, kNetworkIn, sign * job.bytes_in);
    };
    for (const Leg& leg : jobs_.legs_of(job)) {
      if (leg.from == leg.to) continue;
      replica(leg.from, leg.leaving, -1);
      replica(leg.to, leg.arriving, +1);
    }
    if (job.old_leader == job.new_leader) return;
    visit(job.old_leader, kLeaders, -1.0);
    visit(job.old_leader, kNetworkOut, -job.bytes_out);
    visit(job.new_leader, kLeaders, +1.0);
    visit(job.new_leader, kNetworkOut, job.bytes_out);
  }

  // How much nearer to their bands the job would bring its brokers.
  [[nodiscard]] Loads gains_of(const Job& job) const {
    Loads gains{};
    for_effects(job, [&](Node node, Measure measure, double added) {
      const double before = distance(node, measure);
      const double after = distance(node, measure, added);
      gains[measure] += weights_[measure] * (before * (1 + before) - after * (1 + after));
    });
    return gains;
  }

  [[nodiscard]] bool helps(const Job& job) const {
    const Loads gains = gains_of(job);
    return gains[kFill] + gains[kDisk] + gains[kReplicas] + gains[kNetworkIn] > 0;
  }

  // The goal that gains most. A job that only makes way for others gets the first of its kind.
  [[nodiscard]] std::string_view reason_for(const Job& job) const {
    if (job.duty != Duty::kNothing) return kDutyNames[static_cast<std::size_t>(job.duty)];
    const bool moves =
        std::ranges::any_of(jobs_.legs_of(job), [](const Leg& leg) { return leg.from != leg.to; });
    if (!moves && job.moves > 0) return label_of(problem_.wants(kLogDirs) ? kLogDirs : kFill);
    const Loads gains = gains_of(job);
    if (gains[kFill] > 0) return label_of(kFill);
    return label_of(std::ranges::max(problem_.measures, {}, [&](Measure measure) {
      const bool of_its_kind =
          measure != kFill && measure != kLogDirs && follows_leader(measure) != moves;
      const bool by_topic = measure == kTopicReplicas || measure == kTopicLeaders;
      const double gain = measure < gains.size() ? std::max(gains[measure], 0.0) : 0;
      return std::tuple(gain > 0 || (by_topic && of_its_kind), of_its_kind, gain, measure != kFill);
    }));
  }

  [[nodiscard]] bool is_done(const Job& job) const { return done_[&job - jobs_.all.data()]; }

  bool try_take(const Job& job) {
    if (job.bytes > left_.bytes || job.moves > left_.moves) {
      over_budget_ = true;
      return false;
    }
    if (!has_room(job)) return false;
    left_.bytes -= job.bytes;
    left_.moves -= job.moves;
    done_[&job - jobs_.all.data()] = true;
    taken_.push_back({job.part, job.moves, job.bytes, reason_for(job)});
    for_effects(job, [&](Node node, Measure measure, double added) {
      usage_.nodes[node][measure] += added;
    });
    for (const Leg& leg : jobs_.legs_of(job)) {
      if (leg.from_dir != kNone) usage_.dirs[leg.from_dir] -= leg.leaving;
      if (leg.to_dir != kNone) usage_.dirs[leg.to_dir] += leg.arriving;
    }
    return true;
  }

  // Goes round until no more can be taken, since each job may make room for another.
  void take_all(auto&& wanted) {
    for (bool again = true; again;) {
      bool progress = false;
      bool blocked = false;
      for (const Job& job : jobs_.all) {
        if (!is_done(job) && wanted(job)) (try_take(job) ? progress : blocked) = true;
      }
      again = progress && blocked;
    }
  }

  // Gives the most urgent broker its next job that `suits` it, until no broker has one.
  void take_in_turns(auto&& urgency_of, auto&& suits) {
    std::priority_queue<std::pair<double, Node>> worst;
    std::vector<std::size_t> next(problem_.nodes.size());
    const auto enqueue = [&](Node node) {
      const double now = urgency_of(node);
      if (now > 0 && next[node] < jobs_of_[node].size()) worst.emplace(now, node);
    };
    for (const Node node : problem_.members) enqueue(node);
    while (!worst.empty()) {
      const auto [was, node] = worst.top();
      worst.pop();
      for (bool served = was > urgency_of(node); !served && next[node] < jobs_of_[node].size();) {
        const Job& job = *jobs_of_[node][next[node]++];
        served = !is_done(job) && suits(job, node) && try_take(job);
      }
      enqueue(node);
    }
  }

  const Problem& problem_;
  const Jobs& jobs_;
  const std::vector<NodeBands>& bands_;
  Loads weights_{};
  Usage usage_;
  Budget left_;
  bool over_budget_ = false;
  std::vector<bool> done_;
  std::vector<std::vector<const Job*>> jobs_of_;
  std::vector<Change> taken_;
};

}  // namespace

Schedule schedule(const Problem& problem, const Standing& start, Layout target,
                  const Budget& budget) {
  const Jobs jobs = jobs_for(problem, start, target);
  Standing end = standing_of(problem, target);
  std::vector<Change> changes = Rehearsal(problem, start, end, jobs, budget).by_use();
  if (changes.size() < jobs.all.size() && budget.bytes == kUnlimited &&
      budget.moves == kUnlimited) {
    std::vector<Change> other = Rehearsal(problem, start, end, jobs, budget).by_room();
    if (other.size() > changes.size()) changes = std::move(other);
  }
  if (changes.size() < jobs.all.size()) {
    std::vector<bool> taken(problem.parts.size());
    for (const Change& change : changes) taken[change.part] = true;
    for (const Job& job : jobs.all) {
      if (!taken[job.part]) restore(problem, target, job.part);
    }
    end = standing_of(problem, target);
  }
  return {std::move(target), std::move(changes), std::move(end)};
}

}  // namespace weir::balancer::planning
