#pragma once

#include <map>

#include "connectors/balancer/cluster/live_snapshot.h"

// A new replica of a tiered topic copies its leader's local log. On brokers with
// `follower.fetch.last.tiered.offset.enable`, it copies only what is not yet uploaded.
namespace weir::balancer {

// For `ClusterSettings::copied_parts`. It asks nothing unless a topic is tiered, and leaves out a
// partition that is copied whole, or of which that is unknown.
[[nodiscard]] std::map<kafka::TopicPartition, double> ask_copied_parts(
    kafka::Admin& admin, const kafka::Metadata& whole, const ClusterSettings& settings);

// Sets the partitions' `copy_bytes` from their leaders' sizes.
void add_copy_bytes(const ClusterSettings& settings, Snapshot& snapshot);

}  // namespace weir::balancer
