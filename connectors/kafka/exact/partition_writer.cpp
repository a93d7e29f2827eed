#include "connectors/kafka/exact/partition_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/exact/chunks.h"

namespace weir::kafka {
namespace {

using EndingKind = PartitionWriter::Ending::Kind;

// Half of the default producer.id.expiration.ms, which a broker counts from the timestamps of the
// producer's last batch.
constexpr std::int64_t kGuardMs = 12LL * 3600 * 1000;

// No broker is likely to forget it sooner, whatever its setting.
constexpr std::int64_t kSureGuardMs = 5LL * 60 * 1000;

constexpr int kRejectionsForANewId = 3;
constexpr Millis kSaveDelay{1000};

CopyProgress& filled(std::optional<CopyProgress>& progress) {
  return progress ? *progress : progress.emplace();
}

}  // namespace

PartitionWriter::PartitionWriter(CopyOrigin origin, const BatchRules& rules, BatchLimits& limits,
                                 const Clock& clock, std::optional<std::int64_t> rejected_at)
    : origin_(std::move(origin)),
      to_{origin_.name.destination_topic, origin_.name.source.index},
      rules_(rules),
      limits_(limits),
      clock_(clock),
      rejected_at_(rejected_at),
      queue_(rules, to_.topic, 0),
      position_(origin_.position) {}

const CopyMap* PartitionWriter::map() const {
  if (numbering_) return &numbering_->map();
  return claimed_ ? &*claimed_ : nullptr;
}

std::optional<std::int64_t> PartitionWriter::rejected_at() const {
  return rejections_ >= kRejectionsForANewId ? std::optional(queue_.written()) : std::nullopt;
}

void PartitionWriter::end(EndingKind kind, std::string cause) {
  if (std::exchange(stage_, Stage::kEnded) == Stage::kEnded) return;
  // To copy without the map would repeat records, and leave it to translate offsets wrongly.
  const bool has_map = map() != nullptr && revision_ != kAbsent;
  if (kind == EndingKind::kUnavailable &&
      (has_map || origin_.identical_offsets || origin_.had_map)) {
    kind = EndingKind::kHeld;
  }
  filled(progress_).ending = {kind, std::move(cause)};
}

std::optional<CopyProgress> PartitionWriter::take_progress() {
  if (!progress_) return std::nullopt;
  progress_->position = position_;
  if (numbering_ && position_.number > map()->first) {
    progress_->written_end = map()->destination_of(position_.number - 1) + 1;
  }
  if (!queue_.empty()) progress_->oldest_pending = map()->source_of(queue_.written());
  if (queue_.empty()) progress_->oldest_pending = misplaced_;
  return std::exchange(progress_, std::nullopt);
}

void PartitionWriter::take_claim(MapStore::Outcome outcome) {
  using enum MapStore::Outcome::Kind;
  if (outcome.kind == kRefused) return end(EndingKind::kUnavailable, outcome.cause);
  if (outcome.kind == kUnreadable) return end(EndingKind::kHeld, outcome.cause);
  if (outcome.kind != kDone) return;
  claimed_ = std::move(outcome.map);
  revision_ = outcome.revision;
  const bool promoted = claimed_ && claimed_->promoted;
  stage_ = promoted ? Stage::kPromoted : Stage::kFindEnd;
  if (promoted) filled(progress_).promoted = true;
  // It has been moved since this commit, so its numbers may stand for other records.
  if (claimed_ && claimed_->moved_ms != origin_.moved_ms) position_.end = -1;
  check_revision();
}

void PartitionWriter::map_changed(Revision revision) {
  seen_revision_ = std::max(seen_revision_, revision);
  if (revision == kAbsent && revision_ != kAbsent) {
    if (!numbering_ || saving_) return end(EndingKind::kInterrupted);
    revision_ = seen_revision_ = kAbsent;
    numbering_->map() = without_older_runs(*map());
    save_at_ = clock_.now();
  }
  check_revision();
}

void PartitionWriter::check_revision() {
  if (stage_ != Stage::kClaim && !saving_ && seen_revision_ > revision_) {
    end(EndingKind::kInterrupted);
  }
}

std::optional<Instant> PartitionWriter::save_at() const {
  if (saving_ || (stage_ != Stage::kWrite && stage_ != Stage::kFirstSave) ||
      numbering_->waiting_epoch(queue_.written()) != Numbering::kNone) {
    return std::nullopt;
  }
  return numbering_->has_unsaved() ? Instant() : save_at_;
}

void PartitionWriter::save_later() {
  if (!save_at_) save_at_ = clock_.now() + kSaveDelay;
}

MapStore::Save PartitionWriter::begin_save() {
  saving_ = true;
  save_at_.reset();
  if (numbering_->has_unsaved()) queue_.close_last();
  numbering_->begin_save();
  numbering_->map().leader_epoch = position_.leader_epoch;
  return {name(), *map(), revision_, queue_.written()};
}

void PartitionWriter::take_save(const MapStore::Outcome& outcome) {
  using enum MapStore::Outcome::Kind;
  saving_ = false;
  if (outcome.kind == kRefused) return end(EndingKind::kUnavailable, outcome.cause);
  if (outcome.kind != kDone) return end(EndingKind::kInterrupted, outcome.cause);
  revision_ = outcome.revision;
  numbering_->end_save(*outcome.map);
  check_revision();
  if (stage_ == Stage::kFirstSave) go_on();
}

// Old clusters have no topic ids, and a topic that is made anew counts its epochs from 0.
std::int32_t PartitionWriter::least_leader_epoch() const {
  if (name().destination_topic_id.empty()) return -1;
  return std::max(position_.leader_epoch, map() != nullptr ? map()->leader_epoch : -1);
}

void PartitionWriter::doubt() {
  if (stage_ == Stage::kFirstSave) return end(EndingKind::kInterrupted);
  if (stage_ == Stage::kScan || stage_ == Stage::kProducerId || stage_ == Stage::kWrite) {
    stage_ = Stage::kFindEnd;
  }
  queue_.forget_in_flight();
  guarded_until_ms_ = 0;
}

void PartitionWriter::take_end(std::int64_t end, std::int32_t leader_epoch, Instant asked_at) {
  heard_at_ = asked_at;
  scan_.emplace(end, leader_epoch, position_);
  stage_ = Stage::kScan;
  if (map() != nullptr && scan_->skip_if_unchanged(*map())) end_scan();
}

bool PartitionWriter::take_slice(const TailScan::Slice& slice) {
  const bool advanced = scan_->take(map(), slice);
  if (scan_->done()) end_scan();
  return advanced;
}

void PartitionWriter::end_scan() {
  if (map() != nullptr && scan_->needs_older_runs(*map())) return claim_older_runs();
  if (numbering_) return resume_after_scan();
  claimed_ ? start_from_claimed() : start_without_map();
}

void PartitionWriter::claim_older_runs() {
  if (numbering_) return end(EndingKind::kInterrupted);
  chunks_ = 4 * chunks_ + 1;
  stage_ = Stage::kClaim;
}

void PartitionWriter::resume_after_scan() {
  CopyMap found = *map();
  const Tail tail = scan_->conclude(found);
  const std::int64_t next = queue_.written();
  // The stored map must judge all else, since this one may be ahead of it.
  if (tail.stray || tail.unseen || tail.number < next || rejected_at() == tail.number ||
      found.destination_of(next) < position_.end ||
      (tail.foreign && origin_.identical_offsets && !queue_.empty())) {
    return end(EndingKind::kInterrupted);
  }
  stage_ = Stage::kWrite;
  // After a failover they may stay the last, and then the map need not be shared.
  others_follow_ = tail.foreign && queue_.empty() && !map()->shared;
  if (others_follow_) {
    heard_at_ = {};
    if (tail.number != next) end(EndingKind::kInterrupted);
    return;
  }
  if (tail.foreign || found.leader_epoch != scan_->leader_epoch()) save_later();
  numbering_->map() = std::move(found);
  position_.leader_epoch = scan_->leader_epoch();
  written_to(tail.number);
}

void PartitionWriter::start_from_claimed() {
  CopyMap found = *claimed_;
  const bool needs_id = claimed_->producer_epochs.back().epoch >= RecordAccumulator::kLastEpoch ||
                        (rejected_at_ && rejected_at_ == scan_->conclude(found).number);
  if (!needs_id) return start(std::nullopt);
  stage_ = Stage::kProducerId;
}

void PartitionWriter::start_without_map() {
  if (position_.end >= 0 && position_.end != scan_->end()) {
    return end(EndingKind::kMapLost,
               fmt::format("its map is gone from topic {}, and {} no longer ends at offset {}, so "
                           "weir cannot tell which records it has",
                           kMapTopic, to_.name(), position_.end));
  }
  if (origin_.acknowledged_end > scan_->end()) {
    position_.end = scan_->end();
    return end(EndingKind::kTruncated);
  }
  stage_ = Stage::kProducerId;
}

void PartitionWriter::start(std::optional<std::int64_t> producer_id) {
  CopyMap map = claimed_ ? *claimed_ : first_map(origin_, *scan_, *producer_id);
  std::int64_t next = map.first;
  if (claimed_) {
    const Tail tail = scan_->conclude(map);
    const CopyMap::Run oldest = claimed_->runs.front();
    const bool cut_further = map.runs.front().destination < oldest.destination;
    next = tail.number;
    start_ = resume_copy(origin_, tail, map, producer_id, clock_.epoch_ms());
    if (!claimed_->began_empty && (cut_further || (start_->repairs && next == claimed_->first))) {
      start_->lost_before = oldest.source;
    }
  } else {
    start_ = CopyStart{origin_.offset, map.source_epochs, origin_.moved_ms, std::nullopt, true};
  }
  map.leader_epoch = scan_->leader_epoch();
  const bool changed = map != claimed_;
  claimed_.reset();
  numbering_.emplace(std::move(map), next, start_->own_epoch);
  queue_ = BatchQueue(rules_, to_.topic, next);
  position_ = {next, scan_->end(), scan_->leader_epoch()};
  if (!changed) return go_on();
  stage_ = Stage::kFirstSave;
  save_at_ = clock_.now();
}

void PartitionWriter::go_on() {
  stage_ = Stage::kWrite;
  filled(progress_).start = std::exchange(start_, std::nullopt);
}

// Returns false once a record would get another offset than it must.
bool PartitionWriter::number(std::int64_t offset, std::int64_t count, const LeaderEpochs& epochs) {
  if (origin_.identical_offsets && !misplaced_ &&
      offset != position_.end + (numbering_->next() - position_.number)) {
    misplaced_ = offset;
  }
  if (!misplaced_) numbering_->add(offset, count, epochs);
  return !misplaced_;
}

void PartitionWriter::hold_if_misplaced() {
  if (!misplaced_ || !queue_.empty()) return;
  end(EndingKind::kHeld,
      fmt::format("the record at offset {} would get offset {} in {}, but the offsets are to be "
                  "identical",
                  *misplaced_, position_.end, to_.name()));
}

void PartitionWriter::unpacking(const auto& job) {
  try {
    job();
  } catch (const BadBatch& fault) {
    end(EndingKind::kHeld, fmt::format("a batch of its source is unreadable: {}", fault.what()));
  }
}

void PartitionWriter::add(std::int64_t offset, const CompressedRecords& compressed,
                          std::int64_t counted_bytes, const LeaderEpochs& epochs) {
  if (!number(offset, compressed.count, epochs)) return hold_if_misplaced();
  queue_.add(compressed, counted_bytes);
  unpacking([&] { queue_.cut_before(numbering_->waiting_epoch(queue_.written())); });
}

void PartitionWriter::add(std::span<const Record> records, Codec codec,
                          const LeaderEpochs& epochs) {
  std::size_t numbered = 0;
  for (std::size_t end = 1; end <= records.size(); ++end) {
    if (end < records.size() && records[end].offset == records[end - 1].offset + 1) continue;
    if (!number(records[numbered].offset, static_cast<std::int64_t>(end - numbered), epochs)) break;
    numbered = end;
  }
  queue_.add(records.first(numbered), codec);
  queue_.cut_before(numbering_->waiting_epoch(queue_.written()));
  hold_if_misplaced();
}

// A scan for each of their batches would read all that other producers write.
bool PartitionWriter::expects_others() const {
  return map()->shared && clock_.epoch_ms() < guarded_until_ms_ - kGuardMs + kSureGuardMs;
}

void PartitionWriter::check_idle() {
  // It has no map of its own whose change it would hear of.
  if (stage_ == Stage::kPromoted && revision_ == kAbsent) end(EndingKind::kInterrupted);
  // A request that was held up may arrive at any time.
  if (stage_ == Stage::kWrite && queue_.empty() && !map()->shared && !others_follow_) {
    stage_ = Stage::kFindEnd;
  }
}

// A broker that has forgotten the producer takes any sequence, so a task that was frozen would
// repeat its successor's records.
void PartitionWriter::check_silence(Instant now) {
  if (queue_.waiting() == 0 || queue_.in_flight() > 0) return;
  if (now - heard_at_ < kLongestSilence || expects_others()) {
    slow_answers_ = 0;
    return;
  }
  if (slow_answers_ == 2) return;  // The broker is never faster.
  ++slow_answers_;
  stage_ = Stage::kFindEnd;
}

// Such a broker would also take a batch after one that it has refused.
BatchQueue::Preview PartitionWriter::preview(bool hurry) const {
  if (stage_ != Stage::kWrite || queue_.in_flight() >= (guarded() ? kMaxInFlight : 1)) return {};
  return queue_.preview(terms(hurry));
}

std::optional<PartitionWriter::Outgoing> PartitionWriter::send(bool hurry) {
  std::optional<Outgoing> outgoing;
  unpacking([&] {
    const NumberedBatch& batch = queue_.prepare(terms(hurry));
    if (std::cmp_greater(batch.size(), limits_.request_bytes()) && batch.compressed.count == 1) {
      if (queue_.in_flight() > 0) return;
      return end(EndingKind::kRefused, limits_.describe_over_request(queue_.first_payload_size()));
    }
    outgoing = {
        {to_, batch_header(batch.compressed, map()->sequence_of(batch.number)), batch.sealed},
        batch.passed_on};
    const std::int64_t latest = std::min(batch.compressed.max_timestamp, clock_.epoch_ms());
    guarded_until_ms_ = std::min(guarded_until_ms_, latest + kGuardMs);
    slow_answers_ = 0;
    queue_.sent();
  });
  return outgoing;
}

std::string PartitionWriter::take_outcome(const wire::Result<std::int64_t>& outcome,
                                          Instant sent_at) {
  const auto& [status, offset] = outcome;
  const NumberedBatch& batch = queue_.oldest();
  // While the broker checks sequences, only others' records can have come between.
  const bool after_others = offset > position_.end && expects_others() &&
                            !origin_.identical_offsets &&
                            map()->sequence_of(batch.number).sequence > 0;
  if (status.ok() && (offset == position_.end || after_others)) {
    if (after_others) {
      numbering_->map().place(batch.number, offset);
      save_later();
    }
    heard_at_ = sent_at;
    if (queue_.in_flight() == 1) {
      guarded_until_ms_ = std::min(batch.compressed.max_timestamp, clock_.epoch_ms()) + kGuardMs;
    }
    written_to(batch.end());
    return "";
  }
  doubt();
  if (status.ok() || rejects_producer(status.code)) ++rejections_;
  if (status.ok()) return "";
  if (!status.permanent() || rejects_producer(status.code)) {
    return limits_.describe({to_.topic}, status);
  }
  unpacking([&] { refuse(status); });
  return "";
}

// A refused batch is sent again in halves, which finds the culprit.
void PartitionWriter::refuse(const wire::Status& status) {
  const std::size_t bytes = queue_.oldest().size() + kBatchHeaderBytes;
  if (queue_.oldest().compressed.count > 1) limits_.learn(to_.topic, status, bytes);
  if (!status.denied() && queue_.split_oldest()) return;
  end(EndingKind::kRefused,
      limits_.describe({to_.topic, bytes, queue_.first_payload_size()}, status));
}

void PartitionWriter::written_to(std::int64_t number) {
  const std::int64_t records = number - queue_.written();
  const std::optional<std::int64_t> bytes = queue_.written_to(number);
  if (!bytes) return end(EndingKind::kInterrupted);
  if (records > 0) rejections_ = 0;
  position_.number = number;
  position_.end = map()->destination_of(number);
  filled(progress_).records += records;
  progress_->bytes += *bytes;
  if (queue_.empty() && map()->runs.size() > 2 * kMostRunsInAMap) save_later();
  hold_if_misplaced();
}

}  // namespace weir::kafka
