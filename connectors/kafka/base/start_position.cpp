#include "connectors/kafka/base/start_position.h"

#include <algorithm>

#include "connectors/kafka/protocol/types.h"

namespace weir::kafka {
namespace {

// Another tool's commit does not say whether it came before an order or after it.
constexpr std::int64_t kOrderOutranksOthersMs = 3'600'000;

bool is_due(const ResetOrder& order, const StartFacts& facts) {
  if (ids_differ(order.topic_id, facts.topic_id)) return false;
  if (facts.metadata) return order.time_ms > facts.metadata->reset_ms;
  return !facts.committed || facts.now_ms - order.time_ms < kOrderOutranksOthersMs;
}

}  // namespace

Start choose_start(const StartFacts& facts) {
  Start start{.metadata = facts.metadata.value_or(CommitMetadata{})};
  CommitMetadata& metadata = start.metadata;
  const bool anew = ids_differ(facts.committed ? metadata.source_topic_id : facts.earlier_topic_id,
                               facts.topic_id);
  metadata.source_topic_id = facts.topic_id;
  if (facts.order) metadata.reset_ms = std::max(metadata.reset_ms, facts.order->time_ms);
  if (anew || !facts.committed) {
    metadata.epochs = {};
    metadata.offset_map.runs.clear();
    metadata.first.reset();
    metadata.former_topic_id.clear();
    metadata.returned_end = 0;
    metadata.current_ms = facts.now_ms;
  }

  if (facts.order && is_due(*facts.order, facts)) {
    start.offset = facts.order->offset;
    start.ordered = true;
    if (metadata.first || anew || !facts.committed) {
      metadata.first = std::min(metadata.first.value_or(*start.offset), *start.offset);
    }
    metadata.epochs = {};
    metadata.current_ms = facts.now_ms;
  } else if (anew) {
    start.topic_made_anew = true;
    start.otherwise = facts.reset;
  } else if (facts.committed) {
    start.offset = facts.committed;
  } else {
    start.offset = metadata.first = facts.start_offset;
  }
  return start;
}

}  // namespace weir::kafka
