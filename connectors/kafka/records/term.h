#pragma once

#include <cstdint>

namespace weir::kafka {

// Offsets that have been fetched, all written under one leader. By its epoch a later leader can
// tell whether it still has them.
struct Term {
  std::int32_t epoch = -1;
  std::int64_t from = 0;
  std::int64_t to = 0;  // The offset after the last.

  // Whether the offset before `position` is one of them.
  [[nodiscard]] bool leads_to(std::int64_t position) const {
    return epoch >= 0 && from < position && position <= to;
  }
  bool operator==(const Term&) const = default;
};

}  // namespace weir::kafka
