#include "connectors/kafka/base/checkpoint.h"

#include <algorithm>

namespace weir::kafka {
namespace {

// Another tool's commit does not say whether it came before an order or after it.
constexpr std::int64_t kOrderOutranksOthersMs = 3'600'000;

bool is_due(const ResetOrder& order, const StartFacts& facts) {
  if (ids_differ(order.topic_id, facts.topic_id)) return false;
  if (facts.stamp) return order.time_ms > facts.stamp->reset_ms;
  return !facts.committed || facts.now_ms - order.time_ms < kOrderOutranksOthersMs;
}

}  // namespace

Start choose_start(const StartFacts& facts) {
  Start start{.stamp = facts.stamp.value_or(Stamp{})};
  Stamp& stamp = start.stamp;
  const bool anew =
      ids_differ(facts.committed ? stamp.source_topic_id : facts.earlier_topic_id, facts.topic_id);
  stamp.source_topic_id = facts.topic_id;
  if (facts.order) stamp.reset_ms = std::max(stamp.reset_ms, facts.order->time_ms);
  if (anew || !facts.committed) {
    stamp.epochs = {};
    stamp.placements.runs.clear();
    stamp.first.reset();
    stamp.former_topic_id.clear();
    stamp.returned_end = 0;
    stamp.current_ms = facts.now_ms;
  }

  if (facts.order && is_due(*facts.order, facts)) {
    start.offset = facts.order->offset;
    start.ordered = true;
    if (stamp.first || anew || !facts.committed) {
      stamp.first = std::min(stamp.first.value_or(*start.offset), *start.offset);
    }
    stamp.epochs = {};
    stamp.current_ms = facts.now_ms;
  } else if (anew) {
    start.topic_made_anew = true;
    start.otherwise = facts.reset;
  } else if (facts.committed) {
    start.offset = facts.committed;
  } else {
    start.offset = stamp.first = facts.start_offset;
  }
  return start;
}

}  // namespace weir::kafka
