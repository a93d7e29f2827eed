#pragma once

#include <cstdint>
#include <map>

#include "connectors/balancer/history/cpu_history.h"
#include "connectors/balancer/metrics/reading.h"

namespace weir::balancer {

// Puts together what a broker tells Cruise Control of its CPU and its work at one time. Those
// records are spread over the topic's partitions, so they arrive in any order.
class ReporterCpu {
 public:
  explicit ReporterCpu(CpuHistory& history) : history_(history) {}

  [[nodiscard]] static bool uses(const Reading& reading);

  // Takes a checked reading, and passes over one that it does not use.
  void add(const Reading& reading);

  // The reports do not show a reassignment, so these brokers' newest ones are marked.
  void note_moves(const Snapshot& topology);

  // Hands all reports to the history but each broker's newest, which may be half-way.
  void flush();

 private:
  struct Reports {
    std::map<std::int64_t, CpuSample> open;
    std::int64_t flushed_ms = -1;
    std::int64_t interval_ms = 0;
  };

  void flush(BrokerId broker, Reports& reports, std::size_t kept);

  CpuHistory& history_;
  std::map<BrokerId, Reports> brokers_;
};

}  // namespace weir::balancer
