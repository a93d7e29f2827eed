#include "connectors/kafka/base/committer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/net/purpose.h"

namespace weir::kafka {
namespace {

constexpr Millis kCommitBackoff{1000};
constexpr Millis kResendBackoff{200};
constexpr Millis kCommitRequestTimeout{10'000};  // A broker gives up after 5 s by default.
constexpr std::chrono::minutes kSaveInterval{5};

// A copy rewrites every offset, and each partition that starts asks for one.
constexpr Millis kSaveGapPerPartition{1};

}  // namespace

Committer::Committer(TaskParts& parts, const GroupMember& member,
                     std::shared_ptr<Coordinator> coordinator, std::function<void()> wake)
    : parts_(parts),
      member_(member),
      coordinator_(std::move(coordinator)),
      due_at_(parts.context.clock().now() + parts.settings.commit_interval),
      inbox_(std::move(wake)) {}

Instant Committer::next_due() const {
  if (pending_.empty()) return urgent_ ? Instant::min() : due_at_;
  const Instant end = std::min(expires_at_, finish_by_.value_or(expires_at_));
  return in_flight_ ? end : std::min(end, send_at_);
}

void Committer::tick(Partitions& partitions, Instant now) {
  inbox_.run();
  const std::string& group = parts_.spec.group_id;
  if (!pending_.empty()) {
    if (!outcome_ && now >= expires_at_) {
      outcome_ = fmt::format("a commit to group {} took longer than commitTimeout ({} ms)", group,
                             parts_.settings.commit_timeout.count());
    } else if (!outcome_ && finish_by_ && now >= *finish_by_) {
      outcome_ =
          fmt::format("cannot commit to group {}: no answer before the task had to stop", group);
    }
    if (outcome_) conclude(partitions, *outcome_, now);
    if (!outcome_ && !in_flight_ && now >= send_at_) send();
    if (!pending_.empty()) return;
  }
  if (std::exchange(finish_by_, std::nullopt)) return;
  if (urgent_ || now >= due_at_) begin(partitions, now);
}

void Committer::finish(const Partitions& partitions, Instant now, Instant deadline) {
  in_doubt_ |= !pending_.empty();
  save_at_ = now;
  begin(partitions, now);
  finish_by_ = pending_.empty() ? std::nullopt : std::optional(deadline);
}

void Committer::abandon() {
  ++number_;
  pending_.clear();
  problem_.clear();
}

void Committer::send() {
  // A singleton is no member of its group, so Kafka would take its commit over a successor's.
  if (parts_.lease != nullptr && !parts_.lease->held()) return pending_.clear();
  in_flight_ = true;
  coordinator_->send(wire::commit_offsets(member_.identity(), pending_), kCommitRequestTimeout,
                     [this, commit = number_, post = inbox_.poster()](wire::Reply reply) {
                       post([this, commit, kept = std::move(reply)] { on_reply(commit, kept); });
                     });
}

void Committer::on_reply(std::uint64_t commit, const wire::Reply& reply) {
  in_flight_ = false;
  const std::string& group = parts_.spec.group_id;
  std::optional<std::string> outcome = "";
  try {
    const auto [status, topic] = reply.read(wire::read_commit);
    coordinator_->note(status);
    const std::string action = "commit to group " + group;
    // Unlike a moving coordinator, a deleted topic does not come back within the timeout.
    if (status.code == wire::Code::kUnknownTopic) {
      throw std::runtime_error(fmt::format("cannot {}: topic {} is gone.", action, topic));
    }
    const bool of_topic = status.code == wire::Code::kTopicDenied;
    wire::throw_if_failed(parts_.cluster, status,
                          {action, "Read", of_topic ? AclResource::kTopic : AclResource::kGroup,
                           of_topic ? topic : group});
  } catch (const RetriableError&) {
    outcome.reset();
    send_at_ = parts_.context.clock().now() + kResendBackoff;
  } catch (const std::runtime_error& error) {
    outcome = error.what();
  }
  if (commit == number_) outcome_ = std::move(outcome);
}

void Committer::begin(const Partitions& partitions, Instant now) {
  const Instant soonest_save = saved_at_ + kSaveGapPerPartition * std::ssize(partitions);
  if (std::exchange(urgent_, false)) save_at_ = std::min(save_at_, soonest_save);
  const bool saving = now >= save_at_;
  due_at_ = now + parts_.settings.commit_interval;
  if (!saving && save_at_ <= soonest_save) due_at_ = std::min(due_at_, save_at_);
  expires_at_ = now + parts_.settings.commit_timeout;
  send_at_ = now;
  ++number_;
  outcome_.reset();
  pending_.clear();
  if (parts_.lease != nullptr && !parts_.lease->held()) return;
  CommittedOffsets all;
  for (const auto& [name, partition] : partitions) {
    const std::optional<std::int64_t> offset = partition.tracker.committable();
    if (!offset) continue;
    CommittedOffset entry{*offset, encode(partition.metadata, *offset)};
    if (saving) all.emplace(name, entry);
    if (in_doubt_ || partition.commit_wanted > 0 || entry != partition.committed) {
      pending_.emplace(name, std::move(entry));
    }
  }
  if (!all.empty()) {
    saved_at_ = now;
    save_at_ = now + kSaveInterval;
    save(std::move(all));
  }
  if (pending_.empty()) return problem_.clear();
  if (!in_flight_) send();
}

void Committer::save(CommittedOffsets offsets) {
  if (parts_.spec.read_back) return;
  const StoredPositions::Reader reader{creation_time(parts_.stream), parts_.spec.group_id,
                                       parts_.source_cluster_id};
  parts_.positions.save(parts_.stream.name, {reader, std::move(offsets)}, parts_.source_topics);
}

void Committer::conclude(Partitions& partitions, const std::string& failure, Instant now) {
  in_doubt_ = !failure.empty();
  if (failure.empty()) {
    for (auto& [name, offset] : pending_) {
      const auto found = partitions.find(name);
      if (found == partitions.end()) continue;
      found->second.committed = std::move(offset);
      if (found->second.commit_wanted <= number_) found->second.commit_wanted = 0;
    }
    parts_.metrics.record(Measure::kCommits, 1);
  } else {
    if (failure != problem_) parts_.warn(failure);
    parts_.metrics.record(Measure::kCommitFailures, 1);
    due_at_ = now + kCommitBackoff;
  }
  problem_ = failure;
  pending_.clear();
}

}  // namespace weir::kafka
