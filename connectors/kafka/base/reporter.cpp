#include "connectors/kafka/base/reporter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "config/shell.h"
#include "config/text.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

// A change of leader passes well within this.
constexpr Millis kAlarmingSilence = 5s;

// How much later than it is due a partition's end may be learnt, before its lag is unknown.
constexpr Millis kLateEnd = 10s;

std::string with_others(std::string first, std::int64_t count) {
  if (count > 1) first += fmt::format(" (and {})", count_of(count - 1, "more partition"));
  return first;
}

void shorten(std::vector<std::string>& messages) {
  constexpr std::size_t kMostShown = 10;
  if (messages.size() <= kMostShown) return;
  const std::size_t more = messages.size() - kMostShown;
  messages.resize(kMostShown);
  messages.push_back(fmt::format("the log has {} more", more));
}

Measure gauge_of(PauseReason reason) {
  switch (reason) {
    case PauseReason::kInFlight:
      return Measure::kPausedInFlight;
    case PauseReason::kAwaitingTopic:
      return Measure::kPausedAwaitingTopic;
    case PauseReason::kNotAuthorized:
      return Measure::kPausedNotAuthorized;
    default:
      return Measure::kPausedOnError;
  }
}

std::optional<std::int64_t> total_lag(const Partitions& partitions) {
  std::int64_t total = 0;
  for (const auto& [name, partition] : partitions) {
    if (partition.left_out) continue;
    const std::optional<std::int64_t> lag = partition.tracker.lag();
    // Its destination may yet turn out to lack records.
    if (!lag || (*lag == 0 && partition.is_opening())) return std::nullopt;
    total += *lag;
  }
  return total;
}

std::optional<Millis> lag_time(const Partition& partition, std::int64_t now_ms, Millis trusted) {
  const OffsetTracker& tracker = partition.tracker;
  const std::optional<std::int64_t> lag = tracker.lag();
  return lag ? partition.lag_clock.lag(*tracker.end() - *lag, now_ms, trusted) : std::nullopt;
}

std::optional<Millis> longest_lag_time(const std::vector<PartitionStatus>& partitions) {
  Millis longest{};
  for (const PartitionStatus& partition : partitions) {
    if (!partition.lag_time) return std::nullopt;
    longest = std::max(longest, *partition.lag_time);
  }
  return longest;
}

// In Brooklin's form: {0=0-41} for one topic, {0=orders/0/41} for a pattern.
std::string checkpoint_text(const Partitions& partitions, bool with_topics) {
  std::vector<std::string> items;
  for (const auto& [name, partition] : partitions) {
    const std::int64_t last = partition.tracker.committable().value_or(0) - 1;
    if (last < 0) continue;
    items.push_back(with_topics ? fmt::format("{1}={0}/{1}/{2}", name.topic, name.index, last)
                                : fmt::format("{0}={0}-{1}", name.index, last));
  }
  return fmt::format("{{{}}}", fmt::join(items, ", "));
}

}  // namespace

Reporter::Reporter(TaskParts& parts, TaskContext& task)
    : parts_(parts),
      task_(task),
      identity_{.group_id = parts.spec.group_id,
                .task_prefix = task_prefix(parts.stream),
                .started_ms = parts.context.clock().epoch_ms(),
                .tracked = parts.settings.track_positions} {}

void Reporter::survey(const Partitions& partitions, const PartitionSets& paused_by_hand,
                      std::vector<std::string> problems, std::vector<std::string> notes,
                      const std::string& trouble, Instant now) {
  auto source = std::make_shared<SourceStatus>(identity_);
  source->paused_by_hand = paused_by_hand;
  source->has_first_partition =
      !parts_.source_topics.empty() && partitions.contains({*parts_.source_topics.begin(), 0});
  status_.partitions.clear();
  const std::int64_t now_ms = parts_.context.clock().epoch_ms();
  const Millis trusted = parts_.settings.broker_offsets_interval.value_or(0s) + kLateEnd;
  for (const auto& [name, partition] : partitions) {
    if (partition.left_out) continue;
    source->partitions.push_back({name, partition.tracker, partition.position});
    if (partition.committed) source->partitions.back().committed = partition.committed->offset;
    source->partitions.back().lag_time = lag_time(partition, now_ms, trusted);
    status_.partitions.push_back(name.index);
  }
  status_.lag_time = parts_.assigned ? longest_lag_time(source->partitions) : std::nullopt;
  status_.source = std::move(source);
  status_.checkpoint = checkpoint_text(partitions, parts_.spec.topic_is_pattern);
  status_.lag = parts_.assigned ? total_lag(partitions) : std::nullopt;

  shorten(problems);
  problems.push_back(partition_problem(partitions, trouble, now));
  std::erase(problems, "");
  if (problems.empty()) problems.push_back(stuck_problem(partitions, now));
  problems.push_back(loss_problem(partitions));
  std::erase(problems, "");
  shorten(notes);
  if (!parts_.last_event.empty()) notes.push_back(parts_.last_event);
  status_.healthy = problems.empty();
  status_.last_error = fmt::to_string(fmt::join(status_.healthy ? notes : problems, "; "));
  set_gauges(partitions, now);
  fresh_ = true;
}

std::string Reporter::partition_problem(const Partitions& partitions, const std::string& trouble,
                                        Instant now) const {
  std::string error;
  std::string silence;
  std::int64_t failing = 0;
  std::int64_t silent = 0;
  for (const auto& [name, partition] : partitions) {
    const OffsetTracker& tracker = partition.tracker;
    if (!tracker.error().empty() && failing++ == 0) error = tracker.error();
    if (tracker.silence(now) >= kAlarmingSilence && silent++ == 0) {
      silence = fmt::format(
          "the destination has acknowledged nothing for {} from {}",
          format_duration(std::chrono::floor<std::chrono::seconds>(tracker.silence(now))),
          name.name());
    }
  }
  if (silent == 0) return with_others(error, failing);
  return fmt::format("{}: {}{}{}", with_others(silence, silent), trouble, failing > 0 ? "; " : "",
                     with_others(error, failing));
}

std::string Reporter::loss_problem(const Partitions& partitions) const {
  std::vector<std::string> losses;
  for (const auto& [name, partition] : partitions) {
    if (partition.metadata.loss) losses.push_back(describe(*partition.metadata.loss, name));
  }
  for (const auto& [name, loss] : parts_.gone_losses) losses.push_back(describe(loss, name));
  if (losses.empty()) return {};
  shorten(losses);
  return fmt::format("{}. To accept that: weir stream accept-loss {}", fmt::join(losses, "; "),
                     shell_operand(parts_.stream.name));
}

std::string Reporter::stuck_problem(const Partitions& partitions, Instant now) const {
  std::string first;
  std::int64_t count = 0;
  for (const auto& [name, partition] : partitions) {
    if (partition.left_out || !partition.tracker.stuck(now, parts_.settings.stuck_threshold) ||
        count++ > 0)
      continue;
    first = fmt::format("{} is stuck with a lag of {}", name.name(), *partition.tracker.lag());
  }
  return with_others(first, count);
}

void Reporter::set_gauges(const Partitions& partitions, Instant now) {
  using enum Measure;
  std::map<Measure, std::int64_t> values;
  const std::string* topic = nullptr;
  for (const auto& [name, partition] : partitions) {
    if (partition.left_out) continue;
    const OffsetTracker& tracker = partition.tracker;
    if (topic == nullptr || *topic != name.topic) ++values[kTopics];
    topic = &name.topic;
    ++values[kPartitions];
    values[kLag] += tracker.lag().value_or(0);
    if (tracker.stuck(now, parts_.settings.stuck_threshold)) ++values[kStuck];
    if (tracker.paused_by_hand()) ++values[kPausedByHand];
    if (const auto reason = tracker.auto_pause()) ++values[gauge_of(*reason)];
  }
  for (const Measure gauge : {kTopics, kPartitions, kLag, kStuck, kPausedByHand, kPausedOnError,
                              kPausedInFlight, kPausedAwaitingTopic, kPausedNotAuthorized}) {
    parts_.metrics.record(gauge, values[gauge]);
  }
  const std::optional<Millis>& waited = status_.lag_time;
  parts_.metrics.record(kLagTime,
                        waited ? std::chrono::duration<double>(*waited).count() : std::nan(""));
}

void Reporter::publish(std::shared_ptr<const HandlerStatus> handler) {
  if (!status_.source || (!fresh_ && handler == status_.handler)) return;
  fresh_ = false;
  status_.handler = std::move(handler);
  auto status = std::make_shared<KafkaTaskStatus>(status_);
  if (status->handler) {
    const HandlerStatus& own = *status->handler;
    if (status->healthy && !own.last_error.empty()) status->last_error = own.last_error;
    status->healthy = status->healthy && own.healthy;
  }
  task_.publish(std::move(status));
}

}  // namespace weir::kafka
