#include "connectors/kafka/mirror/loops.h"

#include <algorithm>
#include <set>

namespace weir::kafka {
namespace {

std::set<std::string> reached_by(const Stamp& stamp) {
  std::set<std::string> ids(stamp.onward_topic_ids.begin(), stamp.onward_topic_ids.end());
  ids.insert(stamp.destination_topic_id);
  return ids;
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
    std::set<std::string> reached = reached_by(stamp);
    const bool returns = reached.erase(copy.source_id) > 0;
    // Two that are both held must not each take the other's hold for leave to go on.
    const bool running = reader.running && !(stamp.in_loop && copy.flowing);
    if (running) onward.merge(reached);
    if (!returns || verdict.endless) continue;
    // An older weir does not say whether it marks, so the one that is known to is believed.
    const bool marked = copy.marks_origin && stamp.marks_origin.value_or(true);
    verdict.endless = running && !marked;
    if (verdict.endless || (copy.starts_unasked && (!marked || stamp.has_unmarked))) {
      verdict.returns = reader;
    }
    if (marked || running || stamp.destination_topic_id != copy.source_id) continue;
    for (const auto& [partition, known] : stamp.placements.ends) {
      verdict.returned_ends[partition] = std::max(verdict.returned_ends[partition], known.end);
    }
  }
  onward.erase(copy.destination_id);
  verdict.onward_ids.assign(onward.begin(), onward.end());
  return verdict;
}

Origin find_origin(const std::string& topic, const std::string& topic_id, const Readers& readers,
                   const std::optional<std::string>& group_id) {
  Origin origin;
  for (std::size_t prefix = 1; prefix < topic.size(); ++prefix) {
    const auto found = readers.find(topic.substr(prefix));
    if (found == readers.end()) continue;
    for (const Reader& reader : found->second) {
      if (group_id && reader.group_id != *group_id) continue;
      if (reader.stamp && reached_by(*reader.stamp).contains(topic_id)) return {found->first};
      origin.undecided |= reader.running && !reader.stamp;
    }
  }
  return origin;
}

}  // namespace weir::kafka
