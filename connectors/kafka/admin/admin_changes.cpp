#include <fmt/format.h>

#include <algorithm>
#include <type_traits>

#include "connectors/kafka/admin/admin_state.h"

// Admin's calls for running a plan.
namespace weir::kafka {
namespace {

using wire::Code;
using wire::ConfigOwner;
using Cause = Refusal::Cause;

Cause cause_of(const wire::Status& status) {
  if (status.denied()) return Cause::kDenied;
  if (status.code == Code::kUnknownTopic) return Cause::kUnknownTopic;
  const bool out_of_sync = status.code == Code::kPreferredLeaderNotAvailable ||
                           status.code == Code::kEligibleLeadersNotAvailable;
  return out_of_sync || status.retriable() ? Cause::kTransient : Cause::kFinal;
}

Refusal refusal(const wire::Session& session, const wire::Status& status,
                const wire::Purpose& purpose) {
  if (!status.denied()) return {cause_of(status), status.text()};
  return {Cause::kDenied,
          missing_acl(session.cluster(), purpose.operation, purpose.resource, purpose.name)};
}

Refusals<TopicPartition> refusals(const wire::Session& session,
                                  const wire::PartitionStatuses& statuses,
                                  const wire::Purpose& purpose, Code as_good_as_done) {
  Refusals<TopicPartition> failed;
  for (const auto& [partition, status] : statuses) {
    if (status.ok() || status.code == as_good_as_done) continue;
    failed[partition] = refusal(session, status, purpose);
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

wire::PartitionStatuses tell_controller(
    wire::Session& session, const std::function<wire::Request(Millis timeout)>& request,
    wire::Result<wire::PartitionStatuses> (*read)(wire::Reader&), const wire::Purpose& purpose) {
  auto result = send_once(
      session, [&] { return session.ask_controller(request(session.time_left())).read(read); },
      [&](const wire::Result<wire::PartitionStatuses>& answer) {
        // Under ZooKeeper, an election's refusal is in its items.
        const bool in_items = answer.status.ok() && !answer.value.empty();
        const wire::Status& status = in_items ? answer.value.begin()->second : answer.status;
        if (status.code == Code::kNotController) session.check(status, purpose);
      });
  session.check(result.status, purpose);
  return std::move(result.value);
}

}  // namespace

std::map<std::int32_t, BrokerConfig> Admin::broker_configs(
    const std::vector<BrokerMetadata>& brokers, const std::vector<std::string>& keys,
    Millis patience) {
  std::vector<wire::Call> calls;
  for (const BrokerMetadata& broker : brokers) {
    calls.push_back(
        {{broker.host, broker.port},
         wire::describe_configs(ConfigOwner::kBroker, {std::to_string(broker.id)}, keys)});
  }
  const auto replies = state_->network().exchange(calls, wire::after(patience));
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

Refusals<TopicPartition> Admin::reassign(const ReplicaTargets& targets) {
  const wire::Purpose purpose{"reassign partitions", "Alter"};
  const auto request = [&](Millis timeout) { return wire::alter_reassignments(targets, timeout); };
  return refusals(*state_,
                  tell_controller(*state_, request, wire::read_altered_reassignments, purpose),
                  purpose, Code::kNoReassignmentInProgress);
}

Refusals<TopicPartition> Admin::elect_preferred_leaders(
    const std::vector<TopicPartition>& partitions) {
  const wire::Purpose purpose{"elect leaders", "Alter"};
  const auto request = [&](Millis timeout) {
    return wire::elect_preferred_leaders(wire::by_topic(partitions), timeout);
  };
  return refusals(*state_, tell_controller(*state_, request, wire::read_elections, purpose),
                  purpose, Code::kElectionNotNeeded);
}

Refusals<TopicPartition> Admin::move_logs(
    const BrokerMetadata& broker, const std::map<TopicPartition, std::string>& directories) {
  const auto statuses = send_once(*state_, [&] {
    return state_->ask({broker.host, broker.port}, wire::alter_log_dirs(directories))
        .read(wire::read_altered_log_dirs);
  });
  return refusals(*state_, statuses, {"move logs", "Alter"}, Code::kReplicaNotAvailable);
}

Refusals<std::string> Admin::edit_topic_configs(const std::map<std::string, ConfigEdits>& edits) {
  const auto statuses = send_once(*state_, [&] {
    return state_->ask_any(wire::edit_configs(ConfigOwner::kTopic, edits))
        .read(wire::read_config_edits);
  });
  Refusals<std::string> failed;
  for (const auto& [topic, status] : statuses) {
    if (status.ok()) continue;
    failed[topic] = refusal(*state_, status, wire::on_topic("change", topic, "AlterConfigs"));
  }
  return failed;
}

Refusals<std::int32_t> Admin::edit_broker_configs(const std::vector<BrokerMetadata>& brokers,
                                                  const std::map<std::int32_t, ConfigEdits>& edits,
                                                  Millis patience) {
  Refusals<std::int32_t> failed;
  std::vector<std::int32_t> asked;
  std::vector<wire::Call> calls;
  for (const auto& [id, own] : edits) {
    const auto broker = std::ranges::find(brokers, id, &BrokerMetadata::id);
    if (broker == brokers.end()) {
      failed[id] = {Cause::kTransient, fmt::format("broker {} is down", id)};
      continue;
    }
    asked.push_back(id);
    calls.push_back({{broker->host, broker->port},
                     wire::edit_configs(ConfigOwner::kBroker, {{std::to_string(id), own}})});
  }
  const auto replies = state_->network().exchange(calls, wire::after(patience));
  for (std::size_t i = 0; i < asked.size(); ++i) {
    try {
      for (const auto& [name, status] : replies[i].read(wire::read_config_edits)) {
        if (!status.ok()) failed[asked[i]] = refusal(*state_, status, {"change", "AlterConfigs"});
      }
    } catch (const RetriableError& error) {
      failed[asked[i]] = {Cause::kTransient, error.what()};
    }
  }
  return failed;
}

}  // namespace weir::kafka
