#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// What one probe says of each broker: the evidence that it is slow, or an empty text if it is not.
// A broker of which the probe can tell neither is left out.
using ProbeVerdicts = std::map<BrokerId, std::string>;

// If more than a third of the brokers look slow, the cause is the cluster or the observer. Only
// those that are `named` already then keep their verdict.
inline void drop_mass_suspicion(ProbeVerdicts& verdicts, std::size_t brokers,
                                const std::set<BrokerId>& named) {
  const auto slow = [](const auto& verdict) { return !verdict.second.empty(); };
  if (3 * static_cast<std::size_t>(std::ranges::count_if(verdicts, slow)) <= brokers) return;
  std::erase_if(verdicts, [&](const auto& v) { return slow(v) && !named.contains(v.first); });
}

}  // namespace weir::balancer
