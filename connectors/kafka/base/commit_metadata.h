#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/base/loss.h"
#include "connectors/kafka/base/offset_map.h"
#include "connectors/kafka/exact/tail_scan.h"

namespace weir::kafka {

inline constexpr std::int64_t kNeverMoved = 1;

// What a committed offset refers to. It is stored as that offset's metadata.
struct CommitMetadata {
  std::string source_topic_id;
  std::string destination_cluster_id;
  std::string destination_topic_id;
  std::int64_t reset_ms = 0;  // The last reset by hand that it takes in.
  LeaderEpochs epochs;        // Stored only as far as they lead to the offset.

  std::optional<std::int64_t> first;  // The lowest offset that was read.
  std::int64_t current_ms = 0;        // No unread tombstone that matters is older than this.
  OffsetMap offset_map;
  std::int64_t moved_ms = 0;  // As in CopyOrigin, if it is copied without duplicates; else 0.
  CopyPosition position;
  std::string
      former_topic_id;  // The destination before this one, and the offset at which it was left.
  std::int64_t former_offset = 0;
  std::int64_t returned_end = 0;  // A person has chosen to copy what came back before this offset.
  std::optional<Loss> loss;       // The latest, until someone accepts it.

  // For other datastreams, which learn from these whether they would close a loop.
  std::optional<bool> marks_origin;
  bool has_unmarked = false;  // It copied records before it began to mark them.
  bool in_loop = false;       // It is held for one.
  std::vector<std::string> onward_topic_ids;

  bool operator==(const CommitMetadata&) const = default;
};

[[nodiscard]] std::string encode(const CommitMetadata& metadata, std::int64_t offset);

// Nothing for what another client wrote. Throws for the commit metadata of a newer weir.
[[nodiscard]] std::optional<CommitMetadata> decode_commit_metadata(std::string_view text,
                                                                   std::int64_t offset);

// Whether weir wrote it, in whatever version.
[[nodiscard]] bool is_weir_commit(std::string_view text);

}  // namespace weir::kafka
