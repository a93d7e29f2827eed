// Merges racks, disks and network capacity, and decides which brokers are up.
#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "config/shell.h"
#include "connectors/balancer/import/merge.h"
#include "weir/units.h"

namespace weir::balancer::input {
namespace {

// File systems and people round a capacity, each in their own way.
constexpr double kCapacitySlack = 0.1;

struct DiskOrigins {
  Origin capacity;
  Origin free;
};

struct KnownBroker {
  Broker broker;  // Without its directories.
  std::map<std::string, std::pair<LogDir, DiskOrigins>> dirs;
  bool live_dirs = false;  // The live broker has shown all its directories, and all in them.
  DiskOrigins disk;
  Origin rack;
  PerResource<Origin> rate_capacities;

  Origin alive;
  Origin down;
  bool listed = false;  // In an input that lists all brokers.
  bool measured = false;
  bool holds_replicas = false;
  bool in_sync = false;
  bool sync_known = false;

  [[nodiscard]] Broker with_dirs() const {
    Broker whole = broker;
    for (const auto& [path, dir] : dirs) whole.log_dirs.push_back(dir.first);
    return whole;
  }
};

bool differ(double a, double b) { return std::abs(a - b) > kCapacitySlack * std::max(a, b); }

bool is_same_volume(const LogDir& one, const LogDir& other) {
  const auto whole = [](const LogDir& dir) {
    return static_cast<double>(*dir.capacity_bytes) * std::max(1, dir.shared_by);
  };
  return one.capacity_bytes && other.capacity_bytes && !differ(whole(one), whole(other));
}

// Makes a directory's figures one of this many parts of its volume's. False if they were already.
bool share_among(LogDir& dir, std::int32_t sharers) {
  const std::int32_t before = std::max(1, std::exchange(dir.shared_by, sharers));
  if (before == std::max(1, sharers)) return false;
  for (auto* figure : {&dir.capacity_bytes, &dir.free_bytes}) {
    if (!*figure) continue;
    const double part = static_cast<double>(**figure) * before / std::max(1, sharers);
    *figure = static_cast<std::int64_t>(std::min(part, 2.0 * kMaxDiskBytes));
  }
  return true;
}

std::string size_text(auto bytes) { return format_size(static_cast<double>(bytes)); }

// A rack or a path is free text, but a control character in it is damage.
void check_name(std::string_view name, std::string_view what, BrokerId id, Origin origin) {
  const auto is_control = [](unsigned char c) { return c < ' '; };
  if (name.find_first_not_of(' ') != name.npos && std::ranges::none_of(name, is_control)) return;
  refuse(origin.facts->source, origin.line,
         fmt::format("{} is not a name for {} of broker {}. Save the file again.", excerpt(name),
                     what, id));
}

class BrokerMerger {
 public:
  BrokerMerger(std::span<const Facts> inputs, GroupedWarnings& notes)
      : live_(inputs.front().live),
        lone_snapshot_(inputs.size() == 1 && inputs.front().is_snapshot),
        notes_(notes) {
    const auto roster = std::ranges::find_if(inputs, &Facts::lists_all_brokers);
    if (roster != inputs.end()) broker_listing_ = &*roster;
  }

  void add_brokers(const Facts& facts) {
    for (const BrokerFact& said : facts.brokers) {
      const Origin origin{&facts, said.line};
      KnownBroker& known = brokers_[said.broker.id];
      if (said.liveness == LivenessEvidence::kAlive && known.alive.facts == nullptr)
        known.alive = origin;
      if (said.liveness == LivenessEvidence::kDown && known.down.facts == nullptr)
        known.down = origin;
      known.listed |= facts.lists_all_brokers;
      known.measured |= said.liveness == LivenessEvidence::kMeasured;
      if (!said.host.empty()) hosts_[said.host].insert(said.broker.id);
      add_figures(known, said.broker, origin);
    }
  }

  void add_volumes(const Facts& facts) {
    for (const Volumes& volumes : facts.volumes) {
      const auto id = volumes.broker ? volumes.broker : broker_on(volumes, facts);
      if (!id) continue;
      KnownBroker& known = brokers_[*id];
      known.broker.id = *id;
      known.measured = true;
      Broker disk = disk_from_volumes(volumes, known.with_dirs(), facts.source);
      for (const LogDir& dir : disk.log_dirs) agree_on_sharing(known, dir, dir.shared_by);
      add_figures(known, std::move(disk), {&facts, volumes.line});
    }
  }

  void add_topics(const MergedTopics& merged) {
    std::unordered_map<BrokerId, KnownBroker*> by_id;  // The tree is slow for a million look-ups.
    for (const Topic& topic : merged.topics) {
      for (const Partition& partition : topic.partitions) {
        for (const BrokerId id : partition.replicas) {
          KnownBroker*& found = by_id[id];
          if (found == nullptr) found = &brokers_[id];
          KnownBroker& known = *found;
          known.broker.id = id;
          known.holds_replicas = true;
          if (!partition.isr || has(partition.adding, id)) continue;
          known.sync_known = sync_known_ = true;
          // The last replica in sync stays in the list when its broker dies.
          known.in_sync |= partition.leader && has(*partition.isr, id);
        }
      }
    }
    for (const auto& [id, load] : merged.hidden) {
      add_hidden(brokers_.at(id), load.replicas, load.bytes);
    }
  }

  void add_capacities(const Facts& facts, bool adds_brokers) {
    for (const Broker& entry : facts.capacities) {
      if (entry.id == kAnyBroker) continue;
      if (adds_brokers) brokers_[entry.id].broker.id = entry.id;
      const auto known = brokers_.find(entry.id);
      if (known != brokers_.end()) add_declared(known->second, entry, facts);
    }
  }

  // The default entry is a guess, so it only fills what is still unknown.
  void add_default_capacity(const Facts& facts) {
    const auto fallback = std::ranges::find(facts.capacities, kAnyBroker, &Broker::id);
    if (fallback == facts.capacities.end()) return;
    for (auto& [id, known] : brokers_) {
      Broker entry = *fallback;
      const auto has_capacity = [](const auto& dir) {
        return dir.second.first.capacity_bytes.has_value();
      };
      if (known.broker.capacity_bytes || std::ranges::any_of(known.dirs, has_capacity)) {
        entry.capacity_bytes.reset();
        entry.log_dirs.clear();
      }
      for (const ResourceId resource : kResourceIds) {
        if (known.broker.rate_capacities[resource]) entry.rate_capacities[resource].reset();
      }
      add_declared(known, std::move(entry), facts);
    }
  }

  [[nodiscard]] bool empty() const { return brokers_.empty(); }

  std::vector<Broker> finish() {
    const bool any_sign =
        lone_snapshot_ || sync_known_ || std::ranges::any_of(brokers_, [](const auto& entry) {
          return entry.second.alive.facts || entry.second.down.facts || entry.second.measured;
        });
    std::vector<Broker> brokers;
    for (auto& [id, known] : brokers_) {
      if (is_gone(known)) {
        notes_.add(fmt::format("{} does not have these brokers, which are left out",
                               broker_listing_->source),
                   fmt::to_string(id));
        continue;
      }
      if (!any_sign) {
        notes_.add(
            "No input says which brokers are up (`kafka-broker-api-versions` does), so all "
            "are taken to be",
            fmt::to_string(id));
      }
      known.broker.alive = !any_sign || is_alive(known);
      brokers.push_back(checked(known));
    }
    return brokers;
  }

 private:
  // Metrics name a machine, which is a broker's if no other broker has that host.
  std::optional<BrokerId> broker_on(const Volumes& volumes, const Facts& facts) {
    const auto found = hosts_.find(volumes.host);
    if (found != hosts_.end() && found->second.size() == 1) return *found->second.begin();
    const auto on_a_broker = [&](const Volumes& other) { return hosts_.contains(other.host); };
    if (found == hosts_.end() && std::ranges::any_of(facts.volumes, on_a_broker)) {
      notes_.add(fmt::format("{} has disks of machines that are no broker's, which are left out",
                             facts.source),
                 volumes.host);
      return std::nullopt;
    }
    const std::string fix = fmt::format("Give the file as `-i ID={}`, or add a `broker` label",
                                        shell_quote(facts.source));
    if (facts.logs.empty()) {
      refuse(facts.source, volumes.line,
             fmt::format("nothing says which broker these disks belong to. {}.", fix));
    }
    notes_.add(fmt::format("Only sizes are read where nothing says whose the disks are. {}", fix),
               place(facts.source, volumes.line));
    return std::nullopt;
  }

  // The first value stands, and later ones must be near it.
  template <class T>
  void add_capacity(std::optional<T>& kept, Origin& from, std::optional<T> said, Origin origin,
                    std::string_view what, BrokerId id) {
    if (!said) return;
    if (!kept) {
      kept = said;
      from = origin;
    } else if (!differ(static_cast<double>(*kept), static_cast<double>(*said))) {
      return;
    } else if (from.live()) {
      notes_.overruled(*origin.facts, what, fmt::format("broker {}", id));
    } else {
      contradict(fmt::format("{} of broker {}", what, id), size_text(*kept), from, size_text(*said),
                 origin);
    }
  }

  void add_disk(auto& kept, DiskOrigins& from, const auto& said, Origin origin, BrokerId id) {
    add_capacity(kept.capacity_bytes, from.capacity, said.capacity_bytes, origin,
                 "the disk capacity", id);
    if (!said.free_bytes) return;
    if (kept.free_bytes &&
        differ(static_cast<double>(*kept.free_bytes), static_cast<double>(*said.free_bytes))) {
      const std::string name = fmt::format("broker {}", id);
      if (from.free.live()) {
        notes_.overruled(*origin.facts, "free space", name);
      } else {
        notes_.add(fmt::format("{} and {} differ on free space, and the smaller is used for",
                               from.free.facts->source, origin.facts->source),
                   name);
      }
    }
    if (kept.free_bytes && (from.free.live() || kept.free_bytes <= said.free_bytes)) return;
    kept.free_bytes = said.free_bytes;
    from.free = origin;
  }

  static void add_hidden(KnownBroker& known, std::int64_t replicas, std::int64_t bytes) {
    if (known.live_dirs) return;
    known.broker.hidden_replicas = std::max(known.broker.hidden_replicas, replicas);
    known.broker.hidden_bytes = std::max(known.broker.hidden_bytes, bytes);
  }

  // Two inputs that give a directory the same volume may differ on how many share it.
  static void agree_on_sharing(KnownBroker& known, const LogDir& said, std::int32_t sharers) {
    const auto dir = known.dirs.find(said.path);
    if (dir == known.dirs.end() || !is_same_volume(dir->second.first, said)) return;
    if (!share_among(dir->second.first, sharers)) return;
    known.broker.capacity_bytes = known.broker.free_bytes = std::nullopt;
    known.disk = {};
  }

  void add_figures(KnownBroker& known, Broker said, Origin origin) {
    for (LogDir& dir : said.log_dirs) {
      const auto other = known.dirs.find(dir.path);
      if (other == known.dirs.end() || !is_same_volume(other->second.first, dir)) continue;
      const std::int32_t sharers = std::max(dir.shared_by, other->second.first.shared_by);
      agree_on_sharing(known, dir, sharers);
      if (share_among(dir, sharers)) said.capacity_bytes = said.free_bytes = std::nullopt;
    }
    Broker& kept = known.broker;
    kept.id = said.id;
    if (!said.rack.empty()) check_name(said.rack, "the rack", kept.id, origin);
    if (kept.rack.empty()) {
      kept.rack = said.rack;
      known.rack = origin;
    } else if (!said.rack.empty() && said.rack != kept.rack) {
      contradict(fmt::format("the rack of broker {}", kept.id), excerpt(kept.rack), known.rack,
                 excerpt(said.rack), origin);
    }
    add_disk(kept, known.disk, said, origin, kept.id);
    for (const ResourceId resource : kResourceIds) {
      add_capacity(kept.rate_capacities[resource], known.rate_capacities[resource],
                   said.rate_capacities[resource], origin,
                   fmt::format("the {} capacity", kResources[resource].name), kept.id);
    }
    add_hidden(known, said.hidden_replicas, said.hidden_bytes);
    for (const LogDir& dir : said.log_dirs) {
      check_name(dir.path, "a log directory", kept.id, origin);
      if (known.live_dirs && !known.dirs.contains(dir.path)) continue;
      auto& [known_dir, from] = known.dirs[dir.path];
      known_dir.path = dir.path;
      if (!known.live_dirs) known_dir.failed |= dir.failed;
      if (!known.live_dirs) known_dir.cordoned |= dir.cordoned;
      if (known_dir.shared_by == 0) known_dir.shared_by = dir.shared_by;
      add_disk(known_dir, from, dir, origin, kept.id);
    }
    known.live_dirs |= origin.live() && !said.log_dirs.empty();
  }

  void add_declared(KnownBroker& known, Broker entry, const Facts& facts) {
    entry.id = known.broker.id;
    const auto is_known = [&](const LogDir& dir) { return known.dirs.contains(dir.path); };
    const bool same_dirs =
        entry.log_dirs.size() == known.dirs.size() && std::ranges::all_of(entry.log_dirs, is_known);
    if (!entry.log_dirs.empty() && !known.dirs.empty() && !same_dirs) {
      notes_.add(fmt::format("{} names other log directories than these brokers have, so only "
                             "their sum is used",
                             facts.source),
                 fmt::to_string(entry.id));
      entry.capacity_bytes = 0;
      for (const LogDir& dir : std::exchange(entry.log_dirs, {})) {
        entry.capacity_bytes = std::min(*entry.capacity_bytes + *dir.capacity_bytes, kMaxDiskBytes);
      }
    }
    if (entry.capacity_bytes)
      entry.capacity_bytes = working_part(known.with_dirs(), *entry.capacity_bytes);
    add_figures(known, std::move(entry), {&facts});
  }

  static void check_room(const auto& disk, const DiskOrigins& from, BrokerId id) {
    if (!disk.capacity_bytes || disk.free_bytes <= disk.capacity_bytes) return;
    contradict(fmt::format("the disk of broker {}", id),
               "a capacity of " + size_text(*disk.capacity_bytes), from.capacity,
               size_text(*disk.free_bytes) + " free", from.free);
  }

  // One input may give a figure for the whole broker, and another for its directories.
  static Broker checked(const KnownBroker& known) {
    DiskOrigins from = known.disk;
    for (const auto& [path, dir] : known.dirs) {
      check_room(dir.first, dir.second, known.broker.id);
      if (from.capacity.facts == nullptr) from.capacity = dir.second.capacity;
      if (from.free.facts == nullptr) from.free = dir.second.free;
    }
    Snapshot summed{.brokers = {known.with_dirs()}};
    normalize(summed);
    check_room(summed.brokers.front(), from, known.broker.id);
    return std::move(summed.brokers.front());
  }

  // Metrics and saved files outlive a broker that has been taken out of the cluster.
  [[nodiscard]] bool is_gone(const KnownBroker& known) const {
    if (broker_listing_ == nullptr || known.holds_replicas) return false;
    if (live_) return !known.alive.live() && !known.down.live();
    return known.alive.facts == nullptr && known.down.facts == nullptr;
  }

  bool is_alive(const KnownBroker& known) {
    const std::string id = fmt::to_string(known.broker.id);
    if (live_) return known.alive.live();
    if (lone_snapshot_) return known.alive.facts != nullptr;
    if (known.down.facts != nullptr) {
      if (known.alive.facts != nullptr) {
        notes_.add(fmt::format("{} has brokers up that {} has down, which are taken to be down",
                               known.alive.facts->source, known.down.facts->source),
                   id);
      }
      return false;
    }
    if (known.alive.facts != nullptr) {
      if (broker_listing_ != nullptr && !known.listed) {
        notes_.add(fmt::format("{} has brokers that {} lacks, which are taken to be up",
                               known.alive.facts->source, broker_listing_->source),
                   id);
      }
      return true;
    }
    if (broker_listing_ != nullptr) {
      notes_.add(fmt::format("Brokers that hold replicas but are not in {} are taken to be down",
                             broker_listing_->source),
                 id);
      return false;
    }
    if (known.in_sync || (known.measured && !known.sync_known)) return true;
    notes_.add("Brokers that hold replicas but show no sign of life are taken to be down", id);
    return false;
  }

  bool live_;
  bool lone_snapshot_;  // It must read as it does when it needs no merging.
  GroupedWarnings& notes_;
  const Facts* broker_listing_ = nullptr;  // An input that lists every broker that is up.
  std::map<BrokerId, KnownBroker> brokers_;
  std::map<std::string, std::set<BrokerId>> hosts_;
  bool sync_known_ = false;
};

}  // namespace

std::vector<Broker> merge_brokers(std::span<const Facts> inputs, const MergedTopics& merged,
                                  GroupedWarnings& notes) {
  BrokerMerger merger(inputs, notes);
  for (const Facts& facts : inputs) merger.add_brokers(facts);
  for (const Facts& facts : inputs) merger.add_volumes(facts);
  merger.add_topics(merged);
  const bool only_capacities = merger.empty();
  for (const Facts& facts : inputs) merger.add_capacities(facts, only_capacities);
  for (const Facts& facts : inputs) merger.add_default_capacity(facts);
  return merger.finish();
}

}  // namespace weir::balancer::input
