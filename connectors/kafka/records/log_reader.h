#pragma once

#include <functional>
#include <set>
#include <span>
#include <vector>

#include "connectors/kafka/records/batch.h"

namespace weir::kafka {

struct AbortedTransaction {
  std::int64_t producer_id = 0;
  std::int64_t first_offset = 0;
};

// What one fetch brought of one partition.
struct LogSlice {
  std::string_view topic;
  std::int32_t partition = 0;
  std::int64_t from = 0;  // The offset asked for, which may be in the middle of the first batch.
  std::string_view bytes;
  std::vector<AbortedTransaction> aborted;
};

struct ReadLimits {
  bool check_crcs = true;
  std::size_t expanded_bytes = 100'000'000;  // Of one batch.
  std::size_t whole_bytes = 0;               // A batch up to this size is not cut into runs.
};

// Records of one batch.
struct Run {
  std::span<const Record> records;
  bool broker_time = false;  // The broker set their timestamps.
  Codec codec = Codec::kNone;

  // Set if they are all of the batch, and a copy of it would read the same.
  std::optional<CompressedRecords> compressed;

  // The source's offsets and the last timestamp, also if the batch was not unpacked.
  std::int64_t first_offset = 0;
  std::int64_t last_offset = 0;
  std::int64_t last_timestamp = 0;

  [[nodiscard]] bool packed() const { return records.empty(); }
  [[nodiscard]] std::size_t size() const { return packed() ? compressed->count : records.size(); }
};

// Whether a run may have only the compressed form of this batch, and no records.
using KeepsPacked = std::function<bool(const CompressedRecords&)>;

// Gives the committed records of a slice. It reads no clock and calls nothing.
class LogReader {
 public:
  explicit LogReader(const ReadLimits& limits) : limits_(limits) {}

  // The slice's bytes must last until its end is reached.
  void open(LogSlice slice);

  // Null at the end; else valid until the next call. Throws BadBatch that names the offsets.
  [[nodiscard]] const Run* next(const KeepsPacked& keeps_packed = nullptr);

  // Between slices: frees what the largest batch has needed.
  void trim() { *this = LogReader(limits_); }

 private:
  [[nodiscard]] bool open_batch();
  [[nodiscard]] bool is_whole_and_compressed() const;
  [[nodiscard]] bool is_committed_data(const Batch& batch);
  [[nodiscard]] std::string_view expand(const CompressedRecords& compressed);
  void read_run();

  ReadLimits limits_;
  LogSlice slice_;
  std::set<std::int64_t> aborting_;  // Producers whose open transaction will be aborted.
  std::optional<Batch> batch_;
  Codec codec_ = Codec::kNone;
  FieldReader unread_;
  std::int32_t left_ = 0;
  Buffer expanded_;
  std::vector<Record> records_;
  std::vector<Header> headers_;
  std::vector<std::pair<std::size_t, std::size_t>> header_counts_;  // By index of the record.
  Run run_;
};

}  // namespace weir::kafka
