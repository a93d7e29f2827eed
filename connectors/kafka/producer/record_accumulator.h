#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <unordered_map>

#include "connectors/kafka/producer/batch_sender.h"
#include "weir/clock.h"
#include "weir/kafka/metadata.h"

namespace weir::kafka {

struct BatchRules {
  std::optional<Codec> codec;  // Else that of the source.
  std::optional<int> level;
  std::int32_t max_records = std::numeric_limits<std::int32_t>::max();
  std::function<std::int64_t(const std::string& topic)> max_bytes;

  // The partition of a record that names none. Nothing if any will do.
  std::function<std::optional<std::int32_t>(const Bytes& key, std::int32_t partitions)> place;
};

// Records of one lane that follow each other, by their numbers in it.
struct RecordRange {
  Lane lane{};
  std::int64_t first = 0;
  std::int64_t count = 0;
};

struct ProducerBatch {
  CompressedRecords compressed;  // Its bytes are those of `sealed`. It has its codec at once.
  Buffer plain;                  // While it takes records.
  std::shared_ptr<const Buffer> sealed;  // With `plain` too, until a further record outdates it.
  bool open = true;
  bool passed_on = false;  // It has the source's bytes.
  std::vector<RecordRange> ranges;

  [[nodiscard]] std::size_t size() const { return sealed ? sealed->size() : plain.size(); }
};

// What waits for one destination partition. Only the first batch is ever sent, so none can overtake
// another, whatever the broker remembers of this producer.
struct PartitionQueue {
  TopicPartition to;
  std::size_t number = 0;  // In the order of their making.
  std::list<ProducerBatch> batches;
  ProducerSequence producer;  // Of the first batch.
  bool tried = false;         // A broker may have the first batch, under that sequence.

  // The sender's own.
  std::optional<std::int32_t> in_flight_to;
  std::uint64_t request = 0;
  Instant backoff_until;
  std::string last_error;
};

// Gathers lanes' records into batches, and keeps the books of what became of them. It reads no
// clock and does no I/O. A queue lasts as long as the accumulator, so that no sequence comes twice.
class RecordAccumulator {
 public:
  static constexpr std::int16_t kLastEpoch = 32'000;

  explicit RecordAccumulator(BatchRules rules) : rules_(std::move(rules)) {}

  // A timestamp of 0 becomes `now_ms`.
  void add(Lane lane, std::span<const Record> records, const SourceForm& form, std::int64_t now_ms);
  void close(Lane lane);

  // Records that name no partition wait in a queue for kAnyPartition until this is known. If they
  // were placed in one that is gone, their lanes fail, with no cause.
  void set_partitions(const std::string& topic, std::int32_t count, std::vector<std::int32_t> led);

  // Drops what closed and failed lanes have left, and returns the queues that have batches.
  [[nodiscard]] const std::vector<PartitionQueue*>& filled();

  // The first batch, ready to be sent.
  const ProducerBatch& seal_first(PartitionQueue& queue);

  // Those of the first batch, if its first record has that offset at the destination.
  void add_receipts(const PartitionQueue& queue, std::int64_t offset, std::int32_t epoch,
                    std::vector<Receipt>& out) const;

  // What may become of the first batch.
  void delivered(PartitionQueue& queue);
  void bump_epoch(PartitionQueue& queue);
  [[nodiscard]] bool split(PartitionQueue& queue);  // False if it is one record, as weir writes it.
  void refuse(PartitionQueue& queue, const SendFailure& failure);

  [[nodiscard]] std::int64_t first_payload_size(const PartitionQueue& queue);
  [[nodiscard]] std::vector<LaneProgress> progress();

 private:
  struct PendingRecord {
    std::int64_t offset;
    std::int32_t bytes;
    std::int32_t partition;
    bool delivered = false;
  };

  struct LaneState {
    std::int64_t first = 0;  // The number of the first record.
    std::deque<PendingRecord> pending_records;
    std::int64_t cut = std::numeric_limits<std::int64_t>::max();  // The number that was refused.
    SendFailure failure;
    bool has_progress = false;
  };

  struct Topic {
    std::string name;
    std::map<std::int32_t, PartitionQueue> queues;
    std::int32_t partitions = 0;
    std::vector<std::int32_t> led;  // Those with a leader.
    std::size_t turn = 0;
    std::int64_t max_bytes = 0;
  };

  using Visit = std::function<void(const Record&, const RecordRange&, const PendingRecord&)>;

  [[nodiscard]] Topic& topic_named(std::string_view name);
  [[nodiscard]] PartitionQueue& queue_for(Topic& topic, const Record& record);
  [[nodiscard]] bool may_join(const PartitionQueue& queue, const Topic& topic, std::size_t bytes,
                              Codec codec) const;
  [[nodiscard]] ProducerBatch& room_in(PartitionQueue& queue, const Topic& topic, std::size_t bytes,
                                       Codec codec);
  [[nodiscard]] bool pass_on(PartitionQueue& queue, const Topic& topic,
                             const CompressedRecords& compressed, std::span<const Record> records,
                             const RecordRange& range);
  void seal(ProducerBatch& batch) const;
  [[nodiscard]] std::int64_t live_count(const RecordRange& range) const;
  void for_live_records(const ProducerBatch& batch, const Visit& visit) const;
  void rewrite(PartitionQueue& queue, std::list<ProducerBatch>::iterator batch,
               std::int32_t max_records);
  void prune(PartitionQueue& queue);
  void cut_at(const RecordRange& range, const SendFailure& failure);
  void recall_placed(const PartitionQueue& queue);

  BatchRules rules_;
  std::unordered_map<Lane, LaneState> lanes_;
  std::map<std::string, Topic, std::less<>> topics_;
  std::vector<PartitionQueue*> filled_;
  std::size_t queues_made_ = 0;
  std::int64_t records_added_ = 0;
  bool needs_pruning_ = false;
  bool has_progress_ = false;
};

}  // namespace weir::kafka
