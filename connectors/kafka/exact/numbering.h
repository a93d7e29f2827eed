#pragma once

#include <limits>

#include "connectors/kafka/exact/copy_map.h"

namespace weir::kafka {

// Gives each record that a task reads its number in the map, and says which may be sent.
//
// Within one producer epoch a number must mean one record to every task, since a broker drops a
// repeated sequence unread. Earlier owners may still send by the map as they knew it, so the first
// record that differs from an inherited map begins a new epoch. That epoch is stored only once all
// records before it are written, which leaves those owners nothing to repeat.
class Numbering {
 public:
  static constexpr std::int64_t kNone = std::numeric_limits<std::int64_t>::max();

  // The map is its own if no other task knows its last epoch. It then ends at `next`.
  Numbering(CopyMap map, std::int64_t next, bool own);

  // Numbers `count` records of one batch, whose offsets follow each other from `source`.
  void add(std::int64_t source, std::int64_t count, const LeaderEpochs& epochs);

  [[nodiscard]] std::int64_t next() const { return next_; }
  [[nodiscard]] const CopyMap& map() const { return map_; }
  [[nodiscard]] CopyMap& map() { return map_; }

  // The stored map has the records before this number.
  [[nodiscard]] std::int64_t stored_to() const { return std::min(unsaved_from_, saving_from_); }

  // The first number of an epoch that must wait for the records before it, or kNone.
  [[nodiscard]] std::int64_t waiting_epoch(std::int64_t written) const {
    return written < epoch_from_ ? epoch_from_ : kNone;
  }

  [[nodiscard]] bool has_unsaved() const { return unsaved_from_ != kNone; }
  void begin_save();
  void end_save(const CopyMap& stored);  // That may have left its oldest runs to a chunk.

 private:
  [[nodiscard]] std::int64_t follow_inherited(std::int64_t source, std::int64_t count);

  CopyMap map_;
  std::int64_t next_;
  std::vector<CopyMap::Run> inherited_;  // Those to come, in reverse. Empty once it is its own.
  std::int64_t epoch_from_ = 0;
  std::int64_t unsaved_from_ = kNone;
  std::int64_t saving_from_ = kNone;
};

}  // namespace weir::kafka
