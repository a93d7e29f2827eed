#include "connectors/kafka/base/offset_tracker.h"

#include <algorithm>

namespace weir::kafka {
namespace {

constexpr Millis kFirstBackoff{250};
constexpr Millis kLongestBackoff{5000};

}  // namespace

void OffsetTracker::restart_at(std::optional<std::int64_t> offset, Instant now) {
  next_ = offset;
  in_flight_ = {};
  advanced_at_ = now;
  throttle_.reset();
  hold_.reset();
  clear_error();
}

void OffsetTracker::read_to(std::int64_t next, Instant now) {
  const auto before = committable();
  next_ = next;
  note_progress(before, now);
}

void OffsetTracker::reached_end(std::int64_t end, Instant now) {
  read_to(end, now);  // Steps over transaction markers and aborted records.
  end_ = end;
  if (in_flight_.records == 0) clear_error();
}

std::optional<std::int64_t> OffsetTracker::committable() const {
  return in_flight_.records > 0 ? oldest_pending_ : next_;
}

std::optional<std::int64_t> OffsetTracker::end() const {
  return end_ ? std::max(end_, next_) : end_;
}

std::optional<std::int64_t> OffsetTracker::lag() const {
  const auto done = committable() ? committable() : beginning_;
  if (!done || !end_) return std::nullopt;
  return std::max<std::int64_t>(0, *end() - *done);
}

bool OffsetTracker::stuck(Instant now, Millis threshold) const {
  return lag() > 0 && !by_hand_ && now - advanced_at_ >= threshold;
}

void OffsetTracker::sent(std::int64_t first_offset, InFlight amount, Instant now) {
  if (in_flight_.records == 0) {
    oldest_pending_ = first_offset;
    waiting_since_ = now;
  }
  in_flight_.records += amount.records;
  in_flight_.bytes += amount.bytes;
}

void OffsetTracker::delivered(InFlight amount, std::optional<std::int64_t> oldest_pending,
                              Instant now) {
  if (amount.records == 0) return;
  const auto before = committable();
  in_flight_.records -= amount.records;
  in_flight_.bytes -= amount.bytes;
  if (oldest_pending) oldest_pending_ = *oldest_pending;
  delivered_at_ = waiting_since_ = now;
  if (throttle_ && in_flight_.records <= throttle_->records &&
      in_flight_.bytes <= throttle_->bytes) {
    throttle_.reset();
  }
  note_progress(before, now);
}

void OffsetTracker::rewind() {
  next_ = committable();
  in_flight_ = {};
  throttle_.reset();
}

Instant::duration OffsetTracker::silence(Instant now) const {
  return in_flight_.records > 0 ? now - waiting_since_ : Instant::duration::zero();
}

bool OffsetTracker::delivered_within(Millis period, Instant now) const {
  return delivered_at_ && now - *delivered_at_ < period;
}

void OffsetTracker::fail(std::string error, bool retriable, const RetryPolicy& policy,
                         Instant now) {
  if (hold_ && !hold_->until) return;  // That one needs a person, and a retry must not lift it.
  backoff_ = std::clamp(2 * backoff_, kFirstBackoff, kLongestBackoff);
  const bool pause = policy.pause_on_error && !retriable;
  hold_ = pause ? Hold{PauseReason::kSendError, now + policy.pause} : Hold{{}, now + backoff_};
  error_ = std::move(error);
  error_offset_ = next_;
}

void OffsetTracker::hold(PauseReason reason, std::string error, std::optional<Instant> until) {
  hold_ = Hold{reason, until};
  error_ = std::move(error);
  error_offset_ = next_;
}

void OffsetTracker::pause_by_hand(bool paused) {
  // It replaces a timed pause, so that pausing and resuming is a way to try again now.
  if (paused && hold_ && hold_->until) hold_.reset();
  by_hand_ = paused;
}

void OffsetTracker::tick(Instant now) {
  if (hold_ && hold_->until && now >= *hold_->until) hold_.reset();
  if (by_hand_ || lag().value_or(0) == 0) advanced_at_ = now;
}

bool OffsetTracker::may_read() const {
  const bool retry_in_flight = retrying() && in_flight_.records > 0;
  return !by_hand_ && !awaiting_topic_ && !throttle_ && !hold_ && !retry_in_flight;
}

std::optional<PauseReason> OffsetTracker::auto_pause() const {
  if (by_hand_) return std::nullopt;
  if (hold_ && hold_->reason) return hold_->reason;
  if (awaiting_topic_) return PauseReason::kAwaitingTopic;
  if (throttle_) return PauseReason::kInFlight;
  return std::nullopt;
}

void OffsetTracker::note_progress(std::optional<std::int64_t> before, Instant now) {
  if (committable() == before) return;
  advanced_at_ = now;
  if (!hold_ && committable() > error_offset_) clear_error();
}

void OffsetTracker::clear_error() {
  error_.clear();
  error_offset_.reset();
  backoff_ = {};
}

}  // namespace weir::kafka
