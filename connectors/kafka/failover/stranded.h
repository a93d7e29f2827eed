#pragma once

#include "connectors/kafka/admin/log_fetcher.h"

// Records that a lost site had not yet passed on, which Kafka cannot take out of its logs again.
namespace weir::kafka {

struct OffsetRange {
  TopicPartition partition;
  std::int64_t from = 0;
  std::int64_t to = 0;
};

struct RecordPage {
  std::vector<std::string> lines;  // A JSON object for each record.
  std::int64_t next = 0;
};

// The first few megabytes of the range. Bytes that are not UTF-8 are given as {"base64":...}.
[[nodiscard]] RecordPage read_page(LogFetcher& log, const OffsetRange& range);

struct Rewritten {
  std::int64_t records = 0;
  std::int64_t next = 0;  // In `current`; it stops early after a few seconds.
};

// Gives each key of `stranded` the last value that it has in `current`, by writing to the stranded
// partition. With `first`, a key that it does not find gets a tombstone.
[[nodiscard]] Rewritten rewrite_keys(const Cluster& old_side, const OffsetRange& stranded,
                                     LogFetcher& new_side, const OffsetRange& current, bool first);

// A hash of the timestamp, key and value.
[[nodiscard]] std::size_t fingerprint_of(const Record& record);

}  // namespace weir::kafka
