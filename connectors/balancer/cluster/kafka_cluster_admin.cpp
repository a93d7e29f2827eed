#include "connectors/balancer/cluster/kafka_cluster_admin.h"
#include "connectors/balancer/cluster/tiered_copies.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::balancer {
namespace {

constexpr Millis kBrokerTimeout{5'000};
constexpr Millis kProbeTimeout{3'000};
constexpr Millis kSettingsLast{15'000};

// Far below the 10,000 metadata records that one request to a KRaft controller may create.
constexpr std::ptrdiff_t kItemsPerRequest = 1'000;

kafka::TopicPartition to_kafka(const PartitionName& name) { return {name.topic, name.index}; }

// Calls `ask` for each request's worth of the items, and joins its answers.
template <typename Item, typename Ask>
std::map<Item, Reply> in_batches(const std::vector<Item>& items, Ask ask) {
  std::map<Item, Reply> replies;
  for (auto first = items.begin(); first != items.end();) {
    const auto last = first + std::min(kItemsPerRequest, items.end() - first);
    replies.merge(ask(std::vector<Item>(first, last)));
    first = last;
  }
  return replies;
}

template <typename Key, typename Value>
std::vector<Key> keys_of(const std::map<Key, Value>& map) {
  std::vector<Key> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

template <typename Key, typename Value>
std::map<Key, Value> only(const std::map<Key, Value>& map, const std::vector<Key>& keys) {
  std::map<Key, Value> part;
  for (const Key& key : keys) part.emplace(key, map.at(key));
  return part;
}

Reply to_reply(const kafka::ChangeFailure& failure) {
  using Kind = kafka::ChangeFailure::Kind;
  if (failure.kind == Kind::kNotNow) return {Reply::Kind::kNotNow, failure.reason};
  if (failure.kind == Kind::kFinal) return {Reply::Kind::kRefused, failure.reason};
  return {Reply::Kind::kUnknown, failure.reason};
}

OwnSettings own_settings(const kafka::TopicConfig& config, bool kafka::ConfigValue::* own) {
  OwnSettings settings;
  for (const auto& [key, found] : config) {
    if (found.*own) settings[key] = found.value;
  }
  return settings;
}

// As ask_placement, for some partitions.
ClusterPlacement ask_about(kafka::Admin& admin, const std::vector<PartitionName>& partitions) {
  std::vector<std::string> topics;
  for (const PartitionName& name : partitions) {
    if (topics.empty() || topics.back() != name.topic) topics.push_back(name.topic);
  }
  auto earlier = admin.reassignments();
  ClusterPlacement placement{.metadata = admin.metadata(topics),
                             .reassignments = admin.reassignments()};
  placement.reassignments.merge(earlier);
  for (kafka::TopicMetadata& topic : placement.metadata.topics) {
    PartitionName name{topic.name};
    std::erase_if(topic.partitions, [&](const kafka::PartitionMetadata& partition) {
      name.index = partition.index;
      return !std::ranges::binary_search(partitions, name);
    });
  }
  return placement;
}

// A list of all topics leaves out those that ACLs hide, as if they had been deleted. Their logs
// tell them apart, and asking for them by name throws for the missing ACL.
void refuse_hidden_topics(kafka::Admin& admin, std::set<std::string> wanted,
                          const kafka::Metadata& metadata, const ClusterDisks& disks) {
  for (const kafka::TopicMetadata& topic : metadata.topics) wanted.erase(topic.name);
  if (wanted.empty()) return;
  std::vector<std::string> hidden;
  for (const auto& [broker, report] : disks) {
    for (const kafka::LogDirReport& dir : report.dirs) {
      for (const kafka::Log& log : dir.logs) {
        if (wanted.erase(log.partition.topic) > 0) hidden.push_back(log.partition.topic);
      }
    }
  }
  if (!hidden.empty()) (void)admin.metadata(hidden);
}

void add_future_logs(const ClusterDisks& disks, Observation& seen) {
  for (const auto& [broker, report] : disks) {
    for (const kafka::LogDirReport& dir : report.dirs) {
      for (const kafka::Log& log : dir.logs) {
        if (!log.future) continue;
        seen.future_logs.emplace(PartitionName{log.partition.topic, log.partition.index},
                                 FutureLog{BrokerId{broker}, dir.path, log.size_bytes});
      }
    }
  }
}

}  // namespace

KafkaClusterAdmin::KafkaClusterAdmin(const kafka::Cluster& cluster, const Clock& clock,
                                     std::function<bool()> may_act, ClusterFacts facts)
    : admin_(cluster), clock_(clock), may_act_(std::move(may_act)), facts_(std::move(facts)) {}

Observation KafkaClusterAdmin::observe(const Scope& scope) {
  const bool everything =
      scope.everything || facts_.counts_logs || scope.stated.capacity_bytes.has_value();
  const ClusterPlacement placement =
      everything ? ask_placement(admin_) : ask_about(admin_, scope.partitions);
  brokers_ = placement.metadata.brokers;
  std::vector<kafka::TopicPartition> named;
  if (!everything) std::ranges::transform(scope.partitions, std::back_inserter(named), to_kafka);
  const ClusterDisks disks = everything ? admin_.log_dirs(brokers_, kBrokerTimeout)
                                        : admin_.log_dirs(brokers_, named, kBrokerTimeout);
  refuse_hidden_topics(admin_, scope.topic_throttles, placement.metadata, disks);
  // What is about to start or be cancelled is judged by the minimum of now.
  for (const std::string& topic : scope.topic_throttles) settings_.topics.erase(topic);
  refresh_settings(placement.metadata);
  settings_.copied_parts.clear();
  if (scope.copy_sizes) {
    settings_.copied_parts = ask_copied_parts(admin_, placement.metadata, settings_);
  }

  Observation seen{.snapshot =
                       assemble_snapshot(placement, settings_, disks, clock_.epoch_ms()).snapshot};
  (void)apply_stated_facts(scope.stated, Basis::kExecution, seen.snapshot);
  if (facts_.apply) facts_.apply(seen.snapshot);
  for (const kafka::TopicMetadata& topic : placement.metadata.topics) {
    seen.topic_ids.emplace(topic.name, topic.id);
  }
  add_future_logs(disks, seen);
  add_throttles(scope, seen);
  return seen;
}

Probe KafkaClusterAdmin::probe(const ProbeRequest& request) {
  std::vector<kafka::BrokerMetadata> asked = brokers_;
  std::erase_if(asked, [&](const auto& broker) { return !request.contains(BrokerId{broker.id}); });
  Probe answers;
  std::map<std::int32_t, std::vector<kafka::TopicPartition>> logs;
  for (const auto& [id, time] : admin_.round_trips(asked, kProbeTimeout)) {
    answers[BrokerId{id}].round_trip = time;
    std::ranges::transform(request.at(BrokerId{id}), std::back_inserter(logs[id]), to_kafka);
  }
  for (const auto& [id, ends] : admin_.log_ends(asked, logs, kProbeTimeout)) {
    auto& known = answers.at(BrokerId{id}).log_ends;
    for (const auto& [partition, end] : ends) known[{partition.topic, partition.index}] = end;
  }
  return answers;
}

Observation KafkaClusterAdmin::observe_all_throttles() {
  const kafka::Metadata metadata = admin_.metadata();
  Scope scope{.everything = true};
  for (const auto& broker : metadata.brokers) scope.broker_throttles.insert(BrokerId{broker.id});
  for (const auto& topic : metadata.topics) scope.topic_throttles.insert(topic.name);
  return observe(scope);
}

// Min ISR and racks rarely change, and asking for every topic's at each step would be the
// executor's main cost.
void KafkaClusterAdmin::refresh_settings(const kafka::Metadata& metadata) {
  if (clock_.now() >= settings_expire_) {
    for (const kafka::BrokerMetadata& broker : admin_.fenced_brokers()) {
      if (broker.rack) settings_.racks[broker.id] = *broker.rack;
    }
    settings_.topics.clear();
    settings_expire_ = clock_.now() + kSettingsLast;
  }
  for (const kafka::BrokerMetadata& broker : metadata.brokers) {
    if (broker.rack) settings_.racks[broker.id] = *broker.rack;
  }
  std::vector<std::string> missing;
  for (const kafka::TopicMetadata& topic : metadata.topics) {
    if (!settings_.topics.contains(topic.name)) missing.push_back(topic.name);
  }
  if (missing.empty()) return;
  settings_.topics.merge(admin_.topic_configs(missing, topic_setting_keys()));
  for (const std::string& topic : missing) settings_.topics.try_emplace(topic);  // ACLs hide it.
}

void KafkaClusterAdmin::add_throttles(const Scope& scope, Observation& seen) {
  std::vector<kafka::BrokerMetadata> asked = brokers_;
  std::erase_if(asked, [&](const auto& broker) {
    return !scope.broker_throttles.contains(BrokerId{broker.id});
  });
  const std::vector<std::string> rates(kBrokerThrottleKeys.begin(), kBrokerThrottleKeys.end());
  for (const auto& [id, config] : admin_.broker_configs(asked, rates, kBrokerTimeout)) {
    if (!config.error.empty()) continue;
    seen.broker_throttles[BrokerId{id}] =
        own_settings(config.values, &kafka::ConfigValue::set_on_broker);
  }
  const auto topics =
      admin_.topic_configs({scope.topic_throttles.begin(), scope.topic_throttles.end()},
                           {kTopicThrottleKeys.begin(), kTopicThrottleKeys.end()});
  for (const auto& [topic, config] : topics) {
    seen.topic_throttles[topic] = own_settings(config, &kafka::ConfigValue::set_on_topic);
  }
}

template <typename Item, typename Send>
std::map<Item, Reply> KafkaClusterAdmin::send(const std::vector<Item>& items, Send request) {
  return in_batches(items, [&](const std::vector<Item>& batch) {
    Reply rest{Reply::Kind::kDone};
    std::map<Item, Reply> replies;
    try {
      if (may_act_()) {
        for (const auto& [item, failure] : request(batch)) replies[item] = to_reply(failure);
      } else {
        rest = {Reply::Kind::kNotNow, "the lease is no longer held"};
      }
    } catch (const kafka::UnsupportedRequest& error) {
      rest = {Reply::Kind::kRefused, error.what()};
    } catch (const std::runtime_error& error) {
      rest = {Reply::Kind::kUnknown, error.what()};
    }
    for (const Item& item : batch) replies.try_emplace(item, rest);
    return replies;
  });
}

std::vector<Reply> KafkaClusterAdmin::change_settings(const std::vector<SettingChange>& changes) {
  std::map<std::int32_t, kafka::ConfigEdits> of_brokers;
  std::map<std::string, kafka::ConfigEdits> of_topics;
  for (const SettingChange& change : changes) {
    auto& edits = change.broker ? of_brokers[format_as(*change.broker)] : of_topics[change.topic];
    edits.push_back(
        {std::string(change.key), static_cast<kafka::ConfigEdit::Op>(change.op), change.value});
  }
  const auto topics = send(keys_of(of_topics), [&](const auto& names) {
    return admin_.edit_topic_configs(only(of_topics, names));
  });
  const auto brokers = send(keys_of(of_brokers), [&](const auto& ids) {
    return admin_.edit_broker_configs(brokers_, only(of_brokers, ids), kBrokerTimeout);
  });
  std::vector<Reply> replies;
  replies.reserve(changes.size());
  for (const SettingChange& change : changes) {
    replies.push_back(change.broker ? brokers.at(format_as(*change.broker))
                                    : topics.at(change.topic));
  }
  return replies;
}

std::vector<Reply> KafkaClusterAdmin::reassign(const std::vector<ReplicaChange>& changes) {
  kafka::ReplicaTargets targets;
  for (const ReplicaChange& change : changes) {
    auto& target = targets[to_kafka(change.partition)];
    if (change.replicas.empty()) continue;
    target.emplace();
    for (const BrokerId id : change.replicas) target->push_back(format_as(id));
  }
  const auto answers = send(keys_of(targets), [&](const auto& partitions) {
    return admin_.reassign(only(targets, partitions));
  });
  std::vector<Reply> replies;
  replies.reserve(changes.size());
  for (const auto& change : changes) replies.push_back(answers.at(to_kafka(change.partition)));
  return replies;
}

std::vector<Reply> KafkaClusterAdmin::change_dirs(const std::vector<DirChange>& changes) {
  std::map<BrokerId, std::map<kafka::TopicPartition, std::string>> wanted;
  for (const DirChange& change : changes) {
    wanted[change.broker][to_kafka(change.partition)] = change.dir;
  }
  std::map<BrokerId, std::map<kafka::TopicPartition, Reply>> answers;
  for (const kafka::BrokerMetadata& broker : brokers_) {
    const auto own = wanted.find(BrokerId{broker.id});
    if (own == wanted.end()) continue;
    answers[own->first] = send(keys_of(own->second), [&](const auto& partitions) {
      return admin_.move_logs(broker, only(own->second, partitions));
    });
  }
  std::vector<Reply> replies;
  replies.reserve(changes.size());
  for (const DirChange& change : changes) {
    const auto own = answers.find(change.broker);
    replies.push_back(
        own != answers.end()
            ? own->second.at(to_kafka(change.partition))
            : Reply{Reply::Kind::kNotNow, fmt::format("broker {} is down", change.broker)});
  }
  return replies;
}

std::vector<Reply> KafkaClusterAdmin::elect_preferred(
    const std::vector<PartitionName>& partitions) {
  std::vector<kafka::TopicPartition> named;
  std::ranges::transform(partitions, std::back_inserter(named), to_kafka);
  const auto answers =
      send(named, [&](const auto& batch) { return admin_.elect_preferred_leaders(batch); });
  std::vector<Reply> replies;
  replies.reserve(named.size());
  for (const kafka::TopicPartition& partition : named) replies.push_back(answers.at(partition));
  return replies;
}

}  // namespace weir::balancer
