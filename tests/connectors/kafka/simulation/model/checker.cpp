#include "tests/connectors/kafka/simulation/model/checker.h"

#include <algorithm>
#include <ranges>

namespace weir::kafka::simulation {

std::vector<RecordId> Checker::new_records(std::int32_t partition, const PartitionLog& log,
                                           int count) {
  std::optional<RecordId> previous;
  for (const auto& batch : std::views::reverse(log.batches())) {
    if (batch->records.empty()) continue;
    previous = batch->records.back();
    break;
  }
  std::vector<RecordId> ids;
  for (std::int64_t offset = log.end(); offset < log.end() + count; ++offset) {
    ids.push_back(records_.size());
    records_.push_back({partition, offset, std::exchange(previous, ids.back())});
    partitions_[partition].by_offset.emplace(offset, ids.back());
  }
  return ids;
}

RecordId Checker::foreign_record() {
  shared_ = true;
  records_.push_back({.partition = -1, .arrived = true});
  return records_.size() - 1;
}

void Checker::producers_expired(std::int32_t partition, bool sooner_than_by_default) {
  partitions_[partition].may_repeat = true;
  partitions_[partition].expired_early |= sooner_than_by_default;
}

void Checker::compacted(std::int32_t partition, std::span<const RecordId> records) {
  partitions_[partition].may_repeat = true;
  for (const RecordId id : records) records_[id].expired = true;
}

void Checker::source_truncated(std::int32_t partition, bool by_former_log) {
  PartitionFacts& facts = partitions_[partition];
  facts.source_truncated = facts.may_repeat = true;
  facts.source_returned |= by_former_log;
  // A copy that has only chosen its first offset cannot tell what the log has before it.
  const bool any_arrived = std::ranges::any_of(
      facts.by_offset, [&](const auto& entry) { return records_[entry.second].arrived; });
  if (exact_ && !any_arrived) facts.first = facts.committed;
}

void Checker::expired(std::int32_t partition, std::span<const RecordId> records) {
  partitions_[partition].expired = partitions_[partition].may_repeat = true;
  for (const RecordId id : records) records_[id].expired = true;
}

bool Checker::all_acknowledged(RecordId last) {
  for (std::optional<RecordId> id = last; id && !records_[*id].all_acknowledged;) {
    const SourceRecord& record = records_[*id];
    // An exact copy also learns from the destination's log what that has.
    if (!(exact_ ? record.arrived : record.acknowledged) && !record.expired) return false;
    id = record.previous;
  }
  return records_[last].all_acknowledged = true;
}

// Only a source that was truncated can make weir skip records, and it must then report that.
void Checker::note_skip(std::int32_t partition, const std::string& text) {
  PartitionFacts& facts = partitions_[partition];
  if (!facts.source_truncated) throw RuleBroken(text);
  if (!facts.skipped.empty()) return;
  world_.trace("checker: {}", text);
  facts.skipped = text;
}

void Checker::committed(std::int32_t partition, std::int64_t offset) {
  PartitionFacts& facts = partitions_[partition];
  if (mild_ && offset < facts.committed) {
    throw RuleBroken(fmt::format("the commit of partition {} went back from {} to {}", partition,
                                 facts.committed, offset));
  }
  facts.committed = offset;
  const auto later = facts.by_offset.lower_bound(offset);
  if (later == facts.by_offset.begin()) return;
  // After a truncation, a marker may lie where a record once did.
  if (exact_ && facts.source_truncated) return;
  const auto [first, last] = facts.by_offset.equal_range(std::prev(later)->first);
  if (std::any_of(first, last, [&](const auto& entry) { return all_acknowledged(entry.second); })) {
    return;
  }
  note_skip(partition, fmt::format("the commit of offset {} of partition {} is ahead of what the "
                                   "destination has acknowledged",
                                   offset, partition));
}

void Checker::arrived(std::int32_t partition, std::span<const RecordId> records) {
  for (const RecordId id : records) {
    SourceRecord& record = records_.at(id);
    const auto name = [&] {
      return fmt::format("record {} (offset {} of partition {})", id, record.offset,
                         record.partition);
    };
    if (record.partition != partition) throw RuleBroken(name() + " went to another partition");
    if (std::exchange(record.arrived, true)) {
      if (mild_ || (exact_ && !partitions_[partition].may_repeat)) {
        throw RuleBroken(name() + " arrived twice");
      }
      if (!exact_) world_.count("duplicates");
      continue;
    }
    world_.count("records copied");
    if (!record.previous) continue;
    const SourceRecord& previous = records_[*record.previous];
    // A log that has lost records, or forgets a producer early, may take a batch out of turn. That
    // must then be reported.
    const PartitionFacts& facts = partitions_[partition];
    if (exact_ && (facts.destination_truncated || facts.expired_early)) continue;
    if (!previous.arrived && !previous.expired && previous.offset >= partitions_[partition].first) {
      note_skip(partition, name() + " arrived before the one that precedes it");
    }
  }
}

// A former leader's log brings with it what was written there after it was deposed.
void Checker::destination_truncated(std::int32_t partition, const PartitionLog& log) {
  partitions_[partition].destination_truncated = partitions_[partition].may_repeat = true;
  for (const auto& batch : log.batches()) {
    for (const RecordId& id : batch->records) {
      if (!records_[id].arrived) arrived(partition, {&id, 1});
    }
  }
}

void Checker::acknowledged(std::span<const RecordId> records) {
  for (const RecordId id : records) records_[id].acknowledged = true;
}

// Ids rise in the order in which the source took the records.
std::string Checker::order_complaint(std::int32_t partition, const PartitionLog& log,
                                     Reported reported) const {
  const PartitionFacts& facts = partitions_.at(partition);
  if (reported.repeats && !facts.may_repeat) return "repeats are reported, which cannot be";
  if (reported.repeats || facts.source_returned) return "";
  std::optional<RecordId> last;
  for (const auto& batch : log.batches()) {
    for (const RecordId id : batch->records) {
      if (records_[id].partition < 0) continue;
      if (id <= last) {
        return fmt::format("partition {} has record {} after record {}", partition, id, *last);
      }
      last = id;
    }
  }
  return "";
}

std::string Checker::translation_complaint(std::int32_t partition, const PartitionLog& destination,
                                           const Translate& translate) const {
  const auto facts = partitions_.find(partition);
  if (facts == partitions_.end() || facts->second.source_truncated) return "";
  std::optional<std::int64_t> after_last;
  for (const auto& batch : destination.batches()) {
    std::int64_t offset = batch->offset - 1;
    for (const RecordId id : batch->records) {
      ++offset;
      if (records_[id].partition < 0) continue;
      for (const std::int64_t source :
           {after_last.value_or(records_[id].offset), records_[id].offset}) {
        // Where others write too, an offset in a gap may be put before their records.
        const std::optional<std::int64_t> given = translate(source);
        if (given == offset || (source != records_[id].offset && given < offset && shared_))
          continue;
        return fmt::format("offset {} of partition {} is translated to {}, not {}", source,
                           partition, given.value_or(-1), offset);
      }
      after_last = records_[id].offset + 1;
    }
  }
  return "";
}

std::string Checker::complaint(std::int32_t partition, const PartitionLog& source,
                               const PartitionLog& destination, Reported reported) const {
  const bool loss_reported = reported.loss;
  const auto found = partitions_.find(partition);
  if (found == partitions_.end()) return loss_reported ? "a loss is reported of no records" : "";
  const PartitionFacts& facts = found->second;
  if (std::string text = exact_ ? order_complaint(partition, destination, reported) : "";
      !text.empty()) {
    return text;
  }
  if (loss_reported && (facts.source_truncated || (facts.destination_truncated && !exact_))) {
    return "";
  }
  if (loss_reported && !facts.expired) {
    return fmt::format("a loss is reported for partition {}, which had none", partition);
  }
  if (!facts.skipped.empty()) return facts.skipped;
  std::vector<bool> copied(records_.size());
  for (const auto& batch : destination.batches()) {
    for (const RecordId id : batch->records) copied[id] = true;
  }
  for (const auto& batch : source.batches()) {
    for (const RecordId id : batch->records) {
      // One that had expired is back only because an old replica leads again.
      if (copied[id] || records_[id].expired || records_[id].offset < facts.first) continue;
      return fmt::format("record {} (offset {} of partition {}) is not at the destination", id,
                         records_[id].offset, partition);
    }
  }
  if (mild_ && facts.committed != source.end()) {
    return fmt::format("partition {} is committed at {}, but ends at {}", partition,
                       facts.committed, source.end());
  }
  return "";
}

}  // namespace weir::kafka::simulation
