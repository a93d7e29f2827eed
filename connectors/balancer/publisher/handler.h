#pragma once

#include <functional>
#include <memory>

#include "connectors/balancer/publisher/deployment.h"
#include "weir/kafka/record_handler.h"

namespace weir::balancer {

// Feeds the source's records to a load model, and its rounds to a Publisher. Its status is a
// BalancerState.
[[nodiscard]] std::unique_ptr<kafka::RecordHandler> make_balancer_handler(
    Deployment deployment, const Lease* lease, std::function<void()> wake);

}  // namespace weir::balancer
