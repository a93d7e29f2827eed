#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/store/state_record.h"
#include "weir/clock.h"
#include "weir/record.h"

namespace weir::kafka {

// The map that the state topic's records add up to. Of a name's writes the highest revision wins,
// and among equals the earliest, so every reader agrees, before and after compaction.
class StateLog {
 public:
  struct Decision {
    std::string name;
    std::string nonce;
    bool won = false;
  };

  // Takes the next record. Returns the outcome of the write that it completes, if any.
  std::optional<Decision> apply(const Record& record, Instant now = {});

  [[nodiscard]] std::optional<Stored> get(std::string_view name, Instant now = {}) const;
  [[nodiscard]] std::map<std::string, Stored> scan(std::string_view prefix) const;

  // That of its value; kAbsent if it has none.
  [[nodiscard]] Revision revision(std::string_view name) const;

  // The highest revision of a name, that of a delete included.
  [[nodiscard]] Revision last_revision(std::string_view name) const;

  // The Kafka keys that no reader needs any more and that have no tombstone yet.
  [[nodiscard]] std::vector<std::string> garbage(std::int64_t now_ms) const;

  // Names whose chunks do not match their manifest. They read as empty, and stay in place.
  [[nodiscard]] std::vector<std::string> damaged() const;

  [[nodiscard]] std::int64_t newer_records() const { return newer_records_; }
  [[nodiscard]] std::int64_t foreign_records() const { return foreign_records_; }

 private:
  struct Entry {
    Revision revision = kAbsent;
    std::optional<std::string> value;
    bool damaged = false;
    Instant read_at;
    std::vector<std::string> keys;  // Of the Kafka records that hold it.
  };
  struct Upload {
    std::map<std::int64_t, StateRecord> chunks;
    std::int64_t last_chunk_ms = 0;
  };

  Entry assemble(const StateKey& key, const Record& record);
  void forget(const StateKey& key, std::string_view kafka_key);

  std::map<std::string, Entry, std::less<>> entries_;
  std::map<std::string, Upload> uploads_;  // By nonce: chunks that await their manifest.
  std::set<std::string, std::less<>> superseded_;
  std::int64_t newer_records_ = 0;
  std::int64_t foreign_records_ = 0;
};

}  // namespace weir::kafka
