#include "connectors/kafka/exact/copy_start.h"

#include <algorithm>

#include "connectors/kafka/protocol/types.h"

namespace weir::kafka {

CopyMap first_map(const CopyOrigin& origin, const TailScan& scan, std::int64_t producer_id) {
  const std::int64_t first = origin.position.number;
  return {.first = first,
          .runs = {{origin.offset, scan.end()}},
          .producer_epochs = {{producer_id, 0, first}},
          .source_topic_id = origin.source_topic_id,
          .source_epochs = origin.epochs.before(origin.offset),
          .moved_ms = origin.moved_ms,
          .began_empty = scan.log_start() == scan.end()};
}

CopyStart resume_copy(const CopyOrigin& origin, const Tail& tail, CopyMap& map,
                      std::optional<std::int64_t> producer_id, std::int64_t now_ms) {
  const std::int64_t end = map.destination_of(tail.number);
  const bool other_source = ids_differ(map.source_topic_id, origin.source_topic_id);
  const bool has_position = origin.moved_ms == map.moved_ms && origin.position.end >= 0;
  const bool moved =
      origin.moved_ms > map.moved_ms || other_source || (tail.unseen && !has_position);

  CopyStart start{.offset = map.resume_offset(tail.number), .epochs = map.source_epochs};
  start.epochs.to = start.offset;
  // The commit may be past a gap that no record has followed yet.
  const bool commit_is_current =
      has_position && origin.position.number == tail.number && origin.offset >= start.offset;
  // What the destination has lost comes first, even if that undoes a move forwards.
  const bool repairs = origin.moved_ms >= map.moved_ms && tail.number < origin.position.number &&
                       !tail.unseen && !other_source;
  if (commit_is_current || (moved && (!repairs || origin.offset < start.offset))) {
    start = {.offset = origin.offset, .epochs = origin.epochs};
  }
  start.repairs = repairs;
  start.epochs = start.epochs.before(start.offset);
  start.unseen = tail.unseen && origin.moved_ms <= map.moved_ms && !other_source && !map.shared;

  const CopyMap::ProducerEpoch last = map.producer_epochs.back();
  start.own_epoch =
      moved || producer_id || tail.ends_in_stray || tail.unseen || tail.number < last.first;
  if (start.own_epoch) {
    map.cut(tail.number);
    map.append(start.offset, 0);
    map.place(tail.number, end);
    map.source_epochs = start.epochs;
    map.begin_epoch(tail.number, producer_id.value_or(last.producer_id),
                    static_cast<std::int16_t>(producer_id ? 0 : last.epoch + 1));
  }
  // The earlier runs would translate an offset past records that were copied without the map.
  if (other_source || (moved && tail.foreign)) {
    map.first = tail.number;
    map.runs = {{start.offset, end}};
    map.older.reset();
    map.began_empty = map.shared = false;
  }
  if (tail.stray) map.stray = {tail.stray->offset, tail.stray->leader_epoch, now_ms};
  map.source_topic_id = origin.source_topic_id;
  start.moved_ms = map.moved_ms = std::max(map.moved_ms, origin.moved_ms);
  start.stray = map.stray;
  return start;
}

}  // namespace weir::kafka
