#include "connectors/kafka/connect/jobs.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/shell.h"
#include "config/text.h"
#include "connectors/kafka/exact/map_format.h"
#include "connectors/kafka/protocol/group_requests.h"
#include "connectors/kafka/protocol/quorum_messages.h"
#include "connectors/kafka/protocol/transaction_requests.h"

namespace weir::kafka::connect {
namespace {

using enum AclBinding::Operation;

constexpr std::string_view kAtLeastOnce = "copies are at least once";
constexpr std::string_view kNoTransactions = "plans are written without transactions";
constexpr std::string_view kSettingsStay =
    "later changes of a source topic's settings do not follow";
constexpr std::string_view kPartitionsStay = "partitions that a source topic gains are not copied";

Resource topic(std::string name) { return {AclResource::kTopic, std::move(name)}; }
Resource group(std::string name) { return {AclResource::kGroup, std::move(name)}; }

std::vector<std::string> or_all(const std::vector<std::string>& names) {
  return names.empty() ? std::vector<std::string>{"*"} : names;
}

// The only kind by which a copy can tell what a destination has.
wire::Request fetch_with_epochs() {
  wire::Request request = wire::fetch({}, {});
  request.api.oldest = wire::kFetchWithEpochs;
  return request;
}

void need_requests(Job& job, std::initializer_list<wire::Request> requests,
                   std::string_view without = "") {
  for (const wire::Request& request : requests) {
    const auto same = [&](const NeededRequest& each) {
      return each.api.key == request.api.key && each.api.oldest == request.api.oldest;
    };
    if (std::ranges::none_of(job.requests, same)) job.requests.push_back({request.api, without});
  }
}

void need_reading(Job& job) { need_requests(job, {wire::fetch({}, {}), wire::find_offsets({})}); }

void need_writing(Job& job) {
  need_requests(job, {wire::produce({}, {}), wire::describe_configs({}, {}, {})});
  need_requests(job, {wire::create_topic({}, {})}, "you must create the topics yourself");
}

void need_group(Job& job, Resource own) {
  need_requests(job,
                {wire::find_coordinator(""), wire::join_group({}, {}, {}), wire::sync_group({}, {}),
                 wire::heartbeat({}), wire::commit_offsets({}, {}), wire::fetch_group_offsets("")});
  job.acls.push_back({std::move(own), {kRead}});
}

void need_own_topic(Job& job, const std::string& name) {
  need_reading(job);
  need_writing(job);
  job.acls.push_back({topic(name), {kCreate, kRead, kWrite, kDescribeConfigs}});
}

void need_host(Job& job, const JobNames& names) {
  need_own_topic(job, names.state_topic);
  need_group(job, group(fmt::format("weir-hosts-{}@{}", names.hosts_cluster, names.state_topic)));
  job.acls.back().without = "a host works only alone";
}

void need_survey(Job& job) {
  need_reading(job);
  need_requests(job, {wire::describe_configs({}, {}, {})});
  need_requests(job, {wire::describe_log_dirs()}, "the sizes of partitions and disks are unknown");
  job.acls.push_back({{}, {kDescribe}});
  job.acls.push_back({topic("*"), {kDescribe, kDescribeConfigs}});
}

void need_state_if_present(Job& job, const JobNames& names, std::string_view without) {
  job.acls.push_back({topic(names.state_topic), {kRead}, without, /*only_if_present=*/true});
}

void need_quorum(Job& job, std::string_view without) {
  job.requests.push_back({wire::describe_quorum().api, without, /*only_with_kraft=*/true});
}

void need_check(Job& job) {
  need_survey(job);
  need_quorum(job, "the state of the controllers is unknown");
  need_requests(job, {wire::list_reassignments({})}, "running moves are unknown");
  need_requests(job, {wire::list_group_states()}, "consumer groups are not checked");
  job.acls.push_back({group("*"), {kDescribe}});
  job.acls.push_back({{}, {kDescribeConfigs}, "brokers' settings and throttles are unknown"});
}

void need_roll(Job& job, const JobNames& names) {
  need_survey(job);
  need_quorum(job, "");
  need_own_topic(job, names.state_topic);
  need_requests(job, {wire::alter_reassignments({}, {}), wire::list_reassignments({}),
                      wire::elect_preferred_leaders({}, {})});
  job.acls.push_back({{}, {kAlter}});
}

void need_balancer(Job& job) {
  need_survey(job);
  job.acls.push_back({topic("weir-metrics"), {kCreate, kRead, kWrite}});
  need_own_topic(job, "weir-plans");
  need_group(job, {AclResource::kGroup, "weir-balancer-", true});
  need_requests(job, {wire::end_transaction("", {}, {})}, kNoTransactions);
  job.acls.push_back(
      {{AclResource::kTransactionalId, "weir-balancer-", true}, {kWrite}, kNoTransactions});
}

void need_moves(Job& job, const JobNames& names) {
  job.sets_throttles = true;
  need_survey(job);
  need_own_topic(job, names.state_topic);
  need_requests(job, {wire::alter_reassignments({}, {}), wire::list_reassignments({}),
                      wire::edit_configs({}, {})});
  need_requests(job, {wire::elect_preferred_leaders({}, {})}, "weir cannot change leaders");
  need_requests(job, {wire::alter_log_dirs({})}, "weir cannot choose a replica's disk");
  job.acls.push_back({{}, {kAlter, kDescribeConfigs, kAlterConfigs}});
  job.acls.push_back({topic("*"), {kAlterConfigs}});
}

void need_source(Job& job, const std::vector<std::string>& topics) {
  need_reading(job);
  need_group(job, {AclResource::kGroup, "weir-", true});
  need_requests(job, {wire::describe_configs({}, {}, {})},
                "copies do not get their source's settings");
  for (const std::string& name : topics)
    job.acls.push_back({topic(name), {kRead, kDescribeConfigs}});
}

void need_destination(Job& job, const std::vector<std::string>& topics) {
  need_writing(job);
  need_requests(job, {wire::find_epoch_ends({}), wire::new_producer_id(), fetch_with_epochs()},
                kAtLeastOnce);
  need_requests(job, {wire::create_partitions("", 0, {})}, kPartitionsStay);
  need_requests(job, {wire::edit_configs({}, {})}, kSettingsStay);
  for (const std::string& name : topics) {
    job.acls.push_back({topic(name), {kCreate, kWrite, kDescribeConfigs}});
    job.acls.push_back({topic(name), {kRead}, kAtLeastOnce});
    job.acls.push_back({topic(name), {kAlterConfigs}, kSettingsStay});
    job.acls.push_back({topic(name), {kAlter}, kPartitionsStay});
  }
  job.acls.push_back(
      {topic(std::string(kMapTopic)), {kCreate, kRead, kWrite, kDescribeConfigs}, kAtLeastOnce});
}

void need_audit(Job& job, const std::vector<std::string>& topics) {
  need_reading(job);
  need_requests(job, {wire::describe_configs({}, {}, {})});
  for (const std::string& name : topics)
    job.acls.push_back({topic(name), {kRead, kDescribeConfigs}});
}

void need_following(Job& job, const std::vector<std::string>& groups,
                    AclBinding::Operation operation) {
  need_requests(job,
                {wire::find_coordinator(""), wire::list_groups(), wire::fetch_group_offsets("")});
  for (const std::string& name : groups) job.acls.push_back({group(name), {operation}});
}

void need_failover_source(Job& job, const std::vector<std::string>& groups) {
  need_following(job, groups, kDescribe);
  need_requests(job, {wire::fetch_stable_offsets("")}, "weir does not cut over");
}

void need_failover_destination(Job& job, const std::vector<std::string>& topics,
                               const std::vector<std::string>& groups) {
  need_following(job, groups, kRead);
  // Only a copy without duplicates can translate offsets.
  need_requests(job, {wire::commit_offsets({}, {}), wire::find_epoch_ends({}),
                      wire::new_producer_id(), fetch_with_epochs()});
  need_own_topic(job, std::string(kMapTopic));
  for (const std::string& name : topics) job.acls.push_back({topic(name), {kRead}});
}

void need_acls(Job& job, AclBinding::Operation operation) {
  job.needs_authorizer = true;
  need_requests(job, {wire::describe_acls()});
  job.acls.push_back({{}, {operation}});
}

void need_padding(Job& job, const std::vector<std::string>& topics) {
  constexpr std::string_view kFromZero = "only a source that starts at offset 0 is copied";
  need_requests(job, {wire::find_epoch_ends({}), wire::new_producer_id(), fetch_with_epochs()});
  need_requests(job, {wire::delete_records({}, 0, {})}, kFromZero);
  for (const std::string& name : topics) {
    job.acls.push_back({topic(name), {kDelete}, kFromZero});
    job.acls.push_back(
        {topic(name), {kAlterConfigs}, "a topic that is only compacted must start at offset 0"});
  }
}

// Its name in a sentence, and its flags for kafka-acls.
std::pair<std::string, std::string> words_for(const Resource& resource) {
  if (resource.kind == AclResource::kCluster) return {"the cluster", "--cluster"};
  const std::string noun = resource.kind == AclResource::kTopic   ? "topic"
                           : resource.kind == AclResource::kGroup ? "group"
                                                                  : "transactional id";
  std::string flag = noun;
  std::ranges::replace(flag, ' ', '-');
  flag = fmt::format("--{} {}", flag, shell_quote(resource.name));
  if (!resource.prefixed) return {noun + ' ' + resource.name, flag};
  return {fmt::format("{}s with the prefix {}", noun, resource.name),
          flag + " --resource-pattern-type prefixed"};
}

std::vector<std::string> missing_operations(const NeededAcls& need, const Access& access) {
  std::vector<std::string> missing;
  const std::int32_t granted = access.operations.value_or(0);
  if (need.only_if_present && !access.present && (granted & bit_of(kDescribe)) != 0) return missing;
  for (const AclBinding::Operation operation : need.operations) {
    if ((granted & bit_of(operation)) != 0 || (operation == kCreate && access.present)) continue;
    missing.push_back(operation_name(operation));
  }
  return missing;
}

void add_lack(Step& step, std::string_view without, const std::string& cause,
              const std::string& fix) {
  step.outcome = std::max(step.outcome, without.empty() ? Outcome::kFailed : Outcome::kWarning);
  step.details.push_back(
      fmt::format("{}{}{}.{}", cause, without.empty() ? "" : ", so ", without, fix));
}

}  // namespace

std::vector<std::string> usual_jobs() {
  return split_list(kJobNames.substr(0, kJobNames.find(",acls-source")));
}

Job job_named(const std::string& name, const JobNames& names) {
  Job job{name};
  const std::vector<std::string> topics = or_all(names.copied_topics);
  if (name == "plan") {
    need_survey(job);
    need_state_if_present(job, names, "");
  } else if (name == "check") {
    need_check(job);
    need_state_if_present(job, names, "weir's run, marks and pins are unknown");
  } else if (name == "serve") {
    need_host(job, names);
  } else if (name == "balancer") {
    need_balancer(job);
  } else if (name == "monitor") {
    need_check(job);
    need_own_topic(job, names.state_topic);
  } else if (name == "apply") {
    need_moves(job, names);
  } else if (name == "executor") {
    need_moves(job, names);
    need_group(job, {AclResource::kGroup, "weir-executor-", true});
    job.acls.push_back({topic("weir-plans"), {kRead}});
    job.acls.push_back({topic("weir-executions"), {kCreate, kWrite}});
  } else if (name == "roll") {
    need_roll(job, names);
  } else if (name == "source") {
    need_source(job, topics);
  } else if (name == "destination") {
    need_destination(job, topics);
  } else if (name == "audit") {
    need_audit(job, topics);
  } else if (name == "failover-source") {
    need_failover_source(job, or_all(names.following_groups));
  } else if (name == "failover-destination") {
    need_failover_destination(job, topics, or_all(names.following_groups));
  } else if (name == "acls-source") {
    need_acls(job, kDescribe);
  } else if (name == "acls-destination") {
    need_acls(job, kAlter);
    need_requests(job, {wire::create_acls({}), wire::delete_acls({})});
    need_own_topic(job, std::string(kMapTopic));
  } else {
    need_padding(job, topics);
  }
  return job;
}

Step judge_requests(const Job& job, const std::vector<wire::Versions>& offered) {
  Step step{"requests", job.name};
  for (const NeededRequest& need : job.requests) {
    const auto lacking = std::ranges::find_if(offered, [&](const wire::Versions& each) {
      return !wire::agree_version(need.api, each) &&
             !(need.only_with_kraft && wire::uses_zookeeper(each));
    });
    if (lacking == offered.end()) continue;
    const auto range = lacking->find(need.api.key);
    add_lack(
        step, need.without,
        range == lacking->end()
            ? fmt::format("The cluster does not offer {}", need.api.name)
            : fmt::format("The cluster offers {} in versions {} to {}, where this needs {} to {}",
                          need.api.name, range->second.oldest, range->second.newest,
                          need.api.oldest, std::max(need.api.newest, need.api.last_resort)),
        "");
  }
  return step;
}

Step judge_acls(const Job& job, const Accesses& accesses) {
  Step step{"acls", job.name};
  std::vector<std::string> untold;
  for (const NeededAcls& need : job.acls) {
    const Access& access = accesses.at(need.resource);
    const auto [noun, flags] = words_for(need.resource);
    if (!access.operations) {
      if (std::ranges::count(untold, noun) == 0) untold.push_back(noun);
      step.outcome =
          std::max(step.outcome, need.without.empty() ? Outcome::kUnknown : Outcome::kWarning);
    } else if (const auto missing = missing_operations(need, access); !missing.empty()) {
      // A user name can be half of a secret, as with API keys, so the principal stays a
      // placeholder.
      add_lack(
          step, need.without,
          fmt::format("This user lacks {} on {}", fmt::join(missing, ", "), noun),
          fmt::format(
              " Grant it with `kafka-acls --add --allow-principal User:NAME --operation {} {}`.",
              fmt::join(missing, " --operation "), flags));
    }
  }
  if (!untold.empty()) {
    step.details.push_back(fmt::format("The cluster does not tell what this user may do with {}.",
                                       fmt::join(untold, ", ")));
  }
  return step;
}

}  // namespace weir::kafka::connect
