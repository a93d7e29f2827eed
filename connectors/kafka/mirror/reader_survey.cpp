#include "connectors/kafka/mirror/reader_survey.h"

#include <algorithm>

#include "connectors/kafka/protocol/group_requests.h"

namespace weir::kafka {
namespace {

constexpr std::size_t kGroupsInARequest = 200;

std::map<std::string, Stamp> stamps_in(const CommittedOffsets& offsets) {
  std::map<std::string, Stamp> stamps;
  for (const auto& [name, committed] : offsets) {
    std::optional<Stamp> stamp;
    try {
      stamp = decode_stamp(committed.metadata, committed.offset);
    } catch (const std::runtime_error&) {
      continue;  // A newer weir's, which looks for loops itself.
    }
    if (!stamp || stamp->destination_topic_id.empty()) continue;
    Stamp& whole = stamps.try_emplace(name.topic, *stamp).first->second;
    whole.in_loop &= stamp->in_loop;
    whole.has_unmarked |= stamp->has_unmarked;
    for (const auto& [partition, known] : stamp->placements.ends) {
      std::int64_t& end = whole.placements.ends[partition].end;
      end = std::max(end, known.end);
    }
  }
  return stamps;
}

}  // namespace

// A group that this client may not see is none that it can learn from.
bool ReaderSurvey::is_answer(const wire::Status& status) {
  if (status.retriable())
    session_.check(status, {"look for datastreams that copy back", "Describe"});
  return status.ok();
}

std::map<std::string, ReaderSurvey::Candidate> ReaderSurvey::list(const BrokerAddress& broker) {
  std::map<std::string, Candidate> found;
  auto groups = session_.ask(broker, wire::list_groups()).read(wire::read_consumer_groups);
  std::erase_if(groups.value, [&](const std::string& id) { return applications_.contains(id); });
  if (!is_answer(groups.status) || groups.value.empty()) return found;
  const wire::Reply reply = session_.ask(broker, wire::describe_groups(groups.value));
  for (auto& [id, survey] : reply.read(wire::read_group_surveys)) {
    if (!is_answer(survey.status)) continue;
    const std::vector<std::string>& clients = survey.value.client_ids;
    const auto is_weir = [](const std::string& client) {
      return client.starts_with(Group::kClientPrefix);
    };
    if (clients.empty() || std::ranges::any_of(clients, is_weir)) {
      found[id] = {!clients.empty(), std::move(survey.value.topics)};
    } else {
      applications_.insert(id);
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

std::map<std::string, Stamp> ReaderSurvey::stamps_of(const std::string& group_id) {
  wire::Result<BrokerAddress> coordinator;
  session_.retry([&] {
    coordinator = session_.ask_any(wire::find_coordinator(group_id)).read(wire::read_coordinator);
    (void)is_answer(coordinator.status);
  });
  if (!coordinator.status.ok()) return {};
  return stamps_in(offsets_of(coordinator.value, {group_id})[group_id]);
}

bool ReaderSurvey::denies(const std::string& group_id) {
  wire::Status status;
  session_.retry([&] {
    status = session_.ask_any(wire::find_coordinator(group_id)).read(wire::read_coordinator).status;
  });
  return status.denied();
}

void ReaderSurvey::add(const std::string& group_id, const Candidate& candidate,
                       const CommittedOffsets& offsets, Readers& readers) {
  const auto is_own = [](const auto& entry) { return is_stamp(entry.second.metadata); };
  if (!candidate.running && !offsets.empty() && std::ranges::none_of(offsets, is_own)) {
    applications_.insert(group_id);
  }
  const std::map<std::string, Stamp> stamps = stamps_in(offsets);
  for (const auto& [topic, stamp] : stamps) {
    const bool subscribes = candidate.topics.empty() || candidate.topics.contains(topic);
    readers[topic].push_back({group_id, candidate.running && subscribes, stamp});
  }
  for (const std::string& topic : candidate.topics) {
    if (!stamps.contains(topic)) readers[topic].push_back({group_id, true});
  }
}

Readers ReaderSurvey::find(const std::optional<std::set<std::string>>& topics) {
  const auto is_wanted = [&](const Candidate& each) {
    if (!topics) return true;
    const auto is_asked = [&](const std::string& topic) { return topics->contains(topic); };
    return each.running && (each.topics.empty() || std::ranges::any_of(each.topics, is_asked));
  };
  Readers readers;
  try {
    std::map<BrokerAddress, std::map<std::string, Candidate>> listed;
    session_.retry([&] {
      listed.clear();
      for (const BrokerMetadata& broker : session_.metadata(std::vector<std::string>{}).brokers) {
        listed[{broker.host, broker.port}] = list({broker.host, broker.port});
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
        for (const std::string& id : ids) add(id, candidates.at(id), offsets[id], readers);
      }
    }
  } catch (const UnsupportedRequest&) {
    return {};
  }
  return readers;
}

}  // namespace weir::kafka
