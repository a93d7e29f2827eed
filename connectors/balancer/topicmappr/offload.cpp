#include "connectors/balancer/topicmappr/offload.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "config/text.h"

namespace weir::balancer::topicmappr {
namespace {

struct Positions {
  std::int64_t leader = 0;
  std::int64_t follower = 0;

  // Whether this broker leads a smaller part of its replicas. One that never follows comes last.
  [[nodiscard]] bool leads_less_than(const Positions& other) const {
    if (follower == 0 && other.follower == 0) return leader < other.leader;
    if (follower == 0 || other.follower == 0) return other.follower == 0;
    return leader * other.follower < other.leader * follower;
  }
};

// Sorts each list by its brokers' ratio of leader to follower positions, in as many sweeps as the
// first partition has replicas. The counts are kept up to date, where topicmappr counts anew.
void optimize_leadership(const Pool& pool, std::vector<BrokerList>& lists) {
  std::map<BrokerId, Positions> positions;
  const auto count = [&](const BrokerList& list, int sign) {
    for (const BrokerId& id : list) {
      (&id == &list.front() ? positions[id].leader : positions[id].follower) += sign;
    }
  };
  for (const BrokerList& list : lists) count(list, +1);
  for (std::size_t sweep = 0; !lists.empty() && sweep < lists.front().size(); ++sweep) {
    for (std::size_t i = 0; i < lists.size(); ++i) {
      if (pool.partitions[i].untouchable) continue;
      BrokerList sorted = lists[i];
      std::ranges::stable_sort(sorted, [&](BrokerId a, BrokerId b) {
        return positions[a].leads_less_than(positions[b]);
      });
      count(lists[i], -1);
      count(sorted, +1);
      lists[i] = std::move(sorted);
    }
  }
}

// A list that the plan changes must not be headed by a demoted broker.
void pass_over_demoted(const PlanOptions& rules, BrokerList& list) {
  if (!rules.demote_brokers.contains(list.front())) return;
  const auto leader = std::ranges::find_if(list, [&](BrokerId id) {
    return !rules.demote_brokers.contains(id) && !rules.remove_brokers.contains(id);
  });
  if (leader != list.end()) std::rotate(list.begin(), leader, leader + 1);
}

void write_lists(const Options& options, Offload& offload) {
  const Pool& pool = offload.pool;
  const auto id_of = [&](std::size_t broker) { return pool.brokers[broker].broker->id; };
  for (const PoolPartition& each : pool.partitions)
    offload.lists.push_back(each.partition->replicas);
  std::map<std::pair<std::size_t, BrokerId>, std::string> dirs;
  for (const Relocation& move : offload.run.relocations) {
    std::ranges::replace(offload.lists[move.partition], id_of(move.from), id_of(move.to));
    if (pool.brokers[move.to].broker->log_dirs.size() < 2) continue;
    dirs[{move.partition, id_of(move.to)}] = move.dir->path;
  }
  if (options.optimize_leadership) optimize_leadership(pool, offload.lists);

  for (std::size_t i = 0; i < pool.partitions.size(); ++i) {
    const Partition& partition = *pool.partitions[i].partition;
    BrokerList& list = offload.lists[i];
    if (list != partition.replicas) pass_over_demoted(options.rules, list);
    if (list == partition.replicas) continue;
    PlanEntry entry{.topic = pool.partitions[i].topic->name,
                    .partition = partition.index,
                    .replicas = list,
                    .from = partition.replicas};
    for (std::size_t slot = 0; slot < list.size(); ++slot) {
      const auto dir = dirs.find({i, list[slot]});
      if (dir == dirs.end()) continue;
      entry.log_dirs.resize(list.size(), "any");
      entry.log_dirs[slot] = dir->second;
    }
    offload.entries.push_back(std::move(entry));
  }
}

void note_left_alone(Offload& offload, std::string_view why, auto applies) {
  constexpr std::size_t kShown = 10;
  std::vector<std::string> names;
  std::int64_t count = 0;
  for (const PoolPartition& each : offload.pool.partitions) {
    if (!applies(*each.topic, *each.partition)) continue;
    ++count;
    if (names.size() < kShown) {
      names.push_back(fmt::format("{} p{}", each.topic->name, each.partition->index));
    }
  }
  if (count == 0) return;
  offload.notices.push_back(fmt::format("{} {} not moved: {}{}", count_of(count, "partition"), why,
                                        fmt::join(names, ", "),
                                        count > std::ssize(names) ? ", ..." : ""));
}

void warn(const Options& options, Offload& offload) {
  const Pool& pool = offload.pool;
  if (!pool.down.empty()) {
    offload.warnings.push_back(fmt::format(
        "brokers that hold these topics are down, and their partitions are not moved: {}",
        fmt::join(pool.down, ", ")));
  }
  std::vector<std::int64_t> free;
  for (const PoolBroker& broker : pool.brokers) free.push_back(broker.free);
  if (!options.scale && spread_of(offload.run.free).range() > spread_of(free).range()) {
    offload.warnings.emplace_back("broker free storage range increased");
  }
}

}  // namespace

Offload plan_offload(const Snapshot& snapshot, const Options& options) {
  Offload offload{.pool = make_pool(snapshot, options)};
  offload.run = relocate(offload.pool, options);
  write_lists(options, offload);
  note_left_alone(offload, "of unknown size",
                  [](const Topic&, const Partition& p) { return !p.size_bytes; });
  note_left_alone(offload, "being reassigned",
                  [](const Topic&, const Partition& p) { return p.reassigning(); });
  note_left_alone(offload, "with a replica on a failed disk",
                  [](const Topic&, const Partition& p) { return !p.offline.empty(); });
  note_left_alone(offload, "with placement constraints",
                  [](const Topic& t, const Partition&) { return t.constrained; });
  const PinLookup pins(options.rules.pins, snapshot.brokers);
  note_left_alone(offload, "of pinned topics", [&](const Topic& topic, const Partition&) {
    const Allowance* allowed = pins.find(topic.name);
    return allowed != nullptr && allowed->named;
  });
  warn(options, offload);
  return offload;
}

}  // namespace weir::balancer::topicmappr
