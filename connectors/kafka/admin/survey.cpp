#include "connectors/kafka/admin/survey.h"

#include <algorithm>
#include <utility>

#include "connectors/kafka/admin/admin_state.h"
#include "connectors/kafka/protocol/group_requests.h"
#include "connectors/kafka/protocol/messages.h"
#include "connectors/kafka/protocol/quorum_messages.h"
#include "connectors/kafka/protocol/requests.h"

namespace weir::kafka {
namespace {

constexpr std::size_t kGroupsPerRequest = 200;
constexpr std::size_t kRequestsAtOnce = 4;  // To one broker.
constexpr Millis kLoadingPause{200};

}  // namespace

Survey::Offered Survey::offered() {
  wire::Versions versions;
  session_.retry([&] {
    (void)session_.metadata(Names{});  // So that it knows of other brokers to ask.
    versions = wire::offered_versions(session_);
  });
  constexpr std::int16_t kProduceKey = 0;
  constexpr std::int16_t kProduceOf37 = 10;
  const auto produce = versions.find(kProduceKey);
  const auto offers = [&](const wire::Request& request) {
    return wire::agree_version(request.api, versions).has_value();
  };
  return {.log_dirs = offers(wire::describe_log_dirs()),
          .quorum = offers(wire::describe_quorum()) && !wire::uses_zookeeper(versions),
          .groups = offers(wire::list_group_states()),
          .caps_min_isr = produce != versions.end() && produce->second.newest >= kProduceOf37};
}

bool Survey::lacks_controller(const Offered& offered) {
  try {
    session_.retry([&] {
      const wire::Status status =
          offered.quorum ? session_.ask_any(wire::describe_quorum()).read(wire::read_quorum).status
                         : session_.ask_controller(wire::list_reassignments(session_.time_left()))
                               .read(wire::read_reassignments)
                               .status;
      session_.check(status, {"reach the controller", "Describe"});
    });
  } catch (const RetriableError&) {
    (void)this->offered();  // It throws if the brokers are silent too.
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
  return false;
}

SurveyedGroups Survey::list_groups(const std::vector<BrokerMetadata>& brokers,
                                   std::map<std::int32_t, std::string>& errors) {
  const Instant deadline = wire::after(timeout_);
  SurveyedGroups groups;
  for (std::vector<BrokerMetadata> asked = brokers; !asked.empty();) {
    std::vector<wire::Call> calls;
    for (const BrokerMetadata& broker : asked) {
      calls.push_back({{broker.host, broker.port}, wire::list_group_states()});
    }
    const std::vector<wire::Reply> replies = session_.network().exchange(calls, deadline);
    std::vector<BrokerMetadata> loading;  // They have just become coordinators.
    for (std::size_t at = 0; at < asked.size(); ++at) {
      try {
        const auto listed = replies[at].read(wire::read_group_states);
        if (listed.status.retriable()) loading.push_back(asked[at]);
        session_.check(listed.status, {"list the consumer groups", "Describe"});
        for (const auto& [name, active] : listed.value) groups[name] = {calls[at].to, active};
        errors.erase(asked[at].id);
      } catch (const std::runtime_error& error) {
        errors[asked[at].id] = error.what();
      }
    }
    asked = std::move(loading);
    if (asked.empty() || wire::after(2 * kLoadingPause) > deadline) break;
    session_.network().pause(kLoadingPause);
  }
  return groups;
}

void Survey::ask_coordinators(const SurveyedGroups& groups, const Names& names,
                              std::size_t per_request, Instant deadline,
                              const std::function<wire::Request(const Names&)>& request,
                              const std::function<void(const Names&, const wire::Reply&)>& take) {
  std::map<BrokerAddress, std::vector<Names>> waiting;
  for (const std::string& name : names) {
    std::vector<Names>& lists = waiting[groups.at(name).coordinator];
    if (lists.empty() || lists.back().size() == per_request) lists.emplace_back();
    lists.back().push_back(name);
  }
  while (!waiting.empty()) {
    std::vector<Names> asked;
    std::vector<wire::Call> calls;
    for (auto& [broker, lists] : waiting) {
      for (std::size_t sent = 0; sent < kRequestsAtOnce && !lists.empty(); ++sent) {
        calls.push_back({broker, request(asked.emplace_back(std::move(lists.back())))});
        lists.pop_back();
      }
    }
    std::erase_if(waiting, [](const auto& broker) { return broker.second.empty(); });
    const auto replies = session_.network().exchange(std::move(calls), deadline);
    for (std::size_t at = 0; at < asked.size(); ++at) take(asked[at], replies[at]);
  }
}

void Survey::read_offsets(SurveyedGroups& groups) {
  const Instant deadline = wire::after(timeout_);
  const auto keep = [&](const std::string& name, wire::Result<CommittedOffsets> result) {
    SurveyedGroup& group = groups.at(name);
    group.offsets = std::move(result.value);
    if (result.status.code == wire::Code::kGroupNotFound) return;
    try {
      session_.check(result.status,
                     {"read the offsets of group " + name, "Describe", AclResource::kGroup, name});
    } catch (const std::runtime_error& error) {
      group.error = error.what();
    }
  };
  Names all;
  for (const auto& [name, group] : groups) all.push_back(name);
  Names singly;
  ask_coordinators(
      groups, all, kGroupsPerRequest, deadline,
      [](const Names& names) { return wire::fetch_groups_offsets(names); },
      [&](const Names& names, const wire::Reply& reply) {
        try {
          auto results = reply.read(wire::read_groups_offsets);
          for (const std::string& name : names) keep(name, std::move(results[name]));
        } catch (const UnsupportedRequest&) {
          singly.insert(singly.end(), names.begin(), names.end());
        } catch (const std::runtime_error& error) {
          for (const std::string& name : names) groups.at(name).error = error.what();
        }
      });
  ask_coordinators(
      groups, singly, 1, deadline,
      [](const Names& names) { return wire::fetch_group_offsets(names.front()); },
      [&](const Names& names, const wire::Reply& reply) {
        try {
          keep(names.front(), reply.read(wire::read_group_offsets));
        } catch (const std::runtime_error& error) {
          groups.at(names.front()).error = error.what();
        }
      });
}

void Survey::read_subscriptions(SurveyedGroups& groups) {
  Names active;
  for (const auto& [name, group] : groups) {
    if (group.has_members) active.push_back(name);
  }
  const auto keep = [&](const std::string& name, const wire::Members& members) {
    const auto unknown = [](const MemberDescription& member) { return member.topics.empty(); };
    if (std::ranges::any_of(members, unknown)) return;
    for (const MemberDescription& member : members) {
      groups.at(name).subscribed.insert(member.topics.begin(), member.topics.end());
    }
  };
  const Instant deadline = wire::after(timeout_);
  Names newer;  // Those of the newer consumer protocol look empty.
  ask_coordinators(groups, active, kGroupsPerRequest, deadline, wire::describe_groups,
                   [&](const Names& names, const wire::Reply& reply) {
                     try {
                       auto described = reply.read(wire::read_groups_members);
                       for (const std::string& name : names) {
                         if (described[name].value.empty()) newer.push_back(name);
                         keep(name, described[name].value);
                       }
                     } catch (const std::runtime_error&) {
                       return;  // Then all their offsets count.
                     }
                   });
  ask_coordinators(
      groups, newer, 1, deadline,
      [](const Names& names) { return wire::describe_consumer_group(names.front()); },
      [&](const Names& names, const wire::Reply& reply) {
        try {
          keep(names.front(), reply.read(wire::read_consumer_group_members).value);
        } catch (const std::runtime_error&) {
          return;
        }
      });
}

Offsets Survey::offsets_at(const Metadata& metadata,
                           const std::map<TopicPartition, std::int64_t>& times) {
  std::map<std::int32_t, std::map<TopicPartition, std::int64_t>> led;
  for (const TopicMetadata& topic : metadata.topics) {
    for (const PartitionMetadata& partition : topic.partitions) {
      const auto time = times.find({topic.name, partition.index});
      if (partition.leader && time != times.end()) led[*partition.leader].insert(*time);
    }
  }
  std::vector<wire::Call> calls;
  for (const BrokerMetadata& broker : metadata.brokers) {
    auto share = led.extract(broker.id);
    if (!share) continue;
    calls.push_back({{broker.host, broker.port},
                     wire::find_offsets(std::move(share.mapped()), /*committed_only=*/false)});
  }
  Offsets offsets;
  for (const wire::Reply& reply : session_.network().exchange(calls, wire::after(timeout_))) {
    if (!reply.ok()) continue;
    for (const auto& [partition, found] : reply.read(wire::read_found_offsets).offsets) {
      if (found.status.ok()) offsets[partition] = found.value;
    }
  }
  return offsets;
}

}  // namespace weir::kafka
