#pragma once

#include "connectors/kafka/exact/batch_queue.h"
#include "connectors/kafka/exact/copy_start.h"
#include "connectors/kafka/exact/map_store.h"
#include "connectors/kafka/exact/numbering.h"
#include "connectors/kafka/producer/batch_limits.h"
#include "connectors/kafka/protocol/requests.h"

namespace weir::kafka {

// What has become of one partition since the last report.
struct CopyProgress {
  struct Ending {
    enum class Kind {
      kInterrupted,  // The destination is not as it was known. Commit, and open it again.
      kRefused,      // The oldest record cannot be written.
      kHeld,         // Nothing can be, until a person acts.
      kMapLost,      // The map is gone, and the log has changed since the commit.
      kUnavailable,  // The cluster does not let weir copy in this way.
      kTruncated,    // The log ends at `position.end`, before records that it had acknowledged.
    };
    Kind kind = Kind::kInterrupted;
    std::string cause;
  };

  Lane lane{};
  std::optional<CopyStart> start;  // Records may be sent from now on.
  bool promoted = false;
  std::int64_t records = 0;
  std::int64_t bytes = 0;
  std::optional<std::int64_t> oldest_pending;
  CopyPosition position;
  std::int64_t written_end = 0;  // The offset after the copy's last record; 0 if unknown.
  std::optional<Ending> ending;
};

// Copies one source partition so that each record is written once. It claims the map, finds in
// the destination's log how far the copy has come, and sends from there. After any doubt it looks
// at the log again before it sends. It does no I/O: its owner makes the request that the stage
// asks for.
class PartitionWriter {
 public:
  enum class Stage { kClaim, kFindEnd, kScan, kProducerId, kFirstSave, kWrite, kPromoted, kEnded };
  using Ending = CopyProgress::Ending;

  // As many as a broker remembers.
  static constexpr std::size_t kMaxInFlight = 5;

  // A zombie's knowledge of the log is this old at most when it sends.
  static constexpr Millis kLongestSilence{2000};

  // It takes a new producer id if the copy still stands at `rejected_at`.
  PartitionWriter(CopyOrigin origin, const BatchRules& rules, BatchLimits& limits,
                  const Clock& clock, std::optional<std::int64_t> rejected_at);

  [[nodiscard]] Stage stage() const { return stage_; }
  [[nodiscard]] const CopyName& name() const { return origin_.name; }
  [[nodiscard]] const TopicPartition& to() const { return to_; }
  [[nodiscard]] std::optional<std::int64_t> rejected_at() const;
  [[nodiscard]] std::optional<CopyProgress> take_progress();
  void end(Ending::Kind kind, std::string cause = "");

  // The map.
  [[nodiscard]] int chunks_to_claim() const { return chunks_; }
  void take_claim(MapStore::Outcome outcome);
  [[nodiscard]] std::optional<Instant> save_at() const;
  [[nodiscard]] bool saving() const { return saving_; }
  [[nodiscard]] MapStore::Save begin_save();
  void take_save(const MapStore::Outcome& outcome);
  void map_changed(Revision revision);

  // The destination's log.
  void doubt();
  [[nodiscard]] std::int32_t least_leader_epoch() const;
  void take_end(std::int64_t end, std::int32_t leader_epoch, Instant asked_at);
  [[nodiscard]] std::int64_t fetch_offset() const { return scan_->fetch_offset(); }
  [[nodiscard]] bool take_slice(const TailScan::Slice& slice);
  void take_producer_id(std::int64_t producer_id) { start(producer_id); }

  // Records, once it has started.
  [[nodiscard]] bool may_pass_on(const CompressedRecords& compressed) const {
    return queue_.may_pass_on(compressed);
  }
  void add(std::int64_t offset, const CompressedRecords& compressed, std::int64_t counted_bytes,
           const LeaderEpochs& epochs);
  void add(std::span<const Record> records, Codec codec, const LeaderEpochs& epochs);
  [[nodiscard]] const BatchQueue& queue() const { return queue_; }

  // Goes back to kFindEnd if it has records to send, but no recent word of the log.
  void check_silence(Instant now);
  void check_idle();  // The same if it has none.
  [[nodiscard]] BatchQueue::Preview preview(bool hurry) const;

  struct Outgoing {
    wire::PartitionProduceData data;
    bool passed_on = false;
  };
  [[nodiscard]] std::optional<Outgoing> send(bool hurry);

  // For the oldest batch in flight. Returns why it is to be sent again after a wait, if it is.
  [[nodiscard]] std::string take_outcome(const wire::Result<std::int64_t>& outcome,
                                         Instant sent_at);

 private:
  void end_scan();
  void claim_older_runs();
  void resume_after_scan();
  void start_from_claimed();
  void start_without_map();
  void start(std::optional<std::int64_t> producer_id);
  void go_on();
  void check_revision();
  void save_later();
  void written_to(std::int64_t number);
  void refuse(const wire::Status& status);
  [[nodiscard]] bool number(std::int64_t offset, std::int64_t count, const LeaderEpochs& epochs);
  void hold_if_misplaced();
  void unpacking(const auto& job);
  [[nodiscard]] const CopyMap* map() const;
  [[nodiscard]] bool expects_others() const;
  [[nodiscard]] bool guarded() const { return clock_.epoch_ms() < guarded_until_ms_; }
  [[nodiscard]] BatchQueue::Terms terms(bool hurry) const {
    return {numbering_->stored_to(), hurry};
  }

  const CopyOrigin origin_;
  const TopicPartition to_;
  const BatchRules& rules_;
  BatchLimits& limits_;
  const Clock& clock_;
  const std::optional<std::int64_t> rejected_at_;

  Stage stage_ = Stage::kClaim;
  int chunks_ = 0;
  std::optional<CopyMap> claimed_;  // Until it has started.
  std::optional<TailScan> scan_;
  std::optional<CopyStart> start_;
  std::optional<Numbering> numbering_;
  BatchQueue queue_;
  CopyPosition position_;
  std::optional<std::int64_t> misplaced_;  // A source offset that would not be kept.

  Revision revision_ = kAbsent;
  Revision seen_revision_ = kAbsent;
  bool saving_ = false;
  std::optional<Instant> save_at_;  // For a change that no record waits for.

  Instant heard_at_;  // When the last request was sent that showed the log as it is known.
  int slow_answers_ = 0;
  std::int64_t guarded_until_ms_ = 0;  // Until then the broker keeps the producer's sequence.
  bool others_follow_ = false;         // Their records are after the copy's, and not in the map.
  int rejections_ = 0;
  std::optional<CopyProgress> progress_;
};

}  // namespace weir::kafka
