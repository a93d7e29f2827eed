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
constexpr Duration kIdleReviewInterval = 1s;
constexpr Duration kDrainTime = 5s;
constexpr Duration kLeaveTime = 2s;
constexpr std::size_t kMaxRecordsPerPoll = 8192;
constexpr int kMaxRunsPerPoll = 1024;

double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace

KafkaTask::KafkaTask(TaskParts parts, TaskContext& task, const TopicSelector& selector,
                     const MakeHandler& make_handler)
    : parts_(std::move(parts)),
      task_(task),
      clock_(parts_.context.clock()),
      handler_(make_handler(request_review_)),
      coordinator_(std::make_shared<Coordinator>(
          parts_.client, parts_.cluster, parts_.spec.group_id,
          MemberTag::of(parts_.stream).client_id(parts_.cluster.setting("client.id")) +
              host_tag(parts_.context))),
      member_(coordinator_, request_review_),
      delivery_(parts_, *handler_, request_step_),
      committer_(parts_, member_, coordinator_, request_review_),
      assignment_(parts_, delivery_, committer_, request_step_),
      reporter_(parts_, task),
      watch_(parts_, selector, coordinator_, request_review_),
      session_timeout_(member_.session_timeout()) {
  unassigned_since_ = last_record_at_ = last_poll_began_ = last_poll_ended_ = stepped_at_ =
      clock_.now();
}

Instant KafkaTask::next_review() const {
  // Idle tasks fall due together, which spares the host thousands of wake-ups.
  return changed_ ? reviewed_at_ + kBusyReviewInterval
                  : wire::next_multiple(reviewed_at_, kIdleReviewInterval);
}

Instant KafkaTask::next_step() const {
  if (phase_ == Phase::kLeaving) return phase_ends_at_;
  if (phase_ == Phase::kDraining || phase_ == Phase::kConfirming) {
    return std::min(phase_ends_at_, next_review());
  }
  const Instant commit_at = std::max(committer_.next_due(), stepped_at_ + 10ms);
  if (phase_ == Phase::kCommitting) return std::min(commit_at, next_review());
  const bool may_poll = stepped_at_ >= retry_at_;
  if (more_waiting_ && may_poll && !delivery_.full()) return stepped_at_;
  // Even a timeout of 0 must not spin.
  const Instant poll_at = stepped_at_ + std::max<Duration>(parts_.settings.poll_timeout, 1ms);
  return std::min({next_review(), commit_at, may_poll ? poll_at : retry_at_});
}

void KafkaTask::step(Instant now) {
  inbox_.run();
  const bool review_due = review_due_.exchange(false);
  if (phase_ == Phase::kReading) read(now);
  if (phase_ != Phase::kReading) continue_revoking(now);
  if (phase_ >= Phase::kLeaving) return;
  now = clock_.now();
  if (phase_ == Phase::kReading) committer_.tick(assignment_.partitions(), now);
  if (review_due || now >= next_review()) review(now);
  if (subscribed_) dead_members_.poll();
  if (!stop_by_) handler_->tick(now, {.caught_up = caught_up_});
  reporter_.publish(handler_->status());
  stepped_at_ = clock_.now();
}

void KafkaTask::read(Instant now) {
  assignment_.collect(now);
  changed_ |= delivery_.busy();
  if (now < retry_at_) return;
  poll_group(now);
  poll(now);
}

void KafkaTask::poll(Instant now) {
  const Instant began = stepped_at_;
  std::size_t records = 0;
  more_waiting_ = true;
  const int most_runs = phase_ == Phase::kReading ? kMaxRunsPerPoll : 0;
  for (int runs = 0; runs < most_runs && records < kMaxRecordsPerPoll && !delivery_.full();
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

void KafkaTask::poll_group(Instant now) {
  using enum RebalanceEvent::Kind;
  while (const std::optional<RebalanceEvent> event = member_.poll()) {
    if (event->kind == kFailure) return fail_poll(event->cause, now);
    if (event->kind != kAssigned) {
      return revoke_partitions(now, now + kDrainTime + parts_.settings.commit_timeout,
                               event->kind == kRevoked);
    }
    assign(event->partitions, now);
  }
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
  request_review_();
}

void KafkaTask::assign(const std::vector<TopicPartition>& partitions, Instant now) {
  assignment_.set_partitions(partitions, now);
  watch_.locate(assignment_.unlocated());
  parts_.assigned = true;
  parts_.metrics.record(Measure::kRebalances, 1);
  failed_polls_ = 0;
  poll_problem_.clear();
  request_review_();
}

void KafkaTask::revoke_partitions(Instant now, Instant deadline, bool commit) {
  // What is in flight gets a moment, since the next owner would send it again.
  phase_ = Phase::kDraining;
  phase_ends_at_ = now + std::min(kDrainTime, (deadline - now) / 2);
  commit_by_ = commit ? std::optional(deadline) : std::nullopt;
}

bool KafkaTask::any_in_flight() {
  return std::ranges::any_of(assignment_.partitions(), [](const auto& entry) {
    return entry.second.tracker.in_flight().records > 0;
  });
}

void KafkaTask::continue_revoking(Instant now) {
  if (phase_ <= Phase::kConfirming) assignment_.collect(now);
  if (phase_ == Phase::kDraining) {
    if (any_in_flight() && now < phase_ends_at_) return;
    phase_ = Phase::kConfirming;
    delivery_.confirm_now();
  }
  if (phase_ == Phase::kConfirming) {
    // After a new leader epoch, the next owner would copy unconfirmed records again.
    if (commit_by_ && !delivery_.is_confirmed() && now < phase_ends_at_) return;
    phase_ = Phase::kCommitting;
    if (commit_by_) committer_.finish(assignment_.partitions(), now, *commit_by_);
  }
  if (phase_ == Phase::kCommitting) {
    if (committer_.finishing()) committer_.tick(assignment_.partitions(), now);
    if (!committer_.finishing()) finish_revoking(now);
  }
  if (phase_ == Phase::kLeaving &&
      (now >= phase_ends_at_ || (member_.has_left() && positions_saved_))) {
    phase_ = Phase::kStopped;
  }
}

void KafkaTask::finish_revoking(Instant now) {
  const bool abandoned = any_in_flight();
  committer_.abandon();
  assignment_.set_partitions({}, now);
  watch_.locate({});
  if (abandoned) delivery_.close_transport();
  parts_.assigned = false;
  unassigned_since_ = now;
  if (!stop_by_) {
    phase_ = Phase::kReading;
    member_.release();
    return request_review_();
  }
  phase_ = Phase::kLeaving;
  phase_ends_at_ = std::min(*stop_by_, now + kLeaveTime);
  member_.leave();
  parts_.positions.when_saved(parts_.stream.name, [this, post = inbox_.poster()] {
    post([this] { positions_saved_ = true; });
  });
}

void KafkaTask::take_source_update(Instant now) {
  const SourceUpdate update = watch_.take(now);
  if (!update.problem.empty() && source_problem_.empty()) parts_.warn(update.problem);
  source_problem_ = update.problem;
  if (update.unmatched) unmatched_ = *update.unmatched;
  if (update.topics) {
    parts_.source_cluster_id = update.cluster_id;
    assignment_.set_topics(*update.topics, now);
    assignment_.recall_losses(update.stored);
  }
  if (update.located) assignment_.locate(*update.located, now);
  if (update.bounds) assignment_.learn(*update.bounds);
  if (update.topics) follow_topics(*update.topics, now);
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
  wire::Subscription subscription;
  for (const SourceTopic& topic : topics) subscription[topic.name] = topic.partitions;
  if (!std::exchange(subscribed_, !topics.empty())) unassigned_since_ = now;
  member_.subscribe(std::move(subscription));
}

void KafkaTask::request_stale_ends(Instant now) {
  const std::optional<Millis> interval = parts_.settings.broker_offsets_interval;
  if (!interval || now - asked_ends_at_ < std::min<Millis>(*interval, 1s)) return;
  const std::int64_t stale_before = clock_.epoch_ms() - interval->count();
  std::vector<TopicPartition> stale;
  bool unplaced = false;
  for (const auto& [name, partition] : assignment_.partitions()) {
    if (partition.position.end_known_ms >= stale_before && partition.tracker.next()) continue;
    stale.push_back(name);
    unplaced |= !partition.tracker.next();
  }
  if (stale.empty()) return;
  asked_ends_at_ = now;
  watch_.request_bounds(stale, unplaced);
}

void KafkaTask::review(Instant now) {
  reviewed_at_ = now;
  changed_ = false;
  // The partitions are left as they are while their last offsets are committed.
  if (phase_ == Phase::kReading) {
    take_source_update(now);
    assignment_.review(*handler_, now);
    request_stale_ends(now);
  }
  std::vector<std::string> notes = assignment_.topic_notes();
  notes.insert(notes.end(), unmatched_.patterns.begin(), unmatched_.patterns.end());
  log_new({&unmatched_.names, &notes, &assignment_.destination_problems()});
  caught_up_ = caught_up_ || (parts_.assigned && assignment_.caught_up());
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
  std::vector<std::string> found{
      source_problem_.empty() ? assignment_.fetch_problem(now) : source_problem_, poll_problem_,
      committer_.problem()};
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
  if (std::exchange(stop_by_, deadline)) return;
  // A source that is away must not use up all the time that the host gives.
  const Instant now = clock_.now();
  const bool lost = phase_ != Phase::kReading && !commit_by_;
  revoke_partitions(now, std::min(deadline, now + 2 * kDrainTime), !lost);
}

}  // namespace weir::kafka
