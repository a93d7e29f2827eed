#pragma once

#include <optional>
#include <string>

#include "connectors/balancer/restart/ok_to_stop.h"
#include "connectors/balancer/restart/roll.h"
#include "weir/settings.h"

// What `weir roll` prints.
namespace weir::balancer {

struct RollStatus {
  std::string cluster;
  std::optional<std::string> holder;  // Of the cluster's lease.
  std::optional<Roll> roll;
  std::int64_t now_ms = 0;
};

[[nodiscard]] std::string roll_preview(const Roll& roll, const StopFacts& facts, bool colour);

// `flags` give the cluster for the commands that it suggests.
[[nodiscard]] std::string roll_report(const RollStatus& status, const Settings& flags, bool colour);
[[nodiscard]] std::string to_json(const RollStatus& status);

}  // namespace weir::balancer
