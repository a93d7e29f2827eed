#include "tests/connectors/kafka/simulation/model/checker.h"

#include <algorithm>

namespace weir::kafka::simulation {

std::vector<RecordId> Checker::new_records(std::int32_t partition, const PartitionLog& log,
                                           int count) {
  std::optional<RecordId> previous;
  if (!log.batches().empty()) previous = log.batches().back()->records.back();
  std::vector<RecordId> ids;
  for (std::int64_t offset = log.end(); offset < log.end() + count; ++offset) {
    ids.push_back(records_.size());
    records_.push_back({partition, offset, std::exchange(previous, ids.back())});
    partitions_[partition].by_offset.emplace(offset, ids.back());
  }
  return ids;
}

void Checker::expired(std::int32_t partition, std::span<const RecordId> records) {
  partitions_[partition].expired = true;
  for (const RecordId id : records) records_[id].expired = true;
}

bool Checker::all_acknowledged(RecordId last) {
  for (std::optional<RecordId> id = last; id && !records_[*id].all_acknowledged;) {
    const SourceRecord& record = records_[*id];
    if (!record.acknowledged && !record.expired) return false;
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
  const auto [first, last] = facts.by_offset.equal_range(offset - 1);
  if (offset == 0 ||
      std::any_of(first, last, [&](const auto& entry) { return all_acknowledged(entry.second); })) {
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
      if (mild_) throw RuleBroken(name() + " arrived twice");
      world_.count("duplicates");
      continue;
    }
    world_.count("records copied");
    if (!record.previous) continue;
    const SourceRecord& previous = records_[*record.previous];
    if (!previous.arrived && !previous.expired) {
      note_skip(partition, name() + " arrived before the one that precedes it");
    }
  }
}

// A former leader's log brings with it what was written there after it was deposed.
void Checker::destination_truncated(std::int32_t partition, const PartitionLog& log) {
  partitions_[partition].destination_truncated = true;
  for (const auto& batch : log.batches()) {
    for (const RecordId& id : batch->records) {
      if (!records_[id].arrived) arrived(partition, {&id, 1});
    }
  }
}

void Checker::acknowledged(std::span<const RecordId> records) {
  for (const RecordId id : records) records_[id].acknowledged = true;
}

std::string Checker::complaint(std::int32_t partition, const PartitionLog& source,
                               const PartitionLog& destination, bool loss_reported) const {
  const auto found = partitions_.find(partition);
  if (found == partitions_.end()) return loss_reported ? "a loss is reported of no records" : "";
  const PartitionFacts& facts = found->second;
  if (loss_reported && (facts.source_truncated || facts.destination_truncated)) return "";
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
      if (copied[id] || records_[id].expired) continue;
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
