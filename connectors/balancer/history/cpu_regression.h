#pragma once

#include <vector>

#include "connectors/balancer/history/cpu_history.h"

namespace weir::balancer {

struct CpuRegression {
  CpuTerms costs{};
  double base_cores = 0;  // What an idle broker uses.

  // Fractions of the mean use.
  double explained = 0;  // By the costs.
  double error = 0;      // Of the middle broker, each predicted from a fit without it.
};

// Fits `cores = base + costs · work` to the windows of two or more brokers, by non-negative least
// squares. Each list must have a window, and the mean use must be above zero.
[[nodiscard]] CpuRegression regress_cpu(const std::vector<std::vector<CpuHistory::Mean>>& brokers);

}  // namespace weir::balancer
