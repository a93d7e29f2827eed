#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "connectors/kafka/exact/copy_map.h"

namespace weir::kafka {

// How far a copy had come, when a task last knew.
struct CopyPosition {
  std::int64_t number = 0;  // Of the next record.
  std::int64_t end = -1;    // The destination's offset for that record, or -1 if it may be another.
  std::int32_t leader_epoch = -1;
  bool operator==(const CopyPosition&) const = default;
};

// What a destination partition's log shows of a copy.
struct Tail {
  std::int64_t number = 0;              // Of the next record.
  std::optional<CopyMap::Stray> stray;  // The last, unless the map has it.
  bool ends_in_stray = false;           // So the broker expects another sequence.
  bool foreign = false;                 // Others have written since the map was stored.
  bool unseen = false;  // The last records are deleted, and some may have been the copy's.
};

// Reads the batch headers of a destination partition, backwards from its end to the last batch
// that lies where the map says. It reads no clock and calls nothing.
class TailScan {
 public:
  // `end` is the leader's log end offset. Without a map, only the log's start is looked up.
  TailScan(std::int64_t end, std::int32_t leader_epoch, CopyPosition known)
      : end_(end), leader_epoch_(leader_epoch), known_(known), position_(end) {}

  [[nodiscard]] std::int64_t end() const { return end_; }
  [[nodiscard]] std::int32_t leader_epoch() const { return leader_epoch_; }
  [[nodiscard]] std::int64_t log_start() const { return *log_start_; }

  // It is done at once if the log is as it was known. Returns whether it is.
  [[nodiscard]] bool skip_if_unchanged(const CopyMap& map);

  [[nodiscard]] std::int64_t fetch_offset() const { return position_; }
  [[nodiscard]] bool done() const { return done_; }

  struct Slice {
    std::int64_t high_watermark = 0;
    std::int64_t log_start = 0;
    std::string_view log;
    bool had_room = true;  // If it is empty, then not because others filled the reply.
  };

  // Throws BadBatch. Returns false if the records up to the end cannot be read yet.
  [[nodiscard]] bool take(const CopyMap* map, const Slice& slice);

  // Once it is done: the log may have lost all records of the map's runs, and more before them.
  [[nodiscard]] bool needs_older_runs(const CopyMap& map) const;

  // Enters in the map where the records were found, and where the next will lie.
  [[nodiscard]] Tail conclude(CopyMap& map) const;

 private:
  // One of the copy's batches, or any number of others' that follow each other.
  struct Span {
    std::int64_t offset = 0;
    std::int64_t end = 0;
    std::int32_t leader_epoch = -1;  // Of its first batch.
    std::optional<ProducerSequence> own;
  };

  [[nodiscard]] bool trusts_known(const CopyMap& map) const;
  void begin_window(const CopyMap& map);
  void read_window(const CopyMap& map, std::string_view log);
  void end_window(const CopyMap& map);

  std::int64_t end_;
  std::int32_t leader_epoch_;
  CopyPosition known_;
  std::optional<std::int64_t> log_start_;
  bool done_ = false;
  int empty_replies_ = 0;

  std::int64_t window_from_ = end_;
  std::int64_t window_to_ = end_;
  std::int64_t position_;
  std::vector<Span> window_;
  std::vector<Span> spans_;             // From the last window to the end.
  std::optional<CopyPosition> agreed_;  // The log and the map agree before this.
};

}  // namespace weir::kafka
