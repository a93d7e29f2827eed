#include "connectors/kafka/base/committer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::kafka {
namespace {

constexpr Millis kCommitBackoff{1000};
constexpr std::chrono::minutes kSaveInterval{5};

}  // namespace

Committer::Committer(TaskParts& parts, Group& group, Instant now)
    : parts_(parts), group_(group), due_at_(now + parts.settings.commit_interval) {}

void Committer::tick(Partitions& partitions, Instant now) {
  if (!pending_.empty()) {
    const std::optional<std::string> failure = group_.commit_outcome(Millis{0});
    if (!failure && now < expires_at_) return;
    conclude(partitions, failure, now);
  }
  if (hurried_ || now >= due_at_) begin(partitions, now);
}

void Committer::finish(Partitions& partitions, Instant deadline) {
  const Clock& clock = parts_.context.clock();
  hurry();
  begin(partitions, clock.now());
  if (!pending_.empty()) {
    const auto wait = std::chrono::ceil<Millis>(std::min(deadline, expires_at_) - clock.now());
    std::optional<std::string> failure = group_.commit_outcome(wait);
    if (!failure && deadline < expires_at_) {
      failure =
          fmt::format("group {}: no answer before the task had to stop", parts_.spec.group_id);
    }
    conclude(partitions, failure, clock.now());
  }
  problem_.clear();
}

void Committer::begin(const Partitions& partitions, Instant now) {
  const bool saving = std::exchange(hurried_, false) || now >= save_at_;
  due_at_ = now + parts_.settings.commit_interval;
  expires_at_ = now + parts_.settings.commit_timeout;
  pending_.clear();
  // A singleton is no member of its group, so Kafka would take its commit over a successor's.
  if (parts_.lease != nullptr && !parts_.lease->held()) return;
  CommittedOffsets all;
  for (const auto& [name, partition] : partitions) {
    const std::optional<std::int64_t> offset = partition.ledger.committable();
    if (!offset) continue;
    CommittedOffset entry{*offset, encode(partition.stamp, *offset)};
    if (saving) all.emplace(name, entry);
    if (entry != partition.committed) pending_.emplace(name, std::move(entry));
  }
  if (!all.empty()) {
    save_at_ = now + kSaveInterval;
    save(std::move(all));
  }
  if (pending_.empty()) return problem_.clear();
  group_.commit(pending_);
}

void Committer::save(CommittedOffsets offsets) {
  if (parts_.spec.read_back) return;
  const StoredPositions::Reader reader{creation_of(parts_.stream), parts_.spec.group_id,
                                       parts_.source_cluster_id};
  parts_.positions.save(parts_.stream.name, {reader, std::move(offsets)}, parts_.source_topics);
}

void Committer::conclude(Partitions& partitions, const std::optional<std::string>& failure,
                         Instant now) {
  if (failure && failure->empty()) {
    for (auto& [name, offset] : pending_) {
      const auto found = partitions.find(name);
      if (found != partitions.end()) found->second.committed = std::move(offset);
    }
    parts_.metrics.record(Measure::kCommits, 1);
    problem_.clear();
  } else {
    const std::string problem =
        failure ? "cannot commit to " + *failure
                : fmt::format("a commit to group {} took longer than commitTimeout ({} ms)",
                              parts_.spec.group_id, parts_.settings.commit_timeout.count());
    if (problem != problem_) parts_.warn(problem);
    problem_ = problem;
    parts_.metrics.record(Measure::kCommitFailures, 1);
    due_at_ = now + kCommitBackoff;
  }
  pending_.clear();
}

}  // namespace weir::kafka
