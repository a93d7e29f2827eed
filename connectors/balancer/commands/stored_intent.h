#pragma once

#include <string>
#include <string_view>

#include "connectors/kafka/admin/admin.h"
#include "weir/command.h"

// For the commands that keep marks or pins in a cluster's state topic.
namespace weir::balancer {

[[nodiscard]] Keys stored_intent_flags();

// Throws InputError if `what` could not be kept there. The message names the host's `route` for it.
[[nodiscard]] kafka::Admin connect_to_keep(Invocation& invocation, std::string_view what,
                                           std::string_view route);

[[nodiscard]] std::string cluster_id_of(kafka::Admin admin);

}  // namespace weir::balancer
