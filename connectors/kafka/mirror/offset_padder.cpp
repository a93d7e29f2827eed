#include "connectors/kafka/mirror/offset_padder.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

// Of the partitions from `first` up to `end`.
std::vector<std::int64_t> offsets_of(Admin& admin, const std::string& topic, OffsetKind kind,
                                     std::int32_t first, std::int32_t end) {
  const Offsets found = admin.offsets(admin.metadata({topic}), kind, Millis{5000});
  std::vector<std::int64_t> offsets;
  for (TopicPartition partition{topic, first}; partition.index < end; ++partition.index) {
    if (!found.contains(partition)) {
      throw RetriableError(fmt::format("{} has no leader that answers.", partition.name()));
    }
    offsets.push_back(found.at(partition));
  }
  return offsets;
}

std::runtime_error cannot_align(const std::string& cause) {
  return std::runtime_error(fmt::format(
      "{}. Identical offsets need a new topic to which only weir writes: delete it, or set {} to "
      "false",
      cause, kIdenticalOffsets.name));
}

}  // namespace

struct OffsetPadder::Job {
  void load() {
    const std::optional<Stored> stored = store->get(key);
    padding = stored ? decode_padding(stored->value) : Padding{};
    revision = stored ? stored->revision : kAbsent;
  }

  // If another host has written first, its plan holds.
  void save(const Padding& next) {
    const WriteResult result = store->put(key, encode(next), revision);
    if (result.outcome == WriteOutcome::kUnknown) throw std::runtime_error(result.cause);
    load();
  }

  // Of the partitions that are being padded, or are to be.
  [[nodiscard]] std::int32_t end() const {
    return padding.ranges.empty()
               ? std::min(source.partitions, state.partitions)
               : padding.ready + static_cast<std::int32_t>(padding.ranges.size());
  }
  [[nodiscard]] TopicPartition partition(std::size_t at) const {
    return {topic, padding.ready + static_cast<std::int32_t>(at)};
  }
  [[nodiscard]] std::string setting(const char* name) const {
    return state.configs.contains(name) ? state.configs.at(name) : "";
  }

  const SourceTopic& source;
  const std::string& topic;
  const TopicState& state;
  Instant deadline;
  std::string key;
  std::shared_ptr<PersistedMap> store;
  Padding padding;
  Revision revision = kAbsent;
  std::int64_t left = 0;  // Records still to be written.
};

OffsetPadder::OffsetPadder(const SourceSpec& spec, Admin& source, KafkaDestination& destination,
                           const Clock& clock)
    : spec_(spec),
      source_(source),
      destination_(destination),
      clock_(clock),
      writer_(destination.cluster()) {}

OffsetPadder::Progress OffsetPadder::advance(const SourceTopic& source, const std::string& topic,
                                             const TopicState& state, bool may_begin,
                                             Instant deadline) {
  Job job{source, topic, state, deadline,
          fmt::format("{}{}/{}/{}", group_prefix("padding", spec_.group_id), source.name, topic,
                      state.topic_id)};
  std::int32_t& ready = ready_[job.key];
  if (ready >= job.end()) return {ready};
  Progress progress;
  job.store = destination_.map_topic();
  job.load();
  while (job.padding.ready < job.end() && (may_begin || !job.padding.ranges.empty())) {
    try {
      if (job.padding.ranges.empty()) {
        begin(job);
      } else if (fill(job)) {
        finish(job);
      } else {
        progress.note = fmt::format("topic {} waits for its offsets: {} to go in {}", source.name,
                                    count_of(job.left, "empty record"), topic);
        break;
      }
    } catch (const std::runtime_error& error) {
      // What looks wrong may be the work of another host, whose entry has yet to arrive.
      const Revision seen = job.revision;
      job.store->sync();
      job.load();
      if (job.revision != seen) continue;
      progress.problem = fmt::format("topic {} is held: {}", source.name, error.what());
      break;
    }
  }
  if (progress.note.empty()) writer_.release();
  progress.ready = ready = job.padding.ready;
  return progress;
}

std::vector<StartFacts> OffsetPadder::read_source(const Job& job) {
  const std::int32_t first = job.padding.ready;
  std::vector<StartFacts> facts;
  std::vector<TopicPartition> names;
  for (const std::int64_t start :
       offsets_of(source_, job.source.name, OffsetKind::kEarliest, first, job.end())) {
    names.push_back({job.source.name, first + static_cast<std::int32_t>(facts.size())});
    facts.push_back({start});
  }
  const CommittedOffsets committed = source_.committed_offsets(spec_.group_id, names);
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (committed.contains(names[at])) facts[at].committed = committed.at(names[at]);
    const auto asked = spec_.start_offsets.find(names[at].index);
    if (asked != spec_.start_offsets.end()) facts[at].asked = asked->second;
  }
  return facts;
}

void OffsetPadder::begin(Job& job) {
  Admin& admin = destination_.lookups().admin();
  Padding next{.ready = job.padding.ready};
  const std::vector<StartFacts> facts = read_source(job);
  const auto starts = offsets_of(admin, job.topic, OffsetKind::kEarliest, next.ready, job.end());
  const auto ends = offsets_of(admin, job.topic, OffsetKind::kLatest, next.ready, job.end());
  bool pads = false;
  for (std::size_t at = 0; at < facts.size(); ++at) {
    const std::int64_t first = first_to_copy(facts[at], job.state.topic_id);
    const std::string name = job.partition(at).name();
    // A copy that has kept the offsets so far may go on.
    const bool goes_on = facts[at].committed && facts[at].committed->offset == ends[at];
    if (starts[at] < ends[at] && !goes_on) {
      throw cannot_align(fmt::format("its destination {} already has records", name));
    }
    if (ends[at] > first) {
      throw cannot_align(fmt::format("its copy begins at offset {}, but {} is at {} already", first,
                                     name, ends[at]));
    }
    if (starts[at] < ends[at] && ends[at] < first) {
      throw cannot_align(fmt::format("{} ends at {}, before the source begins", name, ends[at]));
    }
    next.ranges.push_back({ends[at], first});
    pads |= ends[at] < first;
  }
  if (!pads) return job.save({.ready = job.end()});
  next.producer_id = writer_.new_producer_id();
  // Once the topic has records, retention must never get at them.
  next.only_compacts =
      job.setting("cleanup.policy") == "compact" && next.ready == 0 && starts == ends;
  job.save(next);
}

// Returns whether all is written. A record's offset gives its sequence, so each append succeeds
// only at the place that it was meant for.
bool OffsetPadder::fill(Job& job) {
  Admin& admin = destination_.lookups().admin();
  const auto read_ends = [&] {
    return offsets_of(admin, job.topic, OffsetKind::kLatest, job.padding.ready, job.end());
  };
  const std::int32_t batch = PaddingWriter::batch_records(
      to_integer(job.setting("max.message.bytes")).value_or(1'000'000));
  const std::vector<std::int64_t> ends = read_ends();
  bool has_written = false;
  job.left = 0;
  for (std::size_t at = 0; at < ends.size(); ++at) {
    const auto [from, to] = job.padding.ranges[at];
    if (from == to) continue;
    std::int64_t end = ends[at];
    // A broker takes any sequence from a producer that it does not know, so that guards nothing.
    bool is_stuck =
        !writer_.has_only_padding(job.partition(at), job.padding.producer_id, from, end);
    while (end < to && !is_stuck && (!has_written || clock_.now() < job.deadline)) {
      const auto count = static_cast<std::int32_t>(std::min<std::int64_t>(batch, to - end));
      has_written = true;
      if (writer_.append(job.partition(at), job.padding.producer_id, end - from, count) == end) {
        end += count;
      } else {
        const std::int64_t present = read_ends()[at];
        is_stuck = std::exchange(end, present) == present ||
                   !writer_.has_only_padding(job.partition(at), job.padding.producer_id, from, end);
      }
    }
    if (is_stuck || end > to) {
      throw cannot_align(
          fmt::format("someone has written to {} while it was padded", job.partition(at).name()));
    }
    job.left += to - end;
  }
  return job.left == 0;
}

void OffsetPadder::finish(Job& job) {
  Admin& admin = destination_.lookups().admin();
  const auto set_policy = [&](const char* policy) {
    if (job.padding.only_compacts) admin.set_topic_configs(job.topic, {{"cleanup.policy", policy}});
  };
  const auto starts =
      offsets_of(admin, job.topic, OffsetKind::kEarliest, job.padding.ready, job.end());
  try {
    bool may_delete = false;
    for (std::size_t at = 0; at < starts.size(); ++at) {
      const auto [from, to] = job.padding.ranges[at];
      if (from == to || starts[at] >= to) continue;
      if (!std::exchange(may_delete, true)) set_policy("compact,delete");
      writer_.delete_before(job.partition(at), to);
    }
  } catch (const std::runtime_error&) {
    set_policy("compact");  // Another host may have finished meanwhile.
    throw;
  }
  set_policy("compact");

  // Retention may have moved the source's start since.
  Padding next = job.padding;
  const std::vector<StartFacts> facts = read_source(job);
  for (std::size_t at = 0; at < facts.size(); ++at) {
    auto& [from, to] = next.ranges[at];
    const bool is_empty = from < to || starts[at] == to;
    if (is_empty) to = std::max(to, facts[at].log_start);
  }
  job.save(next == job.padding ? Padding{.ready = job.end()} : next);
}

}  // namespace weir::kafka
