#include "connectors/balancer/alerts/alert_tracker.h"

namespace weir::balancer {
namespace {

// Long enough for a receiver that is away for a while, and for Alertmanager's grouping.
constexpr Millis kEventLasts = std::chrono::minutes{10};

}  // namespace

void AlertTracker::restore(const Alerts& fired, std::int64_t now_ms) {
  for (const auto& [id, alert] : fired) tracked_[id] = {alert, now_ms, true};
}

void AlertTracker::observe(const Alerts& standing, const UnknownAlerts& unknown,
                           std::int64_t now_ms) {
  for (const auto& [id, alert] : standing) {
    const auto [place, is_new] = tracked_.try_emplace(id);
    Tracked& known = place->second;
    const bool lower = known.fires && alert.severity < known.alert.severity;
    if (lower && now_ms - known.seen_ms < settle_.count()) continue;
    const std::int64_t since_ms = is_new ? now_ms : known.alert.since_ms;
    known.alert = alert;
    known.alert.since_ms = since_ms;
    known.seen_ms = now_ms;
    const bool waits = alert.severity == Severity::kWarning || alert.may_pass;
    known.fires |= !waits || now_ms - since_ms >= settle_.count();
  }
  const auto goes_on = [&](const std::string& id, Tracked& known) {
    if (standing.contains(id)) return true;
    if (!known.fires) return false;
    if (unknown && unknown(id)) {
      known.seen_ms = now_ms;
      return true;
    }
    return now_ms - known.seen_ms < (known.alert.event ? kEventLasts : settle_).count();
  };
  for (auto each = tracked_.begin(); each != tracked_.end();) {
    each = goes_on(each->first, each->second) ? std::next(each) : tracked_.erase(each);
  }
}

Alerts AlertTracker::firing() const {
  Alerts alerts;
  for (const auto& [id, known] : tracked_) {
    if (known.fires) alerts.emplace(id, known.alert);
  }
  return alerts;
}

}  // namespace weir::balancer
