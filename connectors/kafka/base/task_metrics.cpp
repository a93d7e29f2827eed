#include "connectors/kafka/base/task_metrics.h"

namespace weir::kafka {
namespace {

using enum Measure;
using Text = std::string_view;

constexpr Metric counter(Text name, Text dotted, Text help) {
  return {.name = name,
          .kind = MetricKind::kCounter,
          .dotted = dotted,
          .dotted_rate = dotted.ends_with("Rate"),
          .aggregate = true,
          .help = help};
}

constexpr Metric gauge(Text name, Text dotted, Text help) {
  return {.name = name, .dotted = dotted, .aggregate = true, .help = help};
}

constexpr Metric histogram(Text name, Text dotted, double scale, std::span<const double> buckets,
                           Text help) {
  return {.name = name,
          .kind = MetricKind::kHistogram,
          .dotted = dotted,
          .dotted_scale = scale,
          .buckets = buckets,
          .help = help};
}

constexpr std::array<double, 6> kCounts{0, 1, 10, 100, 1000, 10'000};
constexpr std::array<double, 6> kSeconds{0.001, 0.01, 0.1, 1, 10, 60};
constexpr std::array<double, 5> kShortSeconds{1e-6, 1e-5, 1e-4, 1e-3, 1e-2};

struct Row {
  Measure measure;
  Metric metric;
};

constexpr std::array<Row, static_cast<std::size_t>(kCount)> kRows{{
    {kRecords,
     counter("weir_records_total", "eventsProcessedRate", "Records read from the source.")},
    {kBytes, counter("weir_record_bytes_total", "eventsByteProcessedRate",
                     "Bytes of records that were delivered, or handled without sending. A batch "
                     "that is passed on counts at its compressed size.")},
    {kErrors, counter("weir_send_errors_total", "errorRate",
                      "Records that were refused or failed to send.")},
    {kPolls,
     {.name = "weir_polls_total",
      .kind = MetricKind::kCounter,
      .dotted = "numPolls",
      .dotted_rate = true,
      .help = "Polls for records."}},
    {kRecordsPerPoll,
     histogram("weir_poll_records", "eventCountsPerPoll", 1, kCounts, "Records in each poll.")},
    {kSlowPolls, counter("weir_polls_over_timeout_total", "clientPollOverTimeout",
                         "Polls that took over a second more than pollTimeoutMs.")},
    {kLatePolls, counter("weir_polls_over_session_timeout_total", "pollIntervalOverSessionTimeout",
                         "Polls that came over session.timeout.ms after the last.")},
    {kSlowProcessing,
     counter("weir_processing_over_threshold_total", "numProcessingOverThreshold",
             "Polls whose records took over processingDelayLogThreshold to dispatch.")},
    {kRebalances, counter("weir_rebalances_total", "rebalanceRate", "Assignments of partitions.")},
    {kCommits, counter("weir_commits_total", "numCommits", "Commits that succeeded.")},
    {kCommitFailures, counter("weir_commit_failures_total", "numCommitFailures",
                              "Commits that failed or timed out.")},
    {kPositionsLost,
     counter("weir_positions_lost_total", "numPositionsLost",
             "Times that a partition's offset was out of range or its topic was made anew.")},
    {kTopics, gauge("weir_topics", "numTopics", "Source topics with an assigned partition.")},
    {kPartitions, gauge("weir_partitions", "numPartitions", "Assigned source partitions.")},
    {kStuck, gauge("weir_stuck_partitions", "stuckPartitions",
                   "Partitions with lag that have not advanced for stuckThresholdMs.")},
    {kLag, gauge("weir_lag_records", "lag",
                 "Offsets between what is delivered and the source's stable end.")},
    {kLagTime,
     {.name = "weir_lag_seconds",
      .dotted = "lagMs",
      .dotted_scale = 1000,
      .help = "How long the oldest undelivered record has waited. Absent while that is unknown.",
      .highest = true}},
    {kPausedByHand, gauge("weir_partitions_paused_by_hand", "numConfigPausedPartitions",
                          "Partitions paused by pauseSourcePartitions.")},
    {kPausedOnError,
     gauge("weir_partitions_paused_on_error", "numAutoPausedPartitionsOnError",
           "Partitions paused by a refused record, a lost position or a changed destination.")},
    {kPausedInFlight,
     gauge("weir_partitions_paused_in_flight", "numAutoPausedPartitionsOnInFlightMessages",
           "Partitions paused with too much unacknowledged.")},
    {kPausedAwaitingTopic,
     gauge("weir_partitions_awaiting_destination", "numAutoPausedPartitionsAwaitingDestTopic",
           "Partitions whose destination topic is not ready.")},
    {kPausedNotAuthorized,
     gauge("weir_partitions_awaiting_access", "numAutoPausedPartitionsAwaitingSourceTopicAccess",
           "Partitions that ACLs do not let weir read.")},
    {kSinceLastRecord,
     {.name = "weir_since_last_record_seconds",
      .dotted = "timeSinceLastEventReceivedMs",
      .dotted_scale = 1000,
      .lowest = true,
      .help = "Time since the last record, or since the task started."}},
    {kPollTime, histogram("weir_poll_duration_seconds", "pollDurationMs", 1000, kSeconds,
                          "Time in each poll.")},
    {kTimeBetweenPolls, histogram("weir_between_polls_seconds", "timeSpentBetweenPollsMs", 1000,
                                  kSeconds, "Time from one poll's end to the next one's start.")},
    {kTimePerRecord, histogram("weir_record_processing_seconds", "perEventProcessingTimeNs", 1e9,
                               kShortSeconds, "Each poll's mean time to dispatch a record.")},
}};

}  // namespace

std::vector<Metric> TaskMetrics::declared() {
  std::vector<Metric> metrics;
  for (const Row& row : kRows) metrics.push_back(row.metric);
  return metrics;
}

TaskMetrics::TaskMetrics(Metrics& metrics, const MetricScope& scope, bool additional) {
  for (const Row& row : kRows) {
    if (row.measure >= kPollTime && !additional) continue;
    handles_[static_cast<std::size_t>(row.measure)] = metrics.open(row.metric, scope);
  }
}

}  // namespace weir::kafka
