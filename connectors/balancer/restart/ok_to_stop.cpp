#include "connectors/balancer/restart/ok_to_stop.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "config/text.h"
#include "connectors/balancer/model/sites.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

bool lists(const BrokerList& list, BrokerId id) { return std::ranges::count(list, id) > 0; }

// How many replicas stay in sync without those that `lost` is true of. A reassignment may end
// meanwhile, and then drops the replicas that it removes.
std::int64_t left_in_sync(const Snapshot& snapshot, const Partition& partition, const auto& lost) {
  std::int64_t now = 0;
  std::int64_t after_move = 0;
  bool move_can_end = true;
  for (const BrokerId id : partition.replicas) {
    const bool stays = !lost(id) && snapshot.is_live(partition, id);
    const bool in_sync = lists(*partition.isr, id);
    const bool arrives = !in_sync && lists(partition.adding, id);
    now += stays && in_sync;
    after_move += stays && (in_sync || arrives) && !lists(partition.removing, id);
    move_can_end &= stays || !arrives;
  }
  return move_can_end ? std::min(now, after_move) : now;
}

// With the minimum unknown, it is taken as 1.
std::optional<BlockerKind> blocker_kind(const Topic& topic, const Partition& partition,
                                        std::int64_t left) {
  const std::int64_t minimum = topic.min_isr.value_or(1);
  if (left >= minimum) return std::nullopt;
  const std::int64_t factor =
      std::ssize(partition.replicas) - std::ssize(partition.removing) - topic.observers;
  // Such a partition must lose one replica for a restart, but need never lose two.
  if (factor <= minimum && left >= factor - 1) return BlockerKind::kNeverSafe;
  return left == 0 ? BlockerKind::kOffline : BlockerKind::kUnderMinIsr;
}

std::string why_blocked(BlockerKind kind, std::int64_t count) {
  const std::string partitions = count_of(count, "partition");
  if (kind == BlockerKind::kOffline) return partitions + " would have no replica in sync.";
  if (kind == BlockerKind::kUnderMinIsr) return partitions + " would be under min.insync.replicas.";
  return partitions +
         " can spare no replica, since the replication factor is not above min.insync.replicas.";
}

// Counts the partitions that share a doubt, and keeps the first one's topic.
struct Doubt {
  std::int64_t count = 0;
  std::string_view topic;

  void add(const Topic& of) {
    if (count++ == 0) topic = of.name;
  }
  [[nodiscard]] std::string text() const {
    return fmt::format("{}, such as of {}", count_of(count, "partition"), topic);
  }
};

}  // namespace

StopJudge::StopJudge(const StopFacts& facts) : facts_(facts) {
  const std::vector<Topic>& topics = facts.snapshot.topics;
  for (std::uint32_t topic = 0; topic < topics.size(); ++topic) {
    for (std::uint32_t at = 0; at < topics[topic].partitions.size(); ++at) {
      for (const BrokerId id : topics[topic].partitions[at].replicas) {
        held_[id].push_back({topic, at});
      }
    }
  }
  for (const Broker& broker : facts.snapshot.brokers) {
    if (broker.alive && broker.log_dirs.empty()) silent_.insert(broker.id);
  }
}

BrokerSet StopJudge::nodes() const {
  BrokerSet nodes = facts_.controllers.voters;
  for (const Broker& broker : facts_.snapshot.brokers) nodes.insert(broker.id);
  return nodes;
}

StopVerdict StopJudge::judge(const BrokerSet& brokers, bool allow_downtime) const {
  StopVerdict verdict{.brokers = brokers};
  const Controllers& controllers = facts_.controllers;
  const bool complete = facts_.why_incomplete.empty();
  if (!complete) verdict.unknowns.push_back(facts_.why_incomplete);
  BrokerSet stopping;
  for (const BrokerId id : brokers) {
    const Broker* broker = facts_.snapshot.find_broker(id);
    if (broker == nullptr) {
      if (controllers.voters.contains(id) || controllers.kind == Controllers::Kind::kUnknown)
        continue;
      throw InputError(fmt::format("the cluster has no broker or controller {}. It has {}.", id,
                                   fmt::join(nodes(), ", ")));
    }
    (broker->alive ? stopping : verdict.down).insert(id);
    if (complete && silent_.contains(id)) {
      verdict.unknowns.push_back(
          fmt::format("broker {} does not answer, so what it holds is not known.", id));
    }
    if (broker->hidden_replicas > 0) {
      verdict.unknowns.push_back(fmt::format(
          "broker {} holds {} of topics that this user cannot see. Grant Describe on all topics.",
          id, count_of(broker->hidden_replicas, "replica")));
    }
  }
  judge_partitions(stopping, verdict);
  judge_controllers(verdict);
  for (Blocker& blocker : std::exchange(verdict.blockers, {})) {
    const bool allowed = allow_downtime && blocker.kind == BlockerKind::kNeverSafe;
    (allowed ? verdict.allowed : verdict.blockers).push_back(std::move(blocker));
  }
  verdict.answer = !verdict.blockers.empty()   ? StopAnswer::kNo
                   : !verdict.unknowns.empty() ? StopAnswer::kUnknown
                                               : StopAnswer::kYes;
  return verdict;
}

void StopJudge::judge_partitions(const BrokerSet& stopping, StopVerdict& verdict) const {
  std::vector<Place> places;
  for (const BrokerId id : stopping) {
    const auto own = held_.find(id);
    if (own != held_.end()) places.insert(places.end(), own->second.begin(), own->second.end());
  }
  if (stopping.size() > 1) {
    std::sort(places.begin(), places.end());
    places.erase(std::unique(places.begin(), places.end()), places.end());
  }

  const Snapshot& snapshot = facts_.snapshot;
  const auto stopped = [&](BrokerId id) { return stopping.contains(id); };
  const auto stopped_or_silent = [&](BrokerId id) { return stopped(id) || silent_.contains(id); };
  std::map<BlockerKind, Blocker> blockers;
  Doubt no_minimum;
  Doubt unconfirmed;
  for (const Place& place : places) {
    const Topic& topic = snapshot.topics[place.topic];
    const Partition& partition = topic.partitions[place.partition];
    if (!partition.isr) {
      unconfirmed.add(topic);
      continue;
    }
    const auto kind = blocker_kind(topic, partition, left_in_sync(snapshot, partition, stopped));
    if (kind) {
      Blocker& blocker = blockers[*kind];
      if (std::cmp_less(blocker.count++, Blocker::kListed)) {
        blocker.partitions.push_back(
            {topic.name, partition.index, partition.replicas, *partition.isr, topic.min_isr});
      }
    } else if (!topic.min_isr) {
      no_minimum.add(topic);
    }
    if (!silent_.empty() &&
        kind !=
            blocker_kind(topic, partition, left_in_sync(snapshot, partition, stopped_or_silent))) {
      unconfirmed.add(topic);
    }
  }

  for (auto& [kind, blocker] : blockers) {
    blocker.kind = kind;
    blocker.why = why_blocked(kind, blocker.count);
    verdict.blockers.push_back(std::move(blocker));
  }
  if (!facts_.why_incomplete.empty()) return;  // That is the cause of these too.
  if (no_minimum.count > 0) {
    verdict.unknowns.push_back(
        fmt::format("min.insync.replicas is not known for {}. Grant DescribeConfigs on all topics.",
                    no_minimum.text()));
  }
  if (unconfirmed.count > 0) {
    verdict.unknowns.push_back(fmt::format(
        "the replicas in sync are not certain for {}{}.", unconfirmed.text(),
        silent_.empty() ? "" : fmt::format(", since {} did not answer", name_brokers(silent_))));
  }
}

void StopJudge::judge_controllers(StopVerdict& verdict) const {
  const Controllers& controllers = facts_.controllers;
  if (controllers.kind == Controllers::Kind::kUnknown) {
    verdict.unknowns.push_back("the controllers' quorum is not known: " + controllers.why_unknown);
    return;
  }
  if (!controllers.active) {
    verdict.blockers.push_back(
        {BlockerKind::kQuorum, "the cluster has no active controller to elect new leaders."});
    return;
  }
  std::int64_t stopped = 0;
  std::int64_t left = 0;
  std::int64_t doubtful = 0;
  for (const BrokerId id : controllers.voters) {
    const bool stays = !verdict.brokers.contains(id) && controllers.caught_up.contains(id);
    stopped += verdict.brokers.contains(id);
    left += stays;
    doubtful += stays && silent_.contains(id);
  }
  if (stopped == 0) return;
  const std::int64_t voters = std::ssize(controllers.voters);
  const std::int64_t majority = voters / 2 + 1;
  if (voters == majority && left == voters - 1) {
    verdict.blockers.push_back(
        {BlockerKind::kNeverSafe,
         fmt::format("a quorum of {} can spare none.", count_of(voters, "controller"))});
  } else if (left < majority) {
    verdict.blockers.push_back(
        {BlockerKind::kQuorum,
         fmt::format("{} of {} controllers would be up and caught up, and the quorum needs {}.",
                     left, voters, majority)});
  } else if (left - doubtful < majority && facts_.why_incomplete.empty()) {
    verdict.unknowns.emplace_back("the quorum would need a controller that does not answer.");
  }
}

bool is_never_safe(const StopVerdict& verdict) {
  return std::ranges::count(verdict.blockers, BlockerKind::kNeverSafe, &Blocker::kind) > 0;
}

BrokerSet brokers_in_rack(const Snapshot& snapshot, std::string_view rack) {
  BrokerSet brokers;
  std::set<std::string_view> racks;
  for (const Broker& broker : snapshot.brokers) {
    if (broker.rack.empty()) continue;
    racks.insert(broker.rack);
    if (lies_in(broker.rack, rack)) brokers.insert(broker.id);
  }
  if (!brokers.empty()) return brokers;
  throw InputError(fmt::format("no broker is in the rack {:?}. {}", rack,
                               racks.empty()
                                   ? "The brokers have no broker.rack, so name them by their ids."
                                   : fmt::format("The racks are {:?}.", fmt::join(racks, ", "))));
}

}  // namespace weir::balancer
