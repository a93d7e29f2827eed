#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/records/batch.h"
#include "connectors/kafka/records/leader_epochs.h"

namespace weir::kafka {

// Where one source partition's records lie in their destination partition. The copied records are
// numbered, and a number gives the producer's sequence, so the broker takes each only once from
// whichever task sends it. The map is stored before the records that depend on it are sent. It
// reads no clock and calls nothing.
struct CopyMap {
  // Records whose offsets follow each other on both sides.
  struct Run {
    std::int64_t source = 0;
    std::int64_t destination = 0;
    std::int64_t length = 0;  // 0 only marks where reading began.
    bool operator==(const Run&) const = default;
  };

  struct ProducerEpoch {
    std::int64_t producer_id = -1;
    std::int16_t epoch = 0;
    std::int64_t first = 0;  // The number of the record with sequence 0.
    bool operator==(const ProducerEpoch&) const = default;
  };

  // One of weir's batches that was out of its place, so records may be there twice.
  struct Stray {
    std::int64_t offset = 0;  // The destination's.
    std::int32_t leader_epoch = -1;
    std::int64_t found_ms = 0;
    bool operator==(const Stray&) const = default;
  };

  // Where the record of that number is, or will be.
  [[nodiscard]] std::int64_t source_of(std::int64_t number) const;
  [[nodiscard]] std::int64_t destination_of(std::int64_t number) const;

  // The number of the first record at or after this offset of the destination.
  [[nodiscard]] std::int64_t number_at(std::int64_t destination) const;

  // The lowest source offset of that record and all later ones.
  [[nodiscard]] std::int64_t resume_offset(std::int64_t number) const;

  // The runs from that record on, without empty ones but the last.
  [[nodiscard]] std::vector<Run> runs_from(std::int64_t number) const;

  [[nodiscard]] bool has_producer(std::int64_t producer_id) const;
  [[nodiscard]] ProducerSequence sequence_of(std::int64_t number) const;

  // The number that is nearest to `hint` of those with this sequence, since sequences repeat.
  // Nothing unless that and the next `count - 1` are of this producer epoch.
  [[nodiscard]] std::optional<std::int64_t> number_of(const ProducerSequence& sequence,
                                                      std::int64_t count, std::int64_t hint) const;

  // Takes in the chunk with the runs before its own.
  void absorb(const CopyMap& chunk);

  // Forgets the records from `number` on. The next that are appended take their numbers.
  void cut(std::int64_t number);
  void append(std::int64_t source, std::int64_t length);

  // That record is at this offset of the destination, and the later ones follow it.
  void place(std::int64_t number, std::int64_t destination);

  // From `number` on the sequences begin again, which shuts out whoever uses the old ones.
  void begin_epoch(std::int64_t number, std::int64_t producer_id, std::int16_t epoch);

  bool operator==(const CopyMap&) const = default;

  std::int64_t first = 0;  // The number of the first run's first record.

  // Never empty. The last has no end, so a source without gaps needs no further writes.
  std::vector<Run> runs{{}};
  std::optional<std::int64_t> older;  // The slot of the chunk with the runs before these.
  bool thinned = false;  // Of a chunk: runs that compaction had emptied were joined to others.

  std::vector<ProducerEpoch> producer_epochs;  // The last few, oldest first.
  std::string source_topic_id;
  LeaderEpochs source_epochs;
  std::int64_t moved_ms = 0;       // As in the commit metadata: when the reader was last moved.
  std::int32_t leader_epoch = -1;  // The destination's, when its log was last scanned.
  std::optional<Stray> stray;      // The latest.

  bool began_empty = false;  // The destination had no records before the first run.
  bool shared = false;       // Records that it does not account for have come since.
  bool promoted = false;     // The destination has taken over, so no task may write to it.
};

}  // namespace weir::kafka
