#pragma once

#include <span>

#include "connectors/kafka/base/offset_tracker.h"
#include "weir/record.h"

namespace weir::kafka {

// Bounds what a task has in flight, without letting one partition hold up the others.
//
// When the budget is full the task just waits, since a pause throws away what was fetched ahead.
// Partitions that then stay silent, or keep most of the budget, are paused and no longer count.
// Once these hold a budget of their own, a partition gets more than its share only while its
// records are being acknowledged. So a dead destination takes about three budgets at most.
// It reads no clock and calls nothing.
class FlowControl {
 public:
  static constexpr Millis kStallTime{2000};

  explicit FlowControl(const FlowLimits& limits) : limits_(limits) {}

  // Takes stock of all the task's partitions, and pauses those that must wait.
  void review(std::span<OffsetTracker* const> trackers, Instant now);

  [[nodiscard]] bool full() const { return flowing_ >= limits_.bytes; }

  // How many of these records may be handled now: one at least.
  [[nodiscard]] std::size_t admit(const OffsetTracker& tracker, std::span<const Record> records,
                                  Instant now) const;

  // Whether admit() would take a batch of so many records whole, whatever their size.
  [[nodiscard]] bool admits_whole(const OffsetTracker& tracker, std::int64_t count,
                                  Instant now) const;

  // After `amount` was entered in the tracker as sent.
  void sent(OffsetTracker& tracker, InFlight amount, Instant now);

 private:
  [[nodiscard]] bool limited_to_share(const OffsetTracker& tracker, Instant now) const;

  FlowLimits limits_;
  std::int64_t flowing_ = 0;
  std::int64_t held_ = 0;
  std::int64_t share_ = 0;
  const OffsetTracker* heaviest_ = nullptr;  // Only compared, never followed.
  Instant heaviest_since_;
};

}  // namespace weir::kafka
