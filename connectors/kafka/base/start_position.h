#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "connectors/kafka/base/commit_metadata.h"
#include "weir/kafka/source_spec.h"

namespace weir::kafka {

// A person's order to go on from another offset. It is carried out once.
struct ResetOrder {
  std::int64_t offset = 0;
  std::int64_t time_ms = 0;
  std::string topic_id;
  bool operator==(const ResetOrder&) const = default;
};

// All that is known of a partition that is about to be read.
struct StartFacts {
  std::string topic_id;
  std::string earlier_topic_id;
  std::optional<std::int64_t> committed;
  std::optional<CommitMetadata> metadata;
  std::optional<ResetOrder> order;
  std::optional<std::int64_t> start_offset;
  OffsetReset reset = OffsetReset::kEarliest;
  std::int64_t now_ms = 0;
};

struct Start {
  std::optional<std::int64_t> offset;
  OffsetReset otherwise = OffsetReset::kEarliest;  // With no offset. kNone: do not start.
  CommitMetadata metadata;
  bool topic_made_anew = false;
  bool ordered = false;
  bool operator==(const Start&) const = default;
};

[[nodiscard]] Start choose_start(const StartFacts& facts);

}  // namespace weir::kafka
