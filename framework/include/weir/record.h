#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace weir {

// Null stays distinct from empty: a null value is a tombstone.
using Bytes = std::optional<std::string_view>;

struct Header {
  std::string_view name;
  Bytes value;
};

inline constexpr std::int32_t kAnyPartition = -1;

// A view of one record, valid during the call that it is passed to.
struct Record {
  std::string_view topic;
  std::int32_t partition = kAnyPartition;  // When sending, kAnyPartition lets the key decide.
  std::int64_t offset = -1;                // In the source.
  std::int64_t timestamp_ms = 0;           // When sending, 0 is now.
  Bytes key;
  Bytes value;
  std::span<const Header> headers;
};

}  // namespace weir
