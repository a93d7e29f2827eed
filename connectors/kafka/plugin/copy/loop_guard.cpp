#include "connectors/kafka/plugin/copy/loop_guard.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/kafka/plugin/copy/stream_keys.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr Millis kSurveyInterval = 5s;

// How long to wait for another datastream to say where it copies to. Of two that wait for each
// other, the ids choose one to go first.
constexpr Millis kShortWait = 3s;
constexpr Millis kLongWait = 10s;

}  // namespace

LoopGuard::LoopGuard(const Cluster& destination, const Clock& clock, const LoopRules& rules)
    : address_(destination.address()), clock_(clock), rules_(rules), readers_(destination) {}

void LoopGuard::survey(const std::vector<WantedTopic>& topics,
                       const std::vector<std::string>& names,
                       const std::map<std::string, TopicState>& existing, bool one_cluster) {
  const Instant now = clock_.now();
  marks_origin_ = rules_.marks_origin && !one_cluster;
  bool due = now - surveyed_at_ >= std::min<Instant::duration>(kSurveyInterval, (now - began_) / 3);
  bool with_stopped = false;
  std::map<std::string, Known> present;
  std::set<std::string> destinations;
  for (std::size_t i = 0; i < topics.size(); ++i) {
    const SourceTopic& source = topics[i].source;
    const auto state = existing.find(names[i]);
    if (state == existing.end() || source.id.empty()) continue;
    const auto earlier = known_.find(source.name);
    Known& known = present[source.name] =
        earlier == known_.end() ? Known{.since = now} : earlier->second;
    known.copy = {source.id, state->second.topic_id, marks_origin_,
                  rules_.starts_unasked && !topics[i].copied_to && !known.admitted};
    due |= earlier == known_.end() || (!known.admitted && !known.verdict.returns);
    with_stopped |= known.copy.starts_unasked;
    destinations.insert(names[i]);
  }
  if (due && !destinations.empty()) {
    auto readers = readers_.find(destinations, with_stopped);
    surveyed_at_ = now;
    for (std::size_t i = 0; i < topics.size(); ++i) {
      const auto known = present.find(topics[i].source.name);
      if (known == present.end()) continue;
      known->second.verdict = judge_loop(known->second.copy, readers[names[i]]);
    }
  }
  known_ = std::move(present);
}

bool LoopGuard::admits(const WantedTopic& topic, Readiness& readiness) {
  readiness.marks_origin = marks_origin_;
  // One that is not known has no destination yet, and nobody reads that.
  Known& known = known_[topic.source.name];
  readiness.onward_topic_ids = known.verdict.onward_ids;
  if (const auto& reader = known.verdict.returns) {
    known.admitted = false;
    readiness.problem =
        known.verdict.endless
            ? fmt::format(
                  "topic {} is held: its records would go round in a loop, since the datastream of "
                  "group {} at {} copies {} back to it. To mirror in both directions, set {} to "
                  "true on both mirrors",
                  topic.source.name, reader->group_id, address_, readiness.topic,
                  kOriginHeader.name)
            : fmt::format(
                  "topic {} is held: it has records that the datastream of group {} at {} copied "
                  "from {}, and a loop would bring them there again. Set {} to latest to copy only "
                  "new records, or to earliest to copy all",
                  topic.source.name, reader->group_id, address_, readiness.topic,
                  kOffsetReset.name);
    return false;
  }
  const Millis wait = known.copy.source_id < known.copy.destination_id ? kShortWait : kLongWait;
  known.admitted |= !known.verdict.undecided || clock_.now() - known.since >= wait;
  return known.admitted;
}

}  // namespace weir::kafka
