#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/audit/fingerprint.h"

// Compares one partition with its copy, in bounded memory. It reads no clock, and reaches the two
// logs only through these interfaces.
namespace weir::kafka {

// Goes through the committed records of a log.
class LogCursor {
 public:
  virtual ~LogCursor() = default;

  virtual void seek(std::int64_t offset) = 0;

  // The next record, if it lies before `end`. Valid until the next call.
  [[nodiscard]] virtual const Fingerprint* peek(std::int64_t end) = 0;
  virtual void advance() = 0;  // Past the record that peek() has given.

  [[nodiscard]] virtual std::int64_t present_end() = 0;
};

// How long a copy that is behind is waited for.
class Patience {
 public:
  virtual ~Patience() = default;
  virtual void renew() = 0;               // The copy has moved.
  [[nodiscard]] virtual bool wait() = 0;  // For a moment. False once it has stood still too long.
};

struct AuditScope {
  std::int64_t source_from = 0;
  std::int64_t destination_from = 0;

  // The destination's end is read first, so all before it came from before the source's.
  std::int64_t source_end = 0;
  std::int64_t destination_end = 0;

  bool may_have_older = false;  // The destination, of what the source had before `source_from`.
  bool may_have_lost = false;   // The destination, by deleting its oldest records.
  std::optional<std::int64_t> kept_from;  // The source offset up to which it has, if that is known.

  // The destination took over at this offset. What it has from there on is its own, which the
  // source may have too, from a failback.
  std::int64_t own_from = std::numeric_limits<std::int64_t>::max();

  // The source's retention is due to delete records that are older.
  std::int64_t expired_before_ms = std::numeric_limits<std::int64_t>::min();
};

struct Difference {
  enum class Kind { kMissing, kExtra, kChanged };
  Kind kind = Kind::kChanged;

  // On the side that lacks the record, where it would be. A compacted log has no such place.
  std::optional<std::int64_t> source_offset;
  std::optional<std::int64_t> destination_offset;

  std::vector<std::string> fields;  // Those that are changed.
  bool at_end = false;              // The copy has nothing after it, so it may yet arrive.
  bool operator==(const Difference&) const = default;
};

struct PartitionAudit {
  void add(Difference difference);
  void add_deleted(const Fingerprint& record, const AuditScope& scope);

  std::int64_t records = 0;  // Of the source, that were compared.
  std::int64_t missing = 0;
  std::int64_t extra = 0;
  std::int64_t changed = 0;
  std::vector<Difference> firsts;  // One of each kind, in the order of the log.
  bool stopped_early = false;      // There may be more differences than are counted.

  // Records of the source that the destination has deleted.
  std::int64_t expired = 0;
  std::int64_t unexpired = 0;
};

struct ComparisonLimits {
  std::size_t window = 16'384;     // Records of each side that are sought in the other.
  std::int64_t mismatches = 1000;  // Places in a partition at which the logs part.
  std::size_t keys = 250'000;      // That differ at once. More take further passes.
};

struct Comparison {
  LogCursor& source;
  LogCursor& destination;
  Patience& patience;
  AuditScope scope;
  ComparisonLimits limits;
};

// Record by record.
[[nodiscard]] PartitionAudit compare_in_order(const Comparison& logs);

// By the last record of each key, since the two cleaners work at different times. A tombstone is as
// good as no record. Keys that are written after the scope's ends, or by the destination itself,
// are left out.
[[nodiscard]] PartitionAudit compare_by_key(const Comparison& logs);

}  // namespace weir::kafka
