#include "connectors/kafka/base/kafka_task.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using Duration = Instant::duration;

constexpr Duration kBusyReviewInterval = 100ms;
constexpr Duration kIdleReviewInterval = 500ms;
constexpr Duration kDrainTime = 5s;
constexpr std::size_t kMaxRecordsPerPoll = 8192;
constexpr int kMaxRunsPerPoll = 1024;

double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

Cluster member_cluster(const TaskParts& parts) {
  Cluster cluster = parts.cluster;
  cluster.client["client.id"] = MemberTag::of(parts.stream).client_id(cluster.setting("client.id"));
  return cluster;
}

}  // namespace

KafkaTask::KafkaTask(TaskParts parts, TaskContext& task, const TopicSelector& selector,
                     const MakeHandler& make_handler)
    : parts_(std::move(parts)),
      clock_(parts_.context.clock()),
      handler_(make_handler(ring_for_review_)),
      group_(member_cluster(parts_), parts_.spec.group_id, parts_.settings.metadata_interval,
             ring_for_review_),
      delivery_(parts_, *handler_, ring_),
      committer_(parts_, group_, clock_.now()),
      assignment_(parts_, delivery_, committer_, ring_),
      reporter_(parts_, task),
      watch_(parts_, selector, group_, ring_for_review_),
      session_timeout_(group_.session_timeout()) {
  unassigned_since_ = last_record_at_ = last_poll_began_ = last_poll_ended_ = clock_.now();
}

Duration KafkaTask::patience(Instant now) const {
  const bool may_poll = now >= retry_at_;
  if (more_waiting_ && may_poll && !delivery_.full()) return Duration::zero();
  Instant until = reviewed_at_ + (changed_ ? kBusyReviewInterval : kIdleReviewInterval);
  until = std::min(until, std::max(committer_.next_due(), now + kBusyReviewInterval));
  until = std::min(until, may_poll ? now + parts_.settings.poll_timeout : retry_at_);
  return std::max<Duration>(until - now, 1ms);  // Even a timeout of 0 must not spin.
}

void KafkaTask::step(Instant now) {
  const Instant began = now;
  if (const Duration wait = patience(now); wait > Duration::zero()) bell_.wait(wait);
  now = clock_.now();
  const bool review_due = review_due_.exchange(false);
  assignment_.collect(now);
  changed_ |= delivery_.busy();
  if (now >= retry_at_) {
    serve_group(now);
    poll(began, now);
  }
  now = clock_.now();
  committer_.tick(assignment_.partitions(), now);
  if (review_due || now - reviewed_at_ >= (changed_ ? kBusyReviewInterval : kIdleReviewInterval)) {
    review(now);
  }
  handler_->tick(now, {.caught_up = caught_up_});
  reporter_.publish(handler_->status());
}

void KafkaTask::poll(Instant began, Instant now) {
  std::size_t records = 0;
  more_waiting_ = true;
  for (int runs = 0; runs < kMaxRunsPerPoll && records < kMaxRecordsPerPoll && !delivery_.full();
       ++runs) {
    const std::optional<std::size_t> count = assignment_.fetch(now);
    more_waiting_ = count.has_value();
    if (!count) break;
    records += *count;
    changed_ = true;
  }

  using enum Measure;
  TaskMetrics& metrics = parts_.metrics;
  metrics.record(kPolls, 1);
  metrics.record(kRecordsPerPoll, records);
  metrics.record(kPollTime, seconds(now - began));
  metrics.record(kTimeBetweenPolls, seconds(began - last_poll_ended_));
  if (now - began > parts_.settings.poll_timeout + 1s) metrics.record(kSlowPolls, 1);
  if (began - last_poll_began_ > session_timeout_) metrics.record(kLatePolls, 1);
  last_poll_began_ = began;
  last_poll_ended_ = now;
  if (records == 0) return;
  const Duration processing = clock_.now() - now;
  metrics.record(kRecords, records);
  metrics.record(kTimePerRecord, seconds(processing) / static_cast<double>(records));
  if (processing > parts_.settings.slow_processing) metrics.record(kSlowProcessing, 1);
  last_record_at_ = now;
  failed_polls_ = 0;
  poll_problem_.clear();
}

void KafkaTask::serve_group(Instant now) {
  std::string failure;
  while (const std::optional<GroupNews> news = group_.poll()) {
    if (news->kind == GroupNews::Kind::kFailure) {
      failure = news->cause;
    } else if (news->kind == GroupNews::Kind::kAssigned) {
      assign(news->partitions, now);
      failure.clear();
    } else {
      hand_back(now + kDrainTime + parts_.settings.commit_timeout,
                news->kind == GroupNews::Kind::kRevoked);
      group_.release();
    }
  }
  if (!failure.empty()) fail_poll(failure, now);
}

void KafkaTask::fail_poll(const std::string& cause, Instant now) {
  const TaskSettings& settings = parts_.settings;
  ++failed_polls_;
  const std::string problem =
      fmt::format("{} failed in a row: {}", count_of(failed_polls_, "poll"), cause);
  if (settings.retry_count > 0 && failed_polls_ > settings.retry_count)
    throw RetriableError(problem);
  if (poll_problem_.empty()) parts_.warn(problem);
  poll_problem_ = problem;
  retry_at_ = now + settings.retry_sleep;
  ring_for_review_();
}

void KafkaTask::assign(const std::vector<TopicPartition>& partitions, Instant now) {
  assignment_.set_partitions(partitions, now);
  watch_.locate(assignment_.unlocated());
  parts_.assigned = true;
  parts_.metrics.record(Measure::kRebalances, 1);
  failed_polls_ = 0;
  poll_problem_.clear();
  ring_for_review_();
}

void KafkaTask::hand_back(Instant deadline, bool commit) {
  // What is in flight gets a moment, since the next owner would send it again.
  const Instant began = clock_.now();
  const Instant drain_until = began + std::min(kDrainTime, (deadline - began) / 2);
  Partitions& partitions = assignment_.partitions();
  const auto in_flight = [&] {
    return std::ranges::any_of(
        partitions, [](const auto& entry) { return entry.second.ledger.in_flight().records > 0; });
  };
  for (Instant now = began; in_flight() && now < drain_until; now = clock_.now()) {
    bell_.wait(std::min<Duration>(drain_until - now, kBusyReviewInterval));
    assignment_.collect(clock_.now());
  }
  const bool abandoned = in_flight();
  if (commit) committer_.finish(partitions, deadline);
  assignment_.set_partitions({}, began);
  watch_.locate({});
  if (abandoned) delivery_.close_transport();
  parts_.assigned = false;
  unassigned_since_ = began;
  ring_for_review_();
}

void KafkaTask::take_source_news(Instant now) {
  const SourceNews news = watch_.take();
  if (!news.problem.empty() && source_problem_.empty()) parts_.warn(news.problem);
  source_problem_ = news.problem;
  if (news.unmatched) unmatched_ = *news.unmatched;
  if (news.topics) {
    parts_.source_cluster_id = news.cluster_id;
    assignment_.set_topics(*news.topics, now);
    assignment_.recall_losses(news.stored);
  }
  if (news.located) assignment_.locate(*news.located, now);
  if (news.bounds) assignment_.learn(*news.bounds);
  if (news.topics) follow_topics(*news.topics, now);
}

void KafkaTask::follow_topics(const std::vector<SourceTopic>& topics, Instant now) {
  if (parts_.spec.mode == SourceMode::kAssigned) {
    std::vector<TopicPartition> partitions;
    for (const SourceTopic& topic : topics) {
      for (std::int32_t index = 0; index < topic.partitions; ++index)
        partitions.push_back({topic.name, index});
    }
    return assign(partitions, now);
  }
  watch_.locate(assignment_.unlocated());
  std::vector<std::string> names;
  for (const SourceTopic& topic : topics) names.push_back(topic.name);
  if (names == subscription_) return;
  if (subscription_.empty()) unassigned_since_ = now;
  subscription_ = std::move(names);
  group_.subscribe(subscription_);
}

void KafkaTask::ask_for_stale_ends(Instant now) {
  const std::optional<Millis> interval = parts_.settings.broker_offsets_interval;
  if (!interval || now - asked_ends_at_ < std::min<Millis>(*interval, 1s)) return;
  const std::int64_t stale_before = clock_.epoch_ms() - interval->count();
  bool stale = false;
  bool unplaced = false;
  for (const auto& [name, partition] : assignment_.partitions()) {
    stale |= partition.position.end_known_ms < stale_before;
    unplaced |= !partition.ledger.next();
  }
  if (!stale) return;
  asked_ends_at_ = now;
  watch_.ask_bounds(unplaced);
}

void KafkaTask::review(Instant now) {
  reviewed_at_ = now;
  changed_ = false;
  take_source_news(now);
  assignment_.review(*handler_, now);
  std::vector<std::string> notes = assignment_.topics_left_out();
  notes.insert(notes.end(), unmatched_.patterns.begin(), unmatched_.patterns.end());
  log_new({&unmatched_.names, &notes, &assignment_.destination_problems()});
  caught_up_ = caught_up_ || (parts_.assigned && assignment_.caught_up());
  ask_for_stale_ends(now);
  parts_.metrics.record(Measure::kSinceLastRecord, seconds(now - last_record_at_));
  reporter_.survey(assignment_.partitions(), assignment_.controls().paused, problems(now),
                   std::move(notes), delivery_.trouble(), now);
}

void KafkaTask::log_new(std::initializer_list<const std::vector<std::string>*> lists) {
  std::set<std::string> present;
  for (const auto* list : lists) present.insert(list->begin(), list->end());
  for (const std::string& each : present) {
    if (!logged_.contains(each)) parts_.warn(each);
  }
  logged_ = std::move(present);
}

std::vector<std::string> KafkaTask::problems(Instant now) const {
  std::vector<std::string> found{source_problem_, poll_problem_, committer_.problem()};
  std::erase(found, "");
  // A dead member keeps its partitions for a whole session, and that is no fault.
  if (found.empty() && !parts_.assigned &&
      now - unassigned_since_ >= session_timeout_ + parts_.settings.stuck_threshold) {
    found.push_back(
        fmt::format("group {} has given this task no assignment yet", parts_.spec.group_id));
  }
  for (const auto* list : {&assignment_.destination_problems(), &unmatched_.names}) {
    found.insert(found.end(), list->begin(), list->end());
  }
  return found;
}

bool KafkaTask::update(const Datastream& stream) {
  if (!Controls::only_change(parts_.stream, stream)) return false;
  assignment_.set_controls(Controls::read(stream.metadata), clock_.now());
  review(clock_.now());
  return true;
}

void KafkaTask::stop(Instant deadline) {
  // A source that is away must not use up the host's whole patience.
  const Instant now = clock_.now();
  hand_back(std::min(deadline, now + 2 * kDrainTime), true);
  group_.leave(std::min(deadline, clock_.now() + 2s));
  parts_.positions.await_saved(parts_.stream.name, std::min<Duration>(deadline - clock_.now(), 2s));
}

}  // namespace weir::kafka
