#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "connectors/balancer/alerts/alert.h"
#include "weir/units.h"

// What receivers are sent. `told` is what one has taken before.
namespace weir::balancer {

// Alertmanager ends an alert that is not sent again in time, as when its host has died.
inline constexpr Millis kResendAlertsEvery = std::chrono::minutes{1};

// Whether an alert has begun, ended or changed its severity.
[[nodiscard]] bool alerts_changed(const Alerts& told, const Alerts& firing);

// For POST /api/v2/alerts: all that fire, and the end of the others.
[[nodiscard]] std::string alertmanager_body(const Alerts& told, const Alerts& firing,
                                            std::string_view datastream, std::int64_t now_ms);

// One message with what has changed; empty if nothing is worth one.
[[nodiscard]] std::string slack_body(const Alerts& told, const Alerts& firing,
                                     std::string_view datastream);

// What has been sent, as the state topic keeps it. Reading throws std::runtime_error.
[[nodiscard]] std::string encode_alerts(const Alerts& alerts);
[[nodiscard]] Alerts decode_alerts(const std::string& value, std::string_view key);

}  // namespace weir::balancer
