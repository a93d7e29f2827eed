// Merges placements and topic settings, then gives the partitions their sizes.
#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "connectors/balancer/import/merge.h"

namespace weir::balancer::input {
namespace {

struct Placed {
  Partition partition;
  Origin origin;
  const Facts* sized_by = nullptr;
};

struct KnownTopic {
  Topic topic;  // Without its partitions.
  Origin min_isr_origin;
  std::map<std::int32_t, Placed> partitions;

  Placed* find(std::int32_t index) {
    const auto placed = partitions.find(index);
    return placed == partitions.end() ? nullptr : &placed->second;
  }
};

// A log of a known partition on a broker that is not among its replicas.
struct StrayLog {
  std::string name;
  const Placed* placed;
  BrokerId broker;
};

std::string name_of(std::string_view topic, std::int32_t index) {
  return fmt::format("{}-{}", topic, index);
}

std::string joined(const BrokerList& brokers) { return fmt::format("{}", fmt::join(brokers, ",")); }

std::size_t position_of(const Partition& partition, BrokerId id) {
  return std::ranges::find(partition.replicas, id) - partition.replicas.begin();
}

// Whether `other` is `moving` before or after its move.
bool is_end_of_move(const Partition& moving, const Partition& other) {
  const auto is_all_but = [&](const BrokerList& left_out) {
    BrokerList rest = moving.replicas;
    erase_if(rest, [&](BrokerId id) { return has(left_out, id); });
    return std::ranges::is_permutation(rest, other.replicas);
  };
  return moving.reassigning() && (is_all_but(moving.adding) || is_all_but(moving.removing));
}

// Logs grow and are trimmed all the time; only a large difference suggests a stale file.
bool far_apart(std::int64_t a, std::int64_t b) {
  constexpr std::int64_t kSegmentBytes = std::int64_t{1} << 30;
  return std::max(a, b) > 2 * std::min(a, b) + kSegmentBytes;
}

// The view with fewer replicas in sync is the cautious one.
void merge_sync_state(Partition& into, const Partition& other) {
  const auto rank = [](const Partition& partition) {
    return std::tuple(!partition.isr, partition.isr ? partition.isr->size() : 0,
                      !partition.isr && !partition.leader, partition.leader, partition.isr);
  };
  if (rank(other) >= rank(into)) return;
  into.isr = other.isr;
  into.leader = other.leader;
}

class TopicMerger {
 public:
  TopicMerger(bool live, GroupedWarnings& notes) : live_(live), notes_(notes) {}

  void add_placements(Facts& facts) {
    for (; !facts.placements.empty(); facts.placements.pop_front()) {
      Placement& placement = facts.placements.front();
      const Origin origin{&facts, placement.line};
      const std::int32_t index = placement.partition.index;
      if (Placed* placed = find(placement.topic, index)) {
        combine(placement.topic, *placed, std::move(placement.partition), origin);
      } else if (live_ && !facts.live) {
        notes_.add(fmt::format("{} has partitions that the live cluster lacks, which are left out",
                               facts.source),
                   name_of(placement.topic, index));
      } else {
        const Facts* sized_by = placement.partition.size_bytes ? &facts : nullptr;
        topics_[placement.topic].partitions.emplace(
            index, Placed{std::move(placement.partition), origin, sized_by});
      }
    }
  }

  void add_settings(const Facts& facts) {
    for (const TopicFact& said : facts.topics) {
      const auto found = topics_.find(said.name);
      if (found == topics_.end()) continue;
      KnownTopic& known = found->second;
      known.topic.constrained |= said.constrained;
      known.topic.observers = std::max(known.topic.observers, said.observers);
      if (known.min_isr_origin.live()) {
        if (said.min_isr && said.min_isr != known.topic.min_isr) {
          notes_.overruled(facts, "min.insync.replicas", said.name);
        }
        continue;
      }
      known.topic.unclean_election |= said.unclean_election;
      if (!said.min_isr) continue;
      if (known.topic.min_isr && said.min_isr != known.topic.min_isr) {
        contradict("min.insync.replicas of topic " + said.name,
                   std::to_string(*known.topic.min_isr), known.min_isr_origin,
                   std::to_string(*said.min_isr), {&facts, said.line});
      }
      known.topic.min_isr = said.min_isr;
      known.min_isr_origin = {&facts, said.line};
    }
  }

  void add_logs(const Facts& facts) {
    std::map<BrokerId, HiddenLoad> hidden;
    std::vector<StrayLog> strays;
    for (const auto& [reported, logs] : facts.logs) {
      if (reported == kMetadataLog) continue;
      const bool from_metrics = facts.log_locations.front().dir.empty();
      const std::string topic =
          from_metrics && !topics_.contains(reported) ? undotted(reported) : reported;
      const auto known = topics_.find(topic);
      for (const Log& log : logs) {
        const auto& [broker, dir, pod] = facts.log_locations[log.location];
        Placed* placed = known == topics_.end() ? nullptr : known->second.find(log.partition);
        if (placed != nullptr && !log.future &&
            (!broker || has(placed->partition.replicas, *broker))) {
          add_size(topic, *placed, broker, log.bytes, dir, facts);
          continue;
        }
        if (broker) {
          HiddenLoad& load = hidden[*broker];
          load.replicas += log.future ? 0 : 1;
          load.bytes = std::min(load.bytes + log.bytes, kMaxDiskBytes);
        }
        if (log.future) continue;
        const std::string name = name_of(reported, log.partition);
        if (placed != nullptr) {
          strays.push_back({name, placed, *broker});
        } else {
          note_unplaced(facts, name, broker.has_value());
        }
      }
    }
    check_strays(facts, strays);
    for (const auto& [broker, load] : hidden) {
      HiddenLoad& most = hidden_[broker];
      most = {std::max(most.replicas, load.replicas), std::max(most.bytes, load.bytes)};
    }
  }

  MergedTopics finish() {
    MergedTopics merged{.hidden = std::move(hidden_)};
    for (auto& [name, known] : topics_) {
      note_oddities(name, known);
      Topic& topic = merged.topics.emplace_back(std::move(known.topic));
      topic.name = name;
      topic.partitions.reserve(known.partitions.size());
      for (auto& [index, placed] : known.partitions) {
        topic.partitions.push_back(std::move(placed.partition));
      }
      known.partitions.clear();
    }
    return merged;
  }

 private:
  Placed* find(const std::string& topic, std::int32_t index) {
    const auto known = topics_.find(topic);
    return known == topics_.end() ? nullptr : known->second.find(index);
  }

  // Some metric paths turn dots into underscores. Empty unless exactly one topic is meant.
  std::string undotted(const std::string& name) {
    if (!by_underscores_) {
      by_underscores_.emplace();
      for (const auto& [topic, known] : topics_) {
        std::string key = topic;
        std::ranges::replace(key, '.', '_');
        const auto [entry, first] = by_underscores_->emplace(std::move(key), topic);
        if (!first) entry->second.clear();
      }
    }
    const auto found = by_underscores_->find(name);
    return found == by_underscores_->end() ? "" : found->second;
  }

  void combine(const std::string& topic, Placed& placed, Partition other, Origin origin) {
    Partition& kept = placed.partition;
    if (placed.origin.live()) {
      if (other.replicas != kept.replicas) {
        notes_.overruled(*origin.facts, "replicas", name_of(topic, kept.index));
      }
    } else if (other.replicas == kept.replicas) {
      merge_sync_state(kept, other);
      kept.offline.insert(kept.offline.end(), other.offline.begin(), other.offline.end());
      if (std::tie(other.adding, other.removing) > std::tie(kept.adding, kept.removing)) {
        kept.adding = other.adding;
        kept.removing = other.removing;
      }
    } else if (is_end_of_move(other, kept)) {
      // The move may still be running, so that view stands and the partition is left alone.
      Placed earlier =
          std::exchange(placed, {other, origin, other.size_bytes ? origin.facts : nullptr});
      other = std::move(earlier.partition);
      origin = earlier.origin;
    } else if (!is_end_of_move(kept, other)) {
      contradict("the replicas of " + name_of(topic, kept.index), joined(kept.replicas),
                 placed.origin, joined(other.replicas), origin);
    }
    add_measurements(topic, placed, other, *origin.facts);
  }

  void add_measurements(const std::string& topic, Placed& placed, const Partition& other,
                        const Facts& facts) {
    Partition& kept = placed.partition;
    for (const ResourceId resource : kResourceIds) {
      std::optional<double>& rate = kept.rates[resource];
      if (!rate || !placed.origin.live()) rate = std::max(rate, other.rates[resource]);
    }
    if (!placed.origin.live()) kept.copy_bytes = std::max(kept.copy_bytes, other.copy_bytes);
    if (other.size_bytes) add_size(topic, placed, std::nullopt, *other.size_bytes, {}, facts);
    for (std::size_t i = 0; i < other.replicas.size(); ++i) {
      const BrokerId id = other.replicas[i];
      if (!has(kept.replicas, id)) continue;
      if (!other.log_dirs.empty()) add_dir(kept, id, other.log_dirs[i]);
      if (!other.replica_size_bytes.empty() && other.replica_size_bytes[i]) {
        add_size(topic, placed, id, *other.replica_size_bytes[i], {}, facts);
      }
    }
  }

  static void add_dir(Partition& partition, BrokerId broker, const std::string& dir) {
    if (dir.empty()) return;
    partition.log_dirs.resize(partition.replicas.size());
    std::string& known = partition.log_dirs[position_of(partition, broker)];
    if (known.empty()) known = dir;
  }

  void add_size(const std::string& topic, Placed& placed, std::optional<BrokerId> broker,
                std::int64_t bytes, const std::string& dir, const Facts& facts) {
    Partition& partition = placed.partition;
    const Facts* earlier = placed.sized_by;
    if (earlier != nullptr && earlier != &facts) {
      const auto known = broker ? own_size(partition, *broker) : partition.size_bytes;
      if (known && far_apart(*known, bytes)) {
        const std::string name = name_of(topic, partition.index);
        if (earlier->live) {
          notes_.overruled(facts, "sizes", name);
        } else {
          notes_.add(fmt::format("{} and {} differ widely on sizes, and the larger is used for",
                                 earlier->source, facts.source),
                     name);
        }
      }
      if (earlier->live) return;
    }
    if (earlier == nullptr) placed.sized_by = &facts;
    partition.size_bytes = std::max(partition.size_bytes.value_or(0), bytes);
    if (!broker) return;
    partition.replica_size_bytes.resize(partition.replicas.size());
    auto& size = partition.replica_size_bytes[position_of(partition, *broker)];
    size = std::max(size.value_or(0), bytes);
    add_dir(partition, *broker, dir);
  }

  // Where no replica has a size of its own, the partition's stands for each.
  static std::optional<std::int64_t> own_size(const Partition& partition, BrokerId broker) {
    if (partition.replica_size_bytes.empty()) return partition.size_bytes;
    return partition.replica_size_bytes[position_of(partition, broker)];
  }

  void note_unplaced(const Facts& facts, const std::string& name, bool takes_disk) {
    notes_.add(
        fmt::format("{} has sizes for partitions that no input places, which {}", facts.source,
                    takes_disk ? "count as load that cannot move" : "are left out"),
        name);
  }

  // A log on a broker that is not a replica may be a leftover. But if a replica's own broker
  // answered without it, the partition moved between the two files.
  void check_strays(const Facts& facts, const std::vector<StrayLog>& strays) {
    if (strays.empty()) return;
    const std::set<BrokerId> answered = brokers_shown_whole(facts);
    for (const auto& [name, placed, broker] : strays) {
      if (!placed->origin.live() && !placed->partition.reassigning()) {
        const Partition& partition = placed->partition;
        for (const BrokerId id : partition.replicas) {
          const bool seen = !partition.replica_size_bytes.empty() && own_size(partition, id);
          if (seen || !answered.contains(id)) continue;
          contradict("the replicas of " + name, joined(partition.replicas), placed->origin,
                     fmt::format("a log on broker {} and none on {}", broker, id), {&facts});
        }
      }
      notes_.add(fmt::format("{} has logs on brokers that are not replicas, which count as load "
                             "that cannot move",
                             facts.source),
                 fmt::format("{} on {}", name, broker));
    }
  }

  void note_oddities(const std::string& name, const KnownTopic& known) {
    const Placed* previous = nullptr;
    for (const auto& [index, placed] : known.partitions) {
      if (placed.partition.reassigning()) continue;
      if (previous != nullptr && !placed.origin.facts->shows_moves &&
          previous->partition.replicas.size() != placed.partition.replicas.size()) {
        notes_.add(fmt::format("{} does not mark running moves, and a plan would keep their extra "
                               "replicas. Check the topics with mixed replication factors",
                               placed.origin.facts->source),
                   name);
        return;
      }
      previous = &placed;
    }
  }

  bool live_;
  GroupedWarnings& notes_;
  std::unordered_map<std::string, KnownTopic> topics_;
  std::optional<std::unordered_map<std::string, std::string>> by_underscores_;
  std::map<BrokerId, HiddenLoad> hidden_;
};

}  // namespace

MergedTopics merge_topics(std::span<Facts> inputs, GroupedWarnings& notes) {
  TopicMerger merger(inputs.front().live, notes);
  for (Facts& facts : inputs) merger.add_placements(facts);
  for (const Facts& facts : inputs) {
    merger.add_settings(facts);
    merger.add_logs(facts);
  }
  return merger.finish();
}

}  // namespace weir::balancer::input
