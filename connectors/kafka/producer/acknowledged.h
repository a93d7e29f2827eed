#pragma once

#include <cstdint>
#include <vector>

namespace weir::kafka {

// How far a destination partition has acknowledged records, and under which leader epochs it wrote
// them. A later leader still has a record if its log has that epoch up to the record's offset.
struct Acknowledged {
  struct EpochEnd {
    std::int32_t epoch = -1;  // If negative, none of the records lies before `end`.
    std::int64_t end = 0;
    bool operator==(const EpochEnd&) const = default;
  };

  // Records that were written under that epoch or a later one.
  void add(std::int32_t sent_epoch, std::int64_t offset, std::int64_t new_end);

  // What is known of the records before `offset`.
  [[nodiscard]] Acknowledged before(std::int64_t offset) const;

  [[nodiscard]] std::int64_t first() const;          // 0 if it is forgotten.
  [[nodiscard]] std::int64_t confirmed_end() const;  // Under any epoch.

  bool operator==(const Acknowledged&) const = default;

  std::int64_t end = 0;

  // A Produce names no leader epoch, so the last records may have a later one than this. Its leader
  // has confirmed those before `confirmed`, which is 0 until it has confirmed any.
  std::int32_t epoch = -1;
  std::int64_t confirmed = 0;

  std::vector<EpochEnd> earlier;  // All confirmed, and oldest first.
};

}  // namespace weir::kafka
