#include "connectors/balancer/planner/removed_dirs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "connectors/balancer/planner/log_dirs.h"
#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {
namespace {

struct Leaver {
  PartitionIndex partition = kNone;
  double size = 0;
};

// Those that the broker's other directories do not hold, if they are filled in this order.
std::vector<Leaver> without_room(const Problem& problem, BrokerIndex broker, ByDir<double> used,
                                 const std::vector<Leaver>& leavers) {
  std::vector<Leaver> left;
  for (const Leaver& leaver : leavers) {
    DirIndex best = kNone;
    for (const DirIndex dir : problem.brokers[broker].dirs) {
      const DirInfo& info = problem.dirs[dir];
      if (!info.receives || used[dir] + leaver.size > info.limit) continue;
      if (best == kNone || fullness(info, used[dir] + leaver.size) <
                               fullness(problem.dirs[best], used[best] + leaver.size)) {
        best = dir;
      }
    }
    if (best == kNone) {
      left.push_back(leaver);
    } else {
      used[best] += leaver.size;
    }
  }
  return left;
}

// The move is forced, so it piles up a large topic where no other broker is left.
std::optional<Step> best_way_out(SearchState& state, PartitionIndex partition, BrokerIndex from) {
  std::optional<Step> best;
  std::pair<bool, double> best_rank;
  for (const BrokerIndex to : state.problem().members) {
    if (!state.fits(partition, from, to)) continue;
    const Step step = state.move(partition, from, to);
    const std::pair rank(!state.piles_up(step), state.score().gain(step));
    if (best && rank <= best_rank) continue;
    best = step;
    best_rank = rank;
  }
  return best;
}

}  // namespace

void spill_from_removed_dirs(SearchState& state) {
  const Problem& problem = state.problem();
  ByBroker<std::vector<Leaver>> leavers(problem.brokers.size());
  ByDir<double> used = usage_of(problem, problem.start).dirs;
  for (const PartitionIndex partition : problem.partitions.indexes()) {
    const PartitionInfo& info = problem.partitions[partition];
    for (const SlotIndex slot : info.slots()) {
      const DirIndex dir = problem.start.dir[slot];
      if (dir == kNone || info.mobility == Mobility::kUntouchable) continue;
      const BrokerIndex broker = problem.start.broker[slot];
      const double size = problem.size_on(info, slot, broker);
      if (state.layout().broker[slot] != broker) {
        used[dir] -= size;
      } else if (problem.dirs[dir].removed) {
        leavers[broker].push_back({partition, size});
      }
    }
  }
  state.score().weigh(weights_for(problem, {.required = ~kLeadership}, 1));
  state.score().level_to(state.placement().loads());
  for (const BrokerIndex broker : problem.members) {
    std::vector<Leaver>& own = leavers[broker];
    std::ranges::stable_sort(own, std::greater{}, &Leaver::size);
    if (own.empty() || without_room(problem, broker, used, own).empty()) continue;
    // The room goes first to those that have nowhere else to go.
    std::ranges::stable_partition(
        own, [&](const Leaver& leaver) { return !best_way_out(state, leaver.partition, broker); });
    for (const Leaver& leaver : without_room(problem, broker, used, own)) {
      if (const auto step = best_way_out(state, leaver.partition, broker)) state.apply(*step);
    }
  }
  state.refresh_bands();
}

int logs_left_in_removed_dirs(const Problem& problem, const Layout& layout,
                              const PartitionInfo& partition) {
  if (partition.mobility == Mobility::kUntouchable) return 0;
  int count = 0;
  for (const SlotIndex slot : partition.slots()) {
    count += problem.must_leave_dir(slot) && layout.broker[slot] == problem.start.broker[slot] &&
             layout.dir[slot] == problem.start.dir[slot];
  }
  return count;
}

bool has_removed_dir(const Broker& broker, const PlanOptions& options) {
  if (!has_dir_of(options.remove_dirs, broker.id)) return false;
  return broker.log_dirs.empty() || std::ranges::any_of(broker.log_dirs, [&](const LogDir& dir) {
           return !dir.failed && has_dir(options.remove_dirs, broker.id, dir.path);
         });
}

bool may_be_in_removed_dir(const Snapshot& snapshot, const Problem& problem, const Layout& layout,
                           SlotIndex slot) {
  const BrokerIndex broker = layout.broker[slot];
  if (broker == kNone || problem.brokers[broker].removed) return false;
  const DirIndex dir = layout.dir_of(slot);
  return dir != kNone ? problem.dirs[dir].removed
                      : has_removed_dir(broker_of(snapshot, broker), problem.options);
}

bool is_all_cordoned(const Snapshot& snapshot, const Problem& problem, BrokerIndex broker) {
  const Broker& described = broker_of(snapshot, broker);
  bool any = false;
  for (const LogDir& dir : described.log_dirs) {
    if (dir.failed || has_dir(problem.options.remove_dirs, described.id, dir.path)) continue;
    if (!dir.cordoned) return false;
    any = true;
  }
  return any;
}

bool has_cordoned_dirs(const Problem& problem) {
  return std::ranges::any_of(problem.dirs,
                             [](const DirInfo& dir) { return dir.usable && !dir.receives; });
}

void warn_of_closed_dirs(const Snapshot& snapshot, const Problem& problem, const PlanOptions& asked,
                         std::vector<std::string>& warnings) {
  std::vector<std::string> cordoned;
  std::vector<std::string> open;
  for (const Broker& broker : snapshot.brokers) {
    if (asked.remove_brokers.contains(broker.id)) continue;
    for (const LogDir& dir : broker.log_dirs) {
      const bool removed = has_dir(asked.remove_dirs, broker.id, dir.path);
      if (dir.failed || dir.cordoned == removed) continue;
      (removed ? open : cordoned).push_back(spelling_of({broker.id, dir.path}));
    }
    if (problem.options.remove_brokers.contains(broker.id)) {
      warnings.push_back(fmt::format(
          "Broker {} has no other working log directory, so all its replicas go to other brokers.",
          broker.id));
    }
  }
  if (!cordoned.empty()) {
    warnings.push_back(
        fmt::format("Cordoned log directories receive nothing: {}.", fmt::join(cordoned, ", ")));
  }
  if (!open.empty()) {
    warnings.push_back(fmt::format(
        "Kafka puts a new partition in the log directory with the fewest logs, so it may use {} "
        "again. From Kafka 4.3 on, cordoned.log.dirs prevents that.",
        fmt::join(open, ", ")));
  }
  for (const BrokerDir& dir : asked.remove_dirs) {
    if (const std::string why = why_unknown(dir, snapshot); !why.empty()) {
      warnings.push_back(fmt::format("A directory to empty is passed over, as {}.", why));
    }
  }
}

}  // namespace weir::balancer::planning
