#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/protocol/acl_messages.h"
#include "connectors/kafka/protocol/quorum_messages.h"
#include "connectors/kafka/protocol/types.h"
#include "weir/kafka/admin_client.h"

namespace weir::kafka {

// The SDK's admin client, with the further requests that weir's own connectors need. Each call ends
// within the timeout.
class Admin final : public AdminClient {
 public:
  explicit Admin(const Cluster& cluster, Millis timeout = Millis{10'000});
  ~Admin() override;

  void cancel() override;

  [[nodiscard]] Metadata metadata() override;
  [[nodiscard]] Metadata metadata(const std::vector<std::string>& topics) override;

  // The same, but a topic that cannot be described fails alone, with its cause in `refused`.
  [[nodiscard]] Metadata metadata(const std::vector<std::string>& topics,
                                  std::map<std::string, std::string>& refused);

  // As this broker has it, which may be behind the others. It is asked once.
  [[nodiscard]] Metadata metadata_of(const BrokerMetadata& broker, Millis timeout);

  // It does not throw: a refusal, a timeout or a quorum without a leader gives an `error`.
  [[nodiscard]] Quorum quorum();

  // A fetch session of no partitions, which needs no ACL. A broker keeps it in memory until it
  // restarts or needs the room, and opens none without room. Each asks once.
  [[nodiscard]] std::optional<std::int32_t> open_session(const BrokerMetadata& broker,
                                                         Millis timeout);
  [[nodiscard]] bool has_session(const BrokerMetadata& broker, std::int32_t id, Millis timeout);
  void close_session(const BrokerMetadata& broker, std::int32_t id, Millis timeout);

  // Registered brokers that are down, with their racks; none before Kafka 4.0.
  [[nodiscard]] std::vector<BrokerMetadata> fenced_brokers();

  // Asks all these brokers at once. One that is silent for `timeout` gets an `error`.
  [[nodiscard]] std::map<std::int32_t, BrokerLogDirs> log_dirs(
      const std::vector<BrokerMetadata>& brokers, Millis timeout);

  // The same, with the logs of these partitions alone.
  [[nodiscard]] std::map<std::int32_t, BrokerLogDirs> log_dirs(
      const std::vector<BrokerMetadata>& brokers, const std::vector<TopicPartition>& partitions,
      Millis timeout);

  [[nodiscard]] Offsets offsets(const Metadata& metadata, OffsetKind kind, Millis timeout) override;

  // How long each broker takes to answer ApiVersions, without the time to connect and log in. Asks
  // all at once, and leaves out those that are silent for `timeout`.
  [[nodiscard]] std::map<std::int32_t, std::chrono::microseconds> round_trips(
      const std::vector<BrokerMetadata>& brokers, Millis timeout);

  // By broker, the end offsets of its own logs of these partitions, whether it leads or follows
  // them. Asks all at once, and leaves out what has no answer in `timeout`. For a follower's lag,
  // ask its leader first and it afterwards, so that records which are just arriving do not count.
  [[nodiscard]] std::map<std::int32_t, Offsets> log_ends(
      const std::vector<BrokerMetadata>& brokers,
      const std::map<std::int32_t, std::vector<TopicPartition>>& partitions, Millis timeout);

  [[nodiscard]] std::map<TopicPartition, Reassignment> reassignments();

  [[nodiscard]] std::map<std::string, TopicConfig> topic_configs(
      const std::vector<std::string>& topics, const std::vector<std::string>& keys = {}) override;

  // Asks all these brokers at once, as log_dirs() does.
  [[nodiscard]] std::map<std::int32_t, BrokerConfig> broker_configs(
      const std::vector<BrokerMetadata>& brokers, const std::vector<std::string>& keys,
      Millis timeout);

  // Changes nothing, and throws for the first ACL that is missing to reassign partitions and to
  // throttle these topics. With no topics, it asks nothing about throttles.
  void check_may_reassign(const std::vector<std::string>& throttled_topics);

  // Changes of placement and throttles. Each is sent once, so that none arrives long after its
  // caller decided on it; if one throws, its outcome is unknown. They return the items that failed,
  // and finding one done already is no failure.
  [[nodiscard]] ChangeFailures<TopicPartition> reassign(const ReplicaTargets& targets);
  [[nodiscard]] ChangeFailures<TopicPartition> elect_preferred_leaders(
      const std::vector<TopicPartition>& partitions);
  // For a replica that has yet to arrive, the broker remembers the directory.
  [[nodiscard]] ChangeFailures<TopicPartition> move_logs(
      const BrokerMetadata& broker, const std::map<TopicPartition, std::string>& directories);
  [[nodiscard]] ChangeFailures<std::string> edit_topic_configs(
      const std::map<std::string, ConfigEdits>& edits);
  // Only a broker itself takes its settings, so one that is not among `brokers` is refused.
  [[nodiscard]] ChangeFailures<std::int32_t> edit_broker_configs(
      const std::vector<BrokerMetadata>& brokers, const std::map<std::int32_t, ConfigEdits>& edits,
      Millis timeout);

  // Where the cluster refuses settings, it leaves out those that `leeway` lets it, with a warning.
  bool create_topic(const NewTopic& topic, const TopicLeeway& leeway);
  bool create_topic(const NewTopic& topic) override { return create_topic(topic, {}); }
  void grow_topic(const std::string& topic, std::int32_t partitions) override;
  void set_topic_configs(const std::string& topic, const Properties& configs) override;

  [[nodiscard]] Acls acls();
  void create_acls(const Acls& acls);  // One that exists, or is gone, is no failure.
  void delete_acls(const Acls& acls);

  [[nodiscard]] std::vector<MemberDescription> group_members(const std::string& group);
  [[nodiscard]] CommittedOffsets committed_offsets(const std::string& group,
                                                   const std::vector<TopicPartition>& partitions);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::kafka
