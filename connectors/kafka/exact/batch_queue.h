#pragma once

#include <deque>
#include <memory>

#include "connectors/kafka/producer/record_accumulator.h"

namespace weir::kafka {

struct NumberedBatch {
  std::int64_t number = 0;  // Of its first record.
  std::int64_t counted_bytes = 0;
  CompressedRecords compressed;  // Its bytes are those of `sealed`.
  Buffer plain;                  // Until it is sealed.
  std::shared_ptr<const Buffer> sealed;
  bool open = false;       // It takes further records.
  bool passed_on = false;  // It has the source's bytes.
  bool tried = false;

  [[nodiscard]] std::int64_t end() const { return number + compressed.count; }
  [[nodiscard]] std::size_t size() const { return sealed ? sealed->size() : plain.size(); }
};

// The numbered records that wait for one partition, and those that are under way to it. A record
// keeps its number however the batches are cut. It reads no clock and calls nothing. Whatever
// unpacks a batch throws BadBatch.
class BatchQueue {
 public:
  BatchQueue(const BatchRules& rules, std::string topic, std::int64_t first)
      : rules_(&rules), topic_(std::move(topic)), written_(first), end_(first) {}

  [[nodiscard]] bool may_pass_on(const CompressedRecords& compressed) const;
  void add(const CompressedRecords& compressed, std::int64_t counted_bytes);
  void add(std::span<const Record> records, Codec codec);
  void close_last();

  [[nodiscard]] bool empty() const { return batches_.empty(); }
  [[nodiscard]] std::size_t in_flight() const { return in_flight_; }
  [[nodiscard]] std::size_t waiting() const { return batches_.size() - in_flight_; }
  [[nodiscard]] std::int64_t written() const { return written_; }  // The oldest record's number.
  [[nodiscard]] const NumberedBatch& oldest() const { return batches_.front(); }

  // The next batch may have only records before `limit`, and is joined with small ones behind it
  // if they are tiny, or if it must `hurry`.
  struct Terms {
    std::int64_t limit = 0;
    bool hurry = false;
  };

  struct Preview {
    std::size_t bytes = 0;  // About; 0 if no batch may go.
    bool more_behind = false;
  };
  [[nodiscard]] Preview preview(const Terms& terms) const;
  [[nodiscard]] const NumberedBatch& prepare(const Terms& terms);
  void sent();

  // Makes that record the first of its batch, if it is in one that waits.
  void cut_before(std::int64_t number);

  // Drops the batches before that number, and returns their counted bytes. Nothing, and no
  // change, unless it is where a batch ends that has been tried, or the oldest begins.
  [[nodiscard]] std::optional<std::int64_t> written_to(std::int64_t number);

  void forget_in_flight() { in_flight_ = 0; }

  // With none in flight. False if the oldest is one record, as weir writes it.
  [[nodiscard]] bool split_oldest();
  [[nodiscard]] std::int64_t first_payload_size() const;

 private:
  [[nodiscard]] std::int64_t max_bytes() const;
  [[nodiscard]] bool joins(std::size_t index, const Terms& terms) const;
  void join(const Terms& terms);
  void split(std::size_t index, std::int64_t count);
  void seal(NumberedBatch& batch) const;

  const BatchRules* rules_;
  std::string topic_;
  std::deque<NumberedBatch> batches_;
  std::size_t in_flight_ = 0;
  std::int64_t written_;
  std::int64_t end_;
  mutable std::optional<std::int64_t> max_bytes_;  // Looked up again after each batch is written.
};

}  // namespace weir::kafka
