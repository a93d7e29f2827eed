#include "connectors/balancer/model/cpu_load.h"

#include <fmt/format.h>

#include "connectors/balancer/model/median.h"

namespace weir::balancer {

TopicWork::TopicWork(const Topic& topic) {
  if (!topic.requests_per_sec || topic.partitions.empty()) return;
  double bytes_in = 0;
  for (const Partition& partition : topic.partitions)
    bytes_in += partition.rates[kNetworkIn].value_or(0);
  if (bytes_in >= 1) {
    requests_per_byte_ = *topic.requests_per_sec / bytes_in;
  } else {
    requests_per_partition_ =
        *topic.requests_per_sec / static_cast<double>(topic.partitions.size());
  }
}

CpuTerms TopicWork::of_leader(const Partition& partition, std::size_t replicas) const {
  const double bytes_in = partition.rates[kNetworkIn].value_or(0);
  CpuTerms work{};
  work[kLeaderBytesIn] = bytes_in;
  work[kBytesSent] =
      partition.rates[kNetworkOut].value_or(0) + bytes_in * static_cast<double>(replicas - 1);
  work[kRequestsServed] = requests_per_partition_ + requests_per_byte_ * bytes_in;
  work[kReplicasHeld] = 1;
  return work;
}

CpuTerms TopicWork::of_follower(const Partition& partition) {
  CpuTerms work{};
  work[kFollowerBytesIn] = partition.rates[kNetworkIn].value_or(0);
  work[kReplicasHeld] = 1;
  return work;
}

BrokerCpu typical_cpu(const Snapshot& snapshot) {
  const auto typical = [&](std::optional<double> BrokerCpu::* figure) {
    return median_of_live(snapshot.brokers, [&](const Broker& each) { return each.cpu.*figure; });
  };
  return {.capacity_cores = typical(&BrokerCpu::capacity_cores),
          .fixed_cores = typical(&BrokerCpu::fixed_cores)};
}

std::string why_cpu_is_off(const Snapshot& snapshot) {
  if (!snapshot.cpu) return "the input has no history of the brokers' CPU use";
  if (!snapshot.cpu->costs && snapshot.cpu->why_off.empty()) return "the input has no CPU costs";
  return snapshot.cpu->why_off;
}

std::string format_cores(double cores) { return fmt::format("{:.2f} cores", cores); }

}  // namespace weir::balancer
