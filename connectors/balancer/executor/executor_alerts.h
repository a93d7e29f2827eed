#pragma once

#include <string_view>

#include "connectors/balancer/alerts/alert.h"
#include "connectors/balancer/executor/approval.h"

namespace weir::balancer {

// For a plan that needs approval, and for the cluster's execution if it has stalled or just ended.
// Until the plan has been `inspected`, what it seems to wait for may be wrong, so it has no alert.
[[nodiscard]] Alerts executor_alerts(const ApprovalContext& approval, std::string_view datastream,
                                     bool inspected);

// The id of the alert that the newest plan would have; empty if there is no plan.
[[nodiscard]] std::string approval_alert_id(const ApprovalContext& approval);

}  // namespace weir::balancer
