#include "connectors/balancer/cluster/kafka_roll_cluster.h"

#include <algorithm>

#include "connectors/balancer/cluster/stop_facts.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Millis kSessionTimeout{3'000};

using LiveBrokers = std::vector<kafka::BrokerMetadata>;

LiveBrokers live_brokers(kafka::Admin& admin) {
  return admin.metadata(std::vector<std::string>{}).brokers;
}

const kafka::BrokerMetadata* find_live(const LiveBrokers& live, BrokerId id) {
  const auto found = std::ranges::find(live, format_as(id), &kafka::BrokerMetadata::id);
  return found == live.end() ? nullptr : &*found;
}

void set_address(RollNode& node, const kafka::BrokerMetadata& broker) {
  node.host = broker.host;
  node.port = broker.port;
}

// Whether its cache is so far from full that it has dropped no session. Newer brokers fill eight
// parts of it in turn, and one may be full while the next is not.
bool has_room(kafka::Admin& admin, const kafka::BrokerMetadata& broker) {
  constexpr std::size_t kSessionsToSpare = 32;
  std::vector<std::int32_t> opened;
  while (opened.size() < kSessionsToSpare) {
    const std::optional<std::int32_t> id = admin.open_session(broker, kSessionTimeout);
    if (!id) break;
    opened.push_back(*id);
  }
  for (const std::int32_t id : opened) admin.close_session(broker, id, kSessionTimeout);
  return opened.size() == kSessionsToSpare;
}

// The new session comes first: if the old one is there afterwards, one process has both. The old
// one is not closed, since the new one may never be stored.
Sighting sight_broker(kafka::Admin& admin, const kafka::BrokerMetadata& broker,
                      const RollNode& node, bool renew) {
  using Kind = Sighting::Kind;
  try {
    const auto fresh =
        renew || !node.token ? admin.open_session(broker, kSessionTimeout) : std::nullopt;
    if (node.token && admin.has_session(broker, *node.token, kSessionTimeout)) {
      return {Kind::kSame, fresh};
    }
    if (fresh) admin.close_session(broker, *fresh, kSessionTimeout);
    return {node.token && (node.left || has_room(admin, broker)) ? Kind::kLost : Kind::kUp};
  } catch (const std::runtime_error&) {
    return {Kind::kSilent};
  }
}

// An active controller cannot restart without an election.
Sighting sight_controller(const RollNode& node, const Controllers& controllers) {
  using Kind = Sighting::Kind;
  if (controllers.kind == Controllers::Kind::kUnknown) return {Kind::kSilent};
  if (!controllers.caught_up.contains(node.id)) return {Kind::kAway};
  if (!node.token) return {Kind::kUp};
  return {*node.token == controllers.epoch ? Kind::kSame : Kind::kLost};
}

}  // namespace

StopFacts KafkaRollCluster::facts() { return ask_stop_facts(kafka(), clock_.epoch_ms()); }

std::map<BrokerId, Sighting> KafkaRollCluster::sight(const std::vector<RollNode>& nodes,
                                                     const BrokerSet& renew) {
  const LiveBrokers live = live_brokers(kafka());
  std::map<BrokerId, Sighting> sightings;
  for (const RollNode& node : nodes) {
    Sighting& seen = sightings[node.id];
    if (!node.broker) {
      seen = sight_controller(node, to_controllers(kafka().quorum()));
      if (renew.contains(node.id)) seen.new_token = node.token;
    } else if (const kafka::BrokerMetadata* broker = find_live(live, node.id)) {
      seen = sight_broker(kafka(), *broker, node, renew.contains(node.id));
    } else {
      seen.kind = Sighting::Kind::kAway;
    }
  }
  return sightings;
}

void KafkaRollCluster::prepare(const std::vector<RollNode*>& nodes) {
  const LiveBrokers live = live_brokers(kafka());
  for (RollNode* node : nodes) {
    if (!node->broker) {
      const Controllers controllers = to_controllers(kafka().quorum());
      if (!controllers.active) throw RetriableError("the cluster has no active controller.");
      if (controllers.active == node->id) node->token = controllers.epoch;
      node->left = !controllers.caught_up.contains(node->id);
    } else if (const kafka::BrokerMetadata* broker = find_live(live, node->id)) {
      set_address(*node, *broker);
      node->token = kafka().open_session(*broker, kSessionTimeout);
    } else {
      node->left = true;
    }
  }
}

std::vector<Reply> KafkaRollCluster::reassign(const std::vector<ReplicaChange>& changes) {
  return admin_.reassign(changes);
}

std::vector<Reply> KafkaRollCluster::elect_preferred(const std::vector<PartitionName>& partitions) {
  return admin_.elect_preferred(partitions);
}

std::vector<RollNode> KafkaRollCluster::describe(const BrokerSet& ids, const StopFacts& facts) {
  const LiveBrokers live = live_brokers(kafka());
  std::map<BrokerId, std::string> voter_hosts;
  for (const auto& voter : kafka().quorum().voters) voter_hosts[BrokerId{voter.id}] = voter.host;
  std::vector<RollNode> nodes;
  for (const BrokerId id : ids) {
    const Broker* broker = facts.snapshot.find_broker(id);
    RollNode& node = nodes.emplace_back(RollNode{.id = id,
                                                 .broker = broker != nullptr,
                                                 .voter = facts.controllers.voters.contains(id),
                                                 .host = voter_hosts[id],
                                                 .rack = broker != nullptr ? broker->rack : ""});
    if (const kafka::BrokerMetadata* found = find_live(live, id)) set_address(node, *found);
  }
  return nodes;
}

}  // namespace weir::balancer
