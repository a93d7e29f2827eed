#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <type_traits>

#include "config/text.h"
#include "connectors/kafka/admin/admin_state.h"

// Admin's calls for running a plan.
namespace weir::kafka {
namespace {

using wire::Code;
using wire::ConfigOwner;
using Kind = ChangeFailure::Kind;

Kind kind_of(const wire::Status& status) {
  switch (status.code) {
    case Code::kUnknownServerError:
    case Code::kRequestTimedOut:
    case Code::kNetworkException:
    case Code::kNotController:  // It may have lost that role with the change half committed.
      return Kind::kUnknown;
    case Code::kStorageError:  // A reader finds another replica, but this disk stays failed.
      return Kind::kFinal;
    default:
      return status.retriable() ? Kind::kNotNow : Kind::kFinal;
  }
}

ChangeFailure failure_of(const wire::Session& session, const wire::Status& status,
                         const wire::Purpose& purpose) {
  if (!status.denied()) return {kind_of(status), status.text(), refuses_settings(status)};
  return {Kind::kFinal,
          missing_acl(session.cluster(), purpose.operation, purpose.resource, purpose.name)};
}

ChangeFailures<TopicPartition> failures_of(const wire::Session& session,
                                           const wire::PartitionStatuses& statuses,
                                           const wire::Purpose& purpose, Code as_good_as_done) {
  ChangeFailures<TopicPartition> failed;
  for (const auto& [partition, status] : statuses) {
    if (status.ok() || status.code == as_good_as_done) continue;
    failed[partition] = failure_of(session, status, purpose);
  }
  return failed;
}

// Runs `send` within the session's timeout, and again only while `misdirected` throws for its
// answer.
template <typename Send>
auto send_once(wire::Session& session, Send send,
               const std::function<void(std::invoke_result_t<Send>&)>& misdirected = {}) {
  std::invoke_result_t<Send> answer;
  std::exception_ptr failure;
  session.retry([&] {
    try {
      answer = send();
    } catch (const RetriableError&) {
      failure = std::current_exception();
    }
    if (!failure && misdirected) misdirected(answer);
  });
  if (failure) std::rethrow_exception(failure);
  return answer;
}

// A refusal of the whole request becomes that of each of its `partitions`.
wire::PartitionStatuses tell_controller(
    wire::Session& session, const std::vector<TopicPartition>& partitions,
    const std::function<wire::Request(Millis timeout)>& request,
    wire::Result<wire::PartitionStatuses> (*read)(wire::Reader&), const wire::Purpose& purpose) {
  auto result = send_once(
      session, [&] { return session.ask_controller(request(session.time_left())).read(read); },
      [&](const wire::Result<wire::PartitionStatuses>& answer) {
        // Under ZooKeeper, an election's refusal is in its items.
        const bool in_items = answer.status.ok() && !answer.value.empty();
        const wire::Status& status = in_items ? answer.value.begin()->second : answer.status;
        if (status.code == Code::kNotController) session.check(status, purpose);
      });
  if (!result.status.ok()) {
    for (const TopicPartition& partition : partitions) result.value[partition] = result.status;
  }
  return std::move(result.value);
}

// A dry run without edits asks only for the permission.
void check_may_configure(wire::Session& session, const std::vector<std::string>& topics) {
  std::map<std::string, ConfigEdits> edits;
  for (const std::string& topic : topics) edits[topic];
  const auto change = wire::edit_configs(ConfigOwner::kTopic, std::move(edits), /*dry_run=*/true);
  const auto describe = wire::describe_configs(ConfigOwner::kTopic, topics, {"cleanup.policy"});
  session.retry([&] {
    for (const auto& [topic, result] : session.ask_any(describe).read(wire::read_configs)) {
      if (!result.status.denied()) continue;
      session.check(result.status, wire::on_topic("throttle", topic, "DescribeConfigs"));
    }
    for (const auto& [topic, status] : session.ask_any(change).read(wire::read_config_edits)) {
      if (status.denied()) session.check(status, wire::on_topic("throttle", topic, "AlterConfigs"));
    }
  });
}

bool edits_a_list(const ConfigEdit& edit) {
  return edit.op == ConfigEdit::Op::kAppend || edit.op == ConfigEdit::Op::kSubtract;
}

// The edit that sets the list to what `edit` would make of it.
ConfigEdit whole_list(const ConfigEdit& edit, const ConfigValue& current) {
  std::vector<std::string> items = split_list(current.value);
  const std::size_t before = items.size();
  for (const std::string& item : split_list(edit.value)) {
    if (edit.op == ConfigEdit::Op::kSubtract) {
      std::erase(items, item);
    } else if (std::ranges::count(items, item) == 0) {
      items.push_back(item);
    }
  }
  if (!current.set_on_topic && items.size() == before) return {edit.key, ConfigEdit::Op::kDelete};
  return {edit.key, ConfigEdit::Op::kSet, fmt::to_string(fmt::join(items, ","))};
}

// With ZooKeeper before Kafka 3.3.2, appending to an empty list stores ",0:1", which throttles
// nothing and fails the broker's next start. KRaft before 3.3 takes several items for one. On such
// clusters this turns each edit of a list into a setting of the whole. It takes out the topics that
// it cannot read, and returns why.
std::map<std::string, wire::Status> replace_list_edits(wire::Session& session,
                                                       std::map<std::string, ConfigEdits>& edits) {
  std::vector<std::string> topics;
  std::set<std::string> keys;
  for (const auto& [topic, own] : edits) {
    if (std::ranges::any_of(own, edits_a_list)) topics.push_back(topic);
    for (const ConfigEdit& edit : own) keys.insert(edit.key);
  }
  if (topics.empty()) return {};
  const wire::Versions offered = wire::offered_versions(session);
  if (!wire::uses_zookeeper(offered) && !wire::is_before_3_3(offered)) return {};

  auto found =
      session
          .ask_any(wire::describe_configs(ConfigOwner::kTopic, topics, {keys.begin(), keys.end()}))
          .read(wire::read_configs);
  std::map<std::string, wire::Status> unread;
  for (const std::string& topic : topics) {
    if (!found.contains(topic)) found[topic].status.code = Code::kUnknownTopic;
    auto& [status, current] = found[topic];
    if (!status.ok()) {
      unread[topic] = status;
      edits.erase(topic);
      continue;
    }
    for (ConfigEdit& edit : edits[topic]) {
      if (edits_a_list(edit)) edit = whole_list(edit, current[edit.key]);
    }
  }
  return unread;
}

}  // namespace

std::map<std::int32_t, BrokerConfig> Admin::broker_configs(
    const std::vector<BrokerMetadata>& brokers, const std::vector<std::string>& keys,
    Millis timeout) {
  std::vector<wire::Call> calls;
  for (const BrokerMetadata& broker : brokers) {
    calls.push_back(
        {{broker.host, broker.port},
         wire::describe_configs(ConfigOwner::kBroker, {std::to_string(broker.id)}, keys)});
  }
  const auto replies = state_->network().exchange(calls, wire::after(timeout));
  std::map<std::int32_t, BrokerConfig> configs;
  for (std::size_t i = 0; i < brokers.size(); ++i) {
    BrokerConfig& config = configs[brokers[i].id];
    wire::Result<TopicConfig> result;
    try {
      auto results = replies[i].read(wire::read_configs);
      if (results.size() != 1) throw RetriableError("its answer is not of its own settings");
      result = std::move(results.begin()->second);
    } catch (const std::runtime_error& error) {
      config.error = error.what();
    }
    if (result.status.denied()) {
      state_->check(result.status, {"read the brokers' settings", "DescribeConfigs"});
    }
    if (!result.status.ok()) config.error = result.status.text();
    config.values = std::move(result.value);
  }
  return configs;
}

void Admin::check_may_reassign(const std::vector<std::string>& throttled_topics) {
  state_->retry([&] {
    const auto result = state_->ask_controller(wire::alter_reassignments({}, state_->time_left()))
                            .read(wire::read_altered_reassignments);
    state_->check(result.status, {"reassign partitions", "Alter"});
    if (throttled_topics.empty()) return;
    // The unnamed broker is the cluster's default, which needs the same ACLs as any other.
    const auto describe = wire::describe_configs(ConfigOwner::kBroker, {""}, {});
    for (const auto& [name, found] : state_->ask_any(describe).read(wire::read_configs)) {
      if (found.status.denied())
        state_->check(found.status, {"throttle brokers", "DescribeConfigs"});
    }
    const auto change = wire::edit_configs(ConfigOwner::kBroker, {{"", {}}}, /*dry_run=*/true);
    for (const auto& [name, status] : state_->ask_any(change).read(wire::read_config_edits)) {
      if (status.denied()) state_->check(status, {"throttle brokers", "AlterConfigs"});
    }
  });
  constexpr std::ptrdiff_t kTopicsPerRequest = 2000;
  for (auto first = throttled_topics.begin(); first != throttled_topics.end();) {
    const auto last = first + std::min(kTopicsPerRequest, throttled_topics.end() - first);
    check_may_configure(*state_, {first, last});
    first = last;
  }
}

ChangeFailures<TopicPartition> Admin::reassign(const ReplicaTargets& targets) {
  std::vector<TopicPartition> partitions;
  partitions.reserve(targets.size());
  for (const auto& [partition, replicas] : targets) partitions.push_back(partition);
  const wire::Purpose purpose{"reassign partitions", "Alter"};
  const auto request = [&](Millis timeout) { return wire::alter_reassignments(targets, timeout); };
  return failures_of(
      *state_,
      tell_controller(*state_, partitions, request, wire::read_altered_reassignments, purpose),
      purpose, Code::kNoReassignmentInProgress);
}

ChangeFailures<TopicPartition> Admin::elect_preferred_leaders(
    const std::vector<TopicPartition>& partitions) {
  const wire::Purpose purpose{"elect leaders", "Alter"};
  const auto request = [&](Millis timeout) {
    return wire::elect_preferred_leaders(wire::by_topic(partitions), timeout);
  };
  return failures_of(*state_,
                     tell_controller(*state_, partitions, request, wire::read_elections, purpose),
                     purpose, Code::kElectionNotNeeded);
}

ChangeFailures<TopicPartition> Admin::move_logs(
    const BrokerMetadata& broker, const std::map<TopicPartition, std::string>& directories) {
  const auto statuses = send_once(*state_, [&] {
    return state_->ask({broker.host, broker.port}, wire::alter_log_dirs(directories))
        .read(wire::read_altered_log_dirs);
  });
  return failures_of(*state_, statuses, {"move logs", "Alter"}, Code::kReplicaNotAvailable);
}

ChangeFailures<std::string> Admin::edit_topic_configs(
    const std::map<std::string, ConfigEdits>& edits) {
  const auto statuses = send_once(*state_, [&] {
    std::map<std::string, ConfigEdits> safe = edits;
    std::map<std::string, wire::Status> answers = replace_list_edits(*state_, safe);
    if (safe.empty()) return answers;
    answers.merge(state_->ask_any(wire::edit_configs(ConfigOwner::kTopic, std::move(safe)))
                      .read(wire::read_config_edits));
    return answers;
  });
  ChangeFailures<std::string> failed;
  for (const auto& [topic, status] : statuses) {
    if (status.ok()) continue;
    failed[topic] = failure_of(*state_, status, wire::on_topic("change", topic, "AlterConfigs"));
  }
  return failed;
}

ChangeFailures<std::int32_t> Admin::edit_broker_configs(
    const std::vector<BrokerMetadata>& brokers, const std::map<std::int32_t, ConfigEdits>& edits,
    Millis timeout) {
  ChangeFailures<std::int32_t> failed;
  std::vector<std::int32_t> asked;
  std::vector<wire::Call> calls;
  for (const auto& [id, own] : edits) {
    const auto broker = std::ranges::find(brokers, id, &BrokerMetadata::id);
    if (broker == brokers.end()) {
      failed[id] = {Kind::kNotNow, fmt::format("broker {} is down", id)};
      continue;
    }
    asked.push_back(id);
    calls.push_back({{broker->host, broker->port},
                     wire::edit_configs(ConfigOwner::kBroker, {{std::to_string(id), own}})});
  }
  const auto replies = state_->network().exchange(calls, wire::after(timeout));
  for (std::size_t i = 0; i < asked.size(); ++i) {
    try {
      for (const auto& [name, status] : replies[i].read(wire::read_config_edits)) {
        if (!status.ok())
          failed[asked[i]] = failure_of(*state_, status, {"change", "AlterConfigs"});
      }
    } catch (const std::runtime_error& error) {
      failed[asked[i]] = {Kind::kUnknown, error.what()};
    }
  }
  return failed;
}

}  // namespace weir::kafka
