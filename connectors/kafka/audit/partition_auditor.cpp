#include "connectors/kafka/audit/partition_auditor.h"

#include <algorithm>
#include <ranges>

#include "connectors/kafka/exact/chunks.h"
#include "connectors/kafka/exact/translation.h"
#include "connectors/kafka/failover/failover_state.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "connectors/kafka/protocol/requests.h"

namespace weir::kafka {
namespace {

constexpr Millis kReadTimeout{30'000};  // A dead leader is replaced within this.
constexpr Millis kLookInterval{100};
constexpr int kAttemptsUnderRetention = 3;

// A translation gives the latest copy of a record, which after a reset would hide that there are
// two. The record itself tells those from the copies of an earlier topic of that name.
std::optional<std::int64_t> earliest_copy(const PersistedMap& store, const CopyName& name,
                                          const CopyMap& map, const Fingerprint& original,
                                          LogCursor& destination, std::int64_t from,
                                          std::int64_t to) {
  std::optional<std::int64_t> earliest;
  for (std::optional<CopyMap> part = map; part; part = older_runs(store, name, *part)) {
    for (const CopyMap::Run& run : std::views::reverse(part->runs)) {
      if (original.offset < run.source || original.offset - run.source >= run.length) continue;
      const std::int64_t offset = run.destination + (original.offset - run.source);
      if (offset < from || offset >= to) continue;
      destination.seek(offset);
      const Fingerprint* copy = destination.peek(offset + 1);
      if (copy != nullptr && copy->whole == original.whole) earliest = offset;
    }
  }
  return earliest;
}

std::function<bool(std::int64_t)> within(std::vector<SharedHistory::Range> ranges) {
  return [ranges = std::move(ranges)](std::int64_t offset) {
    return std::ranges::any_of(
        ranges, [&](const auto& range) { return range.from <= offset && offset < range.to; });
  };
}

}  // namespace

PartitionAuditor::PartitionAuditor(const AuditedCopy& copy, const AuditSurvey& survey,
                                   const AuditOptions& options, Instant began,
                                   std::int64_t began_ms, std::atomic<std::int64_t>& bytes_read)
    : copy_(copy),
      survey_(survey),
      options_(options),
      began_(began),
      began_ms_(began_ms),
      reading_{.rules = {options.ignores("timestamp"), options.ignores("headers"),
                         survey.source.cluster_id},
               .bytes_read = &bytes_read},
      source_(copy.source, kReadTimeout),
      destination_(copy.destination, kReadTimeout) {
  source_.learn_leaders(survey.source);
  destination_.learn_leaders(survey.destination);
}

void PartitionAuditor::cancel() {
  source_.network().cancel();
  destination_.network().cancel();
}

void PartitionAuditor::renew() { moved_at_ = system_clock().now(); }

bool PartitionAuditor::wait() {
  if (!may_move_ || system_clock().now() - moved_at_ >= options_.wait) return false;
  destination_.network().pause(kLookInterval);
  return true;
}

PartitionAuditor::Outcome PartitionAuditor::audit(const AuditedPartition& partition) {
  for (int attempt = 1;; ++attempt) {
    try {
      // A copy that has stood still since the audit began is not waited for once for each
      // partition.
      moved_at_ = began_;
      may_move_ = !partition.promoted_at;
      if (!partition.has_source) return find_strays(partition);
      return compare(partition, !partition.committed.onward_topic_ids.empty());
    } catch (const OffsetOutOfRange&) {
      if (attempt == kAttemptsUnderRetention) throw;
    }
  }
}

CopyName PartitionAuditor::name_of(const AuditedPartition& partition) const {
  return {copy_.stream->spec.group_id, survey_.source.cluster_id, partition.source,
          partition.destination_topic, partition.destination_topic_id};
}

PartitionAuditor::Outcome PartitionAuditor::find_strays(const AuditedPartition& partition) {
  KafkaCursor log(destination_, survey_.destination,
                  {partition.destination_topic, partition.source.index}, reading_);
  Outcome outcome;
  const std::int64_t end = log.present_end();
  if (partition.promoted_at) return {.taken_over = end};
  for (log.seek(log.offset_at(wire::kEarliestTime)); log.peek(end) != nullptr; log.advance()) {
    outcome.compared.add({Difference::Kind::kExtra, std::nullopt, log.peek(end)->offset});
  }
  return outcome;
}

std::int64_t PartitionAuditor::first_to_copy(const AuditedPartition& partition) const {
  if (!copy_.stream || !copy_.stream->may_start_later) return 0;
  const auto& starts = copy_.stream->spec.start_offsets;
  const auto start = starts.find(partition.source.index);
  return partition.committed.first.value_or(start == starts.end() ? 0 : start->second);
}

// With the origin header, records that came from the destination are not copied back. Those that
// `others_write` at the destination have no mark; otherwise such a record is extra.
PartitionAuditor::Outcome PartitionAuditor::compare(const AuditedPartition& partition,
                                                    bool others_write) {
  KafkaCursor::Options originals = reading_;
  KafkaCursor::Options copies = reading_;
  const bool marks = partition.committed.marks_origin == true;
  if (marks) {
    originals.leaves_out = [this](const Record& record) {
      return std::ranges::any_of(record.headers, [&](const Header& header) {
        return header.name == kOriginHeaderName && header.value == survey_.destination.cluster_id;
      });
    };
  }
  if (marks && !partition.committed.has_unmarked) {
    copies.leaves_out = [this, others_write](const Record& record) {
      const bool marked =
          !record.headers.empty() && record.headers.back().name == kOriginHeaderName;
      return marked ? record.headers.back().value != survey_.source.cluster_id : others_write;
    };
  }
  // In a compacted topic the failback has written their keys again, so the sides must agree.
  if (survey_.maps && !partition.compacted) {
    if (const std::optional<Stored> stored = survey_.maps->get(history_key(name_of(partition)))) {
      const SharedHistory history = decode_history(stored->value);
      originals.is_stranded = within(history.stranded_at_source);
      copies.is_stranded = within(history.stranded_at_destination);
    }
  }
  KafkaCursor source(source_, survey_.source, partition.source, originals);
  KafkaCursor destination(destination_, survey_.destination,
                          {partition.destination_topic, partition.source.index}, copies);

  AuditScope scope;
  scope.destination_end =
      partition.destination_end ? *partition.destination_end : destination.present_end();
  scope.source_end = partition.source_end ? *partition.source_end : source.present_end();
  std::int64_t earliest = source.offset_at(wire::kEarliestTime);
  if (options_.since) {
    const std::int64_t recent = source.offset_at(options_.since_ms(began_ms_));
    earliest = std::max(earliest, recent < 0 ? scope.source_end : recent);
  }
  scope.source_from = std::max(earliest, std::min(first_to_copy(partition), scope.source_end));
  if (partition.retention)
    scope.expired_before_ms = system_clock().epoch_ms() - partition.retention->count();
  if (partition.promoted_at) scope.own_from = *partition.promoted_at;
  place_in_destination(partition, source, destination, scope);

  const Comparison logs{source, destination, *this, scope};
  const Outcome outcome{partition.compacted ? compare_by_key(logs) : compare_in_order(logs),
                        scope.source_from - earliest, destination.left_out(),
                        std::max<std::int64_t>(0, scope.destination_end - scope.own_from),
                        source.stranded() + destination.stranded()};
  // What has come back shows that others write there, even while the opposite mirror is stopped.
  const bool again = !others_write && source.left_out() > 0 && outcome.compared.extra > 0;
  return again ? compare(partition, /*others_write=*/true) : outcome;
}

void PartitionAuditor::place_in_destination(const AuditedPartition& partition, KafkaCursor& source,
                                            KafkaCursor& destination, AuditScope& scope) const {
  const std::int64_t earliest = destination.offset_at(wire::kEarliestTime);
  scope.destination_from = earliest;
  scope.may_have_older = scope.source_from > 0;
  scope.may_have_lost = earliest > 0;
  std::optional<OffsetTranslator> map;
  std::optional<Translation> start;
  if (survey_.maps) {
    const CopyName name = name_of(partition);
    map = OffsetTranslator::load(*survey_.maps, name,
                                 std::min(scope.destination_end, scope.own_from));
    if (map) start = map->to_destination(scope.source_from);
    source.seek(scope.source_from);
    if (const Fingerprint* first = start ? source.peek(scope.source_end) : nullptr) {
      const auto earlier = earliest_copy(*survey_.maps, name, map->map(), *first, destination,
                                         earliest, start->offset);
      if (earlier) start = Translation{*earlier};
    }
  }
  if (start && start->ahead && scope.may_have_older) {
    // A copy that is behind has older records to bring first.
    scope.destination_from = std::max(earliest, start->offset);
    scope.may_have_lost = false;
  } else if (start && start->offset > earliest) {
    // A source that is whole leaves no excuse for earlier records.
    if (scope.may_have_older) scope.destination_from = start->offset;
    scope.may_have_older = scope.may_have_lost = false;
  } else if (const auto kept = start ? map->to_source(earliest) : std::nullopt) {
    scope.may_have_older = false;
    if (scope.may_have_lost) scope.kept_from = kept->offset;
  } else if (options_.since && !reading_.rules.ignores_timestamp) {
    const std::int64_t recent = destination.offset_at(options_.since_ms(began_ms_));
    scope.destination_from = std::max(earliest, recent < 0 ? scope.destination_end : recent);
    scope.may_have_lost &= scope.destination_from == earliest;
  }
}

}  // namespace weir::kafka
