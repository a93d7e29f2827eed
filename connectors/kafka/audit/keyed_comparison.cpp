#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "connectors/kafka/audit/comparison.h"

namespace weir::kafka {
namespace {

// One pass over both logs, for the keys whose hashes lie in a range. It reads the two in step and
// forgets a key whenever they agree on it, so equal logs take little memory. The range shrinks if
// too many keys are left.
class KeyedPass {
 public:
  KeyedPass(const Comparison& logs, std::uint64_t lowest, std::uint64_t highest)
      : logs_(logs), scope_(logs.scope), lowest_(lowest), highest_(highest) {}

  [[nodiscard]] std::uint64_t highest() const { return highest_; }

  void run(PartitionAudit& result) {
    logs_.source.seek(scope_.source_from);
    logs_.destination.seek(scope_.destination_from);
    read_both(scope_.source_end);
    while (is_behind()) {
      known_end_ = logs_.destination.present_end();
      if (read_both(logs_.source.present_end())) logs_.patience.renew();
      if (is_behind() && !logs_.patience.wait()) break;
    }
    if (lowest_ == 0) result.records = records_;
    for (const auto& [key, last] : read_suspects()) judge(last, result);
  }

 private:
  struct Seen {
    std::int64_t offset = -1;  // None, since the two last agreed.
    std::uint64_t whole = 0;
  };
  struct Pending {
    Seen original;
    Seen copy;
  };
  struct LastRecords {
    std::optional<Fingerprint> original;
    std::optional<Fingerprint> copy;
  };

  // Returns whether the destination had copies of the source's records.
  bool read_both(std::int64_t source_end) {
    bool copied = false;
    std::optional<std::uint64_t> newest;
    for (;;) {
      const Fingerprint* original = logs_.source.peek(source_end);
      const Fingerprint* copy = logs_.destination.peek(known_end_);
      if (original == nullptr && copy == nullptr) break;
      const bool both = original != nullptr && copy != nullptr;
      const bool equal = both && original->whole == copy->whole;
      const bool source_is_next =
          equal || copy == nullptr || (both && original->timestamp_ms <= copy->timestamp_ms);
      if (source_is_next) {
        newest = original->whole;
        if (original->offset < scope_.source_end) ++records_;
      }
      if (equal) {
        note_match(original->key, original->offset, copy->offset);
        copied = true;
      } else if (source_is_next) {
        take(*original, &Pending::original);
      } else {
        copied |= take(*copy, &Pending::copy);
      }
      if (equal || !source_is_next) {
        caught_up_ |= landmarks_.contains(copy->whole);
        logs_.destination.advance();
      }
      if (source_is_next) logs_.source.advance();
    }
    if (newest) landmarks_.insert(*newest);
    return copied;
  }

  // Returns whether the source may have that key too.
  bool take(const Fingerprint& record, Seen Pending::* side) {
    if (record.key < lowest_ || record.key > highest_) return true;
    Pending& pending = pending_[record.key];
    pending.*side = {record.offset, record.whole};
    const auto [original, copy] = pending;
    if (original.offset >= 0 && copy.offset >= 0 && original.whole == copy.whole) {
      note_match(record.key, original.offset, copy.offset);
    }
    while (pending_.size() > logs_.limits.keys && highest_ > lowest_) {
      highest_ = lowest_ + (highest_ - lowest_) / 2;
      std::erase_if(pending_, [&](const auto& each) { return each.first > highest_; });
    }
    return original.offset >= 0;
  }

  void note_match(std::uint64_t key, std::int64_t source, std::int64_t destination) {
    pending_.erase(key);
    matched_to_ = std::max(matched_to_, source + 1);
    first_original_ = std::min(first_original_, source);
    first_copy_ = std::min(first_copy_, destination);
  }

  // A copy keeps the order, so it will not bring a record once it has shown a later one.
  [[nodiscard]] bool may_yet_arrive(std::int64_t source) const {
    return !caught_up_ && source >= matched_to_ && source < scope_.source_end;
  }

  [[nodiscard]] bool is_behind() const {
    return std::ranges::any_of(
        pending_, [&](const auto& each) { return may_yet_arrive(each.second.original.offset); });
  }

  // What was forgotten of these keys matters now, so both logs are read again for them. The source
  // comes last and to its present end, to show each record by which either cleaner has gone.
  std::unordered_map<std::uint64_t, LastRecords> read_suspects() {
    std::unordered_map<std::uint64_t, LastRecords> suspects;
    while (!pending_.empty()) {
      const auto node = pending_.extract(pending_.begin());
      const auto& [original, copy] = node.mapped();
      if (original.offset >= 0 ? original.offset < scope_.source_end
                               : copy.offset < scope_.destination_end) {
        suspects[node.key()];
      }
    }
    if (suspects.empty()) return suspects;
    const auto read = [&](LogCursor& log, std::int64_t end, auto side) {
      for (; const Fingerprint* record = log.peek(end); log.advance()) {
        if (const auto at = suspects.find(record->key); at != suspects.end())
          at->second.*side = *record;
      }
    };
    logs_.destination.seek(scope_.destination_from);
    read(logs_.destination, known_end_, &LastRecords::copy);
    logs_.source.seek(scope_.source_from);
    read(logs_.source, logs_.source.present_end(), &LastRecords::original);
    return suspects;
  }

  void judge(const LastRecords& last, PartitionAudit& result) const {
    using enum Difference::Kind;
    const auto& [original, copy] = last;
    if ((!original || original->tombstone) && (!copy || copy->tombstone)) return;
    if (copy && copy->offset >= scope_.own_from) return;
    if (!original) {
      const bool older = scope_.may_have_older && copy->offset < first_copy_;
      if (!older && copy->offset < scope_.destination_end) result.add({kExtra, {}, copy->offset});
      return;
    }
    if (original->offset >= scope_.source_end || (copy && copy->whole == original->whole)) return;
    const bool at_end = may_yet_arrive(original->offset);
    if (!copy) {
      if (scope_.may_have_lost && original->offset < scope_.kept_from.value_or(first_original_)) {
        return result.add_deleted(*original, scope_);
      }
      return result.add({.kind = kMissing, .source_offset = original->offset, .at_end = at_end});
    }
    if (original->value == copy->value || original->timestamp == copy->timestamp) {
      result.add({kChanged, original->offset, copy->offset, differing_fields(*original, *copy)});
    } else if (copy->timestamp_ms < original->timestamp_ms) {
      result.add({.kind = kMissing, .source_offset = original->offset, .at_end = at_end});
    } else {
      result.add({kExtra, {}, copy->offset});
    }
  }

  const Comparison& logs_;
  const AuditScope& scope_;
  const std::uint64_t lowest_;
  std::uint64_t highest_;
  std::int64_t known_end_ = scope_.destination_end;
  std::unordered_map<std::uint64_t, Pending> pending_;
  std::int64_t records_ = 0;

  std::int64_t matched_to_ = 0;                                             // In the source.
  std::int64_t first_original_ = std::numeric_limits<std::int64_t>::max();  // Of those that match.
  std::int64_t first_copy_ = std::numeric_limits<std::int64_t>::max();

  // The source's newest record at each look. Under busy keys, a copy that is behind never matches.
  std::unordered_set<std::uint64_t> landmarks_;
  bool caught_up_ = false;
};

}  // namespace

PartitionAudit compare_by_key(const Comparison& logs) {
  constexpr std::uint64_t kLast = std::numeric_limits<std::uint64_t>::max();
  PartitionAudit result;
  for (std::uint64_t lowest = 0, width = kLast;;) {
    KeyedPass pass(logs, lowest, lowest + std::min(width, kLast - lowest));
    pass.run(result);
    if (pass.highest() == kLast) break;
    result.stopped_early = result.missing + result.extra + result.changed > logs.limits.mismatches;
    if (result.stopped_early) break;
    width = pass.highest() - lowest;
    lowest = pass.highest() + 1;
  }
  result.records -= result.expired + result.unexpired;
  return result;
}

}  // namespace weir::kafka
