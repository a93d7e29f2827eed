#pragma once

#include "connectors/kafka/failover/copied_stream.h"

namespace weir::kafka {

// Has a new datastream start where a stopped MirrorMaker 2 left off, and lets it overwrite the
// group offsets that MirrorMaker 2 synced. `offsets_topic` is at the destination. It blocks, and
// throws while it cannot be sure that nothing is skipped.
void take_over_from_mirror_maker(const CopiedStream& copied, const std::string& offsets_topic);

// One record of Kafka Connect's offsets topic.
struct MirrorMakerOffset {
  std::string alias;  // Of the source cluster.
  TopicPartition partition;
  std::optional<std::int64_t> last_copied;  // None once it is reset.
  bool operator==(const MirrorMakerOffset&) const = default;
};

// Nothing for a record of another kind of connector.
[[nodiscard]] std::optional<MirrorMakerOffset> read_mirror_maker_offset(const Record& record);

}  // namespace weir::kafka
