#include "connectors/balancer/health/copy_watch.h"

#include <algorithm>
#include <utility>

#include "connectors/balancer/health/rules.h"

namespace weir::balancer {
namespace {

std::optional<std::int64_t> end_of(const LogEnds& ends, std::optional<BrokerId> id,
                                   const PartitionName& name) {
  const auto own = id ? ends.find(*id) : ends.end();
  if (own == ends.end() || !own->second.contains(name)) return std::nullopt;
  return own->second.at(name);
}

}  // namespace

std::map<BrokerId, CopyWatch::Copies> CopyWatch::arriving(const Snapshot& snapshot,
                                                          const LogEnds& ends) {
  std::map<BrokerId, Copies> seen;
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (const BrokerId id : partition.adding) {
        const Broker* broker = snapshot.find_broker(id);
        if (broker == nullptr || broker->log_dirs.empty()) continue;  // It did not answer.
        if (partition.isr && checking::has(*partition.isr, id)) continue;
        const auto& sizes = partition.replica_size_bytes;
        const std::size_t at =
            std::ranges::find(partition.replicas, id) - partition.replicas.begin();
        const PartitionName name{topic.name, partition.index};
        Copy& copy = seen[id][name];
        copy.bytes = at < sizes.size() ? sizes[at].value_or(0) : 0;
        const auto own = end_of(ends, id, name);
        const auto leaders = end_of(ends, partition.leader, name);
        if (own && leaders) copy.lag = *leaders - *own;
      }
    }
  }
  return seen;
}

void CopyWatch::compare(Arrivals& arrivals, Copies now, std::int64_t now_ms) const {
  bool gained = now.size() != arrivals.copies.size();
  bool changed = false;
  for (const auto& [name, copy] : now) {
    const auto before = arrivals.copies.find(name);
    if (before == arrivals.copies.end()) {
      gained = true;
      break;
    }
    const bool resized = copy.bytes != before->second.bytes;
    changed |= resized;
    gained |= copy.lag && before->second.lag ? copy.lag < before->second.lag : resized;
  }
  if (gained) {
    arrivals = {std::move(now), now_ms, now_ms, /*advanced=*/true};
  } else if (Millis{now_ms - arrivals.compared_from_ms} >= stuck_after_) {
    // So a copy that has fallen far behind advances again as soon as it gains.
    arrivals.copies = std::move(now);
    arrivals.compared_from_ms = now_ms;
    arrivals.outpaced |= changed;
  }
}

CopyFacts CopyWatch::observe(const Snapshot& snapshot, const LogEnds& ends, std::int64_t now_ms) {
  CopyFacts facts;
  std::map<BrokerId, Arrivals> before = std::exchange(brokers_, {});
  for (auto& [id, copies] : arriving(snapshot, ends)) {
    Arrivals& arrivals = brokers_[id];
    if (!before.contains(id)) {
      arrivals = {std::move(copies), now_ms, now_ms};
      facts.undecided.insert(id);
      continue;
    }
    arrivals = std::move(before.at(id));
    compare(arrivals, std::move(copies), now_ms);
    if (const Millis idle{now_ms - arrivals.since_ms}; idle >= stuck_after_) {
      facts.stuck_for[id] = idle;
      if (arrivals.outpaced) facts.outpaced.insert(id);
    } else {
      (arrivals.advanced ? facts.advancing : facts.undecided).insert(id);
    }
  }
  return facts;
}

}  // namespace weir::balancer
