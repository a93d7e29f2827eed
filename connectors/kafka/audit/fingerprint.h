#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weir/record.h"

namespace weir::kafka {

// What an audit keeps of a record: a 64-bit hash of each field, and 0 for one that it ignores.
struct Fingerprint {
  std::int64_t offset = 0;
  std::int64_t timestamp_ms = 0;  // As it is, even if it is ignored.
  std::uint64_t key = 0;
  std::uint64_t value = 0;
  std::uint64_t headers = 0;
  std::uint64_t timestamp = 0;
  std::uint64_t whole = 0;
  bool tombstone = false;
};

struct FingerprintRules {
  bool ignores_timestamp = false;
  bool ignores_headers = false;
  std::string source_cluster_id;  // A last origin header with this id is the copy's own mark.
};

[[nodiscard]] Fingerprint fingerprint_of(const Record& record, const FingerprintRules& rules);

[[nodiscard]] std::vector<std::string> differing_fields(const Fingerprint& one,
                                                        const Fingerprint& other);

}  // namespace weir::kafka
