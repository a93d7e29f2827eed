#pragma once

#include <functional>

#include "connectors/kafka/exact/map_format.h"
#include "weir/clock.h"

// A map is written whole for each gap, so its older runs are stored apart, in a chain of chunks.
// These read the store's memory, and say what to write.
namespace weir::kafka {

inline constexpr std::size_t kMostRunsInAMap = 256;

// The runs before those of `map`. Nothing if there were none, or they are lost.
[[nodiscard]] std::optional<CopyMap> older_runs(const PersistedMap& store, const CopyName& name,
                                                const CopyMap& map);

// For a map whose chunks are lost: the offsets before its own runs cannot be translated.
[[nodiscard]] CopyMap without_older_runs(CopyMap map);

struct ChunkWrite {
  Write write;
  std::int64_t slot = 0;
  std::size_t runs = 0;  // So many of the map's first runs are in it.
};

// For the runs whose records are all before the number `written`, if they are `fewest` or more.
[[nodiscard]] std::optional<ChunkWrite> next_chunk(const PersistedMap& store, const CopyName& name,
                                                   const CopyMap& map, std::int64_t written,
                                                   std::size_t fewest);

// What a destination partition still has.
struct RemainingRecords {
  std::int64_t log_start = 0;

  // For a compacted one. It gives each record's offset in [from, to), and returns how far it came.
  using Visit = std::function<void(std::int64_t offset)>;
  std::function<std::int64_t(std::int64_t from, std::int64_t to, const Visit&)> read;
};

// Makes one run of the chunks whose records have expired, and from time to time joins the runs that
// compaction has emptied to their neighbours. It deletes chunks that are out of the chain and older
// than `grace`.
[[nodiscard]] std::vector<Write> tidy_chunks(const PersistedMap& store, const CopyName& name,
                                             const RemainingRecords& remaining, Millis grace);

}  // namespace weir::kafka
