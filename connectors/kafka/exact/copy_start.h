#pragma once

#include "connectors/kafka/exact/map_format.h"
#include "connectors/kafka/exact/tail_scan.h"

// Decides where a task goes on with a copy. It reads no clock and calls nothing.
namespace weir::kafka {

// What a task has just committed for a source partition.
struct CopyOrigin {
  CopyName name;
  std::string source_topic_id;
  std::int64_t offset = 0;
  LeaderEpochs epochs;

  // When the offset was last moved other than by reading. If that is later than the map knows, the
  // copy goes on from the offset; else from whatever the destination has.
  std::int64_t moved_ms = 0;
  CopyPosition position;

  bool had_map = false;
  std::int64_t acknowledged_end = 0;  // The destination's, also of records copied without a map.
  bool identical_offsets = false;     // No record may be written at another offset than its own.
};

struct CopyStart {
  std::int64_t offset = 0;  // The source's.
  LeaderEpochs epochs;
  std::int64_t moved_ms = 0;
  std::optional<CopyMap::Stray> stray;

  bool own_epoch = false;  // It begins a producer epoch.
  bool repairs = false;    // The destination has lost records that it had acknowledged.
  bool unseen = false;     // It may copy again what the destination had and has deleted.

  // The destination may have lost records from before the map, which begins at this source offset.
  std::optional<std::int64_t> lost_before;
};

// The map of a copy that begins now.
[[nodiscard]] CopyMap first_map(const CopyOrigin& origin, const TailScan& scan,
                                std::int64_t producer_id);

// Enters the scan's findings in a claimed map. With a `producer_id`, that takes over.
[[nodiscard]] CopyStart resume_copy(const CopyOrigin& origin, const Tail& tail, CopyMap& map,
                                    std::optional<std::int64_t> producer_id, std::int64_t now_ms);

}  // namespace weir::kafka
