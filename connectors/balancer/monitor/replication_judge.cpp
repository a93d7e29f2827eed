#include "connectors/balancer/monitor/replication_judge.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "connectors/balancer/model/median.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kWatchedReplicas = 10'000;
constexpr std::size_t kWatchedOnEachBroker = 20;
constexpr std::size_t kPeersShown = 5;

// The partitions in which a broker is at one end of a follower that is behind.
struct Arrears {
  std::set<BrokerId> peers;  // At the other ends.
  int lagging = 0;
  int out_of_sync = 0;

  void add(BrokerId peer, bool left_isr) {
    peers.insert(peer);
    ++(left_isr ? out_of_sync : lagging);
  }

  [[nodiscard]] std::string sentence(std::string_view lead) const {
    if (peers.empty()) return "";
    std::vector<BrokerId> shown(peers.begin(), peers.end());
    shown.resize(std::min(shown.size(), kPeersShown));
    const int count = lagging + out_of_sync;
    return fmt::format(
        "{} broker{} {}{} in {} replica{}{}.", lead, peers.size() > 1 ? "s" : "",
        fmt::join(shown, ", "), peers.size() > kPeersShown ? " and others" : "", count,
        count > 1 ? "s" : "",
        out_of_sync > 0 ? fmt::format(", of which {} left the ISR", out_of_sync) : "");
  }
};

struct BrokerArrears {
  Arrears as_follower;
  Arrears as_leader;
  std::set<BrokerId> peers;  // Of both.

  [[nodiscard]] std::string evidence() const {
    const std::string follows = as_follower.sentence("It is behind the leaders on");
    const std::string leads = as_leader.sentence("As a leader, it is ahead of the followers on");
    return follows + (follows.empty() || leads.empty() ? "" : " ") + leads;
  }
};
using AllArrears = std::map<BrokerId, BrokerArrears>;

bool lists_broker(const std::vector<std::int32_t>& brokers, std::int32_t id) {
  return std::ranges::find(brokers, id) != brokers.end();
}

// It has trouble with several peers, and these have much less with others.
bool is_common_cause(const BrokerArrears& broker, const AllArrears& all) {
  std::vector<std::size_t> theirs;
  for (const BrokerId peer : broker.peers) theirs.push_back(all.at(peer).peers.size());
  return broker.peers.size() >= 2 * median_of(theirs).value_or(1);
}

// All brokers of a rack together point at the link to it.
void excuse_whole_racks(std::set<BrokerId>& blamed, const kafka::Metadata& metadata) {
  std::map<std::string, std::vector<BrokerId>> racks;
  for (const auto& broker : metadata.brokers) {
    if (broker.rack) racks[*broker.rack].push_back(BrokerId{broker.id});
  }
  for (const auto& [rack, members] : racks) {
    const auto is_blamed = [&](BrokerId id) { return blamed.contains(id); };
    if (members.size() < 2 || !std::ranges::all_of(members, is_blamed)) continue;
    for (const BrokerId id : members) blamed.erase(id);
  }
}

}  // namespace

std::vector<std::string> topics_to_watch(const kafka::Metadata& metadata) {
  std::vector<const kafka::TopicMetadata*> topics;
  std::size_t all_replicas = 0;
  for (const auto& topic : metadata.topics) {
    topics.push_back(&topic);
    for (const auto& partition : topic.partitions) all_replicas += partition.replicas.size();
  }
  // Topics without followers show nothing, and are asked for only where that costs little.
  if (all_replicas > kWatchedReplicas) {
    std::erase_if(topics, [](const auto* topic) {
      return std::ranges::none_of(
          topic->partitions, [](const auto& partition) { return partition.replicas.size() > 1; });
    });
  }
  std::ranges::stable_sort(topics, std::greater{},
                           [](const auto* topic) { return topic->partitions.size(); });
  std::map<std::int32_t, std::size_t> on_broker;
  const auto fills_a_gap = [&](const kafka::PartitionMetadata& partition) {
    return partition.replicas.size() > 1 && std::ranges::any_of(partition.replicas, [&](auto id) {
             return on_broker[id] < kWatchedOnEachBroker;
           });
  };
  std::size_t total = 0;
  std::vector<std::string> watched;
  for (const auto* topic : topics) {
    if (total >= kWatchedReplicas && std::ranges::none_of(topic->partitions, fills_a_gap)) continue;
    watched.push_back(topic->name);
    for (const auto& partition : topic->partitions) {
      if (partition.replicas.size() < 2) continue;
      total += partition.replicas.size();
      for (const std::int32_t id : partition.replicas) ++on_broker[id];
    }
  }
  return watched;
}

struct ReplicationJudge::Round {
  const ReplicationProbe& probe;
  std::set<std::int32_t> settled;  // Up, and not starting.
  AllArrears arrears;

  [[nodiscard]] std::optional<std::int64_t> end_of(std::int32_t broker,
                                                   const kafka::TopicPartition& name) const {
    const auto ends = probe.ends.find(broker);
    if (ends == probe.ends.end()) return std::nullopt;
    const auto end = ends->second.find(name);
    return end == ends->second.end() ? std::nullopt : std::optional(end->second);
  }

  void add(BrokerId leader, BrokerId follower, bool left_isr) {
    arrears[follower].as_follower.add(leader, left_isr);
    arrears[follower].peers.insert(leader);
    arrears[leader].as_leader.add(follower, left_isr);
    arrears[leader].peers.insert(follower);
  }
};

ReplicationJudge::Seen ReplicationJudge::follow(Round& round, const kafka::TopicPartition& name,
                                                const kafka::PartitionMetadata& partition) const {
  Seen now{.partition = partition};
  if (!partition.leader || !round.settled.contains(*partition.leader)) return now;
  now.leader_end = round.end_of(*partition.leader, name).value_or(-1);
  const auto found = seen_.find(name);
  const Seen* before = found == seen_.end() ? nullptr : &found->second;
  // After an election or in a topic that was made anew, the earlier end may be gone.
  const bool same_log = before != nullptr && before->partition.leader == partition.leader &&
                        before->partition.leader_epoch == partition.leader_epoch &&
                        before->leader_end <= now.leader_end;

  for (const std::int32_t id : partition.replicas) {
    if (id == partition.leader || !round.settled.contains(id)) continue;
    if (lists_broker(partition.offline, id)) continue;
    if (lists_broker(partition.isr, id)) {
      const auto end = round.end_of(id, name);
      if (same_log && end && *end < before->leader_end) {
        round.add(BrokerId{*partition.leader}, BrokerId{id}, /*left_isr=*/false);
      }
      continue;
    }
    const bool left = before != nullptr && (lists_broker(before->partition.isr, id) ||
                                            lists_broker(before->left_isr, id));
    if (!left && !assumed_left_.contains(BrokerId{id})) continue;
    now.left_isr.push_back(id);
    round.add(BrokerId{*partition.leader}, BrokerId{id}, /*left_isr=*/true);
  }
  return now;
}

ProbeVerdicts ReplicationJudge::judge(const ReplicationProbe& probe,
                                      const std::set<BrokerId>& named,
                                      const std::set<BrokerId>& starting) {
  Round round{.probe = probe};
  for (const auto& broker : probe.metadata.brokers) {
    if (!starting.contains(BrokerId{broker.id})) round.settled.insert(broker.id);
  }
  std::map<kafka::TopicPartition, Seen> seen;
  for (const auto& topic : probe.metadata.topics) {
    for (const auto& partition : topic.partitions) {
      if (partition.replicas.size() < 2) continue;
      const kafka::TopicPartition name{topic.name, partition.index};
      seen.emplace(name, follow(round, name, partition));
    }
  }
  seen_ = std::move(seen);
  assumed_left_.clear();

  std::set<BrokerId> blamed;
  for (const auto& [id, broker] : round.arrears) {
    if (is_common_cause(broker, round.arrears)) blamed.insert(id);
  }
  excuse_whole_racks(blamed, probe.metadata);

  ProbeVerdicts verdicts;
  for (const std::int32_t id : round.settled) verdicts[BrokerId{id}];
  const auto blameless = [&](BrokerId peer) { return !blamed.contains(peer); };
  for (const auto& [id, broker] : round.arrears) {
    const bool still = named.contains(id) && std::ranges::any_of(broker.peers, blameless);
    if (still || blamed.contains(id)) verdicts[id] = broker.evidence();
  }
  drop_mass_suspicion(verdicts, probe.metadata.brokers.size(), named);
  return verdicts;
}

}  // namespace weir::balancer
