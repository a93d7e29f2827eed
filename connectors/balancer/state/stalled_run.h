#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "connectors/balancer/execution/execution.h"

// An execution that makes no progress, which healing does not wait for.
namespace weir::balancer {

// Tells whether a cluster's execution has stalled, or has been left by its executor. It compares no
// two machines' clocks.
class StallWatch {
 public:
  // An executor stores its progress every 5 s.
  static constexpr Millis kAbandonedAfter{60'000};

  [[nodiscard]] bool stalled(const std::optional<Progress>& run, std::int64_t now_ms);

 private:
  std::string id_;
  std::int64_t updated_at_ms_ = 0;
  std::int64_t unchanged_since_ms_ = 0;
};

// The cluster as a cancel of the execution leaves it, if every move under way can go back.
[[nodiscard]] Snapshot as_if_cancelled(Snapshot cluster, const Execution& execution);

}  // namespace weir::balancer
