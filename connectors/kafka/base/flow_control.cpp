#include "connectors/kafka/base/flow_control.h"

#include <algorithm>

#include "weir/transport.h"

namespace weir::kafka {
namespace {

void throttle_until_half(Ledger& ledger) {
  ledger.throttle(
      {.records = ledger.in_flight().records / 2, .bytes = ledger.in_flight().bytes / 2});
}

}  // namespace

void FlowControl::review(std::span<Ledger* const> ledgers, Instant now) {
  const bool was_full = full();
  share_ = limits_.bytes / std::max<std::int64_t>(1, std::ssize(ledgers));
  flowing_ = held_ = 0;
  Ledger* hog = nullptr;
  int behind = 0;
  for (Ledger* ledger : ledgers) {
    const std::int64_t weight = ledger->in_flight().weight();
    if (!ledger->throttled() && ledger->silence(now) >= kPatience &&
        (was_full || weight > share_)) {
      throttle_until_half(*ledger);
    }
    (ledger->throttled() ? held_ : flowing_) += weight;
    // The one that is being timed stays the suspect; else it is the heaviest.
    const bool outweighs = hog == nullptr || (hog != hog_ && weight > hog->in_flight().weight());
    if (!ledger->throttled() && weight > share_ && (ledger == hog_ || outweighs)) hog = ledger;
    if (ledger->may_read() && ledger->lag() > 0) ++behind;
  }
  if (behind < 2 || 2 * flowing_ < limits_.bytes || held_ >= 2 * limits_.bytes) hog = nullptr;
  if (hog != hog_) hog_since_ = now;
  hog_ = hog;
  if (hog != nullptr && now - hog_since_ >= kPatience) {
    throttle_until_half(*hog);
    flowing_ -= hog->in_flight().weight();
    held_ += hog->in_flight().weight();
  }
}

bool FlowControl::on_probation(const Ledger& ledger, Instant now) const {
  return held_ >= limits_.bytes && !ledger.delivered_within(kPatience, now);
}

std::size_t FlowControl::admit(const Ledger& ledger, std::span<const Record> records,
                               Instant now) const {
  if (ledger.retrying()) return 1;
  std::int64_t count = std::ssize(records);
  if (limits_.max_records) {
    count = std::min(count, *limits_.max_records + 1 - ledger.in_flight().records);
  }
  if (on_probation(ledger, now)) {
    InFlight total = ledger.in_flight();
    std::int64_t fitting = 0;
    for (; fitting < count && total.weight() <= share_; ++fitting) {
      ++total.records;
      total.bytes += payload_size(records[fitting]);
    }
    count = fitting;
  }
  return std::max<std::int64_t>(count, 1);
}

void FlowControl::sent(Ledger& ledger, InFlight amount, Instant now) {
  flowing_ += amount.weight();
  const InFlight& in_flight = ledger.in_flight();
  if (limits_.max_records && in_flight.records > *limits_.max_records) {
    ledger.throttle({.records = limits_.min_records, .bytes = in_flight.bytes});
  } else if (on_probation(ledger, now) && in_flight.weight() > share_) {
    throttle_until_half(ledger);
  }
}

}  // namespace weir::kafka
