#include "connectors/balancer/execution/rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::balancer::executing {
namespace {

double free_share(const LogDir& dir) {
  if (!dir.free_bytes || dir.capacity_bytes.value_or(0) == 0) return 0;
  return static_cast<double>(*dir.free_bytes) / static_cast<double>(*dir.capacity_bytes);
}

// The goal's order, so that the preferred leader changes at most once, and then those to leave.
BrokerList interim_list(const BrokerList& now, const BrokerList& goal, BrokerId arrival,
                        const BrokerList& leavers) {
  BrokerList list = goal;
  erase_if(list, [&](BrokerId id) { return id != arrival && !holds(now, id); });
  list.insert(list.end(), leavers.begin(), leavers.end());
  return list;
}

// Neither the leader nor the preferred leader changes.
bool keeps_leaders(const Partition& partition, const BrokerList& at, const BrokerList& goal) {
  return goal.front() == at.front() && partition.leader && holds(goal, *partition.leader);
}

bool is_new_mark(const ExecutionPlan& plan, const Mark& mark) {
  return plan.known_marks ? std::ranges::count(*plan.known_marks, mark) == 0
                          : mark.since_ms > plan.label.started_at_ms;
}

}  // namespace

std::vector<Copy> copies_of(const ExecutionEntry& entry) {
  std::vector<Copy> copies;
  for (const BrokerId id : entry.to) {
    const std::string_view dir = dir_in(entry.to_dirs, entry.to, id);
    const bool stays = holds(entry.from, id);
    if (!stays || (!dir.empty() && dir != dir_in(entry.from_dirs, entry.from, id))) {
      copies.push_back({id, dir, stays});
    }
  }
  return copies;
}

void add_holds(const View& view, const std::map<PartitionName, const MoveStep*>& steps,
               Holds& held) {
  for (const Topic& topic : view.observation.snapshot.topics) {
    const std::int32_t min_isr = topic.min_isr.value_or(1);
    for (const Partition& partition : topic.partitions) {
      if (!partition.isr || std::ssize(*partition.isr) > min_isr) continue;
      for (const BrokerId id : partition.replicas) {
        if (in_sync(partition, id) || holds(partition.adding, id)) continue;
        if (view.offline(partition, id) || held.contains(id)) continue;
        const auto step = steps.find({topic.name, partition.index});
        if (step != steps.end() && step->second->broker == id && !step->second->to.empty() &&
            partition.replicas.size() > step->second->to.size() && !partition.reassigning()) {
          continue;
        }
        held[id] = fmt::format(
            "nothing new starts on broker {} while its replica of {}-{} is out of sync, which "
            "leaves {} in sync where min.insync.replicas is {}",
            id, topic.name, partition.index, partition.isr->size(), min_isr);
      }
    }
  }
}

NewMarks new_marks(const ExecutionPlan& plan, const std::vector<Mark>& marks) {
  NewMarks found;
  for (const Mark& mark : marks) {
    if (mark.kind == MarkKind::kDirRemoved || !is_new_mark(plan, mark)) continue;
    if (mark.kind == MarkKind::kRemoved || !found.contains(mark.broker)) {
      found[mark.broker] = mark.kind;
    }
  }
  return found;
}

DirSet dirs_to_avoid(const ExecutionPlan& plan, const std::vector<Mark>& marks) {
  DirSet dirs = plan.gone_dirs;
  for (const Mark& mark : marks) {
    if (mark.kind == MarkKind::kDirRemoved && is_new_mark(plan, mark)) {
      dirs.insert({mark.broker, mark.dir});
    }
  }
  return dirs;
}

DiskSpace::DiskSpace(const View& view, double max_disk, DirSet avoided)
    : view_(view), ledger_(view.observation.snapshot, view.index, max_disk, std::move(avoided)) {}

bool DiskSpace::is_closed(const Copy& copy) const {
  return view_.broker(copy.broker) != nullptr && ledger_.is_closed(copy.broker, copy.dir);
}

std::string DiskSpace::enter(const Copy& copy, std::int64_t bytes) {
  return copy.within ? ledger_.enter_dir(copy.broker, copy.dir, bytes)
                     : ledger_.arrive(copy.broker, copy.dir, bytes);
}

std::string DiskSpace::try_out(const Copy& copy, std::int64_t bytes) {
  std::string lack = enter(copy, bytes);
  if (copy.within) {
    ledger_.leave_dir(copy.broker, copy.dir, bytes);
  } else {
    ledger_.depart(copy.broker, copy.dir, bytes);
  }
  return lack;
}

DiskSpace::Place DiskSpace::find(const Copy& copy, std::int64_t bytes) {
  const Broker* broker = view_.broker(copy.broker);
  if (broker == nullptr) return {};
  if (broker->log_dirs.size() < 2) return {.lack = try_out(copy, bytes)};
  if (!copy.dir.empty()) return {std::string(copy.dir), try_out(copy, bytes)};
  // Before Kafka 3.3 no directory reports its space, and Kafka's choice is as good as any.
  if (std::ranges::none_of(broker->log_dirs, [](const LogDir& dir) { return !!dir.free_bytes; }) &&
      ledger_.uncordoned_removed_dir(copy.broker).empty()) {
    return {.lack = try_out(copy, bytes)};
  }

  std::vector<const LogDir*> dirs;
  for (const LogDir& dir : broker->log_dirs) dirs.push_back(&dir);
  std::ranges::stable_sort(dirs, std::greater<>{}, [&](const LogDir* dir) {
    return std::pair(!is_closed({copy.broker, dir->path}), free_share(*dir));
  });
  Place emptiest;
  for (const LogDir* dir : dirs) {
    Place place{dir->path, try_out({copy.broker, dir->path}, bytes)};
    if (place.lack.empty()) return place;
    if (dir == dirs.front()) emptiest = std::move(place);
  }
  return emptiest;
}

void DiskSpace::book(const Copy& copy, std::int64_t bytes) {
  const Broker* broker = view_.broker(copy.broker);
  if (broker == nullptr) return;
  const bool open = copy.dir.empty() && broker->log_dirs.size() > 1;
  const std::string dir = open ? find(copy, bytes).dir : std::string(copy.dir);
  (void)enter({copy.broker, dir, copy.within}, bytes);
}

Rules::Rules(const View& view, const ExecutionPlan& plan, const Holds& held, NewMarks marks,
             std::vector<Pin> new_pins)
    : view_(view),
      plan_(plan),
      held_(held),
      marks_(std::move(marks)),
      options_{
          .remove_brokers = plan.gone_brokers, .to_brokers = plan.to_brokers, .pins = plan.pins},
      verified_(view.observation.snapshot, view.index, options_),
      new_pins_(std::move(new_pins)),
      newly_pinned_(new_pins_, view.observation.snapshot.brokers) {}

Rules::Found Rules::find(const ExecutionEntry& entry) const {
  const Topic* topic = view_.observation.snapshot.find_topic(entry.partition.topic);
  if (topic == nullptr) return {.gone = "its topic was deleted"};
  const auto known = plan_.topic_ids.find(topic->name);
  const std::string_view id = view_.topic_id(topic->name);
  const bool another = known != plan_.topic_ids.end() && !id.empty() && known->second != id;
  const Partition* partition = topic->find_partition(entry.partition.index);
  if (another || partition == nullptr) return {.gone = "its topic was deleted and made again"};
  return {topic, partition};
}

std::string Rules::interference(const ExecutionEntry& entry, const Partition& partition,
                                const BrokerList& expected) const {
  if (partition.reassigning()) {
    return "another tool is moving it to " + show(without(partition.replicas, partition.removing));
  }
  if (partition.replicas != expected) {
    return fmt::format("its replicas changed from {} to {}", show(expected),
                       show(partition.replicas));
  }
  if (view_.observation.future_logs.contains(entry.partition)) {
    return "another tool is moving it between log directories";
  }
  return {};
}

std::string Rules::permanent_obstacle(const ExecutionEntry& entry) const {
  for (const BrokerId id : entry.to) {
    if (!plan_.gone_brokers.contains(id) || view_.alive(id)) continue;
    if (same_brokers(entry.from, entry.to)) break;
    return fmt::format(
        "it keeps broker {}, which is down and being removed, and a move ends only when its whole "
        "list is in sync",
        id);
  }
  return {};
}

std::string Rules::rack_breach(const ExecutionEntry& entry) const {
  if (plan_.label.rollback) return {};
  const Partition* now = find(entry).partition;
  return verified_.racks_of(entry.partition.topic)
      .check_change(entry.from, entry.to, now != nullptr ? now->offline : BrokerList{});
}

std::string Rules::mark_on(BrokerId broker) const {
  const auto mark = marks_.find(broker);
  if (mark == marks_.end()) return {};
  return fmt::format("broker {} is marked as {}", broker,
                     mark->second == MarkKind::kRemoved ? "removed" : "demoted");
}

std::string Rules::against_marks(const ExecutionEntry& entry, const Partition& partition,
                                 const BrokerList& at, const BrokerList& goal) const {
  if (std::string pin = against_pins(entry, partition, at, goal); !pin.empty()) return pin;
  if (marks_.empty() || at == goal) return {};
  for (const auto& [id, kind] : marks_) {
    if (kind == MarkKind::kRemoved && holds(goal, id) && !holds(at, id)) return mark_on(id);
  }
  // An offline replica is replaced all the same, by a step that puts marked brokers last.
  if (at.size() < std::min(entry.from.size(), entry.to.size())) return {};
  if (urgent(entry, partition) && !without(goal, at).empty()) return {};
  return keeps_leaders(partition, at, goal) ? "" : mark_on(goal.front());
}

// A leader's racks stop only an entry that has changed nothing yet, and that restores no replica.
std::string Rules::against_pins(const ExecutionEntry& entry, const Partition& partition,
                                const BrokerList& at, const BrokerList& goal) const {
  const Allowance* allowed = newly_pinned_.find(entry.partition.topic);
  if (allowed == nullptr) return {};
  const auto is_outside = [&](const std::vector<bool>& brokers, BrokerId id) {
    const auto position = view_.index.find(id);
    return position != BrokerLookup::kNone && !brokers[position];
  };
  const bool arrives_outside = std::ranges::any_of(
      goal, [&](BrokerId id) { return !holds(at, id) && is_outside(allowed->holds, id); });
  const bool leads_outside = allowed->pins_leaders && goal == entry.to && at == entry.from &&
                             !urgent(entry, partition) && goal.front() != at.front() &&
                             is_outside(allowed->leads, goal.front());
  return arrives_outside || leads_outside ? allowed->why : "";
}

BrokerList Rules::marked_last(const BrokerList& now, BrokerList list) const {
  std::ranges::stable_sort(list, {}, [&](BrokerId id) {
    const bool marked = is_marked(id);
    return std::pair(marked, marked && id != now.front());
  });
  return list;
}

bool Rules::urgent(const ExecutionEntry& entry, const Partition& partition) const {
  if (partition.replicas.size() < std::min(entry.from.size(), entry.to.size())) return true;
  return std::ranges::any_of(partition.replicas, [&](BrokerId id) {
    return !holds(entry.to, id) && view_.offline(partition, id);
  });
}

std::string Rules::obstacle(const Found& found, const BrokerList& goal) const {
  const Partition& partition = *found.partition;
  const bool reorder = goal != partition.replicas && same_brokers(goal, partition.replicas);
  for (const BrokerId id : goal) {
    // Kafka changes a list's order at once, so that need not wait for a broker or disk that is
    // gone.
    const bool excused =
        reorder && (plan_.gone_brokers.contains(id) || partition.on_failed_disk(id));
    if (!excused && view_.offline(partition, id)) return view_.why_offline(id);
  }
  if (!partition.leader) return "it has no leader";
  std::int64_t in_sync_after = 0;
  for (const BrokerId id : goal) {
    const bool arrives = !holds(partition.replicas, id);
    in_sync_after += arrives || in_sync(partition, id) ? 1 : 0;
    if (arrives && view_.broker(id)->log_dirs.empty()) {
      return fmt::format("broker {} does not report its log directories", id);
    }
    if (arrives && !partition.size_bytes) return "no broker reports its size";
  }
  // Controllers before Kafka 3.8 end a move without waiting for the replicas that stay.
  const std::int64_t in_sync_now = partition.isr ? std::ssize(*partition.isr) : 0;
  if (in_sync_after >= in_sync_now) return {};
  if (!found.topic->min_isr) {
    return "its min.insync.replicas is unknown; that needs the ACL DescribeConfigs";
  }
  if (in_sync_after >= *found.topic->min_isr) return {};
  return fmt::format("too few of {} are in sync", show(goal));
}

std::string Rules::hold(const ExecutionEntry& entry, const Partition& partition) const {
  if (held_.empty() || urgent(entry, partition)) return {};
  for (const auto& [id, sentence] : held_) {
    const bool has = holds(partition.replicas, id);
    const std::string_view dir = dir_in(entry.to_dirs, entry.to, id);
    const bool changes_dir = has && !dir.empty() && dir != dir_of(partition, id);
    if (has != holds(entry.to, id) || changes_dir || id == partition.leader || id == entry.to[0]) {
      return sentence;
    }
  }
  return {};
}

BrokerList Rules::next_list(const Found& found, const BrokerList& goal,
                            const BrokerList& arrivals) const {
  if (arrivals.empty()) return goal;
  const Partition& partition = *found.partition;
  const BrokerList& now = partition.replicas;

  // Kafka ends a move only when all of its target is in sync, so no offline replica can stay.
  BrokerList leavers = without(now, goal);
  erase_if(leavers, [&](BrokerId id) { return view_.offline(partition, id); });
  // Some controllers end a move as soon as its arrival is in sync, whatever has become of the rest.
  // So no step that copies drops more than one live replica.
  if (arrivals.size() == 1 && leavers.size() < 2) {
    const bool promotes = is_marked(goal.front()) && !keeps_leaders(partition, now, goal);
    return promotes ? marked_last(now, goal) : goal;
  }
  const auto list_with = [&](BrokerId arrival, const BrokerList& staying) {
    return marked_last(now, interim_list(now, goal, arrival, staying));
  };
  const BrokerList grown = list_with(arrivals.front(), leavers);
  if (grown.size() <= std::max(now.size(), goal.size())) return grown;

  std::ranges::stable_sort(leavers, {}, [&](BrokerId id) {
    return std::pair(in_sync(partition, id), id == partition.leader);
  });
  const RackRule& racks = verified_.racks_of(found.topic->name);
  for (const BrokerId leaver : leavers) {
    for (const BrokerId arrival : arrivals) {
      BrokerList list = list_with(arrival, without(leavers, {leaver}));
      const bool sound =
          racks.check_change(now, list).empty() || racks.check_change(goal, list).empty();
      if (sound) return list;
    }
  }
  return grown;
}

}  // namespace weir::balancer::executing
