#include "connectors/balancer/model/known_racks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "weir/errors.h"

namespace weir::balancer {

void require_all_racks_or_none(const Snapshot& snapshot, const BrokerSet& removed) {
  BrokerList without;
  bool any_with = false;
  for (const Broker& broker : snapshot.brokers) {
    if (!broker.alive) continue;
    any_with |= !broker.rack.empty();
    if (broker.rack.empty() && !removed.contains(broker.id)) {
      without.push_back(broker.id);
    }
  }
  if (!any_with || without.empty()) return;
  throw InputError(fmt::format(
      "only some live brokers have a rack, so no move can be checked: none is known for {} {}. Set "
      "broker.rack there, or give --rack {}=RACK.",
      without.size() == 1 ? "broker" : "brokers", fmt::join(without, ", "),
      fmt::join(without, "=RACK,")));
}

}  // namespace weir::balancer
