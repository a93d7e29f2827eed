#pragma once

#include <map>
#include <optional>

#include "connectors/kafka/base/lag_clock.h"
#include "connectors/kafka/base/offset_tracker.h"
#include "connectors/kafka/base/start_position.h"
#include "connectors/kafka/protocol/types.h"
#include "connectors/kafka/records/log_reader.h"
#include "weir/transport.h"

namespace weir::kafka {

// What the position tracker shows. Times are milliseconds since the epoch.
struct Position {
  std::int64_t assigned_ms = 0;
  std::optional<std::int64_t> last_offset;
  std::optional<std::int64_t> last_record_ms;
  std::optional<std::int64_t> last_poll_ms;
  std::optional<std::int64_t> end_known_ms;
  std::int64_t delay_ms = -1;  // Of the last record, where the broker sets the timestamps.
};

// How far a partition that is copied without duplicates has come with opening its lane.
struct ExactState {
  enum class Stage { kClosed, kCommitting, kOpening, kOpen, kPromoted };

  Stage stage = Stage::kClosed;
  Instant since;
  std::string refusal;  // Why it is copied at least once instead.
  Instant retry_at;
};

// A source partition that is assigned to a task.
struct Partition {
  [[nodiscard]] bool is_exact() const { return metadata.moved_ms != 0; }
  [[nodiscard]] bool is_opening() const {
    return (awaits_lane() || commit_wanted > 0) && exact.stage != ExactState::Stage::kPromoted &&
           tracker.may_read();
  }
  [[nodiscard]] bool awaits_lane() const {
    return is_exact() && exact.stage != ExactState::Stage::kOpen;
  }

  // Tell the lag clock of the records that come next, and of the source's end.
  void time_run(const Run& run) {
    lag_clock.note_record(tracker.next().value_or(0), run.records.empty()
                                                          ? run.compressed->base_timestamp
                                                          : run.records.front().timestamp_ms);
  }
  void time_end() {
    if (tracker.end() && position.end_known_ms)
      lag_clock.note_end(*tracker.end(), *position.end_known_ms);
    if (tracker.committable()) lag_clock.forget_before(*tracker.committable());
  }

  OffsetTracker tracker;
  Position position;
  CommitMetadata metadata;
  std::optional<CommittedOffset> committed;
  std::uint64_t commit_wanted = 0;  // Until a commit of this number or a later one has succeeded.
  LagClock lag_clock;

  bool located = false;
  bool ordered = false;   // A reset has moved it since its destination was last checked.
  bool is_later = false;  // It is younger than its datastream.
  bool left_out = false;
  OffsetReset start_at = OffsetReset::kEarliest;  // While the tracker has no position.
  std::optional<std::int64_t> lost_at;            // Until the lost range is known.
  bool reading_again = false;  // From its beginning, if the position is out of range.

  std::string destination_topic;  // If the handler has said.
  bool expected = false;          // The sender knows what the commit metadata says of that topic.

  std::optional<Millis> tombstone_life;
  struct Goal {
    std::int64_t end = 0;
    std::int64_t time_ms = 0;
  };
  std::optional<Goal> goal;  // Once it is reached, the copy is current as of its time.

  bool fetching = false;
  bool end_is_stale = false;  // A fetch has brought a newer one.
  std::optional<std::int64_t> first_end;
  std::optional<Lane> lane;
  ExactState exact;
};

using Partitions = std::map<TopicPartition, Partition>;

}  // namespace weir::kafka
