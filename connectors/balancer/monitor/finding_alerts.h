#pragma once

#include <string_view>

#include "connectors/balancer/alerts/alert.h"
#include "connectors/balancer/monitor/report.h"

namespace weir::balancer {

// For each finding that pages or warns, and each unknown that may hide a page.
[[nodiscard]] Alerts finding_alerts(const MonitorReport& report);

// Whether the report could lack this finding although its cause still stands.
[[nodiscard]] bool may_overlook(const MonitorReport& report, std::string_view id);

}  // namespace weir::balancer
