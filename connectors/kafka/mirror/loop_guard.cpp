#include "connectors/kafka/mirror/loop_guard.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/kafka/mirror/stream_keys.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr Millis kSurveyInterval = 5s;

// How long to wait for another datastream to say where it copies to. Of two that wait for each
// other, the ids choose one to go first.
constexpr Millis kShortWait = 3s;
constexpr Millis kLongWait = 10s;

}  // namespace

LoopGuard::LoopGuard(ClusterLookups& destination, std::string address, const Clock& clock,
                     const CopyPlan& plan, LoopRules rules)
    : address_(std::move(address)),
      clock_(clock),
      plan_(plan),
      rules_(std::move(rules)),
      destination_(destination) {}

void LoopGuard::survey(const std::vector<WantedTopic>& topics,
                       const std::map<std::string, TopicState>& existing, bool one_cluster,
                       const Freshness& freshness) {
  const Instant now = clock_.now();
  bool due = freshness.since - surveyed_at_ >=
             std::min<Instant::duration>(kSurveyInterval, (now - began_) / 3);
  bool of_all = false;
  std::map<std::string, Known> present;
  std::vector<std::string> destinations;
  for (const auto& [source, copied_to] : topics) {
    const auto earlier = known_.find(source.name);
    const bool is_new = earlier == known_.end() || earlier->second.copy.source_id != source.id;
    Known& known = present[source.name] = is_new ? Known{.since = now} : earlier->second;
    const auto state = existing.find(plan_.destination_of(source.name));
    const bool first_copy = !copied_to && !known.copy.flowing;
    known.copy = {source.id, state == existing.end() ? "" : state->second.topic_id,
                  rules_.marks_origin && !one_cluster, rules_.starts_unasked && first_copy,
                  known.copy.flowing};
    known.may_be_left_out = first_copy && !plan_.topics.spells_out(source.name);
    if (source.id.empty() || !known.origin.topic.empty()) continue;
    if (state != existing.end()) destinations.push_back(state->first);
    if (known.copy.flowing || (state == existing.end() && !known.may_be_left_out)) continue;
    of_all = true;
    due |= !known.verdict.returns;
  }
  if (due && (of_all || !destinations.empty())) {
    const auto readers =
        destination_.readers(of_all ? std::nullopt : std::optional(destinations), freshness);
    surveyed_at_ = freshness.since;
    for (auto& [topic, known] : present) judge(topic, known, *readers, one_cluster);
  }
  known_ = std::move(present);
}

void LoopGuard::judge(const std::string& topic, Known& known, const TopicReaders& readers,
                      bool one_cluster) const {
  if (known.copy.source_id.empty() || !known.origin.topic.empty()) return;
  if (known.may_be_left_out) {
    // Within one cluster a copy of a copy is a chain, unless it began with this datastream.
    known.origin = find_origin(topic, known.copy.source_id, readers,
                               one_cluster ? std::optional(rules_.group_id) : std::nullopt);
  }
  if (known.copy.destination_id.empty()) return;
  const auto found = readers.find(plan_.destination_of(topic));
  LoopVerdict verdict =
      found == readers.end() ? LoopVerdict{} : judge_loop(known.copy, found->second);
  verdict.returned_ends.merge(known.verdict.returned_ends);  // Not every survey finds the stopped.
  known.verdict = std::move(verdict);
}

bool LoopGuard::refuses(const std::string& source_topic) const {
  const Known& known = known_.at(source_topic);
  return !known.origin.topic.empty() || known.verdict.returns;
}

bool LoopGuard::is_copied_back(const std::string& source_topic) const {
  return known_.at(source_topic).verdict.both_ways;
}

bool LoopGuard::admits(const WantedTopic& topic, Readiness& readiness) {
  Known& known = known_.at(topic.source.name);
  readiness.marks_origin = known.copy.marks_origin;
  readiness.onward_topic_ids = known.verdict.onward_ids;
  readiness.returned_ends = known.verdict.returned_ends;
  if (!known.origin.topic.empty()) {
    readiness.left_out = fmt::format(
        "topic {} is left out, since it is a copy of the destination's {}. To copy it all the "
        "same, spell it out in the pattern",
        topic.source.name, known.origin.topic);
    return false;
  }
  if (const auto& reader = known.verdict.returns) {
    known.copy.flowing = false;
    readiness.in_loop = true;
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
  const bool undecided = known.verdict.undecided || known.origin.undecided;
  known.copy.flowing |= !undecided || clock_.now() - known.since >= wait;
  readiness.in_loop = !known.copy.flowing;
  return known.copy.flowing;
}

}  // namespace weir::kafka
