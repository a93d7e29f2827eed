#pragma once

#include <array>
#include <memory>
#include <vector>

#include "weir/metrics.h"

namespace weir::kafka {

enum class Measure {
  kRecords,
  kBytes,
  kErrors,
  kPolls,
  kRecordsPerPoll,
  kSlowPolls,
  kLatePolls,
  kSlowProcessing,
  kRebalances,
  kCommits,
  kCommitFailures,
  kPositionsLost,
  kTopics,
  kPartitions,
  kStuck,
  kLag,
  kLagTime,
  kPausedByHand,
  kPausedOnError,
  kPausedInFlight,
  kPausedAwaitingTopic,
  kPausedNotAuthorized,
  kSinceLastRecord,
  // With enableAdditionalMetrics.
  kPollTime,
  kTimeBetweenPolls,
  kTimePerRecord,
  kCount,
};

// One task's share of its datastream's metrics.
class TaskMetrics {
 public:
  [[nodiscard]] static std::vector<Metric> declared();

  TaskMetrics(Metrics& metrics, const MetricScope& scope, bool additional);

  template <typename Number>
  void record(Measure measure, Number value) {
    const auto& handle = handles_[static_cast<std::size_t>(measure)];
    if (handle) handle->record(static_cast<double>(value));
  }

 private:
  std::array<std::unique_ptr<MetricHandle>, static_cast<std::size_t>(Measure::kCount)> handles_;
};

}  // namespace weir::kafka
