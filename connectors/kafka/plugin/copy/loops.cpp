#include "connectors/kafka/plugin/copy/loops.h"

#include <algorithm>

#include "connectors/kafka/traffic/group_requests.h"

namespace weir::kafka {
namespace {

// Without members, only its name tells.
bool may_be_a_copy(const std::string& group) {
  return group.starts_with("weir-") || group.find("-to-kafka") != std::string::npos;
}

}  // namespace

LoopVerdict judge_loop(const Copy& copy, const std::vector<Reader>& readers) {
  LoopVerdict verdict;
  std::set<std::string> onward;
  for (const Reader& reader : readers) {
    if (!reader.stamp) {
      verdict.undecided |= reader.running;
      continue;
    }
    const Stamp& stamp = *reader.stamp;
    if (ids_differ(stamp.source_topic_id, copy.destination_id)) continue;
    std::set<std::string> reached(stamp.onward_topic_ids.begin(), stamp.onward_topic_ids.end());
    reached.insert(stamp.destination_topic_id);
    const bool returns = reached.erase(copy.source_id) > 0;
    if (reader.running) onward.merge(reached);
    // An older weir does not say whether it marks, so the one that is known to is believed.
    const bool marked = copy.marks_origin && stamp.marks_origin.value_or(true);
    if (!returns || verdict.endless) continue;
    verdict.endless = reader.running && !marked;
    if (verdict.endless || (copy.starts_unasked && (!marked || stamp.has_unmarked))) {
      verdict.returns = reader;
    }
  }
  onward.erase(copy.destination_id);
  verdict.onward_ids.assign(onward.begin(), onward.end());
  return verdict;
}

// A group that this client may not see is none that it can learn from.
bool ReaderSurvey::is_answer(const wire::Status& status) {
  if (status.retriable())
    session_.check(status, {"look for datastreams that copy back", "Describe"});
  return status.ok();
}

void ReaderSurvey::list(const BrokerAddress& broker, std::vector<Candidate>& found) {
  auto groups = session_.ask(broker, wire::list_groups()).read(wire::read_consumer_groups);
  std::erase_if(groups.value, [&](const std::string& id) { return applications_.contains(id); });
  if (!is_answer(groups.status) || groups.value.empty()) return;
  const wire::Reply reply = session_.ask(broker, wire::describe_groups(groups.value));
  for (auto& [id, survey] : reply.read(wire::read_group_surveys)) {
    if (!is_answer(survey.status)) continue;
    const std::vector<std::string>& clients = survey.value.client_ids;
    const auto is_weir = [](const std::string& client) {
      return client.starts_with(Group::kClientPrefix);
    };
    if (std::ranges::any_of(clients, is_weir) || (clients.empty() && may_be_a_copy(id))) {
      found.push_back({broker, id, !clients.empty(), std::move(survey.value.topics)});
    } else if (!clients.empty()) {
      applications_.insert(id);
    }
  }
}

std::map<std::string, Stamp> ReaderSurvey::stamps_of(const Candidate& candidate) {
  wire::Result<CommittedOffsets> offsets;
  session_.retry([&] {
    offsets = session_.ask(candidate.coordinator, wire::fetch_all_offsets(candidate.group_id))
                  .read(wire::read_committed_offsets);
    if (!is_answer(offsets.status)) offsets.value.clear();
  });
  std::map<std::string, Stamp> stamps;
  for (const auto& [name, committed] : offsets.value) {
    if (stamps.contains(name.topic)) continue;
    std::optional<Stamp> stamp;
    try {
      stamp = decode_stamp(committed.metadata, committed.offset);
    } catch (const std::runtime_error&) {
      continue;  // A newer weir's, which looks for loops itself.
    }
    if (stamp && !stamp->destination_topic_id.empty()) stamps[name.topic] = std::move(*stamp);
  }
  return stamps;
}

std::map<std::string, std::vector<Reader>> ReaderSurvey::find(const std::set<std::string>& topics,
                                                              bool with_stopped) {
  std::vector<Candidate> candidates;
  std::map<std::string, std::vector<Reader>> readers;
  try {
    session_.retry([&] {
      candidates.clear();
      for (const BrokerMetadata& broker : session_.metadata(std::vector<std::string>{}).brokers) {
        list({broker.host, broker.port}, candidates);
      }
    });
    for (const Candidate& each : candidates) {
      const auto is_wanted = [&](const std::string& topic) { return topics.contains(topic); };
      const bool subscribes = each.topics.empty() || std::ranges::any_of(each.topics, is_wanted);
      if (!(each.running ? subscribes : with_stopped)) continue;
      const std::map<std::string, Stamp> stamps = stamps_of(each);
      for (const auto& [topic, stamp] : stamps) {
        const bool reads = each.running && (each.topics.empty() || each.topics.contains(topic));
        if (is_wanted(topic)) readers[topic].push_back({each.group_id, reads, stamp});
      }
      for (const std::string& topic : each.topics) {
        if (is_wanted(topic) && !stamps.contains(topic))
          readers[topic].push_back({each.group_id, true});
      }
    }
  } catch (const UnsupportedRequest&) {
    return {};
  }
  return readers;
}

}  // namespace weir::kafka
