// How topics are set up and placed. Each rule gives one finding for all the topics that break it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "config/shell.h"
#include "connectors/balancer/health/rules.h"
#include "connectors/balancer/verify/pin_rule.h"

namespace weir::balancer::checking {
namespace {

constexpr std::int64_t kSoundFactor = 3;
constexpr std::int64_t kLargePartitionBytes = std::int64_t{1} << 40;
constexpr std::int64_t kSkewMattersFrom = std::int64_t{1} << 30;

bool is_internal(std::string_view topic) {
  return topic == "__consumer_offsets" || topic == "__transaction_state" ||
         topic == "__share_group_state";
}

// The fewest replicas that a partition has, or will have after its move.
std::int64_t factor_of(const Topic& topic) {
  std::int64_t factor = std::numeric_limits<std::int32_t>::max();
  for (const Partition& partition : topic.partitions) {
    factor = std::min(factor, std::ssize(partition.replicas) - std::ssize(partition.removing));
  }
  return factor;
}

class TopicRules {
 public:
  explicit TopicRules(Check& check) : check_(check), brokers_(std::ssize(check.snapshot.brokers)) {}

  void run() {
    for (const Topic& topic : check_.snapshot.topics) {
      if (topic.partitions.empty()) continue;
      judge_settings(topic);
      judge_sizes(topic);
    }
    report_replication();
    report_settings();
    report_sizes();
    check_racks();
  }

 private:
  // Topics, by their replication factor.
  using ByFactor = std::map<std::int64_t, std::vector<std::string>>;

  void judge_settings(const Topic& topic) {
    const std::int64_t factor = factor_of(topic);
    if (topic.unclean_election) unclean_.push_back(topic.name);
    if (factor < topic.min_isr) {
      above_factor_[factor].push_back(topic.name);
    } else if (factor < std::min(kSoundFactor, brokers_)) {
      (is_internal(topic.name) ? internal_ : few_).push_back(topic.name);
      if (factor == 1) single_.push_back(topic.name);
    } else if (factor == topic.min_isr && factor > 1) {
      no_spare_[factor].push_back(topic.name);
    } else if (factor >= kSoundFactor && topic.min_isr == 1) {
      min_isr_one_.push_back(topic.name);
    }
  }

  void judge_sizes(const Topic& topic) {
    std::int64_t least = kMaxReplicaBytes;
    std::int64_t most = 0;
    for (const Partition& partition : topic.partitions) {
      if (!partition.size_bytes) {
        // On a live cluster, the cause has a finding of its own.
        if (!check_.facts.live) unsized_.add_partition(topic.name, partition.index);
        continue;
      }
      least = std::min(least, *partition.size_bytes);
      most = std::max(most, *partition.size_bytes);
      if (*partition.size_bytes > kLargePartitionBytes) {
        large_.add_partition(topic.name, partition.index);
      }
    }
    if (most >= kSkewMattersFrom && least < most / 4 && !is_internal(topic.name)) {
      skewed_.push_back(topic.name);
    }
  }

  // `cause` has a place for the topics.
  HealthFinding* add(std::string rule, FindingLevel level, const std::vector<std::string>& topics,
                     std::string_view cause, std::string fix) {
    if (topics.empty()) return nullptr;
    check_.add({.rule = std::move(rule),
                .level = level,
                .cause = fmt::format(fmt::runtime(cause), listed(topics, "topic")),
                .fix = std::move(fix),
                .topics = topics});
    return &check_.findings.back();
  }

  static std::vector<std::string> topics_of(const ByFactor& by_factor) {
    std::vector<std::string> topics;
    for (const auto& [factor, some] : by_factor)
      topics.insert(topics.end(), some.begin(), some.end());
    std::ranges::sort(topics);
    return topics;
  }

  std::string replicate(const std::vector<std::string>& topics, std::int64_t factor,
                        HealthFinding& finding) const {
    const auto names = fmt::to_string(fmt::join(for_a_command(topics, finding.fix), ","));
    return check_.commands.plan_and_apply(fmt::format(
        "--topics={} --replication-factor {} --goals none", shell_quote(names), factor));
  }

  std::string set(const std::vector<std::string>& topics, std::string_view setting,
                  HealthFinding& finding) const {
    return check_.commands.alter("topics", for_a_command(topics, finding.fix),
                                 fmt::format("--add-config {}", setting));
  }

  // One replica more than the minimum. Where a topic has three already, or the cluster no broker
  // for another, the minimum gives way.
  void make_room(const ByFactor& by_factor, HealthFinding* finding) const {
    if (finding == nullptr) return;
    std::vector<std::string> commands;
    for (const auto& [factor, topics] : by_factor) {
      std::int64_t wanted = factor;
      for (const std::string& name : topics) {
        wanted =
            std::max<std::int64_t>(wanted, check_.snapshot.find_topic(name)->min_isr.value_or(0));
      }
      if (factor < kSoundFactor && wanted < brokers_) {
        commands.push_back(replicate(topics, wanted + 1, *finding));
      } else {
        const std::int64_t minimum = std::max<std::int64_t>(factor - 1, 1);
        commands.push_back(set(topics, fmt::format("min.insync.replicas={}", minimum), *finding));
      }
    }
    finding->command = fmt::to_string(fmt::join(commands, " && "));
  }

  void raise_factor(HealthFinding* finding) const {
    if (finding == nullptr) return;
    finding->command = replicate(finding->topics, std::min(kSoundFactor, brokers_), *finding);
    std::vector<std::string> single;
    std::ranges::set_intersection(finding->topics, single_, std::back_inserter(single));
    if (single.empty()) return;
    finding->cause += fmt::format(" One failed disk loses the data of {}, with a single replica.",
                                  listed(single, "topic"));
  }

  void report_replication() {
    constexpr std::string_view kSpare = "Give them one replica more than their minimum.";
    const bool writable = check_.facts.caps_min_isr;
    const std::string above = fmt::format(
        "min.insync.replicas is above the replication factor in {{}}. {}",
        writable ? "Their acks=all writes have fewer copies than that, and fail whenever one "
                   "broker restarts."
                 : "Kafka before 3.7 refuses their acks=all writes, and later versions keep "
                   "fewer copies than that.");
    make_room(above_factor_,
              add("min-isr-too-high", writable ? FindingLevel::kWarn : FindingLevel::kPage,
                  topics_of(above_factor_), above, std::string(kSpare)));
    make_room(no_spare_,
              add("no-spare-replica", FindingLevel::kWarn, topics_of(no_spare_),
                  "min.insync.replicas equals the replication factor in {}, so acks=all writes "
                  "fail whenever one broker restarts.",
                  std::string(kSpare)));
    raise_factor(add("internal-topics", FindingLevel::kWarn, internal_,
                     "Kafka keeps offsets or transactions with under 3 replicas, in {}.",
                     "Raise the replication factor."));
    raise_factor(add("few-replicas", FindingLevel::kWarn, few_, "There are under 3 replicas of {}.",
                     "Raise the replication factor."));
    if (brokers_ >= kSoundFactor || check_.snapshot.topics.empty()) return;
    check_.add({.rule = "few-brokers",
                .level = FindingLevel::kNote,
                .cause = fmt::format("The cluster has {}, so no topic can have 3 replicas.",
                                     counted(brokers_, "broker")),
                .fix = "Run three brokers or more, if its data matters."});
  }

  void report_settings() {
    if (HealthFinding* finding =
            add("min-isr-one", FindingLevel::kWarn, min_isr_one_,
                "min.insync.replicas is 1 in {}, so a write can be acknowledged "
                "while only one of 3 or more replicas has it.",
                "Set it to 2.")) {
      finding->command = set(min_isr_one_, "min.insync.replicas=2", *finding);
    }
    if (HealthFinding* finding =
            add("unclean-election", FindingLevel::kWarn, unclean_,
                "Unclean leader elections are on in {}, so acknowledged records can "
                "be lost.",
                "Turn them off, unless availability matters more there.")) {
      finding->command = set(unclean_, "unclean.leader.election.enable=false", *finding);
    }
  }

  void show_sizes(HealthFinding* finding) const {
    if (finding == nullptr) return;
    finding->fix += " The command shows the sizes.";
    const auto names = fmt::to_string(fmt::join(for_a_command(finding->topics, finding->fix), ","));
    finding->command =
        check_.commands.kafka("log-dirs", "--describe --topic-list=" + shell_quote(names));
  }

  void report_sizes() {
    if (large_.partition_count > 0) {
      large_.rule = "large-partitions";
      large_.level = FindingLevel::kNote;
      large_.cause = fmt::format("Over 1 TiB, and so slow to move or to replace: {}.",
                                 listed_partitions(large_));
      large_.fix = "Add partitions to their topics, or lower the retention.";
      show_sizes(&large_);
      check_.add(std::move(large_));
    }
    show_sizes(add("skewed-topics", FindingLevel::kNote, skewed_,
                   "The largest partition is over four times the smallest in {}.",
                   "Look at the producers' keys and partitioner."));
    std::vector<std::string> heavy;
    for (const auto& [topic, count] : check_.facts.record_counts) {
      if (count.records >= kRecordsForAMean && count.bytes / count.records > kLargeRecordBytes) {
        heavy.push_back(topic);
      }
    }
    show_sizes(add("large-records", FindingLevel::kNote, heavy,
                   "The mean record is over 600 KB in {}.",
                   "Compress the records, or keep their bulk outside Kafka."));
    if (unsized_.partition_count > 0) {
      check_.unknown(FactKind::kSizes, Check::Needed::kNotToPage,
                     "The size is unknown for " + listed_partitions(unsized_),
                     "Add the output of `kafka-log-dirs --describe`.");
    }
    if (!check_.facts.live || check_.lacks(FactKind::kRecordSizes)) {
      check_.unknown(FactKind::kRecordSizes, Check::Needed::kNotToPage,
                     "The mean size of records is unknown", kAskTheCluster);
    }
  }

  void check_racks() {
    BrokerList without;
    bool any = false;
    for (const Broker& broker : check_.snapshot.brokers) {
      if (!broker.alive) continue;
      any |= !broker.rack.empty();
      if (broker.rack.empty()) without.push_back(broker.id);
    }
    if (without.empty()) {
      check_spread();
    } else if (!any && !check_.facts.live) {
      check_.unknown(FactKind::kRacks, Check::Needed::kNotToPage, "The input has no racks",
                     "Add the output of `kafka-broker-api-versions`, or give --rack.");
    } else if (brokers_ > 1) {
      check_.add({.rule = "racks-missing",
                  .level = any ? FindingLevel::kWarn : FindingLevel::kNote,
                  .cause = fmt::format("No rack is set on {}, so replicas cannot be spread over "
                                       "racks.",
                                       listed_brokers(without)),
                  .fix = "Set broker.rack in server.properties, and restart those brokers.",
                  .brokers = without});
    }
  }

  void check_spread() {
    const PinRule pins(check_.snapshot, check_.index, check_.facts.intent);
    HealthFinding finding{.rule = "rack-spread"};
    std::string first;
    for (const Topic& topic : check_.snapshot.topics) {
      if (topic.constrained) continue;
      const RackRule& racks = pins.racks_of(topic.name);
      for (const Partition& partition : topic.partitions) {
        if (partition.reassigning()) continue;
        std::string wrong = racks.check_list(partition.replicas);
        if (wrong.empty()) continue;
        finding.add_partition(topic.name, partition.index);
        if (first.empty()) first = std::move(wrong);
      }
    }
    if (finding.partition_count == 0) return;
    finding.cause = fmt::format("The replicas are in fewer racks than they could be in {}. {} {}.",
                                listed_partitions(finding), finding.partitions.front(), first);
    finding.fix = "Repair the racks.";
    finding.command = check_.commands.plan_and_apply("--goals none");
    check_.add(std::move(finding));
  }

  Check& check_;
  const std::int64_t brokers_;
  ByFactor above_factor_;
  ByFactor no_spare_;
  std::vector<std::string> internal_;
  std::vector<std::string> few_;
  std::vector<std::string> single_;
  std::vector<std::string> min_isr_one_;
  std::vector<std::string> unclean_;
  std::vector<std::string> skewed_;
  HealthFinding large_;
  HealthFinding unsized_;
};

}  // namespace

void check_topics(Check& check) { TopicRules(check).run(); }

}  // namespace weir::balancer::checking
