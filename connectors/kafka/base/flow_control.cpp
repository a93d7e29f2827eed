#include "connectors/kafka/base/flow_control.h"

#include <algorithm>

#include "weir/transport.h"

namespace weir::kafka {
namespace {

void throttle_until_half(OffsetTracker& tracker) {
  tracker.throttle(
      {.records = tracker.in_flight().records / 2, .bytes = tracker.in_flight().bytes / 2});
}

}  // namespace

void FlowControl::review(std::span<OffsetTracker* const> trackers, Instant now) {
  const bool was_full = full();
  share_ = limits_.bytes / std::max<std::int64_t>(1, std::ssize(trackers));
  flowing_ = held_ = 0;
  OffsetTracker* heaviest = nullptr;
  int behind = 0;
  for (OffsetTracker* tracker : trackers) {
    const std::int64_t weight = tracker->in_flight().weight();
    if (!tracker->throttled() && tracker->silence(now) >= kStallTime &&
        (was_full || weight > share_)) {
      throttle_until_half(*tracker);
    }
    (tracker->throttled() ? held_ : flowing_) += weight;
    // The one that is being timed stays the suspect; else it is the heaviest.
    const bool outweighs =
        heaviest == nullptr || (heaviest != heaviest_ && weight > heaviest->in_flight().weight());
    if (!tracker->throttled() && weight > share_ && (tracker == heaviest_ || outweighs))
      heaviest = tracker;
    if (tracker->may_read() && tracker->lag() > 0) ++behind;
  }
  if (behind < 2 || 2 * flowing_ < limits_.bytes || held_ >= 2 * limits_.bytes) heaviest = nullptr;
  if (heaviest != heaviest_) heaviest_since_ = now;
  heaviest_ = heaviest;
  if (heaviest != nullptr && now - heaviest_since_ >= kStallTime) {
    throttle_until_half(*heaviest);
    flowing_ -= heaviest->in_flight().weight();
    held_ += heaviest->in_flight().weight();
  }
}

bool FlowControl::limited_to_share(const OffsetTracker& tracker, Instant now) const {
  return held_ >= limits_.bytes && !tracker.delivered_within(kStallTime, now);
}

std::size_t FlowControl::admit(const OffsetTracker& tracker, std::span<const Record> records,
                               Instant now) const {
  if (tracker.retrying()) return 1;
  std::int64_t count = std::ssize(records);
  if (limits_.max_records) {
    count = std::min(count, *limits_.max_records + 1 - tracker.in_flight().records);
  }
  if (limited_to_share(tracker, now)) {
    InFlight total = tracker.in_flight();
    std::int64_t fitting = 0;
    for (; fitting < count && total.weight() <= share_; ++fitting) {
      ++total.records;
      total.bytes += payload_size(records[fitting]);
    }
    count = fitting;
  }
  return std::max<std::int64_t>(count, 1);
}

bool FlowControl::admits_whole(const OffsetTracker& tracker, std::int64_t count,
                               Instant now) const {
  return !tracker.retrying() && !limited_to_share(tracker, now) &&
         (!limits_.max_records || tracker.in_flight().records + count <= *limits_.max_records + 1);
}

void FlowControl::sent(OffsetTracker& tracker, InFlight amount, Instant now) {
  flowing_ += amount.weight();
  const InFlight& in_flight = tracker.in_flight();
  if (limits_.max_records && in_flight.records > *limits_.max_records) {
    tracker.throttle({.records = limits_.min_records, .bytes = in_flight.bytes});
  } else if (limited_to_share(tracker, now) && in_flight.weight() > share_) {
    throttle_until_half(tracker);
  }
}

}  // namespace weir::kafka
