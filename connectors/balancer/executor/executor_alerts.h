#pragma once

#include <string_view>

#include "connectors/balancer/alerts/alert.h"
#include "connectors/balancer/executor/approval.h"

namespace weir::balancer {

// For a plan that needs approval, and for the cluster's execution if it has stalled or just ended.
[[nodiscard]] Alerts executor_alerts(const ApprovalContext& approval, std::string_view datastream);

}  // namespace weir::balancer
