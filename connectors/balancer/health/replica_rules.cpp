// Partitions that lack a leader or replicas in sync, each counted under what has caused that.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "config/shell.h"
#include "connectors/balancer/health/rules.h"
#include "connectors/balancer/model/failed_disks.h"

namespace weir::balancer::checking {
namespace {

// The first that applies to a partition.
enum Harm : std::size_t { kOffline, kUnderMinIsr, kAtMinIsr, kUnderReplicated, kNoHarm };

// What one cause does to the partitions.
struct Impact {
  HealthFinding all;
  std::array<HealthFinding, kNoHarm> harmed;
  std::int64_t waiting_moves = 0;

  void add(const Topic& topic, const Partition& partition, Harm harm) {
    all.add_partition(topic.name, partition.index);
    if (harm != kNoHarm) harmed.at(harm).add_partition(topic.name, partition.index);
  }

  [[nodiscard]] bool stops_writes() const {
    return harmed[kOffline].partition_count + harmed[kUnderMinIsr].partition_count > 0;
  }

  // `cause` is the first sentence.
  [[nodiscard]] HealthFinding finding(std::string rule, BrokerId id, std::string cause) const {
    constexpr std::array<std::string_view, kNoHarm> kWords{
        "Without a leader", "Under min.insync.replicas, so that acks=all writes fail",
        "At min.insync.replicas, so that one more failure stops writes", "Under-replicated"};
    for (std::size_t harm = 0; harm < kNoHarm; ++harm) {
      if (harmed.at(harm).partition_count == 0) continue;
      cause += fmt::format(" {}: {}.", kWords.at(harm), listed_partitions(harmed.at(harm)));
    }
    if (waiting_moves > 0) {
      cause += fmt::format(" It holds up {}.", counted(waiting_moves, "reassignment"));
    }
    HealthFinding finding = all;
    finding.rule = std::move(rule);
    finding.subject = fmt::to_string(id);
    finding.level = FindingLevel::kPage;
    finding.cause = std::move(cause);
    finding.brokers = {id};
    return finding;
  }
};

struct Lag {
  const Topic* topic;
  const Partition* partition;
  Harm harm;
  BrokerId follower;
};

void count_if_known(std::optional<std::int64_t>& count, bool known, bool applies) {
  if (!known) count.reset();
  if (count && applies) ++*count;
}

class ReplicaRules {
 public:
  explicit ReplicaRules(Check& check) : check_(check), counts_(check.counts) {
    for (const Topic& topic : check.snapshot.topics) {
      has_leaders_ = std::ranges::any_of(
          topic.partitions, [](const Partition& each) { return each.leader.has_value(); });
      if (has_leaders_) break;
    }
  }

  void run() {
    const Snapshot& snapshot = check_.snapshot;
    counts_.brokers = std::ssize(snapshot.brokers);
    counts_.brokers_down = std::ranges::count(snapshot.brokers, false, &Broker::alive);
    counts_.topics = std::ssize(snapshot.topics);
    counts_.unavailable = counts_.under_min_isr = counts_.at_min_isr = counts_.under_replicated = 0;
    if (!check_.lacks(FactKind::kMoves)) counts_.reassigning = 0;
    for (const Topic& topic : snapshot.topics) {
      for (const Partition& partition : topic.partitions) judge(topic, partition);
    }
    report_brokers_down();
    report_failed_disks();
    report_leaderless();
    report_lag();
    report_not_preferred();
    report_unknowns();
  }

 private:
  [[nodiscard]] bool is_up(BrokerId id) const {
    const std::uint32_t position = check_.index.find(id);
    return position != BrokerLookup::kNone && check_.snapshot.brokers[position].alive;
  }

  [[nodiscard]] bool is_live(const Partition& partition, BrokerId id) const {
    return is_up(id) && !partition.on_failed_disk(id);
  }

  // Confluent's observers are never in sync.
  static std::int64_t expected_in_sync(const Topic& topic, const Partition& partition) {
    return std::ssize(partition.replicas) - std::ssize(partition.adding) - topic.observers;
  }

  // A file cannot say "no leader" otherwise than by leaving it out.
  [[nodiscard]] std::optional<bool> is_led(const Partition& partition) const {
    if (partition.leader) return is_live(partition, *partition.leader);
    if (partition.isr && (has_leaders_ || check_.facts.live)) return false;
    const auto live = [&](BrokerId id) { return is_live(partition, id); };
    if (std::ranges::none_of(partition.isr ? *partition.isr : partition.replicas, live))
      return false;
    return std::nullopt;
  }

  // As TopicCommand has it, which takes the ISR as listed.
  void count(const Topic& topic, const Partition& partition, std::optional<bool> led) {
    ++counts_.partitions;
    counts_.replicas += std::ssize(partition.replicas);
    const std::int64_t isr = partition.isr ? std::ssize(*partition.isr) : 0;
    const bool comparable = partition.isr && topic.min_isr;
    count_if_known(counts_.reassigning, true, partition.reassigning());
    count_if_known(counts_.unavailable, led.has_value(), led == false);
    count_if_known(counts_.under_replicated, partition.isr.has_value(),
                   isr < expected_in_sync(topic, partition));
    count_if_known(counts_.under_min_isr, comparable && led, led == false || isr < topic.min_isr);
    count_if_known(counts_.at_min_isr, comparable, isr == topic.min_isr);
  }

  [[nodiscard]] Harm harm_to(const Topic& topic, const Partition& partition,
                             std::optional<bool> led) const {
    if (led == false) return kOffline;
    const std::int64_t in_sync =
        std::ranges::count_if(partition.isr ? *partition.isr : partition.replicas,
                              [&](BrokerId id) { return is_live(partition, id); });
    if (in_sync >= expected_in_sync(topic, partition)) return kNoHarm;
    if (!topic.min_isr || in_sync > *topic.min_isr) return kUnderReplicated;
    return in_sync < *topic.min_isr ? kUnderMinIsr : kAtMinIsr;
  }

  void judge(const Topic& topic, const Partition& partition) {
    const std::optional<bool> led = is_led(partition);
    count(topic, partition, led);
    if (!partition.isr || !led) unjudged_.add_partition(topic.name, partition.index);
    const Harm harm = harm_to(topic, partition, led);
    short_of_unknown_minimum_ |= harm == kUnderReplicated && !topic.min_isr;
    bool explained = false;
    for (std::size_t at = 0; at < partition.replicas.size(); ++at) {
      const BrokerId id = partition.replicas[at];
      const bool arriving = has(partition.adding, id);
      if (harm <= kUnderMinIsr &&
          !(is_live(partition, id) && partition.isr && has(*partition.isr, id))) {
        check_.stopping_writes.insert(id);
      }
      if (!is_live(partition, id)) {
        Impact& impact = (is_up(id) ? failed_ : down_)[id];
        impact.add(topic, partition, harm);
        impact.waiting_moves += arriving || (harm == kOffline && partition.reassigning()) ? 1 : 0;
        explained = true;
      } else if (harm != kNoHarm && harm != kOffline && partition.isr && !arriving &&
                 !has(*partition.isr, id) && at + topic.observers < partition.replicas.size()) {
        lags_.push_back({&topic, &partition, harm, id});
      }
    }
    if (harm == kOffline && !explained) {
      if (leaderless_.partition_count == 0) first_leaderless_ = partition.index;
      leaderless_.add_partition(topic.name, partition.index);
    }
    const BrokerId first = partition.replicas.front();
    if (led == true && partition.leader != first && !partition.reassigning() && partition.isr &&
        has(*partition.isr, first) && is_live(partition, first)) {
      not_preferred_.add_partition(topic.name, partition.index);
    }
  }

  void report_brokers_down() {
    BrokerList gone;  // A plan leaves a partition alone unless it removes all its dead brokers.
    for (const auto& [id, impact] : down_) gone.push_back(id);
    for (const auto& [id, impact] : down_) {
      HealthFinding finding =
          impact.finding("broker-down", id,
                         fmt::format("Broker {} is down, and has {}.", id,
                                     counted(impact.all.partition_count, "replica")));
      finding.fix = fmt::format(
          "Start broker {}{}. If it is gone for good, the command copies the replicas of {} to the "
          "others; add a broker first if those are too few.",
          id,
          impact.harmed[kOffline].partition_count == 0
              ? ""
              : ", which may have the only whole copy of the partitions without a leader",
          listed_brokers(gone));
      finding.command = check_.commands.plan_and_apply(
          fmt::format("--remove-brokers {} --goals none", fmt::join(gone, ",")));
      check_.add(std::move(finding));
    }
  }

  void report_failed_disks() {
    for (const Broker& broker : check_.snapshot.brokers) {
      if (!has_failed_disk(broker) && !failed_.contains(broker.id)) continue;
      std::vector<std::string> paths;
      for (const LogDir& dir : broker.log_dirs) {
        if (dir.failed) paths.push_back(dir.path);
      }
      const Impact& impact = failed_[broker.id];
      HealthFinding finding = impact.finding(
          "disk-failed", broker.id,
          fmt::format("A log directory of broker {} has failed{}, with {}.", broker.id,
                      paths.empty() ? "" : fmt::format(" ({})", some_of(paths)),
                      counted(impact.all.partition_count, "replica")));
      finding.fix = "Repair the disk, or take it out of log.dirs, and restart the broker.";
      if (impact.all.partition_count > 0) {
        finding.fix += " Meanwhile, the command copies its replicas to other brokers.";
        finding.command = check_.commands.plan_and_apply("--goals none");
      }
      check_.add(std::move(finding));
    }
  }

  void report_leaderless() {
    if (leaderless_.partition_count == 0) return;
    leaderless_.rule = "no-leader";
    leaderless_.level = FindingLevel::kPage;
    leaderless_.cause = fmt::format("Kafka has no leader for {}, although their brokers are up.",
                                    listed_partitions(leaderless_));
    leaderless_.fix =
        "Look at the active controller's log. As a last resort, the command elects any replica of "
        "the first one, which loses the records that this replica lacks.";
    leaderless_.command = check_.commands.kafka(
        "leader-election", fmt::format("--election-type unclean --topic={} --partition {}",
                                       shell_quote(leaderless_.topics.front()), first_leaderless_));
    check_.add(std::move(leaderless_));
  }

  // The followers that are behind under one leader alone, and keep up with another, by that leader.
  [[nodiscard]] std::map<BrokerId, BrokerSet> followers_of_slow_leaders() const {
    std::map<BrokerId, std::set<std::optional<BrokerId>>> behind;
    for (const Lag& lag : lags_) behind[lag.follower].insert(lag.partition->leader);
    const BrokerSet restarting = restarting_nodes(check_.facts);
    std::erase_if(behind, [&](const auto& each) {
      return each.second.size() > 1 || restarting.contains(each.first);
    });
    std::map<BrokerId, BrokerSet> followers;
    for (const Topic& topic : check_.snapshot.topics) {
      if (behind.empty()) break;
      for (const Partition& partition : topic.partitions) {
        if (!partition.isr || !partition.leader) continue;
        for (const BrokerId id : *partition.isr) {
          const auto found = behind.find(id);
          if (found == behind.end() || id == partition.leader) continue;
          const std::optional<BrokerId> leader = *found->second.begin();
          if (leader && leader != partition.leader) followers[*leader].insert(id);
        }
      }
    }
    std::erase_if(followers, [](const auto& each) { return each.second.size() < 2; });
    return followers;
  }

  void report_lag() {
    const std::map<BrokerId, BrokerSet> slow_leaders = followers_of_slow_leaders();
    std::map<BrokerId, Impact> by_leader;
    std::map<BrokerId, Impact> by_follower;
    const Partition* last = nullptr;
    for (const Lag& lag : lags_) {
      const auto leader =
          lag.partition->leader ? slow_leaders.find(*lag.partition->leader) : slow_leaders.end();
      if (leader == slow_leaders.end() || !leader->second.contains(lag.follower)) {
        by_follower[lag.follower].add(*lag.topic, *lag.partition, lag.harm);
      } else if (std::exchange(last, lag.partition) != lag.partition) {
        by_leader[leader->first].add(*lag.topic, *lag.partition, lag.harm);
      }
    }
    for (const auto& [id, impact] : by_leader) {
      const BrokerSet& followers = slow_leaders.at(id);
      HealthFinding finding = impact.finding(
          "leader-not-copied", id,
          fmt::format("Broker {} leads {} in which {} are out of sync, although these keep up with "
                      "other leaders.",
                      id, counted(impact.all.partition_count, "partition"),
                      listed_brokers(BrokerList(followers.begin(), followers.end()))));
      finding.fix = fmt::format("Look at the log, the load and the network of broker {}.", id);
      add_lag(std::move(finding), impact);
    }
    for (const auto& [id, impact] : by_follower) {
      HealthFinding finding =
          impact.finding("follower-behind", id,
                         fmt::format("Broker {} is up, but out of sync in {}.", id,
                                     counted(impact.all.partition_count, "partition")));
      finding.fix =
          "After a restart it catches up by itself. Otherwise look at its log, its disks and its "
          "network, and for throttles.";
      add_lag(std::move(finding), impact);
    }
  }

  void add_lag(HealthFinding finding, const Impact& impact) {
    if (!impact.stops_writes()) finding.level = FindingLevel::kWarn;
    finding.fix += " The command lists the partitions.";
    finding.command = check_.commands.kafka("topics", "--describe --under-replicated-partitions");
    check_.add(std::move(finding));
  }

  void report_not_preferred() {
    if (not_preferred_.partition_count == 0) return;
    not_preferred_.rule = "not-preferred";
    not_preferred_.level = FindingLevel::kNote;
    not_preferred_.cause = fmt::format("The first replica is in sync but does not lead in {}.",
                                       listed_partitions(not_preferred_));
    not_preferred_.fix = "Elect the preferred leaders.";
    not_preferred_.command = check_.commands.kafka(
        "leader-election", "--election-type preferred --all-topic-partitions");
    check_.add(std::move(not_preferred_));
  }

  void report_unknowns() {
    using Needed = Check::Needed;
    constexpr std::string_view kDescribe = "Add the whole output of `kafka-topics --describe`.";
    std::int64_t hidden = 0;
    for (const Broker& broker : check_.snapshot.brokers) hidden += broker.hidden_replicas;
    if (hidden > 0) {
      check_.unknown(
          FactKind::kTopics, Needed::kAlways,
          fmt::format("The brokers have {} of topics that are not shown", counted(hidden, "log")),
          kDescribe);
    } else if (counts_.partitions == 0 && !check_.facts.live) {
      check_.unknown(FactKind::kTopics, Needed::kAlways, "The input has no partitions", kDescribe);
    }
    if (unjudged_.partition_count > 0) {
      check_.unknown(FactKind::kIsr, Needed::kAlways,
                     "The leader or the ISR is unknown for " + listed_partitions(unjudged_),
                     kDescribe);
    }
    std::vector<std::string> unset;
    for (const Topic& topic : check_.snapshot.topics) {
      if (!topic.min_isr) unset.push_back(topic.name);
    }
    if (unset.empty()) return;
    HealthFinding& finding = check_.unknown(
        FactKind::kTopicSettings, short_of_unknown_minimum_ ? Needed::kAlways : Needed::kToPage,
        "min.insync.replicas and other settings are unknown for " + listed(unset, "topic"),
        kAskTheCluster);
    finding.topics = std::move(unset);
  }

  Check& check_;
  HealthCounts& counts_;
  bool has_leaders_ = false;
  bool short_of_unknown_minimum_ = false;
  std::map<BrokerId, Impact> down_;
  std::map<BrokerId, Impact> failed_;
  std::vector<Lag> lags_;
  std::int32_t first_leaderless_ = 0;
  HealthFinding leaderless_;
  HealthFinding not_preferred_;
  HealthFinding unjudged_;
};

}  // namespace

void check_replicas(Check& check) { ReplicaRules(check).run(); }

}  // namespace weir::balancer::checking
