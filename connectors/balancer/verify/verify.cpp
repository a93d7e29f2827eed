#include "connectors/balancer/verify/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "config/text.h"
#include "connectors/balancer/model/topic_filter.h"
#include "connectors/balancer/verify/disk_usage.h"
#include "connectors/balancer/verify/pin_rule.h"

namespace weir::balancer {
namespace {

enum Rule { kFit, kReplication, kReceivers, kRacks, kDiskSpace, kDemotion, kUntouched, kPins };
constexpr std::array<std::string_view, 8> kRuleNames{
    "", "replication", "receivers", "racks", "disk space", "demotion", "untouched", "pins"};

bool holds(const BrokerList& list, BrokerId broker) {
  return std::ranges::find(list, broker) != list.end();
}

std::string show(const BrokerList& list) { return fmt::format("[{}]", fmt::join(list, ",")); }

// Empty where it is unknown or left to Kafka.
std::string_view dir_at(const std::vector<std::string>& dirs, std::size_t position) {
  if (position >= dirs.size() || dirs[position] == "any") return {};
  return dirs[position];
}

// One entry, with what it refers to.
struct Step {
  const PlanEntry& entry;
  const Topic& topic;
  const Partition& partition;

  // The place in the old list of the broker at this place in the new one; none for an arrival.
  [[nodiscard]] std::optional<std::size_t> old_place(std::size_t place) const {
    const auto found = std::ranges::find(partition.replicas, entry.replicas[place]);
    if (found == partition.replicas.end()) return std::nullopt;
    return found - partition.replicas.begin();
  }

  [[nodiscard]] bool changes_dir(std::size_t place) const {
    const std::string_view wanted = dir_at(entry.log_dirs, place);
    if (wanted.empty() || !old_place(place)) return false;
    const std::string_view current = dir_at(partition.log_dirs, *old_place(place));
    return !current.empty() && current != wanted;
  }

  [[nodiscard]] bool changes_anything() const {
    if (entry.replicas != partition.replicas) return true;
    for (std::size_t place = 0; place < entry.replicas.size(); ++place) {
      if (changes_dir(place)) return true;
    }
    return false;
  }
};

class Replay {
 public:
  Replay(const Snapshot& snapshot, const std::vector<PlanEntry>& entries,
         const PlanOptions& options)
      : snapshot_(snapshot),
        entries_(entries),
        options_(with_brokers_without_dirs(options, snapshot)),
        index_(snapshot.brokers),
        pins_(snapshot, index_, options_),
        disks_(snapshot, index_, options.max_disk, options.remove_dirs),
        selected_(select_topics(snapshot, options.topics, options.topics_exclude)) {
    std::size_t partitions = 0;
    topics_.reserve(snapshot.topics.size());
    for (const Topic& topic : snapshot.topics) {
      topics_.emplace(topic.name, &topic);
      first_partition_.push_back(partitions);
      partitions += topic.partitions.size();
    }
    entry_of_.assign(partitions, kNoEntry);
    std::vector<const Topic*> topics;
    topics.reserve(entries.size());
    for (const PlanEntry& entry : entries) {
      const auto found = topics_.find(entry.topic);
      topics.push_back(found == topics_.end() ? nullptr : found->second);
    }
    for (position_ = 0; position_ < entries.size(); ++position_) {
      if (const std::size_t ahead = position_ + kPrefetchAhead; ahead < entries.size())
        prefetch(topics[ahead], entries[ahead].partition);
      run(entries[position_], topics[position_]);
    }
  }

  void warn_of_what_is_left() {
    for (const Topic& topic : snapshot_.topics) {
      for (const Partition& partition : topic.partitions) warn_of(topic, partition);
    }
    for (std::string& sentence : disks_.overfull()) {
      verdict.warnings.push_back({.rule = kDiskSpace, .message = std::move(sentence)});
    }
  }

  Verdict verdict;

 private:
  static constexpr std::uint32_t kNoEntry = ~std::uint32_t{0};

  void note(std::vector<Finding>& findings, Rule rule, std::string message) const {
    const PlanEntry& entry = entries_[position_];
    findings.push_back(
        {position_, fmt::format("{}-{}", entry.topic, entry.partition), rule, std::move(message)});
  }

  // An empty message is no breach.
  void breach(Rule rule, std::string message) {
    if (!message.empty()) note(verdict.breaches, rule, std::move(message));
  }

  [[nodiscard]] std::size_t place_of(const Topic& topic) const {
    return &topic - snapshot_.topics.data();
  }

  std::uint32_t& entry_of(const Topic& topic, const Partition& partition) {
    return entry_of_[first_partition_[place_of(topic)] + (&partition - topic.partitions.data())];
  }

  [[nodiscard]] bool known(BrokerId id) const { return index_.find(id) != BrokerLookup::kNone; }
  [[nodiscard]] bool removed(BrokerId id) const { return options_.remove_brokers.contains(id); }
  [[nodiscard]] bool demoted(BrokerId id) const { return options_.demote_brokers.contains(id); }
  [[nodiscard]] bool alive(BrokerId id) const {
    const auto position = index_.find(id);
    return position != BrokerLookup::kNone && snapshot_.brokers[position].alive;
  }

  [[nodiscard]] bool live(const Partition& partition, BrokerId id) const {
    return alive(id) && !partition.on_failed_disk(id);
  }

  // On a large cluster, most of a replay is the wait for each entry's partition to reach the cache.
  static constexpr std::size_t kPrefetchAhead = 4;
  static void prefetch(const Topic* topic, std::int32_t index) {
    if (topic == nullptr || index < 0 || index >= std::ssize(topic->partitions)) return;
    const Partition& partition = topic->partitions[index];
    for (const void* field :
         std::initializer_list<const void*>{&partition, &partition.adding, &partition.size_bytes,
                                            &partition.log_dirs, &partition.copy_bytes})
      __builtin_prefetch(field);
  }

  void run(const PlanEntry& entry, const Topic* found) {
    if (found == nullptr) return breach(kFit, "the cluster has no such topic");
    const Topic& topic = *found;
    const Partition* partition = topic.find_partition(entry.partition);
    if (partition == nullptr) {
      return breach(kFit, "the topic has no such partition; it has " +
                              count_of(std::ssize(topic.partitions), "partition"));
    }
    std::uint32_t& earlier = entry_of(topic, *partition);
    if (earlier != kNoEntry) {
      return breach(kFit, fmt::format("entry {} has this partition already", earlier + 1));
    }
    earlier = static_cast<std::uint32_t>(position_);

    const Step step{entry, topic, *partition};
    if (!fits(step) || !step.changes_anything()) return;
    breach(kReplication, check_factor(step));
    check_receivers(step);
    breach(kRacks, pins_.racks_of(topic.name)
                       .check_change(partition->replicas, entry.replicas, partition->offline));
    move_bytes(step);
    const bool was_so = entry.replicas.front() == partition->replicas.front() &&
                        !check_leader(*partition, partition->replicas).empty();
    if (!was_so) breach(kDemotion, check_leader(*partition, entry.replicas));
    breach(kUntouched, check_touchable(step));
    breach(kPins, pins_.check_change(topic.name, *partition, entry.replicas));
  }

  // Whether the entry makes enough sense for the other rules to apply.
  bool fits(const Step& step) {
    const PlanEntry& entry = step.entry;
    const BrokerList& current = step.partition.replicas;
    const std::size_t before = verdict.breaches.size();
    if (entry.replicas.empty()) breach(kReplication, "it would have no replicas");
    if (const auto twice = repeated_broker(entry.replicas)) {
      breach(kReplication, fmt::format("broker {} is in the list twice", *twice));
    }
    for (const BrokerId id : entry.replicas) {
      if (known(id)) continue;
      breach(kReceivers, fmt::format("the cluster has no broker {}", id));
      break;
    }
    if (verdict.breaches.size() > before) return false;
    if (entry.from.empty() || entry.from == current) return true;
    if (entry.replicas == current) {
      note(verdict.warnings, kFit, "it has been carried out already");
    } else {
      breach(kFit, fmt::format("it was planned from {}, but the replicas are now {}; plan again",
                               show(entry.from), show(current)));
    }
    return true;
  }

  [[nodiscard]] std::string check_factor(const Step& step) const {
    const auto before = std::ssize(step.partition.replicas);
    const auto after = std::ssize(step.entry.replicas);
    if (after == before) return {};
    if (after < before && after < step.topic.min_isr) {
      return fmt::format("{} would be fewer than the topic's min.insync.replicas of {}",
                         count_of(after, "replica"), *step.topic.min_isr);
    }
    if (options_.replication_factor == after) return {};
    return fmt::format(
        "it changes the replication factor from {} to {}; if that is meant, give "
        "--replication-factor {}",
        before, after, after);
  }

  void check_receivers(const Step& step) {
    for (const BrokerId id : step.entry.replicas) {
      if (holds(step.partition.replicas, id)) continue;
      if (!alive(id)) {
        breach(kReceivers, fmt::format("broker {} is down", id));
      } else if (removed(id)) {
        breach(kReceivers, fmt::format("broker {} is being removed", id));
      } else if (!options_.to_brokers.empty() && !options_.to_brokers.contains(id)) {
        breach(kReceivers, fmt::format("broker {} is not one of --to-brokers", id));
      }
    }
  }

  // Kafka takes the directory with the fewest logs, which one that is being emptied soon is.
  void check_open_dir(BrokerId id) {
    const std::string_view dir = disks_.uncordoned_removed_dir(id);
    if (dir.empty()) return;
    breach(kReceivers, fmt::format("Kafka may choose log directory {} of broker {}, which is being "
                                   "emptied; name another in log_dirs",
                                   dir, id));
    verdict.breaches.back().by_kafkas_choice = true;
  }

  // All arrivals come before any departure, as on the brokers.
  void move_bytes(const Step& step) {
    const auto& [entry, topic, partition] = step;
    const auto own_size = [&](std::size_t old) {
      return step.partition.replica_size(old).value_or(0);
    };
    bool copies = false;
    for (std::size_t place = 0; place < entry.replicas.size(); ++place) {
      const BrokerId id = entry.replicas[place];
      const std::string_view dir = dir_at(entry.log_dirs, place);
      if (const auto old = step.old_place(place); !old) {
        copies = true;
        breach(kDiskSpace, disks_.arrive(id, dir, partition.size_bytes.value_or(0)));
        if (dir.empty() && !removed(id)) check_open_dir(id);
      } else if (step.changes_dir(place)) {
        breach(kDiskSpace, disks_.enter_dir(id, dir, own_size(*old)));
        disks_.leave_dir(id, dir_at(partition.log_dirs, *old), own_size(*old));
      } else if (!dir.empty() && dir_at(partition.log_dirs, *old).empty()) {
        breach(kDiskSpace, disks_.check_dir(id, dir));
      }
    }
    for (std::size_t old = 0; old < partition.replicas.size(); ++old) {
      if (holds(entry.replicas, partition.replicas[old])) continue;
      disks_.depart(partition.replicas[old], dir_at(partition.log_dirs, old), own_size(old));
    }
    if (copies && !partition.size_bytes) {
      note(verdict.warnings, kDiskSpace, "its size is unknown, so it may not fit");
    }
  }

  [[nodiscard]] std::string check_leader(const Partition& partition,
                                         const BrokerList& replicas) const {
    if (replicas.empty() || !demoted(replicas.front())) return {};
    const auto fit = std::ranges::find_if(
        replicas, [&](BrokerId id) { return live(partition, id) && !demoted(id) && !removed(id); });
    if (fit == replicas.end()) return {};
    return fmt::format("demoted broker {} is first, although broker {} could lead",
                       replicas.front(), *fit);
  }

  [[nodiscard]] static std::string check_failed_disks(const Step& step) {
    const BrokerList& before = step.partition.replicas;
    const BrokerList& after = step.entry.replicas;
    for (std::size_t place = 0; place < after.size(); ++place) {
      if (!step.partition.on_failed_disk(after[place])) continue;
      const bool made_leader = place == 0 && after.front() != before.front();
      if (made_leader || step.changes_dir(place) || !std::ranges::is_permutation(before, after)) {
        return fmt::format("its replica on broker {} is on a failed disk; replace that one too",
                           after[place]);
      }
    }
    return {};
  }

  [[nodiscard]] std::string check_touchable(const Step& step) const {
    const BrokerList& current = step.partition.replicas;
    if (!selected_[place_of(step.topic)]) return "its topic is excluded";
    if (step.topic.constrained)
      return "its topic has placement constraints, which weir cannot check";
    if (step.partition.reassigning()) return "it is being reassigned; wait for that to end";
    if (std::ranges::none_of(current, [&](BrokerId id) { return live(step.partition, id); })) {
      return "it has no live replica to copy from";
    }
    if (std::string fault = check_failed_disks(step); !fault.empty()) return fault;
    const bool only_some_give =
        !options_.from_brokers.empty() && step.entry.replicas.size() >= current.size();
    for (const BrokerId id : current) {
      if (removed(id) || step.partition.on_failed_disk(id)) continue;
      if (!alive(id)) {
        return fmt::format("broker {0} is down; if it is gone for good, give --remove-brokers {0}",
                           id);
      }
      if (only_some_give && !options_.from_brokers.contains(id) &&
          !has_dir_of(options_.remove_dirs, id) && !holds(step.entry.replicas, id)) {
        return fmt::format("broker {} gives up a replica but is not one of --from-brokers", id);
      }
    }
    return {};
  }

  void warn_of_removed_dirs(const Topic& topic, const Partition& partition) {
    const std::uint32_t at = entry_of(topic, partition);
    for (std::size_t old = 0; old < partition.log_dirs.size(); ++old) {
      const BrokerId id = partition.replicas[old];
      if (removed(id) || !has_dir(options_.remove_dirs, id, partition.log_dirs[old])) continue;
      if (at != kNoEntry) {
        const BrokerList& last = entries_[at].replicas;
        const auto place = static_cast<std::size_t>(std::ranges::find(last, id) - last.begin());
        if (place == last.size() || Step{entries_[at], topic, partition}.changes_dir(place))
          continue;
      }
      verdict.warnings.push_back(
          {at != kNoEntry ? std::optional<std::size_t>(at) : std::nullopt,
           fmt::format("{}-{}", topic.name, partition.index), kReceivers,
           fmt::format("keeps a log in directory {} of broker {}, which is being emptied",
                       partition.log_dirs[old], id)});
    }
  }

  // What is wrong with a partition at the end, and was wrong at the start too.
  void warn_of(const Topic& topic, const Partition& partition) {
    const std::uint32_t entry = entry_of(topic, partition);
    const BrokerList& first = partition.replicas;
    const bool listed = entry != kNoEntry;
    const BrokerList& last = listed ? entries_[entry].replicas : first;
    if (last.size() > snapshot_.brokers.size()) return;  // A breach already.
    const auto check = [&](Rule rule, const auto& fault) {
      std::string message = fault(last);
      if (message.empty() || fault(first).empty()) return;
      verdict.warnings.push_back({listed ? std::optional<std::size_t>(entry) : std::nullopt,
                                  fmt::format("{}-{}", topic.name, partition.index), rule,
                                  std::move(message)});
    };
    check(kReplication, [&](const BrokerList& list) {
      if (!topic.min_isr || std::ssize(list) >= *topic.min_isr) return std::string();
      return fmt::format("has {}, fewer than its min.insync.replicas of {}",
                         count_of(std::ssize(list), "replica"), *topic.min_isr);
    });
    check(kReplication, [&](const BrokerList& list) {
      const auto lost = std::ranges::find_first_of(list, partition.offline);
      if (lost == list.end()) return std::string();
      return fmt::format("keeps a replica on a failed disk of broker {}", *lost);
    });
    check(kReceivers, [&](const BrokerList& list) {
      const auto kept = std::ranges::find_if(list, [&](BrokerId id) { return removed(id); });
      if (kept == list.end()) return std::string();
      return fmt::format("keeps a replica on broker {}, which is being removed", *kept);
    });
    check(kPins,
          [&](const BrokerList& list) { return pins_.check_list(topic.name, partition, list); });
    if (!options_.remove_dirs.empty()) warn_of_removed_dirs(topic, partition);
    if (partition.reassigning()) return;  // Its list has both the old and the new replicas.
    if (!topic.constrained)
      check(kRacks,
            [&](const BrokerList& list) { return pins_.racks_of(topic.name).check_list(list); });
    check(kDemotion, [&](const BrokerList& list) { return check_leader(partition, list); });
  }

  const Snapshot& snapshot_;
  const std::vector<PlanEntry>& entries_;
  const PlanOptions options_;
  const BrokerLookup index_;
  const PinRule pins_;
  DiskUsage disks_;
  const std::vector<bool> selected_;
  std::unordered_map<std::string_view, const Topic*> topics_;
  std::vector<std::size_t> first_partition_;  // By topic, into entry_of_.
  std::vector<std::uint32_t> entry_of_;
  std::size_t position_ = 0;
};

}  // namespace

Verdict verify_plan(const Snapshot& snapshot, const std::vector<PlanEntry>& entries,
                    const PlanOptions& options) {
  Replay replay(snapshot, entries, options);
  replay.warn_of_what_is_left();
  return std::move(replay.verdict);
}

std::vector<Finding> find_breaches(const Snapshot& snapshot, const std::vector<PlanEntry>& entries,
                                   const PlanOptions& options) {
  return Replay(snapshot, entries, options).verdict.breaches;
}

std::string describe(const Finding& finding) {
  std::vector<std::string> about;
  if (finding.entry) {
    about.push_back(fmt::format("entry {} ({})", *finding.entry + 1, finding.partition));
  } else if (!finding.partition.empty()) {
    about.push_back(finding.partition);
  }
  if (finding.rule != kFit) {
    about.push_back(fmt::format("rule {} ({})", finding.rule, kRuleNames.at(finding.rule)));
  }
  if (about.empty()) return finding.message;
  return fmt::format("{}: {}", fmt::join(about, ", "), finding.message);
}

}  // namespace weir::balancer
