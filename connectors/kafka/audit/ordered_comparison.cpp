#include <algorithm>
#include <unordered_map>

#include "connectors/kafka/audit/comparison.h"

namespace weir::kafka {
namespace {

class OrderedComparison {
 public:
  explicit OrderedComparison(const Comparison& logs)
      : logs_(logs), scope_(logs.scope), source_(logs.source), destination_(logs.destination) {}

  PartitionAudit run() && {
    source_.seek(scope_.source_from);
    destination_.seek(scope_.destination_from);
    if (scope_.kept_from) {
      skip_deleted(kAll, std::min(*scope_.kept_from, scope_.source_end));
    } else if (scope_.may_have_older || scope_.may_have_lost) {
      align();
    }
    for (std::int64_t mismatches = 0; const Fingerprint* original = next_original();) {
      const Fingerprint* copy = await_copy();
      if (copy == nullptr) break;
      if (copy->whole == original->whole) {
        pass_pair();
      } else if (copy->offset >= scope_.own_from) {
        pass_missing(/*at_end=*/false);
      } else if (++mismatches > logs_.limits.mismatches || !pass_mismatch()) {
        result_.stopped_early = true;
        return std::move(result_);
      }
    }
    while (next_original() != nullptr) pass_missing(/*at_end=*/true);
    const std::int64_t copied_end = std::min(scope_.destination_end, scope_.own_from);
    while (destination_.peek(copied_end) != nullptr) pass_extra();
    return std::move(result_);
  }

 private:
  static constexpr std::int64_t kAll = std::numeric_limits<std::int64_t>::max();

  // How many records each side has before the first that both have.
  struct Meeting {
    std::int64_t originals = 0;
    std::int64_t copies = 0;
  };

  const Fingerprint* next_original() { return source_.peek(scope_.source_end); }
  const Fingerprint* next_copy() { return destination_.peek(known_end_); }

  const Fingerprint* await_copy() {
    if (const Fingerprint* copy = next_copy()) return copy;
    do {
      known_end_ = destination_.present_end();
      if (const Fingerprint* copy = next_copy()) {
        logs_.patience.renew();
        return copy;
      }
    } while (logs_.patience.wait());
    return nullptr;
  }

  void pass_pair() {
    ++result_.records;
    source_.advance();
    destination_.advance();
  }

  void pass_missing(bool at_end) {
    const Fingerprint* copy = at_end ? nullptr : next_copy();
    result_.add({.kind = Difference::Kind::kMissing,
                 .source_offset = next_original()->offset,
                 .destination_offset = copy != nullptr ? copy->offset : known_end_,
                 .at_end = at_end});
    ++result_.records;
    source_.advance();
  }

  void pass_extra() {
    const Fingerprint* original = next_original();
    result_.add({Difference::Kind::kExtra,
                 original != nullptr ? original->offset : scope_.source_end, next_copy()->offset});
    destination_.advance();
  }

  // Two records that stand in each other's place are one that was changed, if they are alike.
  void pass_unequal_pair() {
    const Fingerprint& original = *next_original();
    const Fingerprint& copy = *next_copy();
    if (original.value != copy.value &&
        (original.key != copy.key || original.timestamp != copy.timestamp)) {
      pass_extra();
      return pass_missing(/*at_end=*/false);
    }
    result_.add({Difference::Kind::kChanged, original.offset, copy.offset,
                 differing_fields(original, copy)});
    pass_pair();
  }

  // Returns whether the logs meet again.
  bool pass_mismatch() {
    const std::optional<Meeting> meeting = find_meeting();
    auto [originals, copies] = meeting.value_or(Meeting{1, 1});
    for (; originals > 0 && copies > 0 && next_original() != nullptr; --originals, --copies) {
      pass_unequal_pair();
    }
    for (; originals > 0 && next_original() != nullptr; --originals) pass_missing(/*at_end=*/false);
    for (; copies > 0 && next_original() != nullptr; --copies) pass_extra();
    return meeting.has_value() || next_original() == nullptr;
  }

  // Seeks each side's next records in all the rest of the other, and leaves both where they are.
  // Both must have a next record.
  std::optional<Meeting> find_meeting() {
    const std::int64_t source_at = next_original()->offset;
    const std::int64_t destination_at = next_copy()->offset;
    known_end_ = std::max(known_end_, destination_.present_end());
    const std::int64_t source_end = source_.present_end();
    std::unordered_map<std::uint64_t, std::int64_t> originals;
    std::unordered_map<std::uint64_t, std::int64_t> copies;
    std::optional<Meeting> found;
    for (std::int64_t count = 0; !found; ++count) {
      const Fingerprint* original = source_.peek(source_end);
      const Fingerprint* copy = next_copy();
      if (original == nullptr && copy == nullptr) break;
      const bool in_window = std::cmp_less(count, logs_.limits.window);
      if (original != nullptr) {
        if (in_window) originals.try_emplace(original->whole, count);
        if (const auto at = copies.find(original->whole); at != copies.end()) {
          found = {count, at->second};
        }
        source_.advance();
      }
      if (copy != nullptr) {
        if (in_window) copies.try_emplace(copy->whole, count);
        const auto at = originals.find(copy->whole);
        if (at != originals.end() && (!found || at->second < found->copies)) {
          found = {at->second, count};
        }
        destination_.advance();
      }
    }
    source_.seek(source_at);
    destination_.seek(destination_at);
    return found;
  }

  void skip_deleted(std::int64_t count, std::int64_t end) {
    for (; count > 0 && source_.peek(end) != nullptr; --count, source_.advance()) {
      result_.add_deleted(*source_.peek(end), scope_);
    }
  }

  void skip_older(std::int64_t count) {
    for (; count > 0 && next_copy() != nullptr; --count) destination_.advance();
  }

  // Where retention has taken the start of either log, their content tells where they meet.
  void align() {
    while (next_original() != nullptr && await_copy() != nullptr) {
      if (const std::optional<Meeting> meeting = find_meeting()) {
        if (scope_.may_have_older) skip_older(meeting->copies - meeting->originals);
        if (scope_.may_have_lost && meeting->copies == 0) {
          skip_deleted(meeting->originals, scope_.source_end);
        }
        return align_repeats();
      }
      if (!scope_.may_have_older || scope_.may_have_lost) break;
      skip_older(kAll);  // The copy may not have come this far yet.
    }
    if (scope_.may_have_lost) skip_deleted(kAll, scope_.source_end);
    if (scope_.may_have_older) skip_older(kAll);
  }

  // A log may begin in the middle of a run of equal records.
  void align_repeats() {
    if (next_original() == nullptr || next_copy() == nullptr) return;
    const Fingerprint original = *next_original();
    const Fingerprint copy = *next_copy();
    if (original.whole != copy.whole) return;
    const auto repeats = [](LogCursor& log, const Fingerprint& first, std::int64_t end) {
      std::int64_t count = 0;
      for (; log.peek(end) != nullptr && log.peek(end)->whole == first.whole; log.advance())
        ++count;
      const bool ends = log.peek(end) != nullptr;
      log.seek(first.offset);
      return std::pair(count, ends);
    };
    const auto [copies, copied_whole] = repeats(destination_, copy, known_end_);
    const std::int64_t originals = repeats(source_, original, source_.present_end()).first;
    if (scope_.may_have_older) skip_older(copies - originals);
    if (scope_.may_have_lost && copied_whole) skip_deleted(originals - copies, scope_.source_end);
  }

  const Comparison& logs_;
  const AuditScope& scope_;
  LogCursor& source_;
  LogCursor& destination_;
  std::int64_t known_end_ = scope_.destination_end;
  PartitionAudit result_;
};

}  // namespace

PartitionAudit compare_in_order(const Comparison& logs) { return OrderedComparison(logs).run(); }

}  // namespace weir::kafka
