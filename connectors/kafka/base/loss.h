#pragma once

#include <cstdint>
#include <string>

#include "weir/kafka/metadata.h"

namespace weir::kafka {

// What a partition's reader or its destination lacks, and weir cannot bring back.
struct Loss {
  // The numbers are stored.
  enum class Kind {
    kOutOfRange = 1,   // The position was `from`, and reading went on at `to`.
    kMadeAnew = 2,     // The source topic was deleted, with whatever was unread.
    kTombstones = 3,   // Compaction may have removed some unread, from `from` on.
    kDiverged = 4,     // The source's log may differ from what was read before `to`.
    kDestination = 5,  // It lost records that came from before `to`.
    kDeleted = 6,      // The source topic is gone, with the unread offsets from `from` to `to`.
    kRepeated = 7,     // The destination may have records twice, from its offset `from` on.
  };

  Kind kind = Kind::kOutOfRange;
  std::int64_t from = 0;
  std::int64_t to = 0;
  std::int64_t time_ms = 0;
  std::int64_t earlier = 0;  // How many the partition had before it that nobody has accepted.
  bool operator==(const Loss&) const = default;
};

[[nodiscard]] std::string describe(const Loss& loss, const TopicPartition& partition);

// The command that moves a partition; `offset` may be a placeholder.
[[nodiscard]] std::string reset_command(const std::string& stream, const TopicPartition& partition,
                                        const std::string& offset);

}  // namespace weir::kafka
