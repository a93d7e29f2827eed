#pragma once

#include <cstdint>
#include <vector>

namespace weir::kafka {

// The leader epochs under which the fetched offsets were written. The last goes in each Fetch, to
// detect truncation (KIP-320).
struct LeaderEpochs {
  struct Start {
    std::int32_t epoch = -1;
    std::int64_t from = 0;
    bool operator==(const Start&) const = default;
  };

  // Offsets that follow the others. It forgets the oldest epochs of a long history.
  void add(std::int32_t epoch, std::int64_t from, std::int64_t end);

  // Those of the offsets before `position`; none unless the last of these offsets is covered.
  [[nodiscard]] LeaderEpochs before(std::int64_t position) const;

  // That of this offset, or -1. The last one goes on.
  [[nodiscard]] std::int32_t epoch_at(std::int64_t offset) const;

  [[nodiscard]] std::int32_t last_epoch() const { return list.empty() ? -1 : list.back().epoch; }

  // The end of what a log can share with these, if its `epoch` ends at `end` and it has no later
  // one of them.
  [[nodiscard]] std::int64_t shared_end(std::int32_t epoch, std::int64_t end) const;

  bool operator==(const LeaderEpochs&) const = default;

  std::vector<Start> list;  // Oldest first.
  std::int64_t to = 0;      // The offset after the last.
};

}  // namespace weir::kafka
