#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "connectors/balancer/alerts/alert.h"
#include "weir/units.h"

namespace weir::balancer {

// Says of an alert's id that nothing is known about its cause now.
using UnknownAlerts = std::function<bool(std::string_view id)>;

// Decides which alerts fire, so that a cause that comes and goes sends no stream of messages.
class AlertTracker {
 public:
  // A warning, or one that may pass, fires once it has stood for `settle`, and any other at once.
  // An alert ends, or gets a lower severity, once that has held for `settle`.
  explicit AlertTracker(Millis settle) : settle_(settle) {}

  // Takes up alerts that fired before a restart.
  void restore(const Alerts& fired, std::int64_t now_ms);

  // All whose cause stands now. One that is `unknown` goes on firing.
  void observe(const Alerts& standing, const UnknownAlerts& unknown, std::int64_t now_ms);

  [[nodiscard]] Alerts firing() const;

 private:
  struct Tracked {
    Alert alert;
    std::int64_t seen_ms = 0;  // Last, with this severity.
    bool fires = false;
  };

  Millis settle_;
  std::map<std::string, Tracked, std::less<>> tracked_;
};

}  // namespace weir::balancer
