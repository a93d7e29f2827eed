#include "connectors/kafka/mirror/loops.h"

#include <algorithm>
#include <set>

#include "connectors/kafka/protocol/types.h"

namespace weir::kafka {
namespace {

std::set<std::string> reached_by(const CommitMetadata& metadata) {
  std::set<std::string> ids(metadata.onward_topic_ids.begin(), metadata.onward_topic_ids.end());
  ids.insert(metadata.destination_topic_id);
  return ids;
}

}  // namespace

LoopVerdict judge_loop(const Copy& copy, const std::vector<TopicReader>& readers) {
  LoopVerdict verdict;
  std::set<std::string> onward;
  for (const TopicReader& reader : readers) {
    if (!reader.metadata) {
      verdict.undecided |= reader.running;
      continue;
    }
    const CommitMetadata& metadata = *reader.metadata;
    if (ids_differ(metadata.source_topic_id, copy.destination_id)) continue;
    std::set<std::string> reached = reached_by(metadata);
    const bool returns = reached.erase(copy.source_id) > 0;
    // Two that are both held must not each take the other's hold for leave to go on.
    const bool running = reader.running && !(metadata.in_loop && copy.flowing);
    if (running) onward.merge(reached);
    verdict.both_ways |= returns && reader.running;
    if (!returns || verdict.endless) continue;
    // An older weir does not say whether it marks, so the one that is known to is believed.
    const bool marked = copy.marks_origin && metadata.marks_origin.value_or(true);
    verdict.endless = running && !marked;
    if (verdict.endless || (copy.starts_unasked && (!marked || metadata.has_unmarked))) {
      verdict.returns = reader;
    }
    if (marked || running || metadata.destination_topic_id != copy.source_id) continue;
    for (const auto& [partition, known] : metadata.offset_map.ends) {
      verdict.returned_ends[partition] = std::max(verdict.returned_ends[partition], known.end);
    }
  }
  onward.erase(copy.destination_id);
  verdict.onward_ids.assign(onward.begin(), onward.end());
  return verdict;
}

Origin find_origin(const std::string& topic, const std::string& topic_id,
                   const TopicReaders& readers, const std::optional<std::string>& group_id) {
  Origin origin;
  for (std::size_t prefix = 1; prefix < topic.size(); ++prefix) {
    const auto found = readers.find(topic.substr(prefix));
    if (found == readers.end()) continue;
    for (const TopicReader& reader : found->second) {
      if (group_id && reader.group_id != *group_id) continue;
      if (reader.metadata && reached_by(*reader.metadata).contains(topic_id)) return {found->first};
      origin.undecided |= reader.running && !reader.metadata;
    }
  }
  return origin;
}

}  // namespace weir::kafka
