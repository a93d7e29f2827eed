#include "connectors/kafka/producer/destination_log.h"

#include <algorithm>
#include <utility>

namespace weir::kafka {

void DestinationLog::expect(const Acknowledged& earlier) {
  is_new_ = false;
  open_epoch_.reset();
  known_.end = std::max(known_.end, earlier.end);
  // Every loss since the oldest confirmation shows at the end of its epoch.
  if (earlier.epoch == known_.epoch) {
    known_.confirmed = std::max(known_.confirmed, earlier.confirmed);
  } else if (earlier.epoch >= 0 && (known_.epoch < 0 || earlier.epoch < known_.epoch)) {
    known_.epoch = earlier.epoch;
    known_.confirmed = earlier.confirmed;
  }
}

bool DestinationLog::acknowledge(std::int64_t offset, std::int64_t count, std::int32_t epoch) {
  if (std::exchange(is_new_, false)) {
    known_.confirmed = offset;
    open_epoch_ = epoch;
  }
  if (offset < known_.end) {
    overwritten_at_ = std::min(offset, overwritten_at_.value_or(offset));
    suspect();
    return false;
  }
  known_.end = offset + count;
  return true;
}

bool DestinationLog::is_open(std::int32_t leader_epoch) const {
  return !suspect_ && open_epoch_ == leader_epoch;
}

// The log has been filled again, so only the end of the old epoch still shows where it was cut.
Acknowledged DestinationLog::before_loss() const {
  return {known_.end, known_.epoch >= 0 ? known_.epoch : open_epoch_.value_or(-1), known_.end};
}

DestinationLog::Query DestinationLog::query(std::int32_t leader_epoch) const {
  const bool older = known_.epoch >= 0 && known_.epoch < leader_epoch;
  return {leader_epoch, older ? known_.epoch : leader_epoch, known_.end};
}

std::optional<std::int64_t> DestinationLog::answer(const Query& asked, std::int64_t end) {
  if (end >= 0 && asked.epoch < asked.leader_epoch) {
    // Other producers may have filled the log again, so its end alone proves nothing. What was not
    // confirmed may have been written under a later epoch than the sender knew.
    if (end < known_.confirmed || (suspect_ && end < known_.end)) return lose_from(end);
    known_.epoch = -1;
    return std::nullopt;
  }
  if (end >= 0 && end < asked.end) return lose_from(end);
  if (overwritten_at_) return lose_from(*overwritten_at_);
  if (suspect_ && !is_confirmed()) return lose_from(known_.confirmed);
  suspect_ = false;
  if (known_.epoch >= 0 && known_.epoch < asked.leader_epoch && end >= 0) {
    return std::nullopt;  // An earlier sender's has come since the question.
  }
  known_.epoch = end >= 0 ? asked.leader_epoch : -1;
  known_.confirmed = asked.end;
  if (open_epoch_ || asked.end == known_.end) open_epoch_ = asked.leader_epoch;
  return std::nullopt;
}

std::int64_t DestinationLog::lose_from(std::int64_t end) {
  end = std::min(end, overwritten_at_.value_or(end));
  *this = {};
  expect({.end = end, .confirmed = end});
  return end;
}

}  // namespace weir::kafka
