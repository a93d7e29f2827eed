#include "connectors/kafka/mirror/reader_survey.h"

#include <algorithm>

#include "connectors/kafka/consumer/group_member.h"
#include "connectors/kafka/protocol/group_requests.h"

namespace weir::kafka {
namespace {

constexpr std::size_t kGroupsInARequest = 200;

std::map<std::string, CommitMetadata> commits_in(const CommittedOffsets& offsets) {
  std::map<std::string, CommitMetadata> commits;
  for (const auto& [name, committed] : offsets) {
    std::optional<CommitMetadata> metadata;
    try {
      metadata = decode_commit_metadata(committed.metadata, committed.offset);
    } catch (const std::runtime_error&) {
      continue;  // A newer weir's, which looks for loops itself.
    }
    if (!metadata || metadata->destination_topic_id.empty()) continue;
    CommitMetadata& whole = commits.try_emplace(name.topic, *metadata).first->second;
    whole.in_loop &= metadata->in_loop;
    whole.has_unmarked |= metadata->has_unmarked;
    for (const auto& [partition, known] : metadata->offset_map.ends) {
      std::int64_t& end = whole.offset_map.ends[partition].end;
      end = std::max(end, known.end);
    }
  }
  return commits;
}

bool are_foreign(const CommittedOffsets& offsets) {
  const auto is_own = [](const auto& entry) { return is_weir_commit(entry.second.metadata); };
  return !offsets.empty() && std::ranges::none_of(offsets, is_own);
}

}  // namespace

// A group that this client may not see is none that it can learn from.
bool ReaderSurvey::is_answer(const wire::Status& status) {
  if (status.retriable())
    session_.check(status, {"look for datastreams that copy back", "Describe"});
  return status.ok();
}

std::map<std::string, ReaderSurvey::Candidate> ReaderSurvey::list(const BrokerAddress& broker,
                                                                  ApplicationGroups& applications) {
  std::map<std::string, Candidate> found;
  auto groups = session_.ask(broker, wire::list_groups()).read(wire::read_consumer_groups);
  std::erase_if(groups.value, [&](const std::string& id) { return applications.contains(id); });
  if (!is_answer(groups.status) || groups.value.empty()) return found;
  const wire::Reply reply = session_.ask(broker, wire::describe_groups(groups.value));
  for (const auto& [id, members] : reply.read(wire::read_groups_members)) {
    if (!is_answer(members.status)) continue;
    const auto is_weir = [](const MemberDescription& member) {
      return member.client_id.starts_with(kMemberClientPrefix);
    };
    if (!members.value.empty() && std::ranges::none_of(members.value, is_weir)) {
      applications.add(id);
      continue;
    }
    Candidate& candidate = found[id] = {!members.value.empty()};
    for (const MemberDescription& member : members.value) {
      candidate.topics.insert(member.topics.begin(), member.topics.end());
    }
  }
  return found;
}

std::map<std::string, CommittedOffsets> ReaderSurvey::offsets_of(
    const BrokerAddress& broker, const std::vector<std::string>& groups) {
  std::map<std::string, CommittedOffsets> offsets;
  try {
    session_.retry([&] {
      const wire::Reply reply = session_.ask(broker, wire::fetch_groups_offsets(groups));
      for (auto& [id, result] : reply.read(wire::read_groups_offsets)) {
        if (is_answer(result.status)) offsets[id] = std::move(result.value);
      }
    });
  } catch (const UnsupportedRequest&) {
    // Before 3.0, Kafka takes one group in a request.
    for (const std::string& id : groups) {
      session_.retry([&] {
        auto result =
            session_.ask(broker, wire::fetch_group_offsets(id)).read(wire::read_group_offsets);
        if (is_answer(result.status)) offsets[id] = std::move(result.value);
      });
    }
  }
  return offsets;
}

std::map<std::string, CommitMetadata> ReaderSurvey::commits_of(const std::string& group_id) {
  wire::Result<BrokerMetadata> coordinator;
  session_.retry([&] {
    coordinator = session_.ask_any(wire::find_coordinator(group_id)).read(wire::read_coordinator);
    (void)is_answer(coordinator.status);
  });
  if (!coordinator.status.ok()) return {};
  return commits_in(
      offsets_of({coordinator.value.host, coordinator.value.port}, {group_id})[group_id]);
}

bool ReaderSurvey::denies(const std::string& group_id) {
  wire::Status status;
  session_.retry([&] {
    status = session_.ask_any(wire::find_coordinator(group_id)).read(wire::read_coordinator).status;
  });
  return status.denied();
}

void ReaderSurvey::add(const std::string& group_id, const Candidate& candidate,
                       const CommittedOffsets& offsets, TopicReaders& readers) {
  const std::map<std::string, CommitMetadata> commits = commits_in(offsets);
  for (const auto& [topic, metadata] : commits) {
    const bool subscribes = candidate.topics.empty() || candidate.topics.contains(topic);
    readers[topic].push_back({group_id, candidate.running && subscribes, metadata});
  }
  for (const std::string& topic : candidate.topics) {
    if (!commits.contains(topic)) readers[topic].push_back({group_id, true});
  }
}

TopicReaders ReaderSurvey::find(const std::optional<std::set<std::string>>& topics,
                                ApplicationGroups& applications) {
  const auto is_wanted = [&](const Candidate& each) {
    if (!topics) return true;
    const auto is_asked = [&](const std::string& topic) { return topics->contains(topic); };
    return each.running && (each.topics.empty() || std::ranges::any_of(each.topics, is_asked));
  };
  TopicReaders readers;
  try {
    std::map<BrokerAddress, std::map<std::string, Candidate>> listed;
    session_.retry([&] {
      listed.clear();
      for (const BrokerMetadata& broker : session_.metadata(std::vector<std::string>{}).brokers) {
        listed[{broker.host, broker.port}] = list({broker.host, broker.port}, applications);
      }
    });
    for (const auto& [broker, candidates] : listed) {
      for (auto next = candidates.begin(); next != candidates.end();) {
        std::vector<std::string> ids;
        for (; next != candidates.end() && ids.size() < kGroupsInARequest; ++next) {
          if (is_wanted(next->second)) ids.push_back(next->first);
        }
        if (ids.empty()) break;
        auto offsets = offsets_of(broker, ids);
        for (const std::string& id : ids) {
          if (!candidates.at(id).running && are_foreign(offsets[id])) applications.add(id);
          add(id, candidates.at(id), offsets[id], readers);
        }
      }
    }
  } catch (const UnsupportedRequest&) {
    return {};
  }
  return readers;
}

}  // namespace weir::kafka
