#include "connectors/kafka/exact/tail_scan.h"

#include <algorithm>

namespace weir::kafka {

// Within one leader epoch a log only grows.
bool TailScan::trusts_known(const CopyMap& map) const {
  return known_.number >= map.first && known_.leader_epoch == leader_epoch_ && known_.end <= end_ &&
         map.destination_of(known_.number) == known_.end;
}

// An empty log may be that of a new topic of the same name, which only a Fetch would notice.
bool TailScan::skip_if_unchanged(const CopyMap& map) {
  done_ = trusts_known(map) && known_.end == end_ && end_ > 0;
  if (done_) agreed_ = known_;
  return done_;
}

bool TailScan::take(const CopyMap* map, const Slice& slice) {
  if (slice.high_watermark < end_) return false;
  if (!log_start_) {
    log_start_ = std::min(slice.log_start, end_);
    done_ = map == nullptr;
    if (!done_) begin_window(*map);
    return true;
  }
  // A read from tiered storage may time out. An old cleaner may also have left nothing there.
  constexpr int kMostEmptyReplies = 100;
  empty_replies_ = slice.log.empty() ? empty_replies_ + int{slice.had_room} : 0;
  if (empty_replies_ >= kMostEmptyReplies) position_ = window_to_;
  if (slice.log.empty() && position_ < window_to_) return !slice.had_room;
  read_window(*map, slice.log);
  if (position_ >= window_to_) end_window(*map);
  return true;
}

void TailScan::begin_window(const CopyMap& map) {
  constexpr std::int64_t kGrowth = 3;
  window_to_ = window_from_;
  if (trusts_known(map)) {
    agreed_ = known_;
    window_from_ = known_.end;
  } else {
    const std::int64_t step = std::max<std::int64_t>(1, kGrowth * (end_ - window_to_));
    window_from_ = window_to_ - step;
    // The copy has no batch before its map begins, unless a later leader has cut the log further.
    const std::int64_t before_map = std::min(map.runs.front().destination, end_) - 1;
    if (window_to_ > before_map) {
      window_from_ = std::max(window_from_, before_map);
    } else if (spans_.empty() || spans_.front().leader_epoch <= map.leader_epoch) {
      window_from_ = window_to_;
    }
  }
  position_ = window_from_ = std::max(window_from_, *log_start_);
  done_ = window_from_ >= window_to_;
}

void TailScan::read_window(const CopyMap& map, std::string_view log) {
  while (const std::optional<Batch> batch = take_batch(log)) {
    if (batch->last_offset < position_) continue;
    position_ = batch->last_offset + 1;
    if (batch->base_offset >= window_to_) return;
    window_from_ = std::min(window_from_, batch->base_offset);
    if (map.has_producer(batch->producer.producer_id)) {
      window_.push_back({batch->base_offset, position_, batch->leader_epoch, batch->producer});
    } else if (!window_.empty() && !window_.back().own &&
               window_.back().end == batch->base_offset) {
      window_.back().end = position_;
    } else {
      window_.push_back({batch->base_offset, position_, batch->leader_epoch});
    }
  }
}

void TailScan::end_window(const CopyMap& map) {
  // A batch of a later leader epoch was sent blind, and may follow a hole that others have filled.
  const std::int32_t scanned_epoch = std::max(map.leader_epoch, known_.leader_epoch);
  auto after = window_.end();
  for (; after != window_.begin(); --after) {
    const Span& span = *std::prev(after);
    if (!span.own || span.leader_epoch > scanned_epoch) continue;
    const std::int64_t count = span.end - span.offset;
    const auto number = map.number_of(*span.own, count, map.number_at(span.offset));
    if (number && *number + count > map.first &&
        map.destination_of(*number + count - 1) == span.end - 1 &&
        (*number < map.first || map.destination_of(*number) == span.offset)) {
      agreed_ = {*number + count, span.end};
      break;
    }
  }
  spans_.insert(spans_.begin(), after, window_.end());
  window_.clear();
  done_ = agreed_.has_value();
  if (!done_) begin_window(map);
}

bool TailScan::needs_older_runs(const CopyMap& map) const {
  return !agreed_ && map.older && *log_start_ < map.runs.front().destination;
}

Tail TailScan::conclude(CopyMap& map) const {
  const CopyMap stored = map;
  const CopyPosition start =
      agreed_.value_or(CopyPosition{map.first, map.runs.front().destination});
  Tail tail{.number = start.number};
  std::int64_t at = start.end;
  std::int64_t accounted = stored.destination_of(tail.number);  // An earlier scan has seen these.
  std::int64_t deleted = 0;  // Offsets since the copy's last batch whose records are gone.
  const auto advance = [&](std::int64_t number) {
    tail.number = number;
    accounted = stored.destination_of(number);
    deleted = 0;
  };
  const auto skip_to = [&](std::int64_t offset) {
    if (known_.number >= tail.number && known_.end > at && known_.end <= offset) {
      advance(known_.number);
      at = known_.end;
    }
    deleted += std::max<std::int64_t>(0, offset - std::max(at, accounted));
  };
  for (const Span& span : spans_) {
    skip_to(span.offset);
    at = span.end;
    tail.foreign |= !span.own && span.end > accounted;
    if (!span.own) continue;
    const std::int64_t count = span.end - span.offset;
    const std::optional<std::int64_t> number = map.number_of(*span.own, count, tail.number);
    if (number && *number + count <= map.first && span.end <= stored.runs.front().destination) {
      continue;
    }
    const bool goes_on =
        number && *number + count > tail.number && *number <= tail.number + deleted;
    if (!goes_on || *number < tail.number) tail.stray = {span.offset, span.leader_epoch};
    tail.ends_in_stray = !goes_on;
    // Two logs that have a batch of one leader epoch at one offset are alike up to there.
    if (map.stray && map.stray->offset == span.offset &&
        map.stray->leader_epoch == span.leader_epoch) {
      tail.stray.reset();
      tail.ends_in_stray = false;
    }
    if (!goes_on) continue;
    const std::int64_t first = std::max(*number, tail.number);
    map.place(first, span.offset + (first - *number));
    advance(*number + count);
  }
  skip_to(end_);
  tail.unseen = deleted > 0;
  map.place(tail.number, end_);
  map.shared |= tail.foreign;
  return tail;
}

}  // namespace weir::kafka
