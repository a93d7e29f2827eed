#include "connectors/kafka/admin/admin.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/admin/admin_state.h"
#include "connectors/kafka/admin/new_topic.h"
#include "connectors/kafka/protocol/group_requests.h"

namespace weir::kafka {
namespace {

using wire::after;
using wire::Code;
using wire::on_topic;

constexpr std::size_t kTopicsPerConfigRequest = 2000;

std::int32_t partition_count(const Metadata& one_topic) {
  if (one_topic.topics.empty()) return 0;
  return static_cast<std::int32_t>(one_topic.topics.front().partitions.size());
}

std::map<std::int32_t, BrokerLogDirs> ask_log_dirs(wire::Session& session,
                                                   const std::vector<BrokerMetadata>& brokers,
                                                   const wire::Request& request, Millis timeout) {
  std::vector<wire::Call> calls;
  for (const BrokerMetadata& broker : brokers) {
    calls.push_back({{broker.host, broker.port}, request});
  }
  const std::vector<wire::Reply> replies = session.network().exchange(calls, after(timeout));
  std::map<std::int32_t, BrokerLogDirs> reports;
  for (std::size_t i = 0; i < brokers.size(); ++i) {
    BrokerLogDirs& report = reports[brokers[i].id];
    wire::Result<std::vector<LogDirReport>> result;
    try {
      result = replies[i].read(wire::read_log_dirs);
    } catch (const std::runtime_error& error) {
      report.error = error.what();
    }
    if (result.status.denied()) session.check(result.status, {"read partition sizes", "Describe"});
    if (!result.status.ok()) report.error = result.status.text();
    report.dirs = std::move(result.value);
  }
  return reports;
}

}  // namespace

Admin::Admin(const Cluster& cluster, Millis timeout)
    : state_(std::make_unique<State>(cluster, timeout)) {}

Admin::~Admin() = default;

void Admin::cancel() { state_->network().cancel(); }

Metadata Admin::metadata() {
  Metadata found;
  state_->retry([&] { found = state_->metadata(std::nullopt); });
  return found;
}

Metadata Admin::metadata(const std::vector<std::string>& topics) {
  Metadata found;
  state_->retry([&] { found = state_->metadata(topics); });
  return found;
}

Metadata Admin::metadata(const std::vector<std::string>& topics,
                         std::map<std::string, std::string>& refused) {
  Metadata found;
  state_->retry([&] { found = state_->metadata(topics, &refused); });
  return found;
}

std::vector<BrokerMetadata> Admin::fenced_brokers() {
  wire::Result<std::vector<BrokerMetadata>> result;
  try {
    state_->retry([&] {
      result = state_->ask_any(wire::describe_cluster()).read(wire::read_fenced_brokers);
      state_->check(result.status, {"list the brokers", "Describe"});
    });
  } catch (const UnsupportedRequest&) {
    return {};
  }
  return std::move(result.value);
}

std::map<std::int32_t, BrokerLogDirs> Admin::log_dirs(const std::vector<BrokerMetadata>& brokers,
                                                      Millis timeout) {
  return ask_log_dirs(*state_, brokers, wire::describe_log_dirs(), timeout);
}

std::map<std::int32_t, BrokerLogDirs> Admin::log_dirs(const std::vector<BrokerMetadata>& brokers,
                                                      const std::vector<TopicPartition>& partitions,
                                                      Millis timeout) {
  return ask_log_dirs(*state_, brokers, wire::describe_log_dirs(wire::by_topic(partitions)),
                      timeout);
}

std::map<TopicPartition, std::int64_t> Admin::offsets(const Metadata& metadata, OffsetKind kind,
                                                      Millis timeout) {
  std::map<std::int32_t, wire::PartitionsByTopic> led;
  for (const TopicMetadata& topic : metadata.topics) {
    for (const PartitionMetadata& partition : topic.partitions) {
      if (partition.leader) led[*partition.leader][topic.name].push_back(partition.index);
    }
  }
  std::vector<wire::Call> calls;
  for (const BrokerMetadata& broker : metadata.brokers) {
    if (auto share = led.extract(broker.id)) {
      calls.push_back(
          {{broker.host, broker.port}, wire::list_offsets(std::move(share.mapped()), kind)});
    }
  }
  std::map<TopicPartition, std::int64_t> offsets;
  for (const wire::Reply& reply : state_->network().exchange(calls, after(timeout))) {
    try {
      offsets.merge(reply.read(wire::read_offsets));
    } catch (const std::runtime_error&) {
      continue;  // One broker's fault leaves only its own partitions unknown.
    }
  }
  return offsets;
}

std::map<TopicPartition, Reassignment> Admin::reassignments() {
  wire::Result<std::map<TopicPartition, Reassignment>> result;
  state_->retry([&] {
    result = state_->ask_controller(wire::list_reassignments(state_->time_left()))
                 .read(wire::read_reassignments);
    state_->check(result.status, {"list the running reassignments", "Describe"});
  });
  return std::move(result.value);
}

std::map<std::string, TopicConfig> Admin::topic_configs(const std::vector<std::string>& topics,
                                                        const std::vector<std::string>& keys) {
  std::map<std::string, TopicConfig> configs;
  std::size_t done = 0;
  state_->retry([&] {
    while (done < topics.size()) {
      const std::size_t end = std::min(topics.size(), done + kTopicsPerConfigRequest);
      const auto request = wire::describe_configs(
          wire::ConfigOwner::kTopic, {topics.begin() + done, topics.begin() + end}, keys);
      for (auto& [topic, result] : state_->ask_any(request).read(wire::read_configs)) {
        const Code code = result.status.code;
        if (code == Code::kUnknownTopic || code == Code::kInvalidTopic || result.status.denied()) {
          continue;
        }
        state_->check(result.status, on_topic("read the settings of", topic, "DescribeConfigs"));
        configs[topic] = std::move(result.value);
      }
      done = end;
    }
  });
  return configs;
}

bool Admin::create_topic(const NewTopic& topic, const TopicLeeway& leeway) {
  std::optional<bool> created;
  state_->retry([&] {
    // Looking first spares the owner of an existing topic the Create ACL.
    const Metadata found = state_->metadata(std::vector{topic.name});
    if (!created && found.topics.empty()) {
      const wire::Status status = wire::create_durable_topic(*state_, topic, leeway, found.brokers,
                                                             state_->refused_settings);
      if (status.code != Code::kTopicExists) {
        state_->check(status, on_topic("create", topic.name, "Create"));
      }
      created = status.ok();
    }
    if (!created) return;
    // The controller agrees before the brokers have heard of the topic.
    const std::size_t served = offsets(found, OffsetKind::kEarliest, state_->time_left()).size();
    if (found.topics.empty() || std::cmp_less(served, partition_count(found))) {
      throw RetriableError(fmt::format("the new topic {} has no leaders yet on Kafka at {}.",
                                       topic.name, state_->cluster().address()));
    }
  });
  return created.value_or(false);
}

void Admin::grow_topic(const std::string& topic, std::int32_t partitions) {
  state_->retry([&] {
    if (partition_count(state_->metadata(std::vector{topic})) >= partitions) return;
    const auto request = wire::create_partitions(topic, partitions, state_->time_left());
    const auto status = state_->ask_controller(request).read(wire::read_topic_change);
    // "Invalid" means that the controller has that many already, and the brokers will hear of them.
    if (status.code != Code::kInvalidPartitions) {
      state_->check(status, on_topic("add partitions to", topic, "Alter"));
    }
    throw RetriableError(fmt::format("Kafka at {} does not list {} partitions of {} yet. {}",
                                     state_->cluster().address(), partitions, topic,
                                     status.message));
  });
}

void Admin::set_topic_configs(const std::string& topic, const Properties& configs) {
  ConfigEdits edits;
  for (const auto& [key, value] : configs) edits.push_back({.key = key, .value = value});
  const auto request = wire::edit_configs(wire::ConfigOwner::kTopic, {{topic, edits}});
  state_->retry([&] {
    for (const auto& [name, status] : state_->ask_any(request).read(wire::read_config_edits)) {
      state_->check(status, on_topic("change the settings of", topic, "AlterConfigs"));
    }
  });
}

std::vector<MemberDescription> Admin::group_members(const std::string& group) {
  const wire::Purpose purpose{"describe group " + group, "Describe", AclResource::kGroup, group};
  wire::Result<std::vector<MemberDescription>> result;
  state_->retry([&] {
    const BrokerAddress coordinator = state_->coordinator(group, purpose);
    result =
        state_->ask(coordinator, wire::describe_groups({group})).read(wire::read_group_members);
    state_->check(result.status, purpose);
    if (!result.value.empty()) return;
    try {
      result = state_->ask(coordinator, wire::describe_consumer_group(group))
                   .read(wire::read_consumer_group_members);
    } catch (const UnsupportedRequest&) {
      return;
    }
    wire::check_consumer_group(state_->cluster(), result.status, purpose);
  });
  return std::move(result.value);
}

CommittedOffsets Admin::committed_offsets(const std::string& group,
                                          const std::vector<TopicPartition>& partitions) {
  const wire::Purpose purpose{"read the offsets of group " + group, "Read", AclResource::kGroup,
                              group};
  wire::Result<CommittedOffsets> result;
  state_->retry([&] {
    result =
        state_
            ->ask(state_->coordinator(group, purpose), wire::fetch_group_offsets(group, partitions))
            .read(wire::read_group_offsets);
    state_->check(result.status, purpose);
  });
  return std::move(result.value);
}

}  // namespace weir::kafka
