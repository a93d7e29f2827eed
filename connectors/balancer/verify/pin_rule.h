#pragma once

#include <map>
#include <string>
#include <string_view>

#include "connectors/balancer/verify/rack_rule.h"

namespace weir::balancer {

// Rule 7, and rule 3 as it applies among the brokers that a topic's pins allow. Each check returns
// what is wrong, or an empty string. For one thread.
class PinRule {
 public:
  PinRule(const Snapshot& snapshot, const BrokerLookup& index, const PlanOptions& options);

  [[nodiscard]] const RackRule& racks_of(std::string_view topic) const;

  // Whether the new list breaks a pin in a way that the partition's own does not.
  [[nodiscard]] std::string check_change(std::string_view topic, const Partition& partition,
                                         const BrokerList& after) const;

  // Whether a list of the partition breaks a pin.
  [[nodiscard]] std::string check_list(std::string_view topic, const Partition& partition,
                                       const BrokerList& replicas) const;

 private:
  [[nodiscard]] bool is_among(const std::vector<bool>& brokers, BrokerId id) const;
  [[nodiscard]] bool stays_up(const Partition& partition, BrokerId id) const;
  [[nodiscard]] std::string check_first(const Allowance& allowed, const Partition& partition,
                                        const BrokerList& replicas) const;
  [[nodiscard]] bool gives_up_leader_racks(const Allowance& allowed, const Partition& partition,
                                           const BrokerList& after) const;

  const Snapshot& snapshot_;
  const BrokerLookup& index_;
  const PlanOptions& options_;
  const PinLookup pins_;
  const RackRule anywhere_;
  mutable std::map<const Allowance*, RackRule> narrowed_;
};

}  // namespace weir::balancer
