#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/balancer/execution/cluster_admin.h"
#include "connectors/balancer/model/broker_lookup.h"

namespace weir::balancer::executing {

inline bool holds(const BrokerList& list, BrokerId broker) {
  return std::ranges::find(list, broker) != list.end();
}
inline bool same_brokers(const BrokerList& one, const BrokerList& other) {
  return std::ranges::is_permutation(one, other);
}
[[nodiscard]] BrokerList without(BrokerList list, const BrokerList& others);
[[nodiscard]] std::string show(const BrokerList& list);     // [1,2,3]
[[nodiscard]] std::string show(const PartitionName& name);  // orders-3

// The directory for `broker` in `dirs`, which is empty or in the order of `list`; or an empty one.
[[nodiscard]] std::string_view dir_in(const std::vector<std::string>& dirs, const BrokerList& list,
                                      BrokerId broker);

inline std::string_view dir_of(const Partition& partition, BrokerId broker) {
  return dir_in(partition.log_dirs, partition.replicas, broker);
}
inline bool in_sync(const Partition& partition, BrokerId broker) {
  return partition.isr && holds(*partition.isr, broker);
}
inline bool moves_to(const Partition& partition, const BrokerList& target) {
  return partition.reassigning() && without(partition.replicas, partition.removing) == target;
}
[[nodiscard]] std::optional<std::int64_t> size_on(const Partition& partition, BrokerId broker);

// Questions to one observation, which must outlive it.
class View {
 public:
  explicit View(const Observation& seen) : observation(seen), index(seen.snapshot.brokers) {}

  [[nodiscard]] const Broker* broker(BrokerId id) const;
  [[nodiscard]] bool alive(BrokerId id) const;

  // Whether the broker is down, or its replica of the partition was on a disk that has failed.
  [[nodiscard]] bool offline(const Partition& partition, BrokerId id) const;
  [[nodiscard]] std::optional<BrokerId> first_offline(const Partition& partition,
                                                      const BrokerList& list) const;
  [[nodiscard]] std::string why_offline(BrokerId id) const;

  [[nodiscard]] std::string_view topic_id(std::string_view topic) const;
  [[nodiscard]] const FutureLog* future_log(const PartitionName& name, BrokerId id) const;

  const Observation& observation;
  const BrokerLookup index;
};

}  // namespace weir::balancer::executing
