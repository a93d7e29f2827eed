#include "connectors/kafka/failover/group_client.h"

#include "connectors/kafka/protocol/group_requests.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr std::size_t kGroupsInAFetch = 200;
constexpr std::size_t kCommitsAtOnce = 32;
constexpr Millis kCommitsTimeout{5000};

wire::Purpose reading(const std::string& group) {
  return {"read the offsets of group " + group, "Describe", AclResource::kGroup, group};
}

// A refusal concerns one group alone, so it is returned. What time may heal is thrown.
std::string refusal_of(const std::function<void()>& call) {
  try {
    call();
    return {};
  } catch (const RetriableError&) {
    throw;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

// For a broker that lists groups without their states.
wire::Result<std::map<std::string, bool>> ask_group_states(wire::Session& session,
                                                           const BrokerAddress& broker) {
  const auto names = session.ask(broker, wire::list_groups()).read(wire::read_committing_groups);
  wire::Result<std::map<std::string, bool>> states{names.status};
  if (names.value.empty()) return states;
  for (const auto& [group, members] :
       session.ask(broker, wire::describe_groups(names.value)).read(wire::read_groups_members)) {
    if (members.status.retriable()) return {members.status};
    if (members.status.ok()) states.value[group] = !members.value.empty();
  }
  return states;
}

}  // namespace

void GroupClient::locate(const std::string& group) {
  if (coordinators_.contains(group)) return;
  const BrokerAddress found = session_.coordinator(group, reading(group));
  coordinators_[group] = found;
}

void GroupClient::list(const Wanted& wanted, GroupViews& views) {
  std::vector<wire::Call> calls;
  for (const BrokerMetadata& broker : session_.metadata(std::vector<std::string>{}).brokers) {
    calls.push_back({{broker.host, broker.port}, wire::list_group_states()});
  }
  const std::vector<wire::Reply> replies =
      session_.network().exchange(calls, system_clock().now() + session_.time_left() / 2);
  for (std::size_t at = 0; at < calls.size(); ++at) {
    wire::Result<std::map<std::string, bool>> listed;
    try {
      listed = replies[at].read(wire::read_group_states);
    } catch (const UnsupportedRequest&) {
      listed = ask_group_states(session_, calls[at].to);
    }
    session_.check(listed.status, {"list the consumer groups", "Describe"});
    for (const auto& [group, active] : listed.value) {
      if (!wanted.named.contains(group) && !(wanted.listed && wanted.listed(group))) continue;
      views[group].active = active;
      coordinators_[group] = calls[at].to;
    }
  }
}

void GroupClient::read_offsets(const BrokerAddress& broker, const std::vector<std::string>& groups,
                               bool stable, GroupViews& views) {
  std::map<std::string, wire::Result<CommittedOffsets>> results;
  try {
    results = session_.ask(broker, wire::fetch_groups_offsets(groups, stable))
                  .read(wire::read_groups_offsets);
  } catch (const UnsupportedRequest&) {
    // Before 3.0, Kafka takes one group in a request.
    for (const std::string& group : groups) {
      const auto request =
          stable ? wire::fetch_stable_offsets(group) : wire::fetch_group_offsets(group);
      results[group] = session_.ask(broker, request).read(wire::read_group_offsets);
    }
  }
  for (const std::string& group : groups) {
    wire::Result<CommittedOffsets>& result = results[group];
    if (result.status.code == wire::Code::kGroupNotFound) continue;
    views[group].error = refusal_of([&] { session_.check(result.status, reading(group)); });
    views[group].offsets = std::move(result.value);
  }
}

GroupViews GroupClient::read(const Wanted& wanted) {
  GroupViews views;
  session_.retry([&] {
    views.clear();
    coordinators_.clear();
    list(wanted, views);
    for (const std::string& group : wanted.named) {
      views[group].error = refusal_of([&] { locate(group); });
    }
    std::map<BrokerAddress, std::vector<std::vector<std::string>>> requests;
    for (const auto& [group, broker] : coordinators_) {
      auto& lists = requests[broker];
      if (lists.empty() || lists.back().size() == kGroupsInAFetch) lists.emplace_back();
      lists.back().push_back(group);
    }
    for (const auto& [broker, lists] : requests) {
      for (const auto& groups : lists) read_offsets(broker, groups, wanted.stable, views);
    }
  });
  return views;
}

std::set<std::string> GroupClient::commit_together(
    const std::map<std::string, CommittedOffsets>& offsets,
    const std::function<bool(const std::string&)>& still_wanted) {
  std::set<std::string> done;
  for (auto next = offsets.begin(); next != offsets.end();) {
    std::vector<std::string> groups;
    std::vector<wire::Call> calls;
    for (; next != offsets.end() && calls.size() < kCommitsAtOnce; ++next) {
      const auto coordinator = coordinators_.find(next->first);
      if (coordinator == coordinators_.end() || (still_wanted && !still_wanted(next->first)))
        continue;
      groups.push_back(next->first);
      calls.push_back({coordinator->second, wire::commit_offsets({next->first}, next->second)});
    }
    if (calls.empty()) break;
    const std::vector<wire::Reply> replies =
        session_.network().exchange(calls, system_clock().now() + kCommitsTimeout);
    bool all_answered = true;
    for (std::size_t at = 0; at < groups.size(); ++at) {
      all_answered &= replies[at].ok();
      if (replies[at].ok() && replies[at].read(wire::read_commit).status.ok())
        done.insert(groups[at]);
    }
    if (!all_answered) break;  // A silent broker would cost a timeout each time.
  }
  return done;
}

std::map<std::string, GroupClient::Failure> GroupClient::commit(
    const std::map<std::string, CommittedOffsets>& offsets,
    const std::function<bool(const std::string&)>& still_wanted) {
  std::map<std::string, Failure> failures;
  const std::set<std::string> done = commit_together(offsets, still_wanted);
  for (const auto& entry : offsets) {
    const std::string& group = entry.first;
    if (done.contains(group)) continue;
    Failure failure;
    const auto attempt = [&] {
      locate(group);
      if (still_wanted && !still_wanted(group)) return;
      auto coordinator = coordinators_.extract(group);  // It is looked up again after a failure.
      const auto [status, topic] =
          session_.ask(coordinator.mapped(), wire::commit_offsets({group}, entry.second))
              .read(wire::read_commit);
      failure.active = status.code == wire::Code::kUnknownMemberId ||
                       status.code == wire::Code::kRebalanceInProgress;
      const bool on_topic = status.code == wire::Code::kTopicDenied;
      session_.check(
          status, {"commit the offsets of group " + group, "Read",
                   on_topic ? AclResource::kTopic : AclResource::kGroup, on_topic ? topic : group});
      coordinators_.insert(std::move(coordinator));
    };
    session_.retry([&] { failure.cause = refusal_of(attempt); });
    if (!failure.cause.empty()) failures[group] = std::move(failure);
  }
  return failures;
}

}  // namespace weir::kafka
