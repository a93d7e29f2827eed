#pragma once

#include <memory>
#include <string_view>

#include "weir/membership.h"
#include "weir/properties.h"

namespace weir::kafka {

// Joins the consumer group of a cluster's hosts on their state topic. Nothing is read through the
// group: Kafka only tells who is alive, and the owner of partition 0 leads.
[[nodiscard]] std::unique_ptr<Membership> join_hosts(const Properties& host_settings,
                                                     std::string_view cluster,
                                                     std::string_view instance);

}  // namespace weir::kafka
