#include "connectors/kafka/producer/destination_log.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace weir::kafka {
namespace {

// How often a leader is asked again while the reply to a batch may yet end the doubt.
constexpr int kMostDoubts = 5;

}  // namespace

void DestinationLog::expect(const Acknowledged& earlier) {
  is_new_ = false;
  checked_.reset();
  answers_.erase(asked_epoch_);
  doubts_ = 0;
  ++inherited_count_;
  if (std::ranges::find(inherited_, earlier) == inherited_.end()) inherited_.push_back(earlier);
}

void DestinationLog::sent(std::int32_t broker, std::int32_t leader_epoch, std::int32_t sequence) {
  if (std::exchange(is_new_, false)) checked_ = {broker, leader_epoch};
  sent_to_ = checked_.value_or(Leader{broker, leader_epoch});
  sent_sequence_ = sequence;
  awaits_reply_ = true;
}

bool DestinationLog::acknowledge(std::int64_t offset, std::int64_t count) {
  awaits_reply_ = false;
  if (offset < known_.end) {
    overwritten_at_ = std::min(offset, overwritten_at_.value_or(offset));
    suspect();
    return false;
  }
  has_other_writer_ |= known_.end > 0 && offset > known_.end;
  const bool is_checked = checked_ && checked_->epoch == sent_to_.epoch;
  const bool follows = offset == known_.end || (sent_sequence_ > 0 && has_confirmed_batch_);
  if (is_checked && is_in_doubt(sent_to_.epoch) && (follows || has_kept_leader(sent_to_))) {
    accept(sent_to_);
  }
  if (doubts_ > 0) {
    known_.add(known_.epoch, offset, offset + count);
  } else {
    // A leader also acknowledges a repeated batch that one before it wrote.
    const bool repeated = offset < sent_to_.previous.end;
    const bool confirmed = repeated && is_checked && is_confirmed();
    known_.add(repeated ? sent_to_.previous.epoch : sent_to_.epoch, offset, offset + count);
    if (confirmed) known_.confirmed = known_.end;
    written_by_ = sent_to_;
    if (epoch_start_.epoch != known_.epoch) epoch_start_ = {known_.epoch, offset};
  }
  unproved_from_.reset();
  answers_.erase(asked_epoch_);
  if (!is_checked) checked_.reset();  // The new leader was not asked about this batch.
  return true;
}

void DestinationLog::suspect() {
  suspect_ = true;
  doubts_ = 0;
  checked_.reset();
  answers_.erase(asked_epoch_);
}

bool DestinationLog::may_send(std::int32_t leader_epoch) const {
  return is_new_ || (checked_ && checked_->epoch == leader_epoch);
}

// The log has been filled again, so only the end of the old epoch still shows where it was cut.
Acknowledged DestinationLog::before_loss() const {
  Acknowledged all = known_;
  all.confirmed = all.end;
  return all;
}

DestinationLog::Query DestinationLog::query(std::int32_t broker, std::int32_t leader_epoch) {
  if (std::exchange(asked_epoch_, leader_epoch) != leader_epoch) {
    answers_.clear();
    doubts_ = 0;
    if (!may_send(leader_epoch)) checked_.reset();
  }
  return {broker, leader_epoch, missing_epoch().value_or(leader_epoch), known_.end,
          inherited_count_};
}

std::vector<const Acknowledged*> DestinationLog::all_records() const {
  std::vector<const Acknowledged*> all{&known_};
  for (const Acknowledged& each : inherited_) all.push_back(&each);
  return all;
}

// An answer also holds for the epochs between the one asked for and the one that it names.
std::optional<DestinationLog::EpochEnd> DestinationLog::end_of(std::int32_t epoch) const {
  const auto found = answers_.lower_bound(epoch);
  if (found == answers_.end() || found->second.epoch > epoch) return std::nullopt;
  return found->second;
}

DestinationLog::Comparison DestinationLog::compare(const Acknowledged& records) const {
  if (records.end == 0) return {};
  if (records.epoch < 0 || records.epoch >= asked_epoch_) {
    const auto log_end = end_of(asked_epoch_);
    if (!log_end) return {.missing = asked_epoch_};
    return {std::min(log_end->end, records.end)};
  }
  std::vector<EpochEnd> written = records.earlier;
  written.push_back({records.epoch, records.end});
  for (const auto& [epoch, end] : std::views::reverse(written)) {
    if (epoch < 0) break;
    const auto found = end_of(epoch);
    if (!found) return {.missing = epoch};
    if (found->epoch == epoch) return {std::max(std::min(found->end, end), records.first())};
  }
  return {records.first()};
}

std::optional<std::int32_t> DestinationLog::missing_epoch() const {
  const auto all = all_records();
  const auto is_older = [&](const Acknowledged* each) { return each->epoch < asked_epoch_; };
  const bool any_older = std::ranges::any_of(all, is_older);
  if (any_older && asked_epoch_ > 0 && !end_of(asked_epoch_ - 1)) return asked_epoch_ - 1;
  for (const Acknowledged* records : all) {
    const auto [shared_end, missing] = compare(*records);
    if (missing) return missing;
    if (shared_end < records->end && !end_of(asked_epoch_)) return asked_epoch_;
  }
  return std::nullopt;
}

std::optional<std::int64_t> DestinationLog::answer(const Query& asked, EpochEnd found) {
  if (asked.inherited != inherited_count_) return std::nullopt;  // More has come since.
  if (found.end < 0) {
    if (overwritten_at_) return lose_from(*overwritten_at_);
    if (suspect_ && !is_confirmed()) return lose_from(known_.confirmed_end());
    merge_inherited();
    known_ = {.end = known_.end, .confirmed = known_.end};
    checked_ = {asked.broker, asked.leader_epoch};
    suspect_ = false;
    doubts_ = 0;
    return std::nullopt;
  }
  if (asked.epoch == asked.leader_epoch) {
    if (confirm(asked, found.end)) return std::nullopt;
    if (asked.end < known_.end && found.end >= asked.end && found.end < known_.end) {
      return std::nullopt;  // It says nothing of the last batch.
    }
  }
  answers_[asked.epoch] = {std::min(found.epoch, asked.epoch), found.end};
  if (missing_epoch()) return std::nullopt;
  const auto lost_from =
      judge({asked.broker, asked.leader_epoch, end_of(asked_epoch_ - 1).value_or(EpochEnd{})});
  answers_.erase(asked_epoch_);  // Only the ends of earlier epochs stay as they are.
  return lost_from;
}

// The usual case: the leader that was sent the records is still in the same epoch.
bool DestinationLog::confirm(const Query& asked, std::int64_t log_end) {
  if (!may_send(asked.leader_epoch) || known_.epoch < asked.leader_epoch || log_end < asked.end) {
    return false;
  }
  if (known_.epoch > asked.leader_epoch) {
    // Either it is deposed and can acknowledge nothing, or the partition's epochs have begun anew.
    if (!written_by_ || written_by_->epoch != asked.leader_epoch) return true;
    known_ = {.end = known_.end, .epoch = asked.leader_epoch};
  }
  if (asked.end > known_.confirmed_end()) known_.confirmed = asked.end;
  has_confirmed_batch_ |= written_by_ && known_.confirmed > 0;
  return true;
}

std::optional<std::int64_t> DestinationLog::judge(const Leader& leader) {
  const std::int64_t log_end = end_of(leader.epoch).value_or(EpochEnd{}).end;
  std::optional<std::int64_t> lost_from = overwritten_at_;
  if (suspect_ && unproved_from_)
    lost_from = std::min(*unproved_from_, lost_from.value_or(known_.end));
  bool certain = suspect_;
  bool next_batch_tells = inherited_.empty();
  for (const Acknowledged* records : all_records()) {
    const std::int64_t shared_end = compare(*records).shared_end;
    if (shared_end >= records->end) continue;
    const bool unconfirmed = shared_end >= records->confirmed_end();
    const bool own = records == &known_;
    const bool possible = unconfirmed && !suspect_ && log_end >= records->end &&
                          may_be_in_later_epoch(*records, leader);
    // Another writer may have filled the log again, and so may a batch that is unanswered.
    const bool ends_alike = log_end == records->end && !has_other_writer_;
    if (possible && own && !awaits_reply_ && (ends_alike || has_kept_leader(leader))) {
      unproved_from_ = std::min(shared_end, unproved_from_.value_or(shared_end));
      continue;
    }
    lost_from = std::min(shared_end, lost_from.value_or(shared_end));
    certain |= !unconfirmed && records->epoch <= leader.epoch;
    next_batch_tells &= possible;
  }
  if (!lost_from && suspect_ && !is_confirmed() && known_.epoch >= leader.epoch) {
    lost_from = known_.confirmed_end();
  }
  if (!lost_from) {
    accept(leader);
    return std::nullopt;
  }
  if (certain || ++doubts_ > (next_batch_tells && awaits_reply_ ? kMostDoubts : 1)) {
    return lose_from(*lost_from);
  }
  checked_ = next_batch_tells ? std::optional(leader) : std::nullopt;
  return std::nullopt;
}

// A broker gets a new epoch without any election, as when a reassignment begins.
bool DestinationLog::has_kept_leader(const Leader& leader) const {
  return written_by_ && written_by_->broker == leader.broker &&
         written_by_->epoch + 1 == leader.epoch;
}

bool DestinationLog::may_be_in_later_epoch(const Acknowledged& records,
                                           const Leader& leader) const {
  if (records.epoch >= leader.epoch) return false;
  const bool own = &records == &known_;
  // They cannot lie where this log has an earlier epoch than they were sent under.
  const EpochEnd found = end_of(records.epoch).value_or(EpochEnd{});
  const std::int64_t from =
      own && epoch_start_.epoch == records.epoch ? epoch_start_.from : records.confirmed_end();
  if (found.epoch < records.epoch && found.end > from) return false;
  const bool is_next = own && written_by_ && written_by_->epoch + 1 == leader.epoch;
  return !is_next || has_kept_leader(leader);
}

// They all lie in one log, so the records that reach furthest stand for the others.
void DestinationLog::merge_inherited() {
  for (Acknowledged& other : std::exchange(inherited_, {})) {
    if (other.end >= known_.end) std::swap(known_, other);
    if (other.end > 0 && other.first() < known_.first()) known_.earlier.front().end = other.first();
  }
}

// The leader has all the records, so its log says under which epochs the last were written.
void DestinationLog::accept(const Leader& leader) {
  merge_inherited();
  checked_ = leader;
  suspect_ = false;
  doubts_ = 0;
  has_confirmed_batch_ |= written_by_.has_value();
  if (known_.epoch > leader.epoch) return;
  if (known_.epoch < leader.epoch) {
    const std::int64_t first = known_.first();
    const std::int64_t end = known_.end;
    known_ = known_.before(known_.epoch < 0 ? 0 : compare(known_).shared_end);
    for (const EpochEnd& next : {leader.previous, EpochEnd{leader.epoch, end}}) {
      known_.confirmed = known_.end;
      const std::int64_t next_end = std::min(next.end, end);
      if (next_end > std::max(known_.end, first)) known_.add(next.epoch, first, next_end);
    }
  }
  known_.confirmed = known_.end;
}

std::int64_t DestinationLog::lose_from(std::int64_t end) {
  merge_inherited();
  const Acknowledged rest = known_.before(end);
  const std::size_t inherited_count = inherited_count_;
  const bool has_other_writer = has_other_writer_;
  *this = {};
  inherited_count_ = inherited_count;
  has_other_writer_ = has_other_writer;
  expect(rest);
  return end;
}

}  // namespace weir::kafka
