#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "connectors/kafka/base/task_settings.h"
#include "weir/clock.h"

namespace weir::kafka {

enum class PauseReason {
  kSendError,
  kInFlight,
  kAwaitingTopic,
  kNotAuthorized,
  kPositionLost,
  kDestinationChanged,
  kRecordsReturned,
};

struct InFlight {
  std::int64_t records = 0;
  std::int64_t bytes = 0;

  // The memory that they take, with the sender's books for each record.
  [[nodiscard]] std::int64_t weight() const { return bytes + 64 * records; }
};

// The books of one source partition: how far it is read, what may be committed, and why it waits.
// A commit vouches for all before it, so it stops at the oldest record that is not acknowledged.
// It reads no clock and calls nothing.
class OffsetTracker {
 public:
  explicit OffsetTracker(Instant now) : advanced_at_(now) {}

  // Positions. They are unknown until the broker has said where "earliest" or "latest" is.
  void restart_at(std::optional<std::int64_t> offset, Instant now);  // Forgets all errors too.
  void lose_position() { next_.reset(); }
  void read_to(std::int64_t next, Instant now);
  void reached_end(std::int64_t end, Instant now);
  void learn_end(std::int64_t end) { end_ = end; }
  void learn_beginning(std::int64_t beginning) { beginning_ = beginning; }

  [[nodiscard]] std::optional<std::int64_t> next() const { return next_; }
  [[nodiscard]] std::optional<std::int64_t> committable() const;
  [[nodiscard]] std::optional<std::int64_t> beginning() const { return beginning_; }
  [[nodiscard]] std::optional<std::int64_t> end() const;
  [[nodiscard]] std::optional<std::int64_t> lag() const;
  [[nodiscard]] bool stuck(Instant now, Millis threshold) const;

  // Deliveries.
  void sent(std::int64_t first_offset, InFlight amount, Instant now);
  void delivered(InFlight amount, std::optional<std::int64_t> oldest_pending, Instant now);
  void rewind();  // What is in flight must be read and sent again.

  [[nodiscard]] const InFlight& in_flight() const { return in_flight_; }
  [[nodiscard]] Instant::duration silence(Instant now) const;  // Of the destination; 0 if none.
  [[nodiscard]] bool delivered_within(Millis period, Instant now) const;

  // Pauses. An error stays on show until the partition has moved past it.
  void fail(std::string error, bool retriable, const RetryPolicy& policy, Instant now);
  void hold(PauseReason reason, std::string error, std::optional<Instant> until);
  void pause_by_hand(bool paused);
  void await_topic(bool waiting) { awaiting_topic_ = waiting; }
  void throttle(InFlight resume_at) { throttle_ = resume_at; }
  void tick(Instant now);

  // One that only waits for the limit on the rate is not stuck.
  void await_turn(Instant now) {
    if (in_flight_.records == 0) advanced_at_ = now;
  }

  // The next record has failed before, so it goes alone. What followed it to other destination
  // partitions would be written there again with each try.
  [[nodiscard]] bool retrying() const { return error_offset_ && committable() == error_offset_; }

  [[nodiscard]] bool may_read() const;
  [[nodiscard]] bool paused_by_hand() const { return by_hand_; }
  [[nodiscard]] bool throttled() const { return throttle_.has_value(); }
  [[nodiscard]] std::optional<PauseReason> auto_pause() const;
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  struct Hold {
    std::optional<PauseReason> reason;  // None for the short wait before another try.
    std::optional<Instant> until;       // None: until the offset is reset.
  };

  void note_progress(std::optional<std::int64_t> before, Instant now);
  void clear_error();

  std::optional<std::int64_t> next_;
  std::optional<std::int64_t> beginning_;
  std::optional<std::int64_t> end_;
  std::int64_t oldest_pending_ = 0;
  InFlight in_flight_;
  Instant advanced_at_;
  Instant waiting_since_;
  std::optional<Instant> delivered_at_;

  bool by_hand_ = false;
  bool awaiting_topic_ = false;
  std::optional<InFlight> throttle_;
  std::optional<Hold> hold_;
  std::string error_;
  std::optional<std::int64_t> error_offset_;
  Millis backoff_{};
};

}  // namespace weir::kafka
