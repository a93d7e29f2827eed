#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/kafka/base/source_spec.h"
#include "connectors/kafka/records/term.h"

namespace weir::kafka {

// What a committed offset refers to. It is stored as that offset's metadata.
struct Stamp {
  std::string source_topic_id;
  std::string destination_cluster_id;
  std::string destination_topic_id;
  std::int64_t reset_ms = 0;  // The last reset by hand that it takes in.
  Term term;                  // Stored only if it leads to the offset, which then is its end.
  bool operator==(const Stamp&) const = default;
};

[[nodiscard]] std::string encode(const Stamp& stamp, std::int64_t offset);

// Nothing for what another client wrote. Throws for the stamp of a newer weir.
[[nodiscard]] std::optional<Stamp> decode_stamp(std::string_view metadata, std::int64_t offset);

// A person's order to go on from another offset. It is carried out once.
struct ResetOrder {
  std::int64_t offset = 0;
  std::int64_t time_ms = 0;
  std::string topic_id;
  bool operator==(const ResetOrder&) const = default;
};

// All that is known of a partition that is about to be read.
struct StartFacts {
  std::string topic_id;
  std::string earlier_topic_id;
  std::optional<std::int64_t> committed;
  std::optional<Stamp> stamp;
  std::optional<ResetOrder> order;
  std::optional<std::int64_t> start_offset;
  OffsetReset reset = OffsetReset::kEarliest;
  std::int64_t now_ms = 0;
};

struct Start {
  std::optional<std::int64_t> offset;
  OffsetReset otherwise = OffsetReset::kEarliest;  // With no offset. kNone: do not start.
  Stamp stamp;
  bool topic_made_anew = false;
  bool operator==(const Start&) const = default;
};

[[nodiscard]] Start choose_start(const StartFacts& facts);

// Whether both ids are known and differ.
[[nodiscard]] inline bool ids_differ(std::string_view one, std::string_view other) {
  return !one.empty() && !other.empty() && one != other;
}

}  // namespace weir::kafka
