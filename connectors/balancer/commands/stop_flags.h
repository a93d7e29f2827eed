#pragma once

#include <string>
#include <string_view>

#include "connectors/balancer/restart/ok_to_stop.h"
#include "connectors/kafka/config/cluster.h"
#include "weir/command.h"

// What `weir broker ok-to-stop` and `weir roll` share.
namespace weir::balancer {

inline constexpr double kLongestWaitMs = 30.0 * 24 * 3'600'000;

inline constexpr Key kAllowDowntime{
    .name = "allowDowntime",
    .type = KeyType::kBoolean,
    .help =
        "Accept the downtime of what can never spare a node: partitions with no more replicas "
        "than min.insync.replicas, and a quorum of one or two controllers."};

// These two throw InputError.
[[nodiscard]] kafka::Cluster cluster_to_restart(Invocation& invocation);
[[nodiscard]] BrokerSet named_nodes(const Invocation& invocation);

// A line that names --allow-downtime, if that would lift one of the blockers.
[[nodiscard]] std::string downtime_advice(const StopVerdict& verdict);

// Without control characters, but for the line breaks.
[[nodiscard]] std::string printable_lines(std::string_view text);

}  // namespace weir::balancer
