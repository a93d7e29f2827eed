#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/records/compression.h"
#include "tests/connectors/kafka/simulation/model/exchange.h"

namespace weir::kafka::simulation {

// Each record of a history has a number of its own, which is its value.
using RecordId = std::size_t;

struct StoredBatch {
  std::string bytes;
  std::vector<RecordId> records;
  std::int64_t producer_id = -1;
  std::int16_t producer_epoch = -1;
  std::int32_t sequence = -1;
  std::int64_t offset = 0;

  // One without records is a transaction's marker.
  [[nodiscard]] std::int64_t end() const {
    return offset + std::max<std::int64_t>(1, std::ssize(records));
  }
};

[[nodiscard]] StoredBatch make_batch(std::vector<RecordId> records, Codec codec,
                                     std::int64_t time_ms);
[[nodiscard]] StoredBatch make_marker();
[[nodiscard]] StoredBatch parse_batch(std::string_view bytes);

// One leader's log of a partition. A copy shares its batches.
class PartitionLog {
 public:
  struct EpochEnd {
    std::int32_t epoch = -1;
    std::int64_t offset = -1;
  };

  struct SequenceCheck {
    Error error = Error::kNone;
    const StoredBatch* duplicate = nullptr;
  };

  [[nodiscard]] std::int64_t start() const { return start_; }
  [[nodiscard]] std::int64_t end() const { return end_; }
  [[nodiscard]] const auto& batches() const { return batches_; }

  // No follower fetches from a deposed leader, so its high watermark stands still.
  [[nodiscard]] std::int64_t high_watermark() const { return deposed_at_.value_or(end_); }
  void depose() { deposed_at_ = high_watermark(); }

  void begin_epoch(std::int32_t epoch);
  const StoredBatch& append(StoredBatch batch);
  void drop_newest(std::size_t count);
  std::vector<RecordId> drop_oldest(std::size_t count);

  // Removes a batch that is so far from the end, as the cleaner does, unless that is the first.
  std::vector<RecordId> compact(std::size_t from_end);

  void expire_producers() { producers_from_ = end_; }

  // As Kafka's LeaderEpochFileCache answers.
  [[nodiscard]] EpochEnd end_of_epoch(std::int32_t epoch) const;

  // As Kafka's ProducerStateManager judges, whose state is a function of the log.
  [[nodiscard]] SequenceCheck check_sequence(const StoredBatch& batch) const;

  // It cuts a batch off at the limit, unless that is the first and must be whole.
  [[nodiscard]] std::string read(std::int64_t offset, std::size_t limit, bool first_whole) const;

 private:
  std::vector<std::shared_ptr<const StoredBatch>> batches_;
  std::map<std::int32_t, std::int64_t> epoch_starts_;
  std::int64_t start_ = 0;
  std::int64_t end_ = 0;
  std::optional<std::int64_t> deposed_at_;
  std::int64_t producers_from_ = 0;
};

}  // namespace weir::kafka::simulation
