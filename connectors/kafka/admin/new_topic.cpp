#include "connectors/kafka/admin/new_topic.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "config/text.h"
#include "connectors/kafka/admin/admin_state.h"
#include "weir/log.h"

namespace weir::kafka::wire {
namespace {

constexpr std::int32_t kUsualReplicas = 3;
constexpr const char* kMinIsr = "min.insync.replicas";
constexpr const char* kUncleanElections = "unclean.leader.election.enable";
constexpr const char* kDefaultReplicas = "default.replication.factor";
constexpr const char* kOffsetsReplicas = "offsets.topic.replication.factor";

std::optional<std::int32_t> to_count(std::string_view text) {
  const auto count = to_integer(text);
  if (!count || *count < 1 || *count >= 32'767) return std::nullopt;
  return static_cast<std::int32_t>(*count);
}

// A broker's own settings. Those that this user may not read are unknown.
class BrokerDefaults {
 public:
  BrokerDefaults(Session& session, const std::vector<BrokerMetadata>& live) {
    std::exception_ptr failure;
    for (const BrokerMetadata& broker : live) {
      const std::string name = std::to_string(broker.id);
      const Call call{
          {broker.host, broker.port},
          describe_configs(ConfigOwner::kBroker, {name},
                           {kMinIsr, kUncleanElections, kDefaultReplicas, kOffsetsReplicas})};
      try {
        // A frozen broker must leave time for the next.
        const auto replies = session.network().exchange({call}, after(session.time_left() / 3));
        values_ = replies.front().read(read_configs)[name].value;
        return;
      } catch (const UnsupportedRequest&) {
        return;
      } catch (const RetriableError&) {
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
  }

  [[nodiscard]] std::optional<std::int32_t> count(std::string_view key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? std::nullopt : to_count(found->second.value);
  }

  // What a topic gets of the settings that keep acknowledged records.
  [[nodiscard]] Properties inherited() const {
    Properties settings;
    for (const char* key : {kMinIsr, kUncleanElections}) {
      const auto found = values_.find(key);
      if (found != values_.end() && !found->second.value.empty())
        settings[key] = found->second.value;
    }
    return settings;
  }

 private:
  TopicConfig values_;
};

// None leaves the topic with the brokers' default.
std::optional<std::int32_t> choose_min_isr(std::int32_t replicas,
                                           std::optional<std::int32_t> inherited) {
  if (inherited.value_or(2) > replicas)
    return replicas;  // Kafka before 3.7 would refuse every write.
  if (replicas < kUsualReplicas || inherited > 2) return std::nullopt;
  return inherited ? 2 : replicas / 2 + 1;
}

// ZooKeeper forgets a broker that is down, but the partitions on it still name it.
std::vector<std::int32_t> brokers_down(const Metadata& cluster) {
  std::set<std::int32_t> down;
  for (const TopicMetadata& topic : cluster.topics) {
    for (const PartitionMetadata& partition : topic.partitions) {
      down.insert(partition.replicas.begin(), partition.replicas.end());
    }
  }
  for (const BrokerMetadata& broker : cluster.brokers) down.erase(broker.id);
  return {down.begin(), down.end()};
}

// Live brokers take turns to lead, and those that are down come last.
ReplicaLists place(const NewTopic& topic, const std::vector<BrokerMetadata>& live,
                   const std::vector<std::int32_t>& down) {
  ReplicaLists lists(std::max(topic.partitions, 1));
  std::size_t turn = std::hash<std::string>{}(topic.name) % live.size();
  for (std::vector<std::int32_t>& list : lists) {
    for (std::size_t at = 0; std::cmp_less(at, *topic.replication_factor); ++at) {
      list.push_back(at < live.size() ? live[(turn + at) % live.size()].id
                                      : down[(turn + at) % down.size()]);
    }
    ++turn;
  }
  return lists;
}

class Creation {
 public:
  Creation(Session& session, const NewTopic& topic, TopicLeeway leeway,
           const std::vector<BrokerMetadata>& live, SettingsMemory& memory)
      : session_(session),
        topic_(topic),
        leeway_(std::move(leeway)),
        live_(live),
        memory_(memory),
        defaults_(session, live) {
    for (const char* key : {kMinIsr, kUncleanElections}) {
      if (!topic.configs.contains(key)) leeway_.try_emplace(key, Leeway::kUnlessWeaker);
    }
  }

  Status run() {
    if (topic_.replication_factor) return ask(*topic_.replication_factor);
    const auto given = topic_.configs.find(kMinIsr);
    const auto min_isr =
        given == topic_.configs.end() ? defaults_.count(kMinIsr) : to_count(given->second);
    // One more than the minimum keeps the topic writable while a broker restarts. Not every KRaft
    // lists its brokers that are down, so the cluster's size shows only in what it refuses.
    for (std::int32_t replicas = std::max(kUsualReplicas, min_isr.value_or(1) + 1);; --replicas) {
      const Status status = ask(replicas);
      if (status.ok() || status.retriable() || status.code == Code::kTopicExists) return status;
      if (replicas > std::ssize(live_)) {
        if (status.code == Code::kInvalidReplicationFactor) wait_if_forming(replicas);
      } else if (status.code == Code::kInvalidReplicationFactor && has_lost_a_broker()) {
        throw RetriableError(
            fmt::format("cannot create topic {}: a broker of Kafka at {} has just stopped.",
                        topic_.name, session_.cluster().address()));
      } else {
        return status;
      }
    }
  }

 private:
  Status ask(std::int32_t replicas) {
    NewTopic wanted = topic_;
    wanted.replication_factor = replicas;
    wanted.configs.emplace(kUncleanElections, "false");
    if (const auto min_isr = choose_min_isr(replicas, defaults_.count(kMinIsr))) {
      wanted.configs.emplace(kMinIsr, std::to_string(*min_isr));
    }
    ReplicaLists lists;
    // KRaft itself places replicas on brokers that are down, when it has too few others.
    if (replicas > std::ssize(live_) && uses_zookeeper(offered_versions(session_))) {
      const std::vector<std::int32_t> down = brokers_down(cluster());
      const auto& up = cluster().brokers;
      if (replicas > std::ssize(up) && replicas <= std::ssize(up) + std::ssize(down)) {
        lists = place(wanted, up, down);
      }
    }
    const Status status = create(wanted, lists);
    return refuses_settings(status) ? create_with_less(std::move(wanted), lists) : status;
  }

  Status create(const NewTopic& topic, const ReplicaLists& lists) {
    return session_.ask_controller(create_topic(topic, session_.time_left(), lists))
        .read(read_topic_change);
  }

  Status create_with_less(NewTopic topic, const ReplicaLists& lists) {
    const std::string address = session_.cluster().address();
    const DryRun dry_run = [&](const Properties& settings) {
      const NewTopic trial{topic.name, topic.partitions, topic.replication_factor, settings};
      Result<Properties> result =
          session_.ask_controller(try_topic(trial, session_.time_left(), lists))
              .read(read_tried_topic);
      result.value.merge(defaults_.inherited());  // For a reply that does not tell them.
      return result;
    };
    const std::pair key{topic.configs, leeway_};
    auto known = memory_.extract(key);
    const SettingsChoice choice =
        known ? known.mapped()
              : choose_settings(
                    topic.configs, leeway_, dry_run,
                    fmt::format("cannot create topic {}: Kafka at {}", topic.name, address));
    if (!choice.status.ok()) return choice.status;
    topic.configs = choice.settings;
    const Status status = create(topic, lists);
    if (!refuses_settings(status)) memory_[key] = choice;
    if (!status.ok() || choice.left_out.empty()) return status;
    std::vector<std::string_view> settings;
    for (const auto& [setting, reason] : choice.left_out) {
      settings.push_back(setting);
      log::debug(fmt::format("Kafka at {} refuses {}: {}", address, setting, reason));
    }
    log::warning(fmt::format("topic {} was made without {}, which Kafka at {} refuses", topic.name,
                             fmt::join(settings, ", "), address));
    if (!choice.in_doubt.empty()) {
      log::warning(
          fmt::format("Kafka at {} does not tell its default for {}. If that is weaker, topic {} "
                      "may lose or change records: look it up in the service's manual",
                      address, fmt::join(choice.in_doubt, " and "), topic.name));
    }
    return status;
  }

  // A new cluster does not know the brokers that have yet to join it, but its settings count them.
  // Kafka too waits for those before it makes its offsets topic.
  void wait_if_forming(std::int32_t refused) {
    const char* key = kOffsetsReplicas;
    // A lone broker for development often keeps that setting's default of 3.
    if (live_.size() == 1) key = kDefaultReplicas;
    const std::int32_t expected = defaults_.count(key).value_or(1);
    if (expected < refused) return;
    if (std::ranges::count(cluster().topics, "__consumer_offsets", &TopicMetadata::name) > 0)
      return;
    throw RetriableError(fmt::format(
        "cannot create topic {} yet: Kafka at {} has {} up, but its {} is {}. Start the other "
        "brokers, lower that setting, or create the topic yourself.",
        topic_.name, session_.cluster().address(), count_of(std::ssize(live_), "broker"), key,
        expected));
  }

  bool has_lost_a_broker() {
    return session_.metadata(std::vector<std::string>{}).brokers.size() < live_.size();
  }

  // With all topics, so it is asked for only where few brokers are up.
  const Metadata& cluster() {
    if (!cluster_) cluster_ = session_.metadata(std::nullopt);
    return *cluster_;
  }

  Session& session_;
  const NewTopic& topic_;
  TopicLeeway leeway_;
  const std::vector<BrokerMetadata>& live_;
  SettingsMemory& memory_;
  const BrokerDefaults defaults_;
  std::optional<Metadata> cluster_;
};

}  // namespace

Status create_durable_topic(Session& session, const NewTopic& topic, const TopicLeeway& leeway,
                            const std::vector<BrokerMetadata>& live, SettingsMemory& memory) {
  return Creation(session, topic, leeway, live, memory).run();
}

}  // namespace weir::kafka::wire
