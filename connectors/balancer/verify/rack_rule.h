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
  // A broker that is not `allowed` counts as one that is being removed.
  RackRule(const Snapshot& snapshot, const BrokerLookup& index, const PlanOptions& options,
           const Allowance* allowed = nullptr);

  // Whether going from one list to the other makes things worse than it must. `lost` has the
  // brokers whose replica is on a failed disk.
  [[nodiscard]] std::string check_change(const BrokerList& before, const BrokerList& after,
                                         const BrokerList& lost = {}) const;

  // Whether a list needs repair.
  [[nodiscard]] std::string check_list(const BrokerList& replicas) const;

 private:
  static constexpr int kUnknown = -1;
  using Counts = std::vector<int>;  // By rack, or by site.

  // Sites come before racks. Without sites, each rack is one.
  enum Level { kSites, kRacks };

  struct Spread {
    int spanned = 0;
    int most = 0;          // Replicas in one site or rack.
    bool complete = true;  // Every rack is known.
  };

  [[nodiscard]] Spread best_spread(Counts brokers, Counts site_limits, Level level,
                                   std::size_t replicas) const;
  [[nodiscard]] Spread best_spread_for(const BrokerList& replicas, const Counts& brokers,
                                       Level level) const;
  [[nodiscard]] int rack_of(BrokerId broker) const;
  [[nodiscard]] int place_of(BrokerId broker, Level level) const;
  [[nodiscard]] std::string_view noun_for(Level level) const;
  [[nodiscard]] Spread spread_of(const BrokerList& replicas, Level level) const;
  [[nodiscard]] Counts site_counts_of(const BrokerList& replicas) const;
  [[nodiscard]] Counts choices_for(const BrokerList& before, const BrokerList& after,
                                   const BrokerList& lost) const;
  [[nodiscard]] bool shifts_majority(const BrokerList& before, const BrokerList& after,
                                     const BrokerList& lost) const;
  [[nodiscard]] std::string show(const BrokerList& replicas) const;

  const BrokerLookup& index_;
  std::vector<std::string_view> names_;  // Empty if no live broker has a rack.
  std::vector<int> racks_;               // By broker.
  std::vector<bool> stays_;              // By broker.
  std::vector<bool> receives_;           // By broker.
  std::vector<int> sites_;               // By rack.
  std::vector<Level> levels_;
  Counts staying_;  // Brokers that are not being removed, even if down.
  Counts receiving_;
  std::size_t site_count_ = 0;
  std::size_t staying_sites_ = 0;
};

}  // namespace weir::balancer
