#include "connectors/balancer/cluster/stop_facts.h"

#include <algorithm>
#include <set>
#include <utility>

#include "connectors/balancer/cluster/live_snapshot.h"
#include "connectors/balancer/restart/two_views.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Millis kAnswerTimeout{5'000};
constexpr Millis kViewTimeout{10'000};
constexpr Millis kVoterFetchTimeout{2'000};  // Kafka's controller.quorum.fetch.timeout.ms.

// Two of those that answered, in different racks if there are any.
std::vector<kafka::BrokerMetadata> brokers_to_ask(std::vector<kafka::BrokerMetadata> brokers,
                                                  const ClusterDisks& disks) {
  std::erase_if(brokers, [&](const auto& broker) { return !disks.at(broker.id).error.empty(); });
  if (brokers.size() <= 2) return brokers;
  const auto apart = std::ranges::find_if(
      brokers, [&](const auto& broker) { return broker.rack != brokers.front().rack; });
  return {brokers.front(), apart == brokers.end() ? brokers.back() : *apart};
}

// Logs of deleted topics can stay on a broker. Asked by name, Kafka tells them from hidden ones.
void drop_stray_logs(kafka::Admin& admin, const kafka::Metadata& metadata, ClusterDisks& disks) {
  const auto each_dir = [&](const auto& visit) {
    for (auto& [id, report] : disks) std::ranges::for_each(report.dirs, visit);
  };
  std::set<std::string> strays;
  each_dir([&](const kafka::LogDirReport& dir) {
    for (const kafka::Log& log : dir.logs) {
      const std::string& topic = log.partition.topic;
      if (std::ranges::binary_search(metadata.topics, topic, {}, &kafka::TopicMetadata::name))
        continue;
      strays.insert(topic);
    }
  });
  if (strays.empty()) return;
  std::map<std::string, std::string> refused;
  for (const auto& topic : admin.metadata({strays.begin(), strays.end()}, refused).topics) {
    strays.erase(topic.name);
  }
  for (const auto& [topic, cause] : refused) strays.erase(topic);
  each_dir([&](kafka::LogDirReport& dir) {
    std::erase_if(dir.logs, [&](const auto& log) { return strays.contains(log.partition.topic); });
  });
}

// The ISRs are read last, since they age fastest.
Snapshot ask_confirmed(kafka::Admin& admin, const kafka::Metadata& first,
                       const ClusterSettings& settings, std::int64_t now_ms) {
  auto moving = admin.reassignments();
  ClusterDisks disks = admin.log_dirs(first.brokers, kAnswerTimeout);
  drop_stray_logs(admin, first, disks);
  std::vector<ClusterPlacement> views;
  for (const kafka::BrokerMetadata& broker : brokers_to_ask(first.brokers, disks)) {
    views.push_back({admin.metadata_of(broker, kViewTimeout)});
  }
  if (views.empty()) throw RetriableError("no broker reports its log directories.");
  auto later = admin.reassignments();
  later.merge(moving);
  std::optional<Snapshot> agreed;
  for (ClusterPlacement& view : views) {
    view.reassignments = later;
    Snapshot seen = assemble_snapshot(view, settings, disks, now_ms).snapshot;
    agreed = agreed ? worse_of(std::move(seen), *agreed) : std::move(seen);
  }
  return std::move(*agreed);
}

}  // namespace

Controllers to_controllers(const kafka::Quorum& quorum) {
  using Kind = kafka::Quorum::Kind;
  Controllers controllers{.why_unknown = quorum.error, .epoch = quorum.epoch};
  if (quorum.kind == Kind::kKRaft) controllers.kind = Controllers::Kind::kKRaft;
  if (quorum.kind == Kind::kZooKeeper) controllers.kind = Controllers::Kind::kZooKeeper;
  if (quorum.leader) controllers.active = BrokerId{*quorum.leader};
  for (const kafka::QuorumVoter& voter : quorum.voters) {
    controllers.voters.insert(BrokerId{voter.id});
    if (voter.behind && *voter.behind < kVoterFetchTimeout) {
      controllers.caught_up.insert(BrokerId{voter.id});
    }
  }
  return controllers;
}

StopFacts ask_stop_facts(kafka::Admin& admin, std::int64_t now_ms) {
  const kafka::Metadata first = admin.metadata();
  std::vector<std::string> topics;
  for (const kafka::TopicMetadata& topic : first.topics) topics.push_back(topic.name);
  const ClusterSettings settings{.topics = admin.topic_configs(topics, topic_setting_keys())};
  const std::vector<kafka::BrokerMetadata> fenced = admin.fenced_brokers();

  StopFacts facts{.controllers = to_controllers(admin.quorum())};
  try {
    facts.snapshot = ask_confirmed(admin, first, settings, now_ms);
  } catch (const std::runtime_error& error) {
    facts.why_incomplete = error.what();
    facts.snapshot = assemble_snapshot({first}, settings, {}, now_ms).snapshot;
  }

  std::vector<Broker>& brokers = facts.snapshot.brokers;
  for (const kafka::BrokerMetadata& down : fenced) {
    const BrokerId id{down.id};
    auto at = std::ranges::lower_bound(brokers, id, {}, &Broker::id);
    if (at == brokers.end() || at->id != id) at = brokers.insert(at, {.id = id, .alive = false});
    if (at->rack.empty()) at->rack = down.rack.value_or("");
  }
  return facts;
}

}  // namespace weir::balancer
