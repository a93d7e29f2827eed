#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "connectors/balancer/metrics/reading.h"

namespace weir::balancer {

// The JMX exporter's and cAdvisor's counters of CPU seconds, whose rate is the cores in use.
class CpuCounters {
 public:
  // Passes over any other series, and one without the label `broker`.
  void add(const Reading& reading);

  [[nodiscard]] bool empty() const { return series_.empty(); }

  // Gives the brokers that have no figure of their own their use since the last such round, and
  // returns those whose counter started again. Of a broker's several series, such as those of a pod
  // and of its containers, the largest counts.
  [[nodiscard]] BrokerList apply_to(Snapshot& round);

 private:
  std::map<std::pair<BrokerId, Fingerprint>, std::map<std::int64_t, double>> series_;
};

}  // namespace weir::balancer
