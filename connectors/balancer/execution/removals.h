#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "connectors/balancer/execution/timing.h"
#include "weir/clock.h"

namespace weir::balancer::executing {

// When someone else removed throttles, and so until when to expect more. An operator that
// reconciles every two minutes is waited out for longer than a script that does so every second.
class Removals {
 public:
  explicit Removals(const ExecutorTiming& timing) : timing_(timing) {}

  void note(std::string setting, Instant now) {
    // One clean-up takes several settings, and they show one by one.
    if (at_ && now < *at_ + timing_.confirmation) return;
    recurs_ = at_ && now < std::max(until_, *at_ + timing_.recurrence);
    Instant::duration wait = timing_.in_flight;
    if (recurs_) wait = std::max<Instant::duration>(timing_.removal_hold, (now - *at_) * 5 / 2);
    until_ = std::max(until_, now + std::min<Instant::duration>(wait, 2 * timing_.recurrence));
    at_ = now;
    last_ = std::move(setting);
  }

  [[nodiscard]] bool hold(Instant now) const { return at_ && now < until_; }
  [[nodiscard]] bool recurs() const { return recurs_; }
  [[nodiscard]] const std::string& last() const { return last_; }

 private:
  const ExecutorTiming& timing_;
  std::optional<Instant> at_;
  Instant until_;
  bool recurs_ = false;
  std::string last_;
};

}  // namespace weir::balancer::executing
