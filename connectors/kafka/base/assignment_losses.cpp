// What an Assignment does when its source or its destination loses records.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/base/assignment.h"

namespace weir::kafka {

void Assignment::note_event(const Entry& entry, const std::string& text) {
  parts_.last_event = fmt::format("{}: {}", entry.first.name(), text);
  parts_.warn(parts_.last_event);
}

void Assignment::record_loss(Entry& entry, Loss loss) {
  auto& [name, partition] = entry;
  parts_.warn(describe(loss, name));
  // A reader that only looks back over a window has promised nobody every record.
  if (parts_.spec.read_back) {
    parts_.last_event = describe(loss, name);
    return;
  }
  loss.time_ms = std::max(parts_.context.clock().epoch_ms(), controls_.loss_accepted_ms + 1);
  if (partition.metadata.loss) loss.earlier = partition.metadata.loss->earlier + 1;
  partition.metadata.loss = loss;
  committer_.commit_soon();
}

// Returns whether it goes on by itself.
bool Assignment::lose_position(Entry& entry, const std::string& cause) {
  auto& [name, partition] = entry;
  parts_.metrics.record(Measure::kPositionsLost, 1);
  if (parts_.spec.reset == OffsetReset::kNone) {
    const std::string error =
        fmt::format("{} is held: {}, and auto.offset.reset is none. To go on: {}", name.name(),
                    cause, reset_command(parts_.stream.name, name, "OFFSET"));
    parts_.warn(error);
    partition.start_at = OffsetReset::kNone;
    partition.tracker.hold(PauseReason::kPositionLost, error, std::nullopt);
    return false;
  }
  partition.start_at = partition.reading_again ? OffsetReset::kEarliest : parts_.spec.reset;
  partition.lost_at = partition.tracker.next();
  if (partition.is_exact())
    delivery_.forget(partition);  // The loss is committed before it goes on.
  partition.tracker.lose_position();
  partition.metadata.epochs = {};
  return true;
}

void Assignment::arrive(Entry& entry, std::int64_t offset, Instant now) {
  Partition& partition = entry.second;
  partition.reading_again = false;
  if (partition.tracker.next()) return;
  partition.tracker.read_to(offset, now);
  committer_.commit_soon();
  CommitMetadata& metadata = partition.metadata;
  const std::optional<std::int64_t> lost_at = std::exchange(partition.lost_at, std::nullopt);
  if (!lost_at) {
    metadata.first = offset;
    return;
  }
  if (offset < *lost_at) {
    metadata.offset_map.runs.clear();
    metadata.first = offset;
    if (partition.is_exact()) note_move(partition);
  }
  record_loss(entry, {Loss::Kind::kOutOfRange, *lost_at, offset});
}

void Assignment::follow_truncation(Entry& entry, const Fetched& fetched, Instant now) {
  Partition& partition = entry.second;
  const std::int64_t offset = fetched.end_offset;
  const std::string cause = fmt::format(
      "a new leader has cut its log back to offset {}, after it was read up to offset {}", offset,
      partition.tracker.next().value_or(offset));
  if (parts_.spec.reset == OffsetReset::kNone) return (void)lose_position(entry, cause);
  parts_.metrics.record(Measure::kPositionsLost, 1);
  const std::int64_t from = std::min(offset, partition.tracker.committable().value_or(offset));
  CommitMetadata& metadata = partition.metadata;
  if (partition.is_exact()) note_move(partition);
  // Nothing that was read is left, and the records before it may be other ones than had expired.
  const bool began_earliest = parts_.spec.reset == OffsetReset::kEarliest &&
                              metadata.reset_ms == 0 && !parts_.spec.read_back &&
                              !parts_.spec.start_offsets.contains(entry.first.index);
  if (began_earliest && offset > 0 && offset <= metadata.first.value_or(0)) {
    read_again(entry, std::nullopt, now);
    metadata.epochs = {};
    metadata.offset_map.runs.clear();
    return note_event(entry, cause + "; it goes on from the beginning of that log");
  }
  restart(entry, from, now);
  // With these the next fetch asks again, since the logs may part earlier still.
  metadata.epochs = fetched.epochs.before(from);
  // The offsets from here on now stand for other records.
  std::erase_if(metadata.offset_map.runs, [&](const auto& run) { return run.source > from; });
  for (auto& run : metadata.offset_map.runs) run.length = std::min(run.length, from - run.source);
  committer_.commit_soon();
  note_event(entry, fmt::format("{}; it goes on from {}", cause, from));
  if (fetched.epochs.before(offset).list.empty() && offset > metadata.first.value_or(0)) {
    record_loss(entry, {.kind = Loss::Kind::kDiverged, .to = offset});
  }
  if (metadata.first > from) metadata.first = from;
}

// Kafka keeps a tombstone for delete.retention.ms after it has removed the key's older values.
void Assignment::judge_gap(Entry& entry, std::int64_t offset) {
  Partition& partition = entry.second;
  CommitMetadata& metadata = partition.metadata;
  const std::int64_t now_ms = parts_.context.clock().epoch_ms();
  const bool any_copied = partition.tracker.next() && offset > metadata.first.value_or(0);
  if (!any_copied || !partition.tombstone_life ||
      now_ms - metadata.current_ms <= partition.tombstone_life->count()) {
    return;
  }
  record_loss(entry, {.kind = Loss::Kind::kTombstones, .from = offset});
  metadata.current_ms = now_ms;
  partition.goal.reset();
}

void Assignment::note_currency(Partition& partition) {
  if (!partition.tombstone_life) return;
  const OffsetTracker& tracker = partition.tracker;
  if (!partition.goal && tracker.end() && partition.position.end_known_ms) {
    partition.goal = {*tracker.end(), *partition.position.end_known_ms};
  }
  if (!partition.goal || tracker.committable() < partition.goal->end) return;
  partition.metadata.current_ms = std::max(partition.metadata.current_ms, partition.goal->time_ms);
  partition.goal.reset();
}

void Assignment::read_again(Entry& entry, std::optional<std::int64_t> offset, Instant now) {
  Partition& partition = entry.second;
  restart(entry, offset, now);
  partition.start_at = OffsetReset::kEarliest;
  partition.reading_again = true;
  committer_.commit_soon();
}

void Assignment::repair(Entry& entry, const Truncation& truncation, Instant now) {
  Partition& partition = entry.second;
  CommitMetadata& metadata = partition.metadata;
  const std::optional<std::int64_t> position = partition.tracker.committable();
  const Loss loss{.kind = Loss::Kind::kDestination, .to = position.value_or(0)};
  if (partition.destination_topic.empty()) {
    if (partition.lane) record_loss(entry, loss);  // Its handler may have sent anywhere.
    return;
  }
  if (partition.destination_topic != truncation.partition.topic ||
      !metadata.offset_map.reaches_past(truncation.partition.index, truncation.end)) {
    return;
  }
  const auto [from, whole] =
      metadata.offset_map.truncate(truncation.partition.index, truncation.end);
  if (!from) return record_loss(entry, loss);
  if (!whole && metadata.first != from) record_loss(entry, {.kind = loss.kind, .to = *from});
  read_again(entry, std::min(*from, position.value_or(*from)), now);
  metadata.current_ms = 0;  // The source may have compacted these records since.
  note_event(entry, fmt::format("{} has lost what it had acknowledged from offset {} on, so the "
                                "records from offset {} are copied again",
                                truncation.partition.name(), truncation.end, *from));
}

// Kafka takes no commit for it any more, so only the state topic can keep the loss.
void Assignment::note_deleted(Entry& entry, Instant now) {
  auto& [name, partition] = entry;
  const std::optional<std::int64_t> position = partition.tracker.committable();
  if (parts_.spec.read_back || !position || !partition.located) return;
  if (partition.tracker.end() > partition.tracker.next()) {
    record_loss(entry, {Loss::Kind::kDeleted, *partition.tracker.next(), *partition.tracker.end()});
    partition.tracker.learn_end(*partition.tracker.next());
  }
  if (!partition.metadata.loss) return;
  parts_.gone_losses[name] = *partition.metadata.loss;
  committer_.save({{name, {*position, encode(partition.metadata, *position)}}});
  restart(entry, std::nullopt, now);
  partition.metadata.loss.reset();
  partition.located = false;
}

void Assignment::recall_losses(const CommittedOffsets& stored) {
  for (const auto& [name, committed] : stored) {
    if (topics_.contains(name.topic)) continue;
    const auto loss = decode_commit_metadata(committed.metadata, committed.offset)
                          .value_or(CommitMetadata{})
                          .loss;
    if (loss && loss->time_ms > controls_.loss_accepted_ms) parts_.gone_losses[name] = *loss;
  }
}

}  // namespace weir::kafka
