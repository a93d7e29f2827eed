// How an Assignment follows what its handler says of the destination.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/base/assignment.h"

namespace weir::kafka {

void Assignment::check_destination(Entry& entry, const Readiness& readiness, Instant now) {
  auto& [name, partition] = entry;
  CommitMetadata& metadata = partition.metadata;
  // The partition's last owner may have known of a later topic than the handler does.
  const bool outdated = ids_differ(metadata.destination_topic_id, readiness.topic_id) &&
                        readiness.as_of_ms < partition.position.assigned_ms;
  const bool waiting = name.index >= readiness.partitions || outdated;
  partition.tracker.await_topic(waiting);
  partition.left_out = !readiness.left_out.empty();
  if (!partition.located || partition.left_out) return;
  note_loops(metadata, readiness);
  fix_start(entry, readiness, waiting, now);
  if (waiting || readiness.cluster_id.empty() || !follow_cluster(entry, readiness)) return;

  check_returned(entry, readiness);
  const bool topic_changed = ids_differ(metadata.destination_topic_id, readiness.topic_id);
  if (topic_changed) follow_topic(entry, readiness.topic_id, now);
  if (metadata.destination_cluster_id.empty() ||
      metadata.destination_topic_id != readiness.topic_id ||
      metadata.onward_topic_ids != readiness.onward_topic_ids) {
    committer_.commit_soon();
  }
  metadata.destination_cluster_id = readiness.cluster_id;
  metadata.destination_topic_id = readiness.topic_id;
  metadata.onward_topic_ids = readiness.onward_topic_ids;
  partition.ordered = false;
  partition.destination_topic = readiness.topic;
  partition.tombstone_life = readiness.tombstone_life;
  if (topic_changed || !metadata.offset_map.ends.empty()) delivery_.expect(partition);
}

void Assignment::note_loops(CommitMetadata& metadata, const Readiness& readiness) {
  if (!readiness.marks_origin) return;
  const bool held = readiness.in_loop && !readiness.problem.empty();
  if (metadata.marks_origin == readiness.marks_origin && metadata.in_loop == held) return;
  metadata.has_unmarked |= *readiness.marks_origin && metadata.marks_origin == false &&
                           !metadata.offset_map.ends.empty();
  metadata.marks_origin = readiness.marks_origin;
  metadata.in_loop = held;
  committer_.commit_soon();
}

// Without a position, nothing would show what retention takes while the partition waits.
void Assignment::fix_start(Entry& entry, const Readiness& readiness, bool waiting, Instant now) {
  Partition& partition = entry.second;
  OffsetTracker& tracker = partition.tracker;
  const bool undecided = readiness.in_loop || (waiting && readiness.problem.empty());
  if (undecided || tracker.next() || partition.lost_at || !tracker.error().empty() ||
      partition.start_at != OffsetReset::kEarliest) {
    return;
  }
  std::optional<std::int64_t> start;
  if (waiting || tracker.paused_by_hand()) start = tracker.beginning();
  if (std::exchange(partition.is_later, false)) start = 0;
  if (!start) return;
  read_again(entry, start, now);
  partition.metadata.first = start;
}

// Returns whether the partition may be copied to that cluster.
bool Assignment::follow_cluster(Entry& entry, const Readiness& readiness) {
  auto& [name, partition] = entry;
  CommitMetadata& metadata = partition.metadata;
  if (!ids_differ(metadata.destination_cluster_id, readiness.cluster_id)) return true;
  if (partition.ordered) {
    metadata.destination_topic_id.clear();
    metadata.position = {};
    metadata.offset_map = {};
    return true;
  }
  if (partition.tracker.auto_pause() == PauseReason::kDestinationChanged) return false;
  partition.tracker.hold(
      PauseReason::kDestinationChanged,
      fmt::format("{} is held: its records so far went to cluster {}, but the destination is now "
                  "cluster {}. To copy it again: {}; or give the datastream a new group.id",
                  name.name(), metadata.destination_cluster_id, readiness.cluster_id,
                  reset_command(parts_.stream.name, name, "OFFSET")),
      std::nullopt);
  return false;
}

void Assignment::follow_topic(Entry& entry, const std::string& topic_id, Instant now) {
  auto& [name, partition] = entry;
  CommitMetadata& metadata = partition.metadata;
  const auto start = parts_.spec.start_offsets.find(name.index);
  // Where the commit metadata does not say, it began at its start position or else as early as it
  // could.
  if (!metadata.first && start != parts_.spec.start_offsets.end()) metadata.first = start->second;
  metadata.offset_map = {};
  metadata.position = {};
  if (partition.is_exact()) metadata.moved_ms = kNeverMoved;
  partition.expected = false;
  const std::optional<std::int64_t> position = partition.tracker.committable();
  if (!position) return;
  const bool is_former = metadata.former_topic_id == topic_id;
  const std::int64_t from = is_former ? metadata.former_offset : metadata.first.value_or(0);
  metadata.former_topic_id = metadata.destination_topic_id;
  metadata.former_offset = *position;
  metadata.current_ms = is_former ? 0 : parts_.context.clock().epoch_ms();
  const auto is_of_the_old_copy = [](const Loss& loss) {
    return loss.earlier == 0 &&
           (loss.kind == Loss::Kind::kTombstones || loss.kind == Loss::Kind::kDestination);
  };
  if (!is_former && metadata.loss && is_of_the_old_copy(*metadata.loss)) metadata.loss.reset();
  read_again(entry, from, now);
  note_event(entry, fmt::format("its destination topic was made anew or is another, so the records "
                                "from offset {} are copied again",
                                from));
}

// As when a mirror resumes after a failover, during which another has filled its source.
void Assignment::check_returned(Entry& entry, const Readiness& readiness) {
  auto& [name, partition] = entry;
  CommitMetadata& metadata = partition.metadata;
  const auto end = readiness.returned_ends.find(name.index);
  if (end == readiness.returned_ends.end() || end->second <= metadata.returned_end) return;
  const std::optional<std::int64_t> position = partition.tracker.committable();
  // The handler admits a first copy only once a person has said where it starts.
  const bool chosen = partition.ordered || (metadata.destination_cluster_id.empty() &&
                                            parts_.spec.reset != OffsetReset::kLatest);
  if (chosen) {
    metadata.returned_end = end->second;
    return committer_.commit_soon();
  }
  if (!position || *position >= end->second || !partition.tracker.error().empty()) return;
  const std::string error = fmt::format(
      "{} is held at offset {}: up to offset {}, another datastream has copied records to it from "
      "{}, and a loop would bring them there again. To leave out all of those: {}; or reset it to "
      "{} to copy them",
      name.name(), *position, end->second - 1, readiness.topic,
      reset_command(parts_.stream.name, name, std::to_string(end->second)), *position);
  parts_.warn(error);
  partition.tracker.hold(PauseReason::kRecordsReturned, error, std::nullopt);
}

}  // namespace weir::kafka
