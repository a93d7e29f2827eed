#include "connectors/balancer/planner/schedule.h"

#include <algorithm>
#include <queue>

#include "connectors/balancer/planner/forced.h"
#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {
namespace {

// Why a change must be made, most urgent first.
enum class Duty : std::uint8_t { kReplace, kRemove, kRack, kFactor, kDemote, kNothing };
constexpr std::array<std::string_view, 6> kDutyNames{
    "remove", "remove", "rack", "replication-factor", "demote", ""};

struct Job {
  Change change;
  Duty duty = Duty::kNothing;
};

Duty duty_of(const Problem& problem, const Layout& target, Part part) {
  const PartInfo& info = problem.parts[part];
  const std::span<const Node> before = problem.start.nodes_of(info);
  const std::span<const Node> after = target.nodes_of(info);
  Duty duty = led_by_demoted(problem, problem.start, part) ? Duty::kDemote : Duty::kNothing;
  if (replica_count(before) != replica_count(after)) {
    duty = Duty::kFactor;
  } else if (forced_moves(problem, info, after) < forced_moves(problem, info, before)) {
    duty = Duty::kRack;
  }
  for (const Node node : before) {
    if (node == kNone || !problem.nodes[node].removed || holds(after, node)) continue;
    duty = std::min(duty, problem.nodes[node].alive ? Duty::kRemove : Duty::kReplace);
  }
  return duty;
}

// By duty, and then the largest first.
std::vector<Job> jobs_for(const Problem& problem, const Standing& start, const Layout& target) {
  std::vector<Job> jobs;
  for (const Part part : changed_parts(problem, target)) {
    Job job{.change = {.part = part}};
    if (std::ranges::binary_search(start.unfinished, part))
      job.duty = duty_of(problem, target, part);
    const PartInfo& info = problem.parts[part];
    for (Slot slot = info.first; slot < info.end(); ++slot) {
      if (!is_copied(problem, target, slot)) continue;
      ++job.change.moves;
      job.change.bytes += problem.size_on(info, slot, target.node[slot]);
    }
    jobs.push_back(job);
  }
  std::ranges::sort(jobs, {}, [](const Job& job) {
    return std::tuple(job.duty, -job.change.bytes, job.change.part);
  });
  return jobs;
}

// Plays the changes through on the brokers' loads, and takes each when it has room.
class Rehearsal {
 public:
  Rehearsal(const Problem& problem, const Standing& start, const Layout& target,
            const Standing& end, const std::vector<Job>& jobs, const Budget& budget)
      : problem_(problem),
        target_(target),
        jobs_(jobs),
        bands_(end.bands),
        usage_(start.usage),
        left_(budget),
        done_(jobs.size()),
        jobs_of_(problem.nodes.size()) {
    for (const Measure measure : problem.measures) {
      if (measure < kBrokerMeasures.size())
        levelled_.emplace_back(measure, priority_weight(problem, measure));
    }
    for (std::size_t job = 0; job < jobs.size(); ++job) {
      for_ends(job, [&](Node node) { jobs_of_[node].push_back(job); });
    }
    taken_.reserve(jobs.size());
  }

  std::vector<Change> by_use() && {
    relieve_full_disks();
    take_all([](const Job& job) { return job.duty != Duty::kNothing; });
    serve_worst_first();
    // With the budget spent, what is left may be half of a swap, which would only do harm.
    take_all([&](const Job& job) { return job.change.moves > 0 && (!over_budget_ || helps(job)); });
    take_all([&](const Job& job) { return !over_budget_ && job.change.moves == 0; });
    return std::move(taken_);
  }

  // Arrivals on a broker can always wait until its departures are over, so only changes that both
  // leave and enter a nearly full broker can block each other. This order gives them most room.
  std::vector<Change> by_room() && {
    std::vector<double> peak(problem_.nodes.size());
    for (const Job& job : jobs_) {
      for_copies(job, [&](Slot slot, double bytes) { peak[target_.node[slot]] += bytes; });
    }
    const auto is_tight = [&](Node node) {
      const NodeInfo& info = problem_.nodes[node];
      return info.first_dir != info.end_dir ||
             usage_.nodes[node][kDisk] + peak[node] > info.arrival_limit;
    };
    std::vector<bool> frees(jobs_.size());
    std::vector<bool> fills(jobs_.size());
    for (std::size_t job = 0; job < jobs_.size(); ++job) {
      for_copies(jobs_[job], [&](Slot slot, double) {
        const Node from = problem_.start.node[slot];
        frees[job] = frees[job] || (from != kNone && is_tight(from));
        fills[job] = fills[job] || is_tight(target_.node[slot]);
      });
    }
    take_all([&](const Job& job) { return !fills[&job - jobs_.data()]; });
    take_all([&](const Job& job) { return frees[&job - jobs_.data()]; });
    take_all([](const Job&) { return true; });
    return std::move(taken_);
  }

 private:
  void for_copies(const Job& job, auto&& visit) const {
    const PartInfo& info = problem_.parts[job.change.part];
    for (Slot slot = info.first; slot < info.end(); ++slot) {
      if (is_copied(problem_, target_, slot))
        visit(slot, problem_.size_on(info, slot, target_.node[slot]));
    }
  }

  // The brokers that give or receive a copy.
  void for_ends(std::size_t job, auto&& visit) const {
    for_copies(jobs_[job], [&](Slot slot, double) {
      const Node from = problem_.start.node[slot];
      visit(target_.node[slot]);
      if (from != kNone && from != target_.node[slot]) visit(from);
    });
  }

  [[nodiscard]] bool has_room(const Job& job) const {
    bool room = true;
    for_copies(job, [&](Slot slot, double bytes) {
      const Node node = target_.node[slot];
      const Dir dir = target_.dir_of(slot);
      if (node != problem_.start.node[slot]) {
        room &= usage_.nodes[node][kDisk] + bytes <= problem_.nodes[node].fill_limit;
      }
      if (dir != kNone) room &= usage_.dirs[dir] + bytes <= problem_.dirs[dir].limit;
    });
    return room;
  }

  // How far the broker is from its bands, as fractions of its shares.
  [[nodiscard]] double distance(Node node, Measure measure) const {
    const Band& band = bands_[node][measure];
    if (band.scale == 0) return 0;
    return std::max(0.0, band.distance(usage_.nodes[node][measure])) / band.scale;
  }
  [[nodiscard]] double urgency(Node node) const {
    double sum = 0;
    for (const auto& [measure, weight] : levelled_) {
      const double weighted = weight * distance(node, measure);
      if (!follows_leader(measure)) sum += weighted * weighted;
    }
    return sum;
  }

  // Applies the job to the loads, or with a sign of -1 takes it back.
  void play(const Job& job, double sign) {
    usage_.add(problem_, problem_.start, job.change.part, -sign);
    usage_.add(problem_, target_, job.change.part, sign);
  }

  // Plays the job, and returns how much nearer to their bands it brings its brokers.
  Loads play_for_gains(const Job& job) {
    const PartInfo& info = problem_.parts[job.change.part];
    Loads gains{};
    const auto add = [&](Node node, double sign) {
      if (node == kNone) return;
      for (const auto& [measure, weight] : levelled_) {
        const double away = distance(node, measure);
        gains[measure] += sign * weight * away * (1 + away);
      }
    };
    const auto add_all = [&](double sign) {
      for (Slot slot = info.first; slot < info.end(); ++slot) {
        const Node from = problem_.start.node[slot];
        if (target_.node[slot] != from) add(target_.node[slot], sign);
        if (target_.node[slot] != from || job.change.moves == 0) add(from, sign);
      }
    };
    add_all(+1);
    play(job, +1);
    add_all(-1);
    return gains;
  }

  bool helps(const Job& job) {
    const Loads gains = play_for_gains(job);
    play(job, -1);
    return gains[kFill] + gains[kDisk] + gains[kReplicas] + gains[kNetworkIn] > 0;
  }

  // The goal that gains most. A step that only makes way for others gets the first that it touches.
  [[nodiscard]] std::string_view reason_for(const Job& job, const Loads& gains) const {
    if (job.duty != Duty::kNothing) return kDutyNames[static_cast<std::size_t>(job.duty)];
    const PartInfo& info = problem_.parts[job.change.part];
    const bool moves = !std::ranges::equal(target_.nodes_of(info), problem_.start.nodes_of(info));
    if (!moves && job.change.moves > 0)
      return label_of(problem_.wants(kLogDirs) ? kLogDirs : kFill);
    if (gains[kFill] > 0) return label_of(kFill);
    const auto rank = [&](Measure measure) {
      const double gain = measure < gains.size() ? std::max(gains[measure], 0.0) : 1e-12;
      const bool fits = measure != kFill && measure != kLogDirs && follows_leader(measure) != moves;
      return std::pair(fits ? gain : gain * 1e-3, fits);
    };
    return label_of(std::ranges::max(problem_.measures, {}, rank));
  }

  bool try_take(std::size_t at) {
    const Job& job = jobs_[at];
    if (done_[at]) return false;
    if (job.change.bytes > left_.bytes || job.change.moves > left_.moves) {
      over_budget_ = true;
      return false;
    }
    if (!has_room(job)) return false;
    left_.bytes -= job.change.bytes;
    left_.moves -= job.change.moves;
    done_[at] = true;
    taken_.push_back(job.change);
    taken_.back().reason = reason_for(job, play_for_gains(job));
    return true;
  }

  // Goes round until no more can be taken, since each change may make room for another.
  void take_all(auto&& wanted) {
    for (bool again = true; again;) {
      bool progress = false;
      bool blocked = false;
      for (std::size_t at = 0; at < jobs_.size(); ++at) {
        if (done_[at] || !wanted(jobs_[at])) continue;
        (try_take(at) ? progress : blocked) = true;
      }
      again = progress && blocked;
    }
  }

  [[nodiscard]] bool relieves(const Job& job, Node node) const {
    bool found = false;
    for_copies(job, [&](Slot slot, double) {
      if (problem_.start.node[slot] != node) return;
      const Dir dir = problem_.start.dir_of(slot);
      found |= (distance(node, kFill) > 0 && target_.node[slot] != node) ||
               (dir != kNone && usage_.dirs[dir] > problem_.dirs[dir].limit);
    });
    return found;
  }

  [[nodiscard]] double overfill(Node node) const {
    double worst = distance(node, kFill);
    for (Dir dir = problem_.nodes[node].first_dir; dir < problem_.nodes[node].end_dir; ++dir) {
      const DirInfo& info = problem_.dirs[dir];
      if (info.usable) worst = std::max(worst, usage_.dirs[dir] / std::max(info.limit, 1.0) - 1);
    }
    return worst;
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
        const std::size_t at = jobs_of_[node][next[node]++];
        served = !done_[at] && suits(jobs_[at], node) && try_take(at);
      }
      enqueue(node);
    }
  }

  void relieve_full_disks() {
    take_in_turns([&](Node node) { return overfill(node); },
                  [&](const Job& job, Node node) { return relieves(job, node); });
  }

  void serve_worst_first() {
    take_in_turns([&](Node node) { return urgency(node); },
                  [&](const Job& job, Node) { return helps(job); });
  }

  const Problem& problem_;
  const Layout& target_;
  const std::vector<Job>& jobs_;
  const std::vector<NodeBands>& bands_;
  std::vector<std::pair<Measure, double>> levelled_;
  Usage usage_;
  Budget left_;
  bool over_budget_ = false;
  std::vector<bool> done_;
  std::vector<std::vector<std::size_t>> jobs_of_;
  std::vector<Change> taken_;
};

}  // namespace

Schedule schedule(const Problem& problem, const Standing& start, Layout target,
                  const Budget& budget) {
  const std::vector<Job> jobs = jobs_for(problem, start, target);
  Standing end = standing_of(problem, target);
  std::vector<Change> changes = Rehearsal(problem, start, target, end, jobs, budget).by_use();
  if (changes.size() < jobs.size() && budget.bytes == kUnlimited && budget.moves == kUnlimited) {
    std::vector<Change> other = Rehearsal(problem, start, target, end, jobs, budget).by_room();
    if (other.size() > changes.size()) changes = std::move(other);
  }
  if (changes.size() < jobs.size()) {
    std::vector<bool> taken(problem.parts.size());
    for (const Change& change : changes) taken[change.part] = true;
    for (const Job& job : jobs) {
      if (!taken[job.change.part]) restore(problem, target, job.change.part);
    }
    end = standing_of(problem, target);
  }
  return {std::move(target), std::move(changes), std::move(end)};
}

}  // namespace weir::balancer::planning
