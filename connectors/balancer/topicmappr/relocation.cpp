#include "connectors/balancer/topicmappr/relocation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

namespace weir::balancer::topicmappr {
namespace {

std::int64_t size_of(const Pool& pool, std::size_t partition) {
  return *pool.partitions[partition].partition->size_bytes;
}

// For each target, what it could give, with the first choice last so that taking it is cheap.
using Candidates = std::vector<std::vector<std::size_t>>;

Candidates collect_candidates(const Pool& pool) {
  std::vector<std::size_t> movable;
  for (std::size_t i = 0; i < pool.partitions.size(); ++i) {
    const PoolPartition& each = pool.partitions[i];
    if (!each.untouchable && each.partition->size_bytes) movable.push_back(i);
  }
  std::ranges::sort(movable, std::greater<>(), [&](std::size_t i) {
    return std::tuple(-size_of(pool, i), pool.partitions[i].partition->index, i);
  });
  Candidates candidates(pool.brokers.size());
  for (const std::size_t i : movable) {
    for (const BrokerId id : pool.partitions[i].partition->replicas) {
      if (const std::size_t at = *pool.find(id); pool.brokers[at].target)
        candidates[at].push_back(i);
    }
  }
  return candidates;
}

class Relocator {
 public:
  Relocator(const Pool& pool, const Options& options, Candidates candidates, double tolerance)
      : pool_(pool),
        options_(options),
        candidates_(std::move(candidates)),
        source_limit_(pool.mean * (1 + tolerance)),
        destination_limit_(std::max(0.0, pool.mean * (1 - tolerance))),
        run_{.tolerance = tolerance, .obstacles = std::vector<Obstacles>(pool.brokers.size())} {
    for (std::size_t i = 0; i < pool.brokers.size(); ++i) {
      const PoolBroker& each = pool.brokers[i];
      run_.free.push_back(each.free);
      if (!each.target && !options.rules.remove_brokers.contains(each.broker->id) &&
          !pool.dedicated.contains(each.broker->id)) {
        receivers_.emplace(-each.free, i);
      }
    }
  }

  Run run() && {
    // Receivers only fill up, so a target that fails a turn would fail every later one.
    for (std::vector<std::size_t> active = targets_in_turn(pool_); !active.empty();) {
      std::vector<std::size_t> next;
      for (const std::size_t source : active) {
        if (take_turn(source)) next.push_back(source);
      }
      active = std::move(next);
    }
    return std::move(run_);
  }

 private:
  bool take_turn(std::size_t source) {
    std::vector<std::size_t>& candidates = candidates_[source];
    const std::size_t window = std::min(candidates.size(), options_.partition_limit);
    Obstacles obstacles{.beyond_partition_limit =
                            static_cast<std::int64_t>(candidates.size() - window)};
    for (auto candidate = candidates.rbegin(); candidate != candidates.rbegin() + window;
         ++candidate) {
      const std::int64_t bytes = size_of(pool_, *candidate);
      if (bytes < options_.min_partition_bytes) {
        ++obstacles.too_small;
      } else if (static_cast<double>(run_.free[source] + bytes) > source_limit_) {
        ++obstacles.over_source_limit;
      } else if (const auto relocation = place({*candidate, source, 0, bytes}, obstacles)) {
        commit(*relocation);
        candidates.erase(std::next(candidate).base());
        return true;
      }
    }
    run_.obstacles[source] = obstacles;
    return false;
  }

  // Completes the relocation with the eligible receiver that has the most free space.
  std::optional<Relocation> place(Relocation relocation, Obstacles& obstacles) {
    list_holders(relocation.partition);
    bool disk_full = false;
    for (const auto& [order, receiver] : receivers_) {
      relocation.to = receiver;
      if (!eligible(relocation)) continue;
      if (static_cast<double>(run_.free[receiver] - relocation.bytes) < destination_limit_) {
        ++(disk_full ? obstacles.over_max_disk : obstacles.under_destination_limit);
        return std::nullopt;
      }
      if (find_room(relocation)) return relocation;
      disk_full = true;
    }
    ++(disk_full ? obstacles.over_max_disk : obstacles.no_destination);
    return std::nullopt;
  }

  // The partition's original brokers, and those that it is planned to reach.
  void list_holders(std::size_t partition) {
    holders_.clear();
    for (const BrokerId id : pool_.partitions[partition].partition->replicas) {
      holders_.push_back(*pool_.find(id));
    }
    for (auto [arrival, end] = arrivals_.equal_range(partition); arrival != end; ++arrival) {
      holders_.push_back(arrival->second);
    }
  }

  bool eligible(const Relocation& relocation) const {
    const std::size_t from = pool_.brokers[relocation.from].rack;
    const std::size_t to = pool_.brokers[relocation.to].rack;
    if (options_.locality_scoped && to != from) return false;
    if (to == kNoRack && from != kNoRack) return false;  // It may share a site with a replica.
    const std::size_t site = pool_.brokers[relocation.to].site;
    const bool changes_site = site != kNoRack && site != pool_.brokers[relocation.from].site;
    return std::ranges::none_of(holders_, [&](std::size_t holder) {
      if (changes_site && pool_.brokers[holder].site == site) return true;
      const bool same_rack = to != kNoRack && pool_.brokers[holder].rack == to;
      return holder == relocation.to ||
             (!options_.locality_scoped && same_rack && holder != relocation.from);
    });
  }

  // The bytes that a disk can take before it reaches the limit; unlimited if that is unknown.
  double headroom(std::optional<std::int64_t> capacity, std::optional<std::int64_t> free) const {
    if (!capacity) return free ? static_cast<double>(*free) : HUGE_VAL;
    return options_.rules.max_disk * static_cast<double>(*capacity) -
           static_cast<double>(*capacity - free.value_or(*capacity));
  }

  // Whether the receiver stays under the disk limit. Chooses the directory if any is known.
  bool find_room(Relocation& relocation) const {
    const Broker& broker = *pool_.brokers[relocation.to].broker;
    const auto bytes = static_cast<double>(relocation.bytes);
    if (headroom(broker.capacity_bytes, run_.free[relocation.to]) < bytes) return false;
    relocation.dir = nullptr;
    if (broker.log_dirs.empty()) return true;
    std::pair<double, std::int64_t> best;  // The most room, then the least taken already.
    for (const LogDir& dir : broker.log_dirs) {
      const std::int64_t taken = taken_.contains(&dir) ? taken_.at(&dir) : 0;
      const std::pair room(
          headroom(dir.capacity_bytes, dir.free_bytes) - static_cast<double>(taken), -taken);
      if (dir.cordoned || has_dir(options_.rules.remove_dirs, broker.id, dir.path)) continue;
      if (dir.failed || room.first < bytes || (relocation.dir && room <= best)) continue;
      best = room;
      relocation.dir = &dir;
    }
    return relocation.dir != nullptr;
  }

  void commit(const Relocation& relocation) {
    receivers_.erase({-run_.free[relocation.to], relocation.to});
    run_.free[relocation.from] += relocation.bytes;
    run_.free[relocation.to] -= relocation.bytes;
    receivers_.emplace(-run_.free[relocation.to], relocation.to);
    arrivals_.emplace(relocation.partition, relocation.to);
    if (relocation.dir) taken_[relocation.dir] += relocation.bytes;
    run_.bytes += relocation.bytes;
    run_.relocations.push_back(relocation);
  }

  const Pool& pool_;
  const Options& options_;
  Candidates candidates_;
  const double source_limit_;
  const double destination_limit_;
  Run run_;
  std::set<std::pair<std::int64_t, std::size_t>> receivers_;  // Most free first, then lowest id.
  std::multimap<std::size_t, std::size_t> arrivals_;          // From partition to receiver.
  std::map<const LogDir*, std::int64_t> taken_;
  std::vector<std::size_t> holders_;  // Of the partition being placed.
};

auto score(const Run& run) {
  const Spread spread = spread_of(run.free);
  return std::tuple(spread.range(), spread.deviation, run.bytes);
}

}  // namespace

Spread spread_of(std::vector<std::int64_t> free) {
  if (free.empty()) return {};
  std::ranges::sort(free);
  const auto count = static_cast<double>(free.size());
  double sum = 0;
  for (const std::int64_t bytes : free) sum += static_cast<double>(bytes);
  double squares = 0;
  for (const std::int64_t bytes : free)
    squares += std::pow(static_cast<double>(bytes) - sum / count, 2);
  return {.min = free.front(), .max = free.back(), .deviation = std::sqrt(squares / count)};
}

std::vector<std::size_t> targets_in_turn(const Pool& pool) {
  std::vector<std::size_t> targets;
  for (std::size_t i = 0; i < pool.brokers.size(); ++i) {
    if (pool.brokers[i].target) targets.push_back(i);
  }
  std::ranges::stable_sort(targets, {}, [&](std::size_t i) { return pool.brokers[i].free; });
  return targets;
}

Run relocate(const Pool& pool, const Options& options) {
  const Candidates candidates = collect_candidates(pool);
  const auto run_at = [&](double tolerance) {
    return Relocator(pool, options, candidates, tolerance).run();
  };
  if (options.tolerance > 0) return run_at(options.tolerance);
  Run best = run_at(0.01);
  for (int percent = 2; percent <= 98; ++percent) {
    if (Run run = run_at(percent / 100.0); score(run) < score(best)) best = std::move(run);
  }
  return best;
}

}  // namespace weir::balancer::topicmappr
