#pragma once

#include <cstdint>

#include "weir/clock.h"

namespace weir::kafka {

// How much to ask one broker for. One fetch is under way at a time, so a distant broker can be read
// fast only in large ones. The size doubles while a backlog waits for the round trip, and halves
// when it is not used. All of a process together grow by kProcessBytes at most.
class FetchSize {
 public:
  static constexpr std::int64_t kLeastBytes = 1 << 20;
  static constexpr std::int64_t kProcessBytes = 256 << 20;

  struct Outcome {
    std::int64_t bytes = 0;
    Instant::duration took{};
    bool more_behind = false;  // The broker has more.
    bool awaited = false;      // All that had been fetched before was used up.
  };

  FetchSize() = default;
  FetchSize(const FetchSize&) = delete;
  FetchSize& operator=(const FetchSize&) = delete;
  ~FetchSize() { resize(kLeastBytes); }

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  void learn(const Outcome& outcome, std::int64_t most_bytes);

 private:
  void resize(std::int64_t bytes);

  std::int64_t bytes_ = kLeastBytes;
  Instant::duration quickest_ = std::chrono::seconds{1};  // About one round trip.
};

}  // namespace weir::kafka
