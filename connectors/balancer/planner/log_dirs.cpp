#include "connectors/balancer/planner/log_dirs.h"

#include <algorithm>

#include "connectors/balancer/planner/bands.h"

namespace weir::balancer::planning {
namespace {

constexpr double kLimitWeight = 100;  // Rule 4 comes before levelling.
constexpr std::size_t kLogDirSwapSample = 64;

// Levelling is tried at any cost first. If that does not reach the band, only the moves
// that justify their cost are made.
constexpr double kAtAnyCost = 1e-6;

struct Log {
  SlotIndex slot = kNone;
  double size = 0;
  DirIndex origin = kNone;  // kNone for one that is copied wherever it lands.
  bool evicted = false;     // From a removed directory, where it stays unless it fits elsewhere.
};

// The directories of one broker, and the logs that may change places among them.
class DirBalancer {
 public:
  DirBalancer(const Problem& problem, ByDir<double>& used, const BrokerInfo& broker)
      : problem_(problem), used_(used) {
    for (const DirIndex dir : broker.dirs) {
      if (problem.dirs[dir].usable) bins_.push_back({.dir = dir});
    }
  }

  void add(std::vector<Log> logs) {
    std::ranges::stable_sort(logs, std::greater{},
                             [](const Log& log) { return std::pair(log.evicted, log.size); });
    for (const Log& log : logs) {
      const auto bin =
          log.origin == kNone ? emptiest_for(log) : std::ranges::find(bins_, log.origin, &Bin::dir);
      if (bin == bins_.end()) continue;
      if (log.evicted && !takes(*bin, log.size)) continue;
      if (log.origin == kNone) used_[bin->dir] += log.size;
      bin->logs.push_back(log);
    }
  }

  void level() {
    const double unit = problem_.unit[kDisk];
    for (Bin& bin : bins_) {
      const double limit = problem_.dirs[bin.dir].limit;
      bin.fill = Penalty({.high = limit, .scale = limit}, unit).times(kLimitWeight);
      if (!problem_.wants(kLogDirs)) continue;
      bin.level = Penalty(dir_band(problem_, used_, bin.dir, problem_.options.tolerance), unit);
    }
    if (is_level()) return;
    const std::vector<Bin> before = bins_;
    std::vector<double> used_before;
    for (const Bin& bin : bins_) used_before.push_back(used_[bin.dir]);
    while (improve(kAtAnyCost)) {
    }
    if (is_level()) return;
    bins_ = before;
    for (std::size_t at = 0; at < bins_.size(); ++at) used_[bins_[at].dir] = used_before[at];
    while (improve(kMinGainPerCost)) {
    }
  }

  void write(Layout& layout) const {
    for (const Bin& bin : bins_) {
      for (const Log& log : bin.logs) layout.dir[log.slot] = bin.dir;
    }
  }

 private:
  struct Bin {
    DirIndex dir = kNone;
    std::vector<Log> logs;
    Penalty fill;
    Penalty level;
  };

  std::vector<Bin>::iterator emptiest_for(const Log& log) {
    return std::ranges::min_element(bins_, {}, [&](const Bin& bin) {
      const DirInfo& dir = problem_.dirs[bin.dir];
      const double after = used_[bin.dir] + log.size;
      return std::tuple(!dir.receives, after > dir.limit, fullness(dir, after), bin.logs.size());
    });
  }

  [[nodiscard]] bool takes(const Bin& bin, double bytes) const {
    const DirInfo& dir = problem_.dirs[bin.dir];
    return dir.receives && used_[bin.dir] + bytes <= dir.limit;
  }

  [[nodiscard]] double penalty(const Bin& bin, double added = 0) const {
    return bin.fill.at(used_[bin.dir] + added) + bin.level.at(used_[bin.dir] + added);
  }
  [[nodiscard]] bool is_level() const {
    return std::ranges::all_of(bins_, [&](const Bin& bin) { return penalty(bin) == 0; });
  }
  [[nodiscard]] double cost(const Log& log, const Bin& from, const Bin& to) const {
    if (log.origin == kNone) return 0;
    return problem_.move_cost(log.size) * ((to.dir != log.origin) - (from.dir != log.origin));
  }

  // Single moves before swaps, and between the fullest and the emptiest before any others.
  bool improve(double min_gain_per_cost) {
    std::ranges::stable_sort(bins_, std::greater{}, [&](const Bin& bin) {
      return std::pair(bin.fill.at(used_[bin.dir]), used_[bin.dir] / problem_.dirs[bin.dir].weight);
    });
    for (const bool swaps : {false, true}) {
      for (Bin& from : bins_) {
        for (auto to = bins_.rbegin(); &*to != &from; ++to) {
          if (penalty(from) + penalty(*to) > 0 && move_or_swap(from, *to, swaps, min_gain_per_cost))
            return true;
        }
      }
    }
    return false;
  }

  bool move_or_swap(Bin& from, Bin& to, bool swaps, double min_gain_per_cost) {
    const double before = penalty(from) + penalty(to);
    const Log* best_out = nullptr;
    const Log* best_back = nullptr;
    double best_efficiency = 1e-9;
    const auto consider = [&](const Log& out, const Log* back) {
      if (!takes(to, out.size)) return;
      const double sent = out.size - (back != nullptr ? back->size : 0);
      if (back != nullptr && !takes(from, -sent)) return;
      const double price = cost(out, from, to) + (back != nullptr ? cost(*back, to, from) : 0);
      const double net =
          before - penalty(from, -sent) - penalty(to, sent) - min_gain_per_cost * price;
      if (net <= best_efficiency * std::max(price, problem_.move_charge)) return;
      best_efficiency = net / std::max(price, problem_.move_charge);
      best_out = &out;
      best_back = back;
    };
    const auto stride = [&](const Bin& bin) {
      return swaps ? bin.logs.size() / kLogDirSwapSample + 1 : 1;
    };
    for (std::size_t out = 0; out < from.logs.size(); out += stride(from)) {
      if (!swaps) consider(from.logs[out], nullptr);
      for (std::size_t back = 0; swaps && back < to.logs.size(); back += stride(to)) {
        consider(from.logs[out], &to.logs[back]);
      }
    }
    if (best_out == nullptr) return false;
    const auto out_at = best_out - from.logs.data();
    if (best_back != nullptr) move_log(to, best_back - to.logs.data(), from);
    move_log(from, out_at, to);
    return true;
  }

  void move_log(Bin& from, std::ptrdiff_t at, Bin& to) {
    const Log log = from.logs[at];
    from.logs.erase(from.logs.begin() + at);
    to.logs.push_back(log);
    used_[from.dir] -= log.size;
    used_[to.dir] += log.size;
  }

  const Problem& problem_;
  ByDir<double>& used_;
  std::vector<Bin> bins_;
};

}  // namespace

void place_in_dirs(const Problem& problem, Layout& layout) {
  if (problem.dirs.empty()) return;
  ByBroker<std::vector<Log>> logs(problem.brokers.size());
  for (const PartitionInfo& partition : problem.partitions) {
    for (const SlotIndex slot : partition.slots()) {
      const BrokerIndex broker = layout.broker[slot];
      const bool arrives = broker != problem.start.broker[slot];
      const DirIndex origin = layout.dir[slot] = arrives ? kNone : problem.start.dir[slot];
      if (broker == kNone) continue;
      const bool may_shift = origin != kNone && partition.mobility == Mobility::kMovable &&
                             problem.brokers[broker].gives;
      const bool evicted =
          !arrives && problem.must_leave_dir(slot) && partition.mobility != Mobility::kUntouchable;
      if (arrives || may_shift || evicted) {
        logs[broker].push_back(
            {slot, problem.size_on(partition, slot, broker), evicted ? kNone : origin, evicted});
      }
    }
  }
  ByDir<double> used = usage_of(problem, layout).dirs;
  for (const BrokerIndex broker : problem.members) {
    DirBalancer balancer(problem, used, problem.brokers[broker]);
    balancer.add(std::move(logs[broker]));
    balancer.level();
    balancer.write(layout);
  }
}

}  // namespace weir::balancer::planning
