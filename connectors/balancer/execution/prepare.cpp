#include "connectors/balancer/execution/prepare.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/execution/backlog.h"
#include "connectors/balancer/execution/intent.h"

namespace weir::balancer {
namespace {

using namespace executing;

constexpr int kRackRule = 3;
constexpr int kDiskRule = 4;
constexpr double kRollbackMaxDisk = 0.95;
constexpr std::size_t kMostWarnings = 20;  // Of one kind.
constexpr std::string_view kUnknownMinimum =
    "it would lose a replica while its min.insync.replicas is unknown; grant the ACL "
    "DescribeConfigs on its topic";

// Directories matter only on a broker that has several, or does not say.
std::vector<std::string> significant_dirs(const View& view, const BrokerList& list,
                                          std::vector<std::string> dirs) {
  for (std::size_t place = 0; place < dirs.size(); ++place) {
    const Broker* broker = view.broker(list[place]);
    if (dirs[place] == "any" || broker->log_dirs.size() == 1) dirs[place].clear();
  }
  if (std::ranges::all_of(dirs, &std::string::empty)) dirs.clear();
  return dirs;
}

void add_capped(std::vector<std::string> sentences, std::string_view rest, Prepared& prepared) {
  const auto more = std::ssize(sentences) - static_cast<std::int64_t>(kMostWarnings);
  if (more > 0) {
    sentences.resize(kMostWarnings);
    sentences.push_back(fmt::format("{} more {}", more, rest));
  }
  for (std::string& sentence : sentences) prepared.warnings.push_back(std::move(sentence));
}

// An arrival in any directory goes to the emptiest, which could take the room of a later entry that
// names it. So on a broker where entries name directories, all go where the verifier put them.
void fix_open_dirs(const View& view, ExecutionPlan& plan) {
  BrokerSet named;
  for (const ExecutionEntry& entry : plan.entries) {
    for (const Copy& copy : copies_of(entry)) {
      if (!copy.dir.empty()) named.insert(copy.broker);
    }
  }
  if (named.empty()) return;
  const Snapshot& snapshot = view.observation.snapshot;
  DiskUsage ledger(snapshot, view.index, plan.max_disk, plan.gone_dirs);
  for (ExecutionEntry& entry : plan.entries) {
    const Partition& now = *snapshot.find_partition(entry.partition.topic, entry.partition.index);
    const std::int64_t size = now.size_bytes.value_or(0);
    for (std::size_t place = 0; place < entry.to.size(); ++place) {
      const BrokerId id = entry.to[place];
      if (!named.contains(id)) continue;
      entry.to_dirs.resize(entry.to.size());
      std::string& dir = entry.to_dirs[place];
      if (!holds(entry.from, id)) {
        if (dir.empty()) dir = ledger.assumed_dir(id, size);
        (void)ledger.arrive(id, dir, size);
      } else if (!dir.empty() && dir != dir_of(now, id)) {
        (void)ledger.enter_dir(id, dir, size_on(now, id).value_or(size));
        ledger.leave_dir(id, dir_of(now, id), size_on(now, id).value_or(size));
      }
    }
    for (const BrokerId id : without(entry.from, entry.to)) {
      ledger.depart(id, dir_of(now, id), size_on(now, id).value_or(size));
    }
  }
}

// The entries must have passed the verifier.
void add_entries(const View& view, const std::vector<PlanEntry>& entries, Prepared& prepared) {
  ExecutionPlan& plan = prepared.plan;
  const auto throttle = static_cast<double>(plan.settings.throttle);
  Backlog::Traffic traffic;
  std::vector<std::string> too_fast;
  plan.entries.reserve(entries.size());
  for (const PlanEntry& wanted : entries) {
    const Partition& now =
        *view.observation.snapshot.find_partition(wanted.topic, wanted.partition);
    ExecutionEntry& entry = plan.entries.emplace_back(
        ExecutionEntry{.partition = {wanted.topic, wanted.partition},
                       .from = now.replicas,
                       .to = wanted.replicas,
                       .from_dirs = significant_dirs(view, now.replicas, now.log_dirs),
                       .to_dirs = significant_dirs(view, wanted.replicas, wanted.log_dirs)});
    const std::vector<Copy> copies = copies_of(entry);
    const bool led = now.leader == entry.to.front() || !in_sync(now, entry.to.front());
    if (copies.empty() && entry.from == entry.to && led) {
      plan.entries.pop_back();
      continue;
    }
    if (const std::string_view id = view.topic_id(wanted.topic); !id.empty()) {
      plan.topic_ids.try_emplace(wanted.topic, id);
    }
    for (const Copy& copy : copies) {
      const std::int64_t size = copy.within ? now.size_bytes.value_or(0) : now.bytes_to_copy();
      entry.bytes += size;
      traffic.in[copy.broker] += size;
      if (now.leader && !copy.within) traffic.out[*now.leader] += size;
    }
    prepared.copies += std::ssize(copies);
    prepared.bytes += entry.bytes;
    if (copies.empty() || now.rates[kNetworkIn].value_or(0) <= throttle) continue;
    too_fast.push_back(fmt::format(
        "{} takes {}/s of writes, more than the throttle of {}/s; weir allows for them on top "
        "of it",
        show(entry.partition), format_size(*now.rates[kNetworkIn]), format_size(throttle)));
  }
  fix_open_dirs(view, plan);
  add_capped(std::move(too_fast), "take more writes than the throttle", prepared);
  prepared.duration =
      Millis(static_cast<std::int64_t>(1000 * static_cast<double>(traffic.most()) / throttle));
}

Prepared empty_execution(const Observation& cluster, const std::vector<PlanEntry>& entries,
                         const ExecutionSettings& settings, std::int64_t now_ms) {
  Prepared prepared;
  ExecutionLabel& label = prepared.plan.label;
  label.plan_id = plan_id(entries);
  label.id = fmt::format("{}-{}", now_ms, label.plan_id);
  label.cluster = cluster.snapshot.cluster;
  label.started_at_ms = now_ms;
  prepared.plan.settings = settings;
  return prepared;
}

// Brokers that are down, and that the entries take replicas from and never keep.
BrokerSet replaced_brokers(const View& view, const std::vector<PlanEntry>& entries) {
  BrokerSet down;
  for (const Broker& broker : view.observation.snapshot.brokers) {
    if (!broker.alive) down.insert(broker.id);
  }
  BrokerSet replaced;
  for (const PlanEntry& entry : entries) {
    const Partition* now = view.observation.snapshot.find_partition(entry.topic, entry.partition);
    if (now == nullptr || now->replicas == entry.replicas) continue;
    for (const BrokerId id : now->replicas) {
      if (!down.contains(id)) continue;
      replaced.insert(id);
      if (holds(entry.replicas, id)) down.erase(id);
    }
  }
  std::erase_if(replaced, [&](BrokerId id) { return !down.contains(id); });
  return replaced;
}

// What the verifier lets pass because it changes nothing, or because Kafka would take it.
void find_blocked_entries(const View& view, const std::vector<PlanEntry>& entries,
                          Prepared& prepared) {
  std::vector<std::string> blocked;
  for (std::size_t position = 0; position < entries.size(); ++position) {
    const PlanEntry& entry = entries[position];
    const Partition& now = *view.observation.snapshot.find_partition(entry.topic, entry.partition);
    const PartitionName name{entry.topic, entry.partition};
    if (now.reassigning()) {
      prepared.breaches.push_back(
          {position, show(name), 0, "it is being reassigned; wait for that to end"});
    }
    if (entry.replicas.size() < now.replicas.size() &&
        !view.observation.snapshot.find_topic(entry.topic)->min_isr) {
      prepared.breaches.push_back({position, show(name), 0, std::string(kUnknownMinimum)});
    }
    const auto offline = view.first_offline(now, entry.replicas);
    if (!offline || same_brokers(now.replicas, entry.replicas)) continue;
    blocked.push_back(fmt::format(
        "{} cannot move while {}, as a move ends only when its whole list is in sync; replace that "
        "replica too",
        show(name), view.why_offline(*offline)));
  }
  add_capped(std::move(blocked), "keep a replica that is offline", prepared);
}

// Why an entry that was carried out as far as `left` cannot be taken back.
std::string no_way_back(const View& view, const Rules& rules, const ExecutionEntry& entry,
                        const BrokerList& left) {
  const Rules::Found found = rules.find(entry);
  if (found.partition == nullptr) return std::string(found.gone);
  const Partition& now = *found.partition;
  if (now.replicas != entry.from || now.reassigning()) {
    if (std::string cause = rules.interference(entry, now, left); !cause.empty()) return cause;
  }
  if (const auto id = view.first_offline(now, entry.from)) return view.why_offline(*id);
  const bool shrinks = entry.from.size() < now.replicas.size();
  if (shrinks && !found.topic->min_isr) return std::string(kUnknownMinimum);
  if (shrinks && std::ssize(entry.from) < found.topic->min_isr) {
    return fmt::format("{} would be fewer than its min.insync.replicas",
                       count_of(std::ssize(entry.from), "replica"));
  }
  return {};
}

}  // namespace

Prepared prepare_execution(const Observation& cluster, const Plan& plan,
                           const ExecutionSettings& settings, std::int64_t now_ms) {
  Prepared prepared = empty_execution(cluster, plan.entries, settings, now_ms);
  if (!plan.cluster.empty() && plan.cluster != cluster.snapshot.cluster) {
    prepared.breaches.push_back(
        {.message = fmt::format("the plan is for cluster {}, but this is cluster {}; plan again",
                                plan.cluster, cluster.snapshot.cluster)});
    return prepared;
  }
  const View view(cluster);
  PlanOptions options = with_brokers_without_dirs(plan.options, cluster.snapshot);
  options.remove_brokers.merge(replaced_brokers(view, plan.entries));
  Verdict verdict = verify_plan(cluster.snapshot, plan.entries, options);
  prepared.breaches = std::move(verdict.breaches);
  std::erase_if(prepared.breaches, [](const Finding& breach) { return breach.by_kafkas_choice; });
  if (prepared.breaches.empty()) find_blocked_entries(view, plan.entries, prepared);
  if (!prepared.breaches.empty()) return prepared;

  std::vector<std::string> sentences;
  for (const Finding& warning : verdict.warnings) {
    if (warning.entry) sentences.push_back(describe(warning));
  }
  add_capped(std::move(sentences), "entries have a warning", prepared);
  prepared.plan.max_disk = options.max_disk;
  prepared.plan.remove_brokers = plan.options.remove_brokers;
  prepared.plan.demote_brokers = plan.options.demote_brokers;
  prepared.plan.gone_brokers = options.remove_brokers;
  prepared.plan.remove_dirs = prepared.plan.gone_dirs = plan.options.remove_dirs;
  prepared.plan.to_brokers = plan.options.to_brokers;
  prepared.plan.stated = plan.options.stated;
  prepared.plan.pins = plan.options.pins;
  add_entries(view, plan.entries, prepared);
  prepared.plan.emptied_brokers = emptied_by(prepared.plan.entries, cluster.snapshot);
  return prepared;
}

// Last first, which passes through the states that the plan went through, and so has room.
Prepared prepare_rollback(const Observation& cluster, const Execution& last,
                          const ExecutionSettings& settings, std::int64_t now_ms) {
  const View view(cluster);
  const Holds no_holds;
  const Rules rules(view, last.plan, no_holds);
  std::map<std::uint32_t, const BrokerList*, std::greater<>> changed;
  for (const EntryOutcome& outcome : last.outcomes) {
    const bool done = outcome.kind == EntryOutcome::Kind::kDone;
    const BrokerList& left = done ? last.plan.entries[outcome.entry].to : outcome.left;
    if (!left.empty()) changed[outcome.entry] = &left;
  }
  std::vector<PlanEntry> entries;
  std::vector<std::string> left_out;
  for (const auto& [position, left] : changed) {
    const ExecutionEntry& entry = last.plan.entries[position];
    if (entry.from == entry.to && copies_of(entry).empty()) continue;
    if (const std::string cause = no_way_back(view, rules, entry, *left); !cause.empty()) {
      left_out.push_back(fmt::format("{} is not rolled back: {}", show(entry.partition), cause));
      continue;
    }
    PlanEntry& back = entries.emplace_back(PlanEntry{.topic = entry.partition.topic,
                                                     .partition = entry.partition.index,
                                                     .replicas = entry.from,
                                                     .log_dirs = entry.from_dirs});
    std::ranges::replace(back.log_dirs, std::string(), std::string("any"));
  }

  Prepared prepared = empty_execution(cluster, entries, settings, now_ms);
  prepared.plan.label.rollback = true;
  prepared.left_out = std::ssize(left_out);
  add_capped(std::move(left_out), "are not rolled back", prepared);
  // A plan that relieved a full broker can be undone only by filling it again.
  prepared.plan.max_disk = std::max(last.plan.max_disk, kRollbackMaxDisk);
  const PlanOptions options{.max_disk = prepared.plan.max_disk,
                            .remove_brokers = replaced_brokers(view, entries)};
  std::vector<std::string> racks;
  for (Finding& finding : find_breaches(cluster.snapshot, entries, options)) {
    if (finding.rule == kRackRule) racks.push_back(describe(finding));
    if (finding.rule == kDiskRule) prepared.breaches.push_back(std::move(finding));
  }
  add_capped(std::move(racks), "go back to worse racks", prepared);
  if (prepared.breaches.empty()) add_entries(view, entries, prepared);
  return prepared;
}

}  // namespace weir::balancer
