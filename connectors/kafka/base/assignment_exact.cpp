// How an Assignment opens and follows the partitions that are copied without duplicates.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/base/assignment.h"

namespace weir::kafka {
namespace {

constexpr Millis kExactRetryInterval{60'000};

}  // namespace

// Without this, the partition would go back to wherever its destination has come.
void Assignment::note_move(Partition& partition) {
  CommitMetadata& metadata = partition.metadata;
  metadata.moved_ms = std::max(parts_.context.clock().epoch_ms(), metadata.moved_ms + 1);
  if (!delivery_.can_be_exact()) metadata.moved_ms = 0;
  metadata.position.end = -1;
}

// A move or a loss would leave it unknown whether the records in flight arrived.
bool Assignment::must_drain(Partition& partition) {
  if (!partition.is_exact() || partition.tracker.in_flight().records == 0) return false;
  partition.tracker.throttle({});
  return true;
}

// The commit shows that this task still owns the partition, and tells its successor of any move.
void Assignment::open_exact(Entry& entry) {
  auto& [name, partition] = entry;
  ExactState& exact = partition.exact;
  if (partition.destination_topic.empty()) return;
  if (exact.stage == ExactState::Stage::kClosed) {
    exact.stage = ExactState::Stage::kCommitting;
    exact.since = parts_.context.clock().now();
    committer_.commit_again(partition);
  }
  if (exact.stage != ExactState::Stage::kCommitting || partition.commit_wanted > 0) return;
  const CommitMetadata& metadata = partition.metadata;
  CopyOrigin origin{.name = {parts_.spec.group_id, parts_.source_cluster_id, name,
                             partition.destination_topic, metadata.destination_topic_id},
                    .source_topic_id = metadata.source_topic_id,
                    .offset = *partition.tracker.next(),
                    .epochs = metadata.epochs,
                    .moved_ms = metadata.moved_ms,
                    .position = metadata.position,
                    .had_map = metadata.position.leader_epoch >= 0};
  const auto known = metadata.offset_map.ends.find(name.index);
  if (known != metadata.offset_map.ends.end() && origin.position.end < 0) {
    origin.acknowledged_end = known->second.end;
    origin.position.leader_epoch = known->second.epoch;
  }
  delivery_.open_exact(entry, std::move(origin));
}

void Assignment::take_start(Entry& entry, const CopyProgress& progress, Instant now) {
  auto& [name, partition] = entry;
  const CopyStart& start = *progress.start;
  CommitMetadata& metadata = partition.metadata;
  const std::string destination = TopicPartition{partition.destination_topic, name.index}.name();
  if (start.repairs) {
    partition.reading_again = true;
    metadata.current_ms = 0;  // The source may have compacted these records since.
    note_event(entry, fmt::format("{} has lost what it had acknowledged from offset {} on, so the "
                                  "records from offset {} are copied again",
                                  destination, progress.written_end, start.offset));
  } else if (start.unseen) {
    note_event(entry, fmt::format("{} has deleted its last records, so those from offset {} are "
                                  "copied although it may have had them",
                                  destination, start.offset));
  }
  if (metadata.first && metadata.first < start.lost_before) {
    record_loss(entry, {.kind = Loss::Kind::kDestination, .to = *start.lost_before});
  }
  const std::int64_t reported_ms =
      std::max(controls_.loss_accepted_ms, metadata.loss.value_or(Loss{}).time_ms);
  if (start.stray && start.stray->found_ms > reported_ms) {
    record_loss(entry, {.kind = Loss::Kind::kRepeated, .from = start.stray->offset});
  }
  if (partition.tracker.next() != start.offset) committer_.commit_soon();
  // Without a position, a successor could not tell that the map or records have been deleted.
  if (metadata.position.end < 0) committer_.commit_again(partition);
  partition.tracker.read_to(start.offset, now);
  if (metadata.first > start.offset) metadata.first = start.offset;
  metadata.epochs = start.epochs;
  metadata.moved_ms = start.moved_ms;
  partition.exact = {.stage = ExactState::Stage::kOpen};
}

void Assignment::take_progress(Entry& entry, const CopyProgress& progress, Instant now) {
  auto& [name, partition] = entry;
  if (progress.promoted) partition.exact = {.stage = ExactState::Stage::kPromoted};
  if (progress.start) take_start(entry, progress, now);
  if (partition.exact.stage == ExactState::Stage::kOpen) {
    CommitMetadata& metadata = partition.metadata;
    partition.tracker.delivered({progress.records, progress.bytes}, progress.oldest_pending, now);
    metadata.position = progress.position;
    // For the search for loops, and for a task that goes on without the map.
    if (const std::int64_t end = progress.written_end; end > 0) {
      metadata.offset_map.ends = {{name.index, {end, progress.position.leader_epoch, end}}};
      metadata.offset_map.runs = {{partition.tracker.committable().value_or(0), end}};
    } else if (metadata.offset_map.reaches_past(name.index, progress.position.end)) {
      metadata.offset_map = {};
    }
  }
  if (progress.ending) return take_ending(entry, progress, now);
  if (progress.start) follow_tracker(entry);
}

void Assignment::take_ending(Entry& entry, const CopyProgress& progress, Instant now) {
  using enum CopyProgress::Ending::Kind;
  auto& [name, partition] = entry;
  auto [kind, cause] = *progress.ending;
  if (cause.ends_with('.')) cause.pop_back();
  halt(entry);
  delivery_.forget(partition);
  partition.tracker.rewind();
  if (kind == kTruncated) {
    repair(entry, {{partition.destination_topic, name.index}, progress.position.end}, now);
  } else if (kind == kUnavailable) {
    partition.metadata.moved_ms = 0;
    partition.metadata.position = {};
    partition.exact = {.refusal = cause, .retry_at = now + kExactRetryInterval};
    partition.expected = false;
    committer_.commit_soon();
  } else if (kind != kInterrupted) {
    if (kind == kMapLost) {
      cause += ". To go on from here, which may repeat some: " +
               reset_command(parts_.stream.name, name, std::to_string(*partition.tracker.next()));
    }
    delivery_.fail(entry, {cause, kind != kRefused}, now);
  }
}

void Assignment::retry_exact(Entry& entry, Instant now) {
  Partition& partition = entry.second;
  OffsetTracker& tracker = partition.tracker;
  if (partition.is_exact() || partition.exact.refusal.empty() || now < partition.exact.retry_at) {
    return;
  }
  if (tracker.in_flight().records > 0) return tracker.throttle({});
  halt(entry);
  delivery_.forget(partition);
  note_move(partition);
}

void Assignment::report_exact(Instant now) {
  constexpr Millis kAlarmingWait{5000};
  const Entry* slow = nullptr;
  std::set<std::string> notes;
  for (const Entry& entry : partitions_) {
    const auto& [name, partition] = entry;
    const ExactState& exact = partition.exact;
    if (!exact.refusal.empty()) {
      notes.insert(
          fmt::format("topic {} is copied at least once, and its offsets cannot be translated: {}",
                      name.topic, exact.refusal));
    }
    if (exact.stage == ExactState::Stage::kPromoted) {
      const bool behind = partition.tracker.lag() > 0;
      std::string text = fmt::format(
          "topic {} is no longer copied, since its destination has "
          "taken over{}",
          name.topic, behind ? ", but it has further records" : "");
      if (!behind) {
        notes.insert(std::move(text));
      } else if (destination_problems_.empty() || destination_problems_.back() != text) {
        destination_problems_.push_back(std::move(text));
      }
    }
    const bool is_slow =
        exact.stage == ExactState::Stage::kOpening && now - exact.since >= kAlarmingWait;
    if (is_slow && slow == nullptr) slow = &entry;
  }
  topic_notes_.insert(topic_notes_.end(), notes.begin(), notes.end());
  if (slow == nullptr || !destination_problems_.empty()) return;
  destination_problems_.push_back(
      fmt::format("{} waits to learn which records its destination has: {}", slow->first.name(),
                  delivery_.trouble(slow->second)));
}

}  // namespace weir::kafka
