#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/broker_lookup.h"
#include "connectors/balancer/model/plan_options.h"

namespace weir::balancer {

// Rule 3. Each check returns what is wrong, or an empty string.
class RackRule {
 public:
  RackRule(const Snapshot& snapshot, const BrokerLookup& index, const PlanOptions& options);

  // Whether going from one list to the other makes things worse than it must. `lost` has the
  // brokers whose replica is on a failed disk.
  [[nodiscard]] std::string check_change(const BrokerList& before, const BrokerList& after,
                                         const BrokerList& lost = {}) const;

  // Whether a list needs repair.
  [[nodiscard]] std::string check_list(const BrokerList& replicas) const;

 private:
  static constexpr int kUnknown = -1;
  using Counts = std::vector<int>;  // By rack.

  struct Spread {
    int racks = 0;
    int most = 0;          // Replicas in one rack.
    bool complete = true;  // Every rack is known.
  };

  [[nodiscard]] static Spread best_spread(const Counts& brokers, std::size_t replicas);
  [[nodiscard]] int rack_of(BrokerId broker) const;
  [[nodiscard]] Spread spread_of(const BrokerList& replicas) const;
  [[nodiscard]] Counts counts_of(const BrokerList& replicas) const;
  [[nodiscard]] Counts choices_for(const BrokerList& before, const BrokerList& after,
                                   const BrokerList& lost) const;
  [[nodiscard]] std::string show(const BrokerList& replicas) const;

  const BrokerLookup& index_;
  const PlanOptions& options_;
  std::vector<std::string_view> names_;  // Empty if no live broker has a rack.
  std::vector<int> racks_;               // By broker.
  std::vector<bool> receives_;           // By broker.
  Counts staying_;                       // Brokers that are not being removed, even if down.
  Counts receiving_;
  int rack_count_ = 0;  // Racks with a staying broker.
};

}  // namespace weir::balancer
